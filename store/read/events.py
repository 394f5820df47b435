"""Read events back."""

import json
import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlalchemy import ColumnElement, func, select

from calldebug._event import Event
from store.db.statements import pages
from store.db.tables import events, turns
from store.read.scoped import Scoped
from store.read.turns import whole_bodies

_PAGE_CALLS = 200
_PAGE_EVENTS = 500
_PAGE_BYTES = 8 * 1024 * 1024
_WITH_TURNS = events.outerjoin(turns, turns.c.event == events.c.id)
_BODIES = select(events.c.id, events.c.number, events.c.body, turns.c.base, turns.c.layout)


class EventReading(Scoped):
    """Without `history`, a model call's input is only what is new since its agent's last turn."""

    def events_by_id(self, ids: Collection[int], *, history: bool = True) -> dict[int, Event]:
        return {row.id: event for row, event in self._events(events.c.id.in_(ids), history)}

    def events_of(self, number: int, *, history: bool = True) -> list[Event]:
        """A call's events, its start first. Empty if they have expired."""
        return self._events_of([number], history).get(number, [])

    def with_events(
        self, numbers: list[int], budget: float = math.inf, *, history: bool = True
    ) -> Iterator[tuple[int, list[Event]]]:
        """The calls in the order given, without each that would take the bytes past the budget."""
        sizes_of = select(events.c.number, func.sum(_size(history))).select_from(_WITH_TURNS)
        for page in pages(numbers, _PAGE_CALLS):
            query = sizes_of.where(events.c.number.in_(page)).group_by(events.c.number)
            sizes = {number: int(size) for number, size in self._connection.execute(query)}
            taken = []
            for one in page:
                if one in sizes and sizes[one] <= budget:
                    budget -= sizes[one]
                    taken.append((one, sizes[one]))
            for some in _by_bytes(taken):
                found = self._events_of(some, history)
                yield from ((one, found[one]) for one in some if one in found)

    def stored_of(self, numbers: list[int]) -> set[int]:
        """Those of the numbers that still have an event."""
        query = select(events.c.number).where(self._sees(events))
        return {
            number
            for page in pages(numbers, _PAGE_CALLS)
            for number in self._connection.scalars(query.where(events.c.number.in_(page)))
        }

    def export(self, *, run: int | None = None, since: float = 0) -> Iterator[str]:
        """Every event that an agent sent, as JSON, oldest first, a few megabytes at a time."""
        wanted = self._sees(events) & ~events.c.is_alert & (events.c.at >= since)
        if run is not None:
            wanted &= events.c.run == run
        sizes = select(events.c.id, _size(history=True)).select_from(_WITH_TURNS).where(wanted)
        sizes = sizes.order_by(events.c.id).limit(_PAGE_EVENTS)
        last = 0
        while rows := self._connection.execute(sizes.where(events.c.id > last)).all():
            for some in _by_bytes((row.id, row[1]) for row in rows):
                yield from (body for _, body in self._bodies(events.c.id.in_(some), history=True))
            last = rows[-1].id

    def _events_of(self, numbers: Collection[int], history: bool) -> dict[int, list[Event]]:
        found: dict[int, list[Event]] = {}
        for row, event in self._events(events.c.number.in_(numbers), history):
            found.setdefault(row.number, []).append(event)
        for parts in found.values():
            parts.sort(key=lambda event: event.status != "running")
        return found

    def _events(self, wanted: ColumnElement[bool], history: bool) -> Iterator[tuple[Any, Event]]:
        """None is checked again, as rules may tighten."""
        for row, body in self._bodies(wanted, history):
            yield row, Event(**json.loads(body))

    def _bodies(self, wanted: ColumnElement[bool], history: bool) -> Iterator[tuple[Any, str]]:
        query = _BODIES.select_from(_WITH_TURNS).where(self._sees(events), wanted)
        rows = self._connection.execute(query.order_by(events.c.id)).all()
        return whole_bodies(self._connection, rows, history=history)


def _size(history: bool) -> ColumnElement[int]:
    said = turns.c.input_size if history else turns.c.news_size
    return events.c.size + func.coalesce(said + turns.c.other_size, 0)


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
