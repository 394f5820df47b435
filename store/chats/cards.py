"""Cards: messages that are edited in place. One edit covers any number of changes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

from sqlalchemy import ColumnElement, Connection, Executable, and_, case, delete, select, update

from store.db.statements import is_at, put_rows, upsert
from store.db.tables import cards
from store.rows import Address

Kind = Literal["run", "workload", "issue", "expectation"]

# A run that ends sooner needs no card, and a change waits at most this long for its edit.
FIRST_POST_SECONDS = 3
EDIT_GAP_SECONDS = 2


@dataclass(frozen=True)
class Card:
    address: Address
    run: int  # or the id of what else it shows
    version: int
    message_id: int | None
    due_at: float
    kind: Kind


def touch(
    connection: Connection, changed: Collection[tuple[Address, int, Kind]], now: float
) -> None:
    due_at = now + FIRST_POST_SECONDS
    rows = [
        {**address._asdict(), "run": run, "kind": kind, "version": 1, "due_at": due_at}
        for address, run, kind in changed
    ]
    if rows:
        connection.execute(_touch(connection.dialect.name), rows)


@cache
def _touch(dialect: str) -> Executable:
    insert = upsert(dialect, cards)
    soon = insert.excluded.due_at
    # A card that is already due keeps its place in the queue.
    due_at = case((cards.c.due_at <= soon, cards.c.due_at), else_=soon - EDIT_GAP_SECONDS)
    return insert.on_conflict_do_update(
        index_elements=list(cards.primary_key.columns),
        set_={"version": cards.c.version + 1, "due_at": due_at},
    )


def next_due(connection: Connection, address: Address) -> Card | None:
    """Return the card that has waited longest, so that concurrent runs take turns."""
    query = (
        select(cards)
        .where(is_at(cards, address))
        .where(cards.c.due_at.is_not(None))
        .order_by(cards.c.due_at)
        .limit(1)
    )
    row = connection.execute(query).first()
    return (
        Card(address, row.run, row.version, row.message_id, row.due_at, row.kind) if row else None
    )


def mark_shown(
    connection: Connection, card: Card, message_id: int | None, now: float, refresh_at: float | None
) -> None:
    due_at = case((cards.c.version == card.version, refresh_at), else_=now + EDIT_GAP_SECONDS)
    connection.execute(update(cards).where(_is(card)).values(message_id=message_id, due_at=due_at))


def mark_deleted(connection: Connection, card: Card) -> None:
    """Set the message id to 0, which unlike None means that the card must be posted again."""
    connection.execute(update(cards).where(_is(card)).values(message_id=0))


def discard(connection: Connection, card: Card) -> None:
    connection.execute(delete(cards).where(_is(card), cards.c.version == card.version))


def forget(connection: Connection, ids: Collection[int], address: Address | None = None) -> None:
    """Delete these cards, so that their next change is a new message."""
    these = delete(cards).where(cards.c.run.in_(ids))
    connection.execute(these if address is None else these.where(is_at(cards, address)))


def set_issue_message(
    connection: Connection, address: Address, issue: int, message_id: int
) -> None:
    """Make this the message that the issue's repeats edit."""
    row = {**address._asdict(), "run": issue, "kind": "issue", "message_id": message_id}
    insert = upsert(connection.dialect.name, cards).values(**row, version=1)
    key = list(cards.primary_key.columns)
    connection.execute(
        insert.on_conflict_do_update(index_elements=key, set_={"message_id": message_id})
    )


def message_counts(
    connection: Connection, address: Address, runs: Collection[int]
) -> dict[int, int]:
    """Return how many messages each run has had at this address."""
    query = select(cards.c.run, cards.c.sent).where(is_at(cards, address), cards.c.run.in_(runs))
    return dict.fromkeys(runs, 0) | {row.run: row.sent for row in connection.execute(query)}


def set_message_counts(connection: Connection, address: Address, sent: Mapping[int, int]) -> None:
    rows = [
        {**address._asdict(), "run": run, "version": 0, "sent": count}
        for run, count in sent.items()
    ]
    put_rows(connection, cards, rows)


def _is(card: Card) -> ColumnElement[bool]:
    return and_(is_at(cards, card.address), cards.c.run == card.run)
