"""The queue of events to send. A row refers to an event, and is deleted once that is sent."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Executable,
    Row,
    and_,
    bindparam,
    case,
    delete,
    func,
    select,
    union_all,
)

from domain.calls import Call
from domain.runs import Run, RunSummary, ToolCount
from store.db import tables
from store.db.statements import is_at, put_rows
from store.db.tables import calls, destinations, events, outbox, runs, size_when_read, turns
from store.read.runs import RunQueries
from store.read.scoped import ScopedConnection
from store.rows import Address, Rank

_RUN_KINDS = ("digest", "alert", "run")


@dataclass(frozen=True, slots=True)
class Pending:
    """An outbox row, with what the planner needs to know of its call."""

    rank: Rank
    event: int
    number: int
    run: int
    at: float
    kind: str
    is_start: bool
    has_failed: bool = False
    run_version: int | None = None  # the run's last event, if `is_about_run`

    @property
    def is_about_run(self) -> bool:
        """Whether its message shows its run's totals."""
        return self.run > 0 and self.kind in _RUN_KINDS and not self.is_start


@dataclass(frozen=True)
class Waiting:
    """The earliest of each kind of work for one destination."""

    address: Address
    muted_until: float
    first_rank: int | None
    card_due: float | None
    notice_due: float | None


@dataclass(frozen=True)
class RowRange:
    """Every row of these ranks up to an event. Ids commit in order, so none can join it later."""

    address: Address
    ranks: tuple[Rank, ...]
    first: int
    last: int


def _earliest(column: Column[Any]) -> ColumnElement[Any]:
    table = column.table
    same_place = and_(table.c.chat == destinations.c.chat, table.c.thread == destinations.c.thread)
    return select(func.min(column)).where(same_place, column.is_not(None)).scalar_subquery()


_RUN_VERSION = select(runs.c.last_event).where(runs.c.number == outbox.c.run).scalar_subquery()
_PENDING = (
    select(outbox.c.rank, outbox.c.event, outbox.c.number, outbox.c.run, outbox.c.at)
    .add_columns(calls.c.kind, calls.c.start_event, calls.c.status)
    .add_columns(case((calls.c.kind.in_(_RUN_KINDS), _RUN_VERSION)).label("run_version"))
    .join_from(outbox, calls, calls.c.number == outbox.c.number)
)
_IS_SUBSCRIBED = (
    select(tables.subscriptions)
    .where(tables.subscriptions.c.chat == destinations.c.chat)
    .where(tables.subscriptions.c.thread == destinations.c.thread)
    .exists()
)
_WAITING = select(
    destinations.c.chat,
    destinations.c.thread,
    destinations.c.muted_until,
    _earliest(outbox.c.rank),
    _earliest(tables.cards.c.due_at),
    _earliest(tables.notices.c.due_at),
).where(destinations.c.configured_level.is_not(None) | _IS_SUBSCRIBED)


def waiting(connection: Connection) -> list[Waiting]:
    """List the destinations that have work. One that has left the settings keeps its rows."""
    return [
        Waiting(Address(chat, thread), muted_until, *work)
        for chat, thread, muted_until, *work in connection.execute(_WAITING)
        if work != [None, None, None]
    ]


def oldest(connection: Connection, address: Address, limits: Mapping[Rank, int]) -> list[Pending]:
    """Return each rank's oldest rows, in one statement so that no commit falls between ranks."""
    query = _oldest(tuple((int(rank), limit) for rank, limit in limits.items()))
    return _pending(connection.execute(query, address._asdict()))


@cache
def _oldest(limits: tuple[tuple[int, int], ...]) -> Executable:
    here = outbox.c.chat == bindparam("chat"), outbox.c.thread == bindparam("thread")
    parts = [
        _PENDING.where(*here, outbox.c.rank == rank)
        .order_by(outbox.c.event)
        .limit(limit)
        .subquery()
        for rank, limit in limits
    ]
    return union_all(*map(select, parts))


def starts_of(connection: Connection, address: Address, ends: list[Pending]) -> list[Pending]:
    """Return the starts of these calls, if they are waiting too."""
    if not ends:
        return []
    query = select(calls.c.start_event).where(calls.c.number.in_([end.number for end in ends]))
    ids = [event for event in connection.scalars(query) if event is not None]
    these = outbox.c.rank == int(Rank.ROUTINE), outbox.c.event.in_(ids)
    return _pending(connection.execute(_PENDING.where(is_at(outbox, address), *these)))


def _pending(rows: Iterable[Row[*tuple[Any, ...]]]) -> list[Pending]:
    found = []
    for rank, event, number, run, at, kind, start_event, status, run_version in rows:
        is_start, has_failed = event == start_event, status == "error"
        version = None if is_start else run_version
        found.append(
            Pending(Rank(rank), event, number, run, at, kind, is_start, has_failed, version)
        )
    return sorted(found, key=lambda row: row.event)


