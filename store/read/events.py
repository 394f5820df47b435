"""Read events back."""

import json
from collections.abc import Collection, Iterator

from sqlalchemy import ColumnElement, Connection, select

from calldebug._event import Event, parse_event
from store.db.database import Database
from store.db.tables import events

_PAGE_EVENTS = 500
_PAGE_BYTES = 8 * 1024 * 1024


def by_id(connection: Connection, ids: Collection[int]) -> dict[int, Event]:
    return {event_id: event for event_id, _, event in _load(connection, events.c.id.in_(ids))}


def of_calls(connection: Connection, numbers: Collection[int]) -> dict[int, list[Event]]:
    """Each call's events, its start first."""
    found: dict[int, list[Event]] = {}
    for _, number, event in _load(connection, events.c.number.in_(numbers)):
        found.setdefault(number, []).append(event)
    for parts in found.values():
        parts.sort(key=lambda event: event.status != "running")
    return found


def last_arrival(connection: Connection) -> float | None:
    at: float | None = connection.scalar(select(events.c.at).order_by(events.c.id.desc()).limit(1))
    return at


def export_bodies(database: Database) -> Iterator[str]:
    """Every event that an agent sent, oldest first, a few megabytes at a time."""
    after = 0
    while True:
        with database.reading() as connection:
            sizes = select(events.c.id, events.c.size).where(events.c.id > after)
            last, total = after, 0
            for row in connection.execute(sizes.order_by(events.c.id).limit(_PAGE_EVENTS)).all():
                if total < _PAGE_BYTES:
                    last, total = row.id, total + row.size
            page = select(events.c.body).where(
                events.c.id.between(after + 1, last), ~events.c.is_alert
            )
            bodies = connection.scalars(page.order_by(events.c.id)).all()
        if last == after:
            return
        yield from bodies
        after = last


def _load(connection: Connection, wanted: ColumnElement[bool]) -> Iterator[tuple[int, int, Event]]:
    """Each event after its id and its number."""
    for row in connection.execute(select(events).where(wanted).order_by(events.c.id)).all():
        yield row.id, row.number, parse_event(json.loads(row.body), now=row.at)
