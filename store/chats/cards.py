"""A run's live card is versioned state: however many events came, one edit catches up."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from sqlalchemy import ColumnElement, Connection, Executable, and_, case, delete, select, update

from store.chats.tables import cards
from store.db.statements import is_at, upsert
from store.rows import Address

# A run that ends sooner needs no card, and a change waits at most this long for its edit.
FIRST_POST_SECONDS = 3
EDIT_GAP_SECONDS = 2


@dataclass(frozen=True)
class Card:
    address: Address
    run: int
    version: int
    message_id: int | None
    due_at: float


def touch(connection: Connection, changed: Collection[tuple[Address, int]], now: float) -> None:
    rows = [
        {**address._asdict(), "run": run, "version": 1, "due_at": now + FIRST_POST_SECONDS}
        for address, run in changed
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
    """The card that has waited longest, so that concurrent runs take turns."""
    query = (
        select(cards)
        .where(is_at(cards, address))
        .where(cards.c.due_at.is_not(None))
        .order_by(cards.c.due_at)
        .limit(1)
    )
    row = connection.execute(query).first()
    return Card(address, row.run, row.version, row.message_id, row.due_at) if row else None


def mark_shown(
    connection: Connection, card: Card, message_id: int | None, now: float, refresh_at: float | None
) -> None:
    due_at = case((cards.c.version == card.version, refresh_at), else_=now + EDIT_GAP_SECONDS)
    connection.execute(update(cards).where(_is(card)).values(message_id=message_id, due_at=due_at))


def mark_deleted(connection: Connection, card: Card) -> None:
    """Zero, unlike None, says that the chat has had this card and should get it again."""
    connection.execute(update(cards).where(_is(card)).values(message_id=0))


def discard(connection: Connection, card: Card) -> None:
    connection.execute(delete(cards).where(_is(card), cards.c.version == card.version))


def _is(card: Card) -> ColumnElement[bool]:
    return and_(is_at(cards, card.address), cards.c.run == card.run)
