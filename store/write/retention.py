"""Delete the oldest events, by age and by size, a short transaction at a time."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, Table, bindparam, delete, exists, func, select, update
from sqlalchemy.exc import DBAPIError

from store.chats import notices
from store.db import state, tables
from store.db.database import Database
from store.db.errors import StoreDamaged, is_damage
from store.db.statements import pages, rows_by_pair
from store.db.tables import (
    branches,
    calls,
    cards,
    events,
    invites,
    outbox,
    progress,
    runs,
    sequence,
)
from store.rows import TERMINAL, Address, Rank
from store.write import issues, messages

_BATCH_EVENTS = 1000
_BATCH_BYTES = 32 * 1024 * 1024
_LIVE_SECONDS = 24 * 3600
_REMEMBERED_SECONDS = 2 * 365 * 86400  # twice the longest period of a summary
_MOST_EMPTY_RUNS = 500  # or runs that never end would crowd out the events


@dataclass(frozen=True)
class Retention:
    days: float = 14
    megabytes: float = 1024


class EventPruner:
    """Prunes in batches, skipping rows on damaged pages, which SQLite can't delete."""

    def __init__(self, database: Database, retention: Retention) -> None:
        self._database = database
        self._retention = retention
        self._damaged = _Damaged()

    async def prune_all(self, now: float) -> int:
        total = 0
        try:
            while pruned := await self._database.write(prune, self._retention, now, self._damaged):
                total += pruned
        except StoreDamaged:  # which is reported; the next round goes on
            with suppress(StoreDamaged):
                self._damaged = await self._database.read(_find_damaged, self._damaged)
        return total


class _Damaged(NamedTuple):
    events: Collection[int] = ()
    messages: Collection[int] = ()


_NOTHING = _Damaged()


def prune(
    connection: Connection, retention: Retention, now: float, damaged: _Damaged = _NOTHING
) -> int:
    """Delete one batch, and return its size: call again until that is zero."""
    connection.execute(delete(invites).where(invites.c.expires_at < now))
    too_old = now - retention.days * 86400
    excess = _used_bytes(connection) - retention.megabytes * 1024 * 1024
    heads = _without_bodies(damaged)
    if expired := _oldest(connection, heads, too_old, excess):
        last = expired[-1].id
        _report_undelivered(connection, last, now)
        connection.execute(
            delete(events).where(events.c.id <= last, events.c.id.not_in(damaged.events))
        )
        freed = sum(row.size for row in expired) + messages.prune(
            connection, last, damaged.messages
        )
        connection.execute(update(sequence).values(stored_bytes=sequence.c.stored_bytes - freed))
        issues.expire(connection, last)
        until = expired[-1].at
        state.put(connection, state.EXPIRED_UNTIL, str(until), until, _REMEMBERED_SECONDS)
        _prune_calls(connection, {row.number for row in expired} - {None})
    touched = {row.run for row in expired}
    first = connection.execute(heads.limit(1)).first()
    silent_since = min(too_old, now - _LIVE_SECONDS)
    for gone in pages(_empty_runs(connection, first, touched, silent_since)):
        connection.execute(delete(runs).where(runs.c.number.in_(gone)))
        for table in (calls, branches, cards, progress):
            connection.execute(delete(table).where(table.c.run.in_(gone)))
    return len(expired)


def _without_bodies(damaged: _Damaged) -> Select[*tuple[Any, ...]]:
    heads = select(events.c.id, events.c.number, events.c.run, events.c.at, events.c.size)
    return heads.where(events.c.id.not_in(damaged.events)).order_by(events.c.id)


