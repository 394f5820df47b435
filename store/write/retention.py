"""Delete the oldest events, by age and by size, a short transaction at a time."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, exists, func, select, update

from store.chats import notices
from store.chats.tables import cards, invites, outbox
from store.db.tables import branches, calls, events, runs, sequence
from store.rows import TERMINAL, Address, Rank
from store.write import messages

_BATCH_EVENTS = 1000
_BATCH_BYTES = 32 * 1024 * 1024


@dataclass(frozen=True)
class Retention:
    days: float = 14
    megabytes: float = 1024


def prune(connection: Connection, retention: Retention, now: float) -> int:
    """Delete one batch, and return its size: call again until that is zero."""
    connection.execute(delete(invites).where(invites.c.expires_at < now))
    excess = _used_bytes(connection) - retention.megabytes * 1024 * 1024
    too_old = now - retention.days * 86400
    oldest = select(events.c.id, events.c.number, events.c.run, events.c.at, events.c.size)
    rows = connection.execute(oldest.order_by(events.c.id).limit(_BATCH_EVENTS)).all()
    if not rows or (rows[0].at >= too_old and excess <= 0):
        return 0
    said = messages.sizes_by_last_event(connection, rows[-1].id)
    doomed, size = [], 0
    for row in rows:
        if size >= _BATCH_BYTES or (row.at >= too_old and size >= excess):
            break
        doomed.append(row)
        size += row.size + said.get(row.id, 0)

    last = doomed[-1].id
    _tell_of_undelivered(connection, last, now)
    connection.execute(delete(events).where(events.c.id <= last))
    freed = sum(row.size for row in doomed) + messages.prune(connection, last)
    connection.execute(update(sequence).values(stored_bytes=sequence.c.stored_bytes - freed))
    numbers = {row.number for row in doomed} - {None}
    has_events = exists().where(events.c.number == calls.c.number)
    # An open call stays while its run does, so that its end is still counted as the same call.
    is_over = ~has_events & (calls.c.status != "running")
    connection.execute(delete(calls).where(calls.c.number.in_(numbers), is_over))
    emptied = delete(runs).where(runs.c.number.in_({row.run for row in doomed}))
    gone = connection.scalars(
        emptied.where(runs.c.last_event <= last).returning(runs.c.number)
    ).all()
    for table in (calls, branches, cards):
        connection.execute(delete(table).where(table.c.run.in_(gone)))
    return len(doomed)


def _used_bytes(connection: Connection) -> int:
    if connection.dialect.name != "sqlite":
        # PostgreSQL's files don't shrink when rows go, so they can't say when to stop.
        return int(connection.scalar(select(sequence.c.stored_bytes)) or 0)
    pages, free, page_size = (
        connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * page_size)


def _tell_of_undelivered(connection: Connection, last: int, now: float) -> None:
    place = outbox.c.chat, outbox.c.thread
    lost = select(*place, func.count()).where(
        outbox.c.event <= last, outbox.c.rank != int(Rank.FILE)
    )
    for chat, thread, count in connection.execute(lost.group_by(*place)).all():
        if chat != TERMINAL.chat:
            notices.add(connection, Address(chat, thread), "expired", count, due_at=now)
    connection.execute(delete(outbox).where(outbox.c.event <= last))