def remove(connection: Connection, address: Address, rows: Iterable[Pending]) -> set[int]:
    """Delete the rows, and return those events that a mute or retention hadn't removed."""
    by_rank: dict[int, list[int]] = {}
    for row in rows:
        by_rank.setdefault(int(row.rank), []).append(row.event)
    removed: set[int] = set()
    for rank, ids in by_rank.items():
        these = is_at(outbox, address), outbox.c.rank == rank, outbox.c.event.in_(ids)
        removed.update(connection.scalars(delete(outbox).where(*these).returning(outbox.c.event)))
    return removed


def queue_attachments(connection: Connection, address: Address, rows: Iterable[Pending]) -> None:
    fixed = {**address._asdict(), "rank": int(Rank.FILE)}
    files = [
        {**fixed, "event": r.event, "number": r.number, "run": r.run, "at": r.at} for r in rows
    ]
    put_rows(connection, outbox, files)


def row_range(connection: Connection, address: Address, ranks: tuple[Rank, ...]) -> RowRange:
    extremes = [
        select(end(outbox.c.event))
        .where(is_at(outbox, address), outbox.c.rank == int(rank))
        .scalar_subquery()
        for rank in ranks
        for end in (func.min, func.max)
    ]
    ends = [end for end in connection.execute(select(*extremes)).one() if end is not None]
    return RowRange(address, ranks, min(ends, default=0), max(ends, default=0))


def limit_range(
    connection: Connection, whole: RowRange, rows: int, size: int
) -> tuple[RowRange, list[int]]:
    """Shorten a range to so many rows and bytes, and return its calls' numbers too."""
    query = (
        select(outbox.c.event, outbox.c.number, size_when_read(history=True).label("size"))
        .join_from(outbox, events, events.c.id == outbox.c.event)
        .outerjoin(turns, turns.c.event == events.c.id)
        .where(_within(whole))
        .order_by(outbox.c.event)
        .limit(rows)
    )
    last, numbers = whole.first, set()
    for row in connection.execute(query).all():
        if size <= 0:
            break
        last, size = row.event, size - row.size
        numbers.add(row.number)
    return RowRange(whole.address, whole.ranks, whole.first, last), sorted(numbers)


def summarise(
    connection: Connection, part: RowRange, lines: int, sections: int
) -> list[RunSummary]:
    """Summarise each run, smallest first. Calls are listed one by one while `lines` last."""
    folded = calls.c.number.in_(select(outbox.c.number).where(_within(part)))
    groups = calls.c.run, calls.c.label, calls.c.kind, calls.c.status, calls.c.call_id.is_(None)
    counts: dict[int, dict[tuple[str, str], ToolCount]] = {}
    query = select(*groups, func.count()).where(folded).group_by(*groups)
    for run, label, kind, status, has_no_id, count in connection.execute(query):
        tool = counts.setdefault(run, {}).setdefault((label, kind), ToolCount(label, kind))
        tool.calls += count
        if status == "error":
            tool.failed += count
        elif status == "running" and not has_no_id:
            tool.running += count
    totals = {run: sum(tool.calls for tool in tools.values()) for run, tools in counts.items()}
    order = sorted(totals, key=lambda run: (totals[run], run))
    db, found = ScopedConnection(connection, None), dict[int, Run]()
    for start in range(0, len(order), 1000):
        found |= RunQueries(db).find_many(order[start : start + 1000])
    summaries: list[RunSummary] = []
    for run in filter(found.__contains__, order):
        tools = sorted(counts[run].values(), key=lambda tool: (-tool.calls, tool.label))
        of_run = select(outbox.c.number).where(_within(part), outbox.c.run == run)
        listed: list[Call] = []
        if totals[run] <= lines and len(summaries) < sections:
            lines -= totals[run]
            listed = db.load_calls(select(calls).where(calls.c.number.in_(of_run)))
        elif any(tool.failed for tool in tools) and len(summaries) < sections:
            failed = select(calls).where(calls.c.number.in_(of_run), calls.c.status == "error")
            listed = db.load_calls(failed.order_by(calls.c.number.desc()).limit(4))
        summaries.append(RunSummary(found[run], tools, sorted(listed, key=lambda c: c.number)))
    return summaries


def remove_range(connection: Connection, part: RowRange) -> None:
    connection.execute(delete(outbox).where(_within(part)))


def backlog(connection: Connection, address: Address | None = None) -> tuple[int, float | None]:
    """Count the events waiting for one destination or all, and say when the oldest came."""
    query = select(func.count(), func.min(outbox.c.at))
    if address is not None:
        count, since = connection.execute(query.where(is_at(outbox, address))).one()
        return count, since
    parts = [backlog(connection, work.address) for work in waiting(connection)]
    times = [since for _, since in parts if since is not None]
    return sum(count for count, _ in parts), min(times, default=None)


def _within(part: RowRange) -> ColumnElement[bool]:
    return and_(
        is_at(outbox, part.address),
        outbox.c.rank.in_([int(rank) for rank in part.ranks]),
        outbox.c.event <= part.last,
    )
