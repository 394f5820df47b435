"""List, page through and add up calls and runs."""

import enum
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select, Table, func, literal_column, select, true

from calldebug._event import CALL_KINDS
from domain.alerting.issues import Issue
from domain.calls import Call
from domain.runs import Run
from domain.summary import RunTotals, Summary, SummaryRow
from domain.text import storable
from store.db import state
from store.db.tables import calls, events, hits, issues, runs
from store.read.runs import IS_FAILED
from store.read.scoped import ScopedConnection

_IS_COUNTED = calls.c.kind.in_(sorted(CALL_KINDS)) | ((calls.c.kind == "model_call") & IS_FAILED)
HAS_FAILED: ColumnElement[bool] = runs.c.status.in_(
    [literal_column("'error'"), literal_column("'lost'")]
)
_HAS_FAILED_CALLS: ColumnElement[bool] = runs.c.failed > literal_column("0")
_LABELLED_CALLS = 20_000

_Query = Select[*tuple[Any, ...]]
_Row = TypeVar("_Row", Call, Run)
_IS_UNPRICED = runs.c.cost_is_partial | (runs.c.cost_usd.is_(None) & (runs.c.tokens > 0))
# In the order of `RunTotals`.
_TOTALS = (
    func.count(),
    func.count().filter(HAS_FAILED),
    func.avg(runs.c.ended - runs.c.started),
    func.sum(runs.c.cost_usd),
    func.count().filter(runs.c.cost_is_estimate) > 0,
    func.count().filter(_IS_UNPRICED) > 0,
)


class NoNumber(ValueError):
    """A typed word names nothing that is stored. The message is for the user."""


class Which(enum.Enum):
    EVERYTHING = enum.auto()
    FAILURES = enum.auto()
    FAILED_CALLS = enum.auto()
    SLOWEST = enum.auto()
    DIGESTS_AND_ALERTS = enum.auto()


_WANTED: dict[Which, ColumnElement[bool]] = {
    Which.EVERYTHING: true(),
    Which.FAILURES: IS_FAILED,
    Which.FAILED_CALLS: IS_FAILED & _IS_COUNTED,
    Which.SLOWEST: calls.c.kind.in_(sorted(CALL_KINDS)) & calls.c.duration_ms.is_not(None),
    Which.DIGESTS_AND_ALERTS: calls.c.kind.in_(["digest", "alert", "attention"])
    | ((calls.c.kind == "run") & IS_FAILED),
}


@dataclass(frozen=True)
class Page:
    calls: list[Call]
    offset: int
    total: int


