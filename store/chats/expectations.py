"""The jobs that a chat expects to run. A change of state is sent as a card."""

from collections.abc import Mapping

from sqlalchemy import ColumnElement, Connection, delete, select

from domain.alerting.issues import key_of
from domain.alerting.silence import Expectation, due_after
from store.chats import cards, destinations
from store.db.statements import is_at, put_rows, run_text
from store.db.tables import expectations
from store.rows import Address


def of(connection: Connection, address: Address) -> list[Expectation]:
    return _load(connection, is_at(expectations, address))


def expect(connection: Connection, address: Address, name: str, every: float, now: float) -> None:
    """Expect a run of this name within each `every` seconds, counted from now."""
    stop(connection, address, name)
    _save(connection, Expectation(*address, _id(name), name, every, due_after(now, every)))


def stop(connection: Connection, address: Address, name: str) -> bool:
    cards.forget(connection, [_id(name)], address)
    own = delete(expectations).where(is_at(expectations, address), expectations.c.id == _id(name))
    return connection.execute(own).rowcount > 0


def note_starts(
    connection: Connection, starts: Mapping[tuple[str, str], float], now: float
) -> None:
    """Move deadlines on, given the latest start of each project and name."""
    for row in run_text(connection, "SELECT * FROM expectations"):
        one = Expectation(**row._asdict() | {"is_overdue": bool(row.is_overdue)})
        named = [(project, at) for (project, name), at in starts.items() if name == one.name]
        address = Address(one.chat, one.thread)
        destination = destinations.find(connection, address) if named else None
        heard = [at for project, at in named if destination and destination.gets_project(project)]
        if not heard:
            continue
        one.last_started = max([*heard, one.last_started or 0])
        one.due_at = max(one.due_at, due_after(one.last_started, one.every))
        if one.is_overdue and one.due_at > now:
            one.is_overdue = False
            _queue_card(connection, one)
        _save(connection, one)


def newly_overdue(connection: Connection, now: float) -> list[Expectation]:
    return _load(connection, ~expectations.c.is_overdue & (expectations.c.due_at <= now))


def mark_overdue(connection: Connection, now: float) -> None:
    for one in newly_overdue(connection, now):
        one.is_overdue = True
        _save(connection, one)
        _queue_card(connection, one)


def _queue_card(connection: Connection, one: Expectation) -> None:
    """Queue the card as long overdue, so that it goes ahead of the other cards."""
    cards.touch(connection, [(Address(one.chat, one.thread), one.id, "expectation")], now=0)


def _id(name: str) -> int:
    return key_of("expectation", name)


def _load(connection: Connection, wanted: ColumnElement[bool]) -> list[Expectation]:
    query = select(expectations).where(wanted).order_by(expectations.c.name)
    return [Expectation(*row) for row in connection.execute(query)]


def _save(connection: Connection, one: Expectation) -> None:
    put_rows(connection, expectations, [vars(one)])
