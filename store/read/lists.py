"""Pages of calls and runs, to look through."""

import enum
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select, true

from calldebug._event import CALL_KINDS
from domain.calls import Call
from domain.runs import Run
from store.db.tables import calls, events, runs
from store.read.runs import IS_FAILED, RunReading
from store.read.steps import StepReading

_IS_COUNTED = calls.c.kind.in_(sorted(CALL_KINDS)) | ((calls.c.kind == "model_call") & IS_FAILED)
_LABELLED_CALLS = 20_000


class Which(enum.Enum):
    EVERYTHING = enum.auto()
    FAILURES = enum.auto()
    FAILED_CALLS = enum.auto()
    CALLS_AND_NOTES = enum.auto()
    SLOWEST = enum.auto()
    DIGESTS_AND_ALERTS = enum.auto()


_WANTED: dict[Which, ColumnElement[bool]] = {
    Which.EVERYTHING: true(),
    Which.FAILURES: IS_FAILED,
    Which.FAILED_CALLS: IS_FAILED & _IS_COUNTED,
    Which.CALLS_AND_NOTES: _IS_COUNTED | (calls.c.kind == "note"),
    Which.SLOWEST: calls.c.kind.in_(sorted(CALL_KINDS)) & calls.c.duration_ms.is_not(None),
    Which.DIGESTS_AND_ALERTS: calls.c.kind.in_(["digest", "alert", "attention"])
    | ((calls.c.kind == "run") & IS_FAILED),
}


@dataclass(frozen=True)
class Page:
    calls: list[Call]
    offset: int
    total: int


class ListReading(RunReading, StepReading):
    def recent_failures(self, limit: int, *, before: int = 0) -> list[Call]:
        """Newest first, from below a number or, with 0, from the top."""
        query = select(calls).where(IS_FAILED).order_by(calls.c.number.desc()).limit(limit)
        if before:
            query = query.where(calls.c.number < before)
        if self._scope is None:
            return self.load_calls(query)
        # One project at a time, as only then does the index give them in order.
        each = (self.load_calls(query.where(calls.c.project == one)) for one in self._scope)
        return sorted((call for some in each for call in some), key=lambda c: -c.number)[:limit]

    def recent_runs(self, limit: int, *, offset: int = 0) -> list[Run]:
        """Newest first, with the groups of events that have no run among them."""
        some = select(runs).limit(offset + limit)
        named = self._load_runs(some.where(runs.c.number > 0).order_by(runs.c.number.desc()))
        loose = self._load_runs(some.where(runs.c.number < 0).order_by(runs.c.number))
        return sorted(named + loose, key=lambda run: -run.first_heard)[offset : offset + limit]

    def page_of_run(self, run: int, which: Which, offset: int, limit: int) -> Page:
        order = [calls.c.duration_ms.desc()] if which is Which.SLOWEST else []
        query = select(calls).where(calls.c.run == run, _WANTED[which])
        return self._page(query.order_by(*order, calls.c.number), offset, limit)

    def page_of_events(self, ids: tuple[int, int], which: Which, offset: int, limit: int) -> Page:
        """The calls that have an event in this range of ids, both ends included."""
        numbers = select(events.c.number).where(events.c.id.between(*ids))
        query = select(calls).where(calls.c.number.in_(numbers), _WANTED[which])
        return self._page(query.order_by(calls.c.number), offset, limit)

    def calls_of_run(self, run: int, limit: int) -> tuple[list[Call], int]:
        """A run's latest calls, oldest first, and how many it has in the store."""
        query = select(calls).where(calls.c.run == run, _IS_COUNTED)
        page = self._page(query.order_by(calls.c.number.desc()), 0, limit)
        return page.calls[::-1], page.total

    def projects(self, limit: int) -> list[str]:
        query = select(runs.c.project).where(self._sees(runs)).distinct()
        return list(self._connection.scalars(query.order_by(runs.c.project).limit(limit)))

    def recent_labels(self) -> list[str]:
        """What the latest calls were called."""
        latest = select(calls.c.label).where(self._sees(calls)).order_by(calls.c.number.desc())
        labels = latest.limit(_LABELLED_CALLS).subquery().c.label
        return list(self._connection.scalars(select(labels).distinct()))

    def last_heard(self) -> float | None:
        query = select(events.c.at).order_by(events.c.id.desc()).limit(1)
        if self._scope is not None:
            query = select(func.max(runs.c.last_heard)).where(runs.c.project.in_(self._scope))
        latest: float | None = self._connection.scalar(query)
        return latest

    def _page(self, query: Select[*tuple[Any, ...]], offset: int, limit: int) -> Page:
        counting = query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
        total = int(self._connection.scalar(counting.where(self._sees(calls))) or 0)
        # A button outlives the calls that it was made for, so its page may be past the end.
        offset = max(0, min(offset, total - 1)) // limit * limit
        return Page(self.load_calls(query.offset(offset).limit(limit)), offset, total)
