"""Read events back."""

import json
import math
from collections.abc import Collection, Iterator

from sqlalchemy import ColumnElement, func, select

from calldebug._event import Event
from store.db.tables import events
from store.read.scoped import Scoped

_PAGE_CALLS = 200
_PAGE_EVENTS = 500
_PAGE_BYTES = 8 * 1024 * 1024


class EventReading(Scoped):
    def events_by_id(self, ids: Collection[int]) -> dict[int, Event]:
        return {event_id: event for event_id, _, event in self._events(events.c.id.in_(ids))}

    def events_of(self, number: int, *, history: bool = True) -> list[Event]:
        """A call's events, its start first. Empty if they have expired.

        Without `history`, a model call's input is only what is new since its agent's last turn.
        """
        return self._events_of([number]).get(number, [])

    def with_events(
        self, numbers: list[int], budget: float = math.inf, *, history: bool = True
    ) -> Iterator[tuple[int, list[Event]]]:
        """The calls in the order given, without each that would take the bytes past the budget."""
        sizes_of = select(events.c.number, func.sum(events.c.size)).group_by(events.c.number)
        for start in range(0, len(numbers), _PAGE_CALLS):
            page = numbers[start : start + _PAGE_CALLS]
            rows = self._connection.execute(sizes_of.where(events.c.number.in_(page)))
            sizes = {number: int(size) for number, size in rows}
            taken = []
            for one in page:
                if one in sizes and sizes[one] <= budget:
                    budget -= sizes[one]
                    taken.append(one)
            found = self._events_of(taken)
            yield from ((one, found[one]) for one in taken if one in found)

    def stored_of(self, numbers: list[int]) -> set[int]:
        """Those of the numbers that still have an event."""
        pages = (
            numbers[start : start + _PAGE_CALLS] for start in range(0, len(numbers), _PAGE_CALLS)
        )
        query = select(events.c.number).where(self._sees(events))
        return {
            number
            for page in pages
            for number in self._connection.scalars(query.where(events.c.number.in_(page)))
        }

    def export(self, *, run: int | None = None, since: float = 0) -> Iterator[str]:
        """Every event that an agent sent, as JSON, oldest first, a few megabytes at a time."""
        wanted = self._sees(events) & ~events.c.is_alert & (events.c.at >= since)
        if run is not None:
            wanted &= events.c.run == run
        sizes = select(events.c.id, events.c.size).order_by(events.c.id).limit(_PAGE_EVENTS)
        last = 0
        while rows := self._connection.execute(sizes.where(wanted, events.c.id > last)).all():
            total = 0
            for row in rows:
                if total < _PAGE_BYTES:
                    last, total = row.id, total + row.size
            page = select(events.c.body).where(wanted, events.c.id.between(rows[0].id, last))
            yield from self._connection.scalars(page.order_by(events.c.id)).all()

    def _events_of(self, numbers: Collection[int]) -> dict[int, list[Event]]:
        found: dict[int, list[Event]] = {}
        for _, number, event in self._events(events.c.number.in_(numbers)):
            found.setdefault(number, []).append(event)
        for parts in found.values():
            parts.sort(key=lambda event: event.status != "running")
        return found

    def _events(self, wanted: ColumnElement[bool]) -> Iterator[tuple[int, int, Event]]:
        """Each after its id and its number. None is checked again, as rules may tighten."""
        query = select(events.c.id, events.c.number, events.c.body).where(self._sees(events))
        for row in self._connection.execute(query.where(wanted).order_by(events.c.id)).all():
            yield row.id, row.number, Event(**json.loads(row.body))
