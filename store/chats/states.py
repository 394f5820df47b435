"""A chat's state at Telegram: its new id, its rate limit and its last error."""

import json
from dataclasses import dataclass, field

from sqlalchemy import Connection, delete, exists, select, update

from domain.text import storable
from store.db import tables
from store.db.statements import put_rows
from store.db.tables import chats


@dataclass
class ChatState:
    chat: str
    silent_until: float = 0
    paused: bool = False  # the chat refuses us, and is only tried now and then
    last_error: str = ""
    last_error_at: float = 0
    recent_sends: list[float] = field(default_factory=list)


def load(connection: Connection, chat: str) -> ChatState:
    row = connection.execute(select(chats).where(chats.c.chat == chat)).first()
    if row is None:
        return ChatState(chat)
    sends = json.loads(row.recent_sends)
    return ChatState(chat, row.silent_until, row.paused, row.last_error, row.last_error_at, sends)


def save(connection: Connection, state: ChatState) -> None:
    stored = {
        "last_error": storable(state.last_error),
        "recent_sends": json.dumps(state.recent_sends),
    }
    put_rows(connection, chats, [vars(state) | stored])


def current_id(connection: Connection, chat: str) -> str:
    """Return the current id of a chat from the settings, which may have moved."""
    return connection.scalar(select(chats.c.moved_to).where(chats.c.chat == chat)) or chat


def move(connection: Connection, old: str, new: str) -> None:
    """Move a chat's rows to its new id, once it is a supergroup or `@channel` is resolved."""
    if old == new:
        return
    put_rows(connection, chats, [{"chat": old, "moved_to": new}])
    connection.execute(update(chats).where(chats.c.moved_to == old).values(moved_to=new))
    destinations = tables.destinations
    configured = select(destinations.c.thread, destinations.c.configured_level).where(
        destinations.c.chat == old, destinations.c.configured_level.is_not(None)
    )
    levels = [{"chat": new, **row} for row in connection.execute(configured).mappings()]
    if not old.startswith("@"):  # message ids don't survive an upgrade
        connection.execute(
            update(tables.cards).where(tables.cards.c.chat == old).values(message_id=None)
        )
    waiting = tables.outbox, tables.notices, tables.cards
    for table in (destinations, tables.subscriptions, tables.expectations, *waiting):
        twin = table.alias()
        same_key = [twin.c[key.name] == key for key in table.primary_key if key.name != "chat"]
        is_old = table.c.chat == old
        connection.execute(
            delete(table).where(is_old, exists().where(twin.c.chat == new, *same_key))
        )
        connection.execute(update(table).where(is_old).values(chat=new))
    put_rows(connection, destinations, levels)