class ListQueries:
    def __init__(self, db: ScopedConnection) -> None:
        self._db = db

    def recent_failures(
        self, limit: int, *, before: int = 0, name: str = "", since: float = 0
    ) -> list[Call]:
        """Return failed calls, newest first, below the number `before` unless that is 0.

        `name` is a tool's or a run's. `since` is a time on the agent's clock.
        """
        failed = select(calls).where(IS_FAILED, calls.c.number < before if before else true())
        queries = self._by_project(failed, calls)
        if name:
            below = runs.c.number < before if before else true()
            named = select(runs).where(runs.c.name == name, below)
            some = [named.where(HAS_FAILED), named.where(_HAS_FAILED_CALLS)]
            queries = [failed.where(calls.c.label == name)]
            # One more, as the newest may be the run that `before` has used up.
            for run in _newest(self._db.load_runs, some, runs, limit + 1):
                queries.append(failed.where(calls.c.run == run.number))
        found = _newest(self._db.load_calls, queries, calls, limit)
        if len(found) == limit and any(call.started < since for call in found):
            latest = calls.c.started.desc()
            queries = [one.where(calls.c.started >= since).order_by(latest) for one in queries]
            found = _newest(self._db.load_calls, queries, calls, limit)
        return [call for call in found if call.started >= since]

    def recent_runs(
        self,
        limit: int,
        *,
        offset: int = 0,
        name: str = "",
        failed: bool = False,
        since: float = 0,
        loose: bool = True,
        tags: Mapping[str, str] | None = None,
    ) -> list[Run]:
        """Return runs, newest first. `loose` includes the groups of events that have no run.

        `tags` may give a `session_id`, `user_id` or `release`. An empty one is ignored.
        """
        limit += offset
        wanted = {
            key: storable(text) for key, text in {"name": name, **(tags or {})}.items() if text
        }
        named = select(runs).where(runs.c.number > 0, HAS_FAILED if failed else true())
        queries = [named.filter_by(**wanted)] if wanted else self._by_project(named, runs)
        found = _newest(self._db.load_runs, queries, runs, limit)
        # No index has the time: a run starts before it is heard of, so only imports need a scan.
        if any(run.started < since for run in found) and found[-1].first_heard >= since:
            queries = [query.where(runs.c.started >= since) for query in queries]
            found = _newest(self._db.load_runs, queries, runs, limit)
        found = [run for run in found if run.started >= since]
        groups = select(runs).where(runs.c.number < 0).order_by(runs.c.number).limit(limit)
        for query in self._by_project(groups, runs) if loose and not (wanted or failed) else []:
            found += [run for run in self._db.load_runs(query) if run.latest >= since]
        return sorted(found, key=lambda run: -run.first_heard)[offset:limit]

    def number_of(self, word: str) -> int:
        """Resolve `187`, `/187`, `#187`, `last` or `last-failed`. Raises `NoNumber`."""
        word = word.strip().lower()
        if digits := re.fullmatch(r"[#/]?([0-9]{1,18})", word):
            return int(digits[1])
        if word not in ("last", "last-failed"):
            raise NoNumber("Give the number from a message, such as 187, or last or last-failed.")
        wanted = select(runs).where(runs.c.number > 0, true() if word == "last" else HAS_FAILED)
        for run in _newest(self._db.load_runs, self._by_project(wanted, runs), runs, 1):
            return run.number
        raise NoNumber("No run is stored." if word == "last" else "No failed run is stored.")

    def page_of_run(self, run: int, which: Which, offset: int, limit: int) -> Page:
        order = [calls.c.duration_ms.desc()] if which is Which.SLOWEST else []
        query = select(calls).where(calls.c.run == run, _WANTED[which])
        return self._page(query.order_by(*order, calls.c.number), offset, limit)

    def page_of_events(self, ids: tuple[int, int], which: Which, offset: int, limit: int) -> Page:
        """Return a page of the calls that have an event in this inclusive range of ids."""
        numbers = select(events.c.number).where(events.c.id.between(*ids))
        query = select(calls).where(calls.c.number.in_(numbers), _WANTED[which])
        return self._page(query.order_by(calls.c.number), offset, limit)

    def calls_of_run(self, run: int, limit: int) -> tuple[list[Call], int]:
        """Return a run's latest calls, oldest first, and how many it has in the store."""
        query = select(calls).where(calls.c.run == run, _IS_COUNTED)
        page = self._page(query.order_by(calls.c.number.desc()), 0, limit)
        return page.calls[::-1], page.total

    def projects(self, limit: int) -> list[str]:
        query = select(runs.c.project).where(self._db.sees(runs)).distinct()
        return list(self._db.connection.scalars(query.order_by(runs.c.project).limit(limit)))

    def recent_labels(self) -> list[str]:
        """Return the distinct labels of the latest calls."""
        latest = select(calls.c.label).where(self._db.sees(calls)).order_by(calls.c.number.desc())
        labels = latest.limit(_LABELLED_CALLS).subquery().c.label
        return list(self._db.connection.scalars(select(labels).distinct()))

    def last_heard(self) -> float | None:
        query = select(events.c.at).order_by(events.c.id.desc()).limit(1)
        if self._db.scope is not None:
            query = select(func.max(runs.c.last_heard)).where(runs.c.project.in_(self._db.scope))
        latest: float | None = self._db.connection.scalar(query)
        return latest

    def _by_project(self, query: _Query, table: Table) -> list[_Query]:
        """Split a query by project, as only then does an index give the rows in order."""
        if self._db.scope is None:
            return [query]
        return [query.where(table.c.project == project) for project in self._db.scope]

    def _page(self, query: _Query, offset: int, limit: int) -> Page:
        counting = query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
        total = int(self._db.connection.scalar(counting.where(self._db.sees(calls))) or 0)
        # A button outlives the calls that it was made for, so its page may be past the end.
        offset = max(0, min(offset, total - 1)) // limit * limit
        return Page(self._db.load_calls(query.offset(offset).limit(limit)), offset, total)


def _newest(
    load: Callable[[_Query], list[_Row]], queries: list[_Query], table: Table, limit: int
) -> list[_Row]:
    found = {
        row.number: row
        for query in queries
        for row in load(query.order_by(table.c.number.desc()).limit(limit))
    }
    return [found[number] for number in sorted(found, reverse=True)[:limit]]


def load_summary(db: ScopedConnection, seconds: float, now: float) -> Summary:
    start, none = now - seconds, RunTotals()
    total, names = _totals(db, runs.c.started >= start)
    earlier = (runs.c.started >= start - seconds) & (runs.c.started < start)
    total_before, names_before = _totals(db, earlier)
    rows = [
        SummaryRow(*key, names.get(key, none), names_before.get(key, none))
        for key in sorted(names | names_before)
    ]
    rows.sort(key=lambda row: (-row.now.failed, -max(row.now.runs, row.before.runs)))
    found = _issues(db, start)
    expired_until = float(state.get(db.connection, state.EXPIRED_UNTIL, now) or "-inf")
    return Summary(
        seconds,
        SummaryRow("", "", total, total_before),
        rows,
        [one for one in found if one[0].first >= start],
        [one for one in found if one[0].first < start],
        expired_until if expired_until > start - seconds else None,
    )


def _totals(
    db: ScopedConnection, period: ColumnElement[bool]
) -> tuple[RunTotals, dict[tuple[str, str], RunTotals]]:
    """Return the totals of all runs, and those of each project and name."""
    query = select(*_TOTALS).where(db.sees(runs), runs.c.number > 0, period)
    key = runs.c.project, runs.c.name
    rows = db.connection.execute(query.add_columns(*key).group_by(*key))
    names = {(project, name): RunTotals(*totals) for *totals, project, name in rows}
    return RunTotals(*db.connection.execute(query).one()), names


def _issues(db: ScopedConnection, start: float) -> list[tuple[Issue, int]]:
    count = select(func.count()).where(hits.c.issue == issues.c.id, hits.c.at >= start)
    query = select(issues, count.scalar_subquery()).where(db.sees(issues), issues.c.last >= start)
    rows = db.connection.execute(query.where(issues.c.kind != "alert", issues.c.state != "ignored"))
    found = [(Issue(*fields), runs_hit) for *fields, runs_hit in rows]
    return sorted(found, key=lambda one: (-one[1], -one[0].last))
