"""Read stored events."""

import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Select, case, func, select
from sqlalchemy.exc import DBAPIError

from calldebug._event import KINDS, STATUSES, Event
from domain.calls import is_counted
from domain.runs import FAR_FUTURE_SECONDS, Run
from store.db.errors import is_damage
from store.db.statements import pages
from store.db.tables import calls, events, events_with_turns, size_when_read, turns
from store.read.scoped import ScopedConnection
from store.read.turns import turn_of, whole_bodies

_PAGE_CALLS = 200
_PAGE_EVENTS = 500
_PAGE_BYTES = 8 * 1024 * 1024
_DAMAGED = "(damaged in the database)"


Report = Callable[[str, str | None], None]
"""Takes the text of an error and its project, as `Database.report` does."""


@dataclass(frozen=True)
class WholeRun:
    calls: list[tuple[int, list[Event]]]  # by number
    expired: int
    left_out: list[int]  # for the budget


class LargeEvent(Exception):
    """An event is larger than this Reader's `max_event_bytes`."""


class EventQueries:
    """With `history=False`, a model call's input has only the messages new since the last turn."""

    def __init__(self, db: ScopedConnection, report: Report, max_bytes: float) -> None:
        self._db = db
        self._report = report
        self._max_bytes = max_bytes

    def by_id(self, ids: Collection[int], *, history: bool = True) -> dict[int, Event]:
        return {row.id: event for row, event in self._events(events.c.id.in_(ids), history)}

    def of_call(self, number: int, *, history: bool = True) -> list[Event]:
        """Return a call's events, its start first, or none if they have expired."""
        return self._by_number([number], history).get(number, [])

    def of_calls(
        self, numbers: list[int], budget: float = math.inf, *, history: bool = True
    ) -> Iterator[tuple[int, list[Event]]]:
        """Yield the calls' events in order, skipping each call that exceeds the budget."""
        for page in pages(numbers, _PAGE_CALLS):
            sizes = self.sizes(page, history=history)
            taken = []
            for one in page:
                if one in sizes and sizes[one] <= budget:
                    budget -= sizes[one]
                    taken.append((one, sizes[one]))
            for some in _by_bytes(taken):
                found = self._by_number(some, history)
                yield from ((one, found[one]) for one in some if one in found)

    def of_run(self, run: Run, budget: float = math.inf, *, history: bool = True) -> WholeRun:
        """Load up to `budget` bytes: failures, then the input and result, then the latest calls."""
        query = select(calls.c.number, calls.c.kind, calls.c.status).where(self._db.sees(calls))
        rows = self._db.connection.execute(query.where(calls.c.run == run.number)).all()
        rows = sorted(
            (row for row in rows if row.kind != "alert"),
            key=lambda row: (
                row.status != "error",
                row.kind not in ("run", "digest"),
                history and row.kind == "model_call",  # or repeated histories crowd out the tools
                -row.number,
            ),
        )
        found = dict(self.of_calls([row.number for row in rows], budget, history=history))
        missing = [row.number for row in rows if row.number not in found]
        # An open call's row outlives its events.
        left_out = self.still_stored(missing)
        kept = (row for row in rows if row.number in found or row.number in left_out)
        expired = run.calls - sum(is_counted(row.kind, row.status) for row in kept)
        return WholeRun(sorted(found.items()), max(expired, 0), sorted(left_out))

    def sizes(self, numbers: Collection[int], *, history: bool = True) -> dict[int, int]:
        """Return the size in bytes of each call's events."""
        query = select(events.c.number, func.sum(size_when_read(history=history)))
        query = query.select_from(events_with_turns).group_by(events.c.number)
        rows = self._db.connection.execute(
            query.where(self._db.sees(events), events.c.number.in_(numbers))
        )
        return {number: int(size) for number, size in rows}

    def history_sizes(self, numbers: Collection[int]) -> dict[int, tuple[int, int]]:
        """Count each model call's input messages, and those dropped since its last turn."""
        query = select(events.c.number, turns.c.base, turns.c.layout).select_from(events_with_turns)
        rows = self._db.connection.execute(
            query.where(self._db.sees(events), events.c.number.in_(numbers))
        )
        found = {row.number: turn_of(row) for row in rows if row.layout}
        return {number: (turn.length, turn.dropped) for number, turn in found.items()}

    def still_stored(self, numbers: list[int]) -> set[int]:
        """Return those of the numbers that still have an event."""
        query = select(events.c.number).where(self._db.sees(events))
        return {
            number
            for page in pages(numbers, _PAGE_CALLS)
            for number in self._db.connection.scalars(query.where(events.c.number.in_(page)))
        }

    def export(self, *, run: int | None = None, since: float = 0) -> Iterator[str]:
        """Yield every event that an agent sent, as JSON, oldest first."""
        wanted = self._db.sees(events) & ~events.c.is_alert & (events.c.at >= since)
        if run is not None:
            wanted &= events.c.run == run
        sizes = (
            select(events.c.id, size_when_read(history=True))
            .select_from(events_with_turns)
            .where(wanted)
        )
        sizes = sizes.order_by(events.c.id).limit(_PAGE_EVENTS)
        last = 0
        while rows := self._db.connection.execute(sizes.where(events.c.id > last)).all():
            for some in _by_bytes((row.id, row[1]) for row in rows):
                found = self._readable(events.c.id.in_(some), history=True)
                yield from (read[0] for _, read in found if read)
            last = rows[-1].id

    def raw_by_id(self, ids: Collection[int]) -> dict[int, str]:
        """Return the stored JSON without decoding it. Damaged events are left out."""
        wanted = events.c.id.in_(ids)
        try:
            query = select(events.c.id, events.c.body).where(self._db.sees(events), wanted)
            return dict(self._db.connection.execute(query).all())
        except DBAPIError as error:
            if not is_damage(error):
                raise
        return {row.id: read[0] for row, read in self._readable(wanted, history=False) if read}

    def _by_number(self, numbers: Collection[int], history: bool) -> dict[int, list[Event]]:
        found: dict[int, list[Event]] = {}
        for row, event in self._events(events.c.number.in_(numbers), history):
            found.setdefault(row.number, []).append(event)
        for parts in found.values():
            parts.sort(key=lambda event: event.status != "running")
        return found

    def _events(self, wanted: ColumnElement[bool], history: bool) -> Iterator[tuple[Any, Event]]:
        """Decode events without validating them again, as the rules may have tightened."""
        starts: dict[int, float] = {}
        for row, read in self._readable(wanted, history):
            event = Event(**read[1]) if read else self._placeholder(row)
            if event.status == "running":
                starts[row.number] = event.time
            elif event.time - starts.get(row.number, math.inf) > FAR_FUTURE_SECONDS:
                # One of the two times may not have been believed, and only the call's row knows.
                for call in self._db.load_calls(select(calls).where(calls.c.number == row.number)):
                    event.duration_ms = call.duration_ms
            yield row, event

    def _readable(
        self, wanted: ColumnElement[bool], history: bool
    ) -> list[tuple[Any, tuple[str, dict[str, Any]] | None]]:
        """Return each row with its JSON as text and decoded, or with None if it is damaged."""
        wanted = self._db.sees(events) & wanted
        try:
            query = _bodies_query(history, self._max_bytes).where(wanted)
            rows = self._db.connection.execute(query).all()
            if any(row.body is None for row in rows):
                raise LargeEvent
            bodies = whole_bodies(self._db.connection, rows, history=history)
            return [(row, (body, json.loads(body))) for row, body in bodies]
        except (DBAPIError, ValueError) as error:
            if isinstance(error, DBAPIError) and not is_damage(error):
                raise
        query_heads = select(events.c.id, events.c.number, events.c.project, events.c.at)
        heads = self._db.connection.execute(query_heads.where(wanted).order_by(events.c.id)).all()
        if len(heads) != 1:
            return [one for row in heads for one in self._readable(events.c.id == row.id, history)]
        [row] = heads
        self._report(f"/{row.number} is damaged in the database, and can't be read", row.project)
        return [(row, None)]

    def _placeholder(self, row: Any) -> Event:
        """Build a placeholder for a damaged event from its call's row."""
        event = Event("note", time=row.at, project=row.project, input=_DAMAGED)
        for call in self._db.load_calls(select(calls).where(calls.c.number == row.number)):
            event.name = call.label or None
            event.kind = next((kind for kind in KINDS if kind == call.kind), "note")
            status = "running" if row.id == call.start_event else call.status
            event.status = next(one for one in STATUSES if one == status)
            if status != "running" and call.kind != "note":
                event.input, event.output = None, _DAMAGED
        return event


@cache
def _bodies_query(history: bool, max_bytes: float) -> Select[*tuple[Any, ...]]:
    """Select events. A body over `max_bytes` comes as NULL, so that it isn't loaded."""
    body: ColumnElement[Any] = events.c.body
    if max_bytes < math.inf:
        body = case((size_when_read(history=history) <= max_bytes, body)).label("body")
    query = select(events.c.id, events.c.number, body, turns.c.base, turns.c.layout)
    return query.select_from(events_with_turns).order_by(events.c.id)


def _by_bytes(sized: Iterable[tuple[int, int]]) -> Iterator[list[int]]:
    some, total = [], 0
    for key, size in sized:
        some.append(key)
        total += size
        if total >= _PAGE_BYTES:
            yield some
            some, total = [], 0
    if some:
        yield some