def _find_damaged(connection: Connection, known: _Damaged) -> _Damaged:
    """Find the unreadable rows among those that are next to be deleted."""

    def unreadable(table: Table, ids: Sequence[int]) -> Iterator[int]:
        for one in ids:
            try:
                connection.execute(select(table.c.body).where(table.c.id == one)).all()
            except DBAPIError as error:
                if not is_damage(error):
                    raise
                yield one

    ids = connection.scalars(_without_bodies(known).limit(_BATCH_EVENTS)).all()
    message_ids = select(tables.messages.c.id).where(
        tables.messages.c.last_event <= max(ids, default=0)
    )
    return _Damaged(
        [*known.events, *unreadable(events, ids)],
        list(unreadable(tables.messages, connection.scalars(message_ids).all())),
    )


def _oldest(
    connection: Connection, heads: Select[*tuple[Any, ...]], too_old: float, excess: float
) -> list[Any]:
    first = connection.execute(heads.limit(1)).first()
    if first is None or (first.at >= too_old and excess <= 0):
        return []
    rows = connection.execute(heads.limit(_BATCH_EVENTS)).all()
    message_sizes = messages.sizes_by_last_event(connection, rows[-1].id)
    expired, size = [], 0
    for row in rows:
        if size >= _BATCH_BYTES or (row.at >= too_old and size >= excess):
            break
        expired.append(row)
        size += row.size + message_sizes.get(row.id, 0)
    return expired


def _prune_calls(connection: Connection, numbers: set[int]) -> None:
    """Delete the calls with no event left, and the branches that only they used."""
    # An open call stays while its run does, so that its end is still counted as the same call.
    can_end = calls.c.call_id.is_not(None) | (calls.c.kind == "run")
    is_open = (calls.c.status == "running") & can_end
    has_events = exists().where(events.c.number == calls.c.number)
    over = delete(calls).where(calls.c.number.in_(numbers), ~has_events, ~is_open)
    rows = connection.execute(over.returning(calls.c.run, calls.c.parent_id, calls.c.call_id))
    unused = {(run, name) for run, *names in rows for name in names if name}
    pair = ("run", "parent_id")
    unused &= set(rows_by_pair(connection, branches, pair, unused, pair))
    for key in (("run", "call_id"), pair):
        unused -= set(rows_by_pair(connection, calls, key, unused, key))
    if unused:
        one = delete(branches).filter_by(run=bindparam("of"), parent_id=bindparam("under"))
        connection.execute(one, [{"of": run, "under": name} for run, name in unused])


def _empty_runs(
    connection: Connection, first: Any, touched: set[int], silent_since: float
) -> list[int]:
    """Return the runs with no event left, except those that may still continue."""
    emptied = select(runs.c.number, runs.c.ended, runs.c.last_heard)
    if first is not None:
        # Those kept earlier began before the oldest event: the key finds them without a scan.
        were_kept = runs.c.number.between(1, first.number or 0)
        emptied = emptied.where(
            runs.c.last_event < first.id, were_kept | runs.c.number.in_(touched)
        )
    rows = sorted(connection.execute(emptied), key=lambda row: -row.last_heard)
    live = [
        row.number
        for row in rows
        if row.number > 0 and row.ended is None and row.last_heard >= silent_since
    ]
    return list({row.number for row in rows} - set(live[:_MOST_EMPTY_RUNS]))


def _used_bytes(connection: Connection) -> int:
    if connection.dialect.name != "sqlite":
        # PostgreSQL's files don't shrink when rows go, so they can't say when to stop.
        return int(connection.scalar(select(sequence.c.stored_bytes)) or 0)
    pages, free, page_size = (
        connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * page_size)


def _report_undelivered(connection: Connection, last: int, now: float) -> None:
    place = outbox.c.chat, outbox.c.thread
    lost = select(*place, func.count()).where(
        outbox.c.event <= last, outbox.c.rank != int(Rank.FILE)
    )
    for chat, thread, count in connection.execute(lost.group_by(*place)).all():
        if chat != TERMINAL.chat:
            notices.add(connection, Address(chat, thread), "expired", count, due_at=now)
    connection.execute(delete(outbox).where(outbox.c.event <= last))
