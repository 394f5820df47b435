"""The configured and subscribed chats and topics, with their projects, levels and mutes."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, delete, exists, select, update

from domain.alerting.sounds import Sounds
from domain.text import storable
from store.chats import notices, states
from store.db import tables
from store.db.statements import is_at, put_rows, run_text
from store.db.tables import calls, destinations, subscriptions
from store.rows import Address, Level, Rank, Scope

ALL_PROJECTS = ""
_MUTED_RUNS_KEPT = 50

# Text, since every batch of events asks for it.
_ALL = "SELECT d.*, s.project FROM destinations d LEFT JOIN subscriptions s USING (chat, thread)"


@dataclass
class Destination:
    address: Address
    is_configured: bool = False
    level: Level = "calls"
    muted_until: float = 0
    muted_runs: list[int] = field(default_factory=list)
    topic_gone: bool = False
    sounds: str | None = None  # a `Sounds`, left unread since most batches need none
    projects: set[str] = field(default_factory=set)  # subscribed; may hold ALL_PROJECTS

    @property
    def scope(self) -> Scope:
        everything = self.is_configured or ALL_PROJECTS in self.projects
        return None if everything else frozenset(self.projects)

    def gets_project(self, project: str) -> bool:
        return self.is_configured or ALL_PROJECTS in self.projects or project in self.projects


def active(connection: Connection, chat: str | None = None) -> list[Destination]:
    """Return every configured or subscribed destination, or those of one chat."""
    marker = "?" if connection.dialect.name == "sqlite" else "%s"
    query = (_ALL, ()) if chat is None else (f"{_ALL} WHERE d.chat = {marker}", (chat,))
    found: dict[Address, Destination] = {}
    for row in run_text(connection, *query):
        if row.configured_level is None and row.project is None:
            continue
        address = Address(row.chat, row.thread)
        if address not in found:
            found[address] = Destination(
                address,
                is_configured=row.configured_level is not None,
                level=row.chosen_level or row.configured_level or "calls",
                muted_until=row.muted_until,
                muted_runs=json.loads(row.muted_runs),
                topic_gone=bool(row.topic_gone),
                sounds=row.sounds,
            )
        if row.project is not None:
            found[address].projects.add(row.project)
    return list(found.values())


def find(connection: Connection, address: Address) -> Destination | None:
    return next((one for one in active(connection, address.chat) if one.address == address), None)


def configure(connection: Connection, addresses: Iterable[Address], level: Level) -> None:
    """Replace the configured destinations with those of the settings."""
    wanted = {Address(states.current_id(connection, chat), thread) for chat, thread in addresses}
    before = {
        Address(row.chat, row.thread): row.configured_level
        for row in connection.execute(select(destinations))
    }
    connection.execute(update(destinations).values(configured_level=None))
    for address in wanted:
        _set(connection, address, configured_level=level)
        if before.get(address) not in (None, level):
            _set(connection, address, chosen_level=None)  # the newer choice wins


def subscribe(connection: Connection, address: Address, project: str, user: int | None) -> None:
    _set(connection, address, topic_gone=False)
    row = {**address._asdict(), "project": storable(project), "added_by": user}
    put_rows(connection, subscriptions, [row])


def unsubscribe(connection: Connection, address: Address, project: str) -> int:
    """End a subscription and drop what was waiting because of it. Returns how many ended."""
    query = delete(subscriptions).where(is_at(subscriptions, address))
    ended = connection.execute(query.where(subscriptions.c.project == storable(project))).rowcount
    destination = find(connection, address)
    scope = destination.scope if destination else frozenset()
    if scope is not None:
        heard = select(tables.runs.c.number).where(tables.runs.c.project.in_(scope))
        outbox, cards = tables.outbox, tables.cards
        connection.execute(delete(outbox).where(is_at(outbox, address), outbox.c.run.not_in(heard)))
        of_runs = delete(cards).where(is_at(cards, address), cards.c.kind == "run")
        connection.execute(of_runs.where(cards.c.run.not_in(heard)))
    if destination is None:
        for table in (tables.notices, tables.cards, tables.expectations):
            connection.execute(delete(table).where(is_at(table, address)))
    return ended


def set_level(connection: Connection, address: Address, level: Level) -> None:
    _set(connection, address, chosen_level=level)


def set_sounds(connection: Connection, address: Address, sounds: Sounds) -> None:
    _set(connection, address, sounds=sounds.to_text())


def mute(connection: Connection, address: Address, until: float) -> None:
    """Mute a destination. Its waiting events are dropped at once, and counted as missed."""
    _set(connection, address, muted_until=until)
    outbox = tables.outbox
    waiting = delete(outbox).where(is_at(outbox, address))
    dropped = connection.execute(waiting.where(outbox.c.rank != int(Rank.FILE))).rowcount
    connection.execute(waiting)
    missed = dropped + notices.take(connection, address, "missed")
    if missed:
        notices.add(connection, address, "missed", missed, due_at=until)


def unmute(connection: Connection, address: Address) -> int:
    """End a mute, and return how many events were missed."""
    _set(connection, address, muted_until=0)
    return notices.take(connection, address, "missed")


def mute_run(connection: Connection, address: Address, run: int, *, muted: bool = True) -> None:
    """Mute or unmute a run. A muted run sends only its digest, silently, and edits its card."""
    destination = find(connection, address)
    if destination is None:
        return
    runs = [number for number in destination.muted_runs if number != run]
    if muted:
        runs.append(run)
    _set(connection, address, muted_runs=json.dumps(runs[-_MUTED_RUNS_KEPT:]))
    cards, outbox = tables.cards, tables.outbox
    redraw = update(cards).where(is_at(cards, address), cards.c.run == run)
    connection.execute(redraw.values(version=cards.c.version + 1, due_at=0))
    if muted:
        of_run = is_at(outbox, address), outbox.c.run == run
        is_digest = exists().where(calls.c.number == outbox.c.number, calls.c.kind == "digest")
        connection.execute(delete(outbox).where(*of_run, ~is_digest))
        ringing = update(outbox).where(*of_run, outbox.c.rank == int(Rank.URGENT))
        connection.execute(ringing.values(rank=int(Rank.QUIET_DIGEST)))


def lose_topic(connection: Connection, address: Address, now: float) -> None:
    """Send this topic's messages to its chat from now on, and queue a notice of that."""
    _set(connection, address, topic_gone=True)
    notices.add(connection, address, "topic_gone", 1, due_at=now)


def regain_topic(connection: Connection, address: Address) -> None:
    connection.execute(
        update(destinations).where(is_at(destinations, address)).values(topic_gone=False)
    )


def _set(connection: Connection, address: Address, **values: Any) -> None:
    put_rows(connection, destinations, [{**address._asdict(), **values}])
