"""Pages of calls and runs, for a chat to look through."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Select, func, select, true

from calldebug._event import CALL_KINDS
from store.db.tables import calls, events, runs
from store.read.runs import IS_FAILED, load_calls
from store.rows import Call, Run, Scope

# What a run's totals count. A model call has a number only if it failed.
COUNTED_KINDS = CALL_KINDS | {"model_call"}
IS_CALL = calls.c.kind.in_(sorted(COUNTED_KINDS))
IS_CALL_OR_NOTE = calls.c.kind.in_(sorted({*COUNTED_KINDS, "note"}))
IS_TIMED = calls.c.kind.in_(sorted(CALL_KINDS)) & calls.c.duration_ms.is_not(None)
IS_DIGEST_OR_ALERT = calls.c.kind.in_(["digest", "alert", "attention"]) | (
    (calls.c.kind == "run") & IS_FAILED
)
_LABELLED_CALLS = 20_000


@dataclass(frozen=True)
class Page:
    calls: list[Call]
    offset: int
    total: int


def recent_failures(connection: Connection, scope: Scope, before: int, limit: int) -> list[Call]:
    """Newest first, from below a number or, with 0, from the top."""
    query = select(calls).where(IS_FAILED).order_by(calls.c.number.desc()).limit(limit)
    if before:
        query = query.where(calls.c.number < before)
    if scope is None:
        return load_calls(connection, query)
    # One project at a time, as only then does the index give them in order.
    found = [
        call
        for project in scope
        for call in load_calls(connection, query.where(calls.c.project == project))
    ]
    return sorted(found, key=lambda call: -call.number)[:limit]


def recent_runs(connection: Connection, scope: Scope, offset: int, limit: int) -> list[Run]:
    """Newest first, with the groups of events that have no run among them."""
    visible = select(runs).where(_within(runs.c.project, scope)).limit(offset + limit)
    named = visible.where(runs.c.number > 0).order_by(runs.c.number.desc())
    loose = visible.where(runs.c.number < 0).order_by(runs.c.number)
    found = [Run(*row) for query in (named, loose) for row in connection.execute(query)]
    return sorted(found, key=lambda run: -run.first_heard)[offset : offset + limit]


def page_of_run(
    connection: Connection,
    run: int,
    wanted: ColumnElement[bool],
    offset: int,
    limit: int,
    *,
    slowest_first: bool = False,
) -> Page:
    order = [calls.c.duration_ms.desc()] if slowest_first else []
    query = select(calls).where(calls.c.run == run, wanted).order_by(*order, calls.c.number)
    return _page(connection, query, offset, limit)


def page_of_events(
    connection: Connection,
    scope: Scope,
    ids: tuple[int, int],
    wanted: ColumnElement[bool],
    offset: int,
    limit: int,
) -> Page:
    """The calls that have an event in this range of ids, both ends included."""
    numbers = select(events.c.number).where(events.c.id.between(*ids))
    query = select(calls).where(
        calls.c.number.in_(numbers), _within(calls.c.project, scope), wanted
    )
    return _page(connection, query.order_by(calls.c.number), offset, limit)


def calls_of_run(connection: Connection, run: int, limit: int) -> tuple[list[Call], int]:
    """A run's latest calls, oldest first, and how many it has in the store."""
    query = select(calls).where(calls.c.run == run, IS_CALL).order_by(calls.c.number.desc())
    page = _page(connection, query, 0, limit)
    return page.calls[::-1], page.total


def outline_of_run(connection: Connection, run: int) -> list[tuple[int, str, str]]:
    """The number, kind and status of all that the agent sent."""
    query = select(calls.c.number, calls.c.kind, calls.c.status)
    rows = connection.execute(query.where(calls.c.run == run, calls.c.kind != "alert"))
    return [(number, kind, status) for number, kind, status in rows]


def projects(connection: Connection, scope: Scope, limit: int) -> list[str]:
    query = select(runs.c.project).where(_within(runs.c.project, scope)).distinct()
    return list(connection.scalars(query.order_by(runs.c.project).limit(limit)))


def recent_labels(connection: Connection) -> list[str]:
    """What the latest calls were called."""
    latest = select(calls.c.label).order_by(calls.c.number.desc()).limit(_LABELLED_CALLS).subquery()
    return list(connection.scalars(select(latest.c.label).distinct()))


def last_heard(connection: Connection, scope: frozenset[str]) -> float | None:
    latest = connection.scalar(select(func.max(runs.c.last_heard)).where(runs.c.project.in_(scope)))
    return None if latest is None else float(latest)


def _within(project: ColumnElement[str], scope: Scope) -> ColumnElement[bool]:
    return true() if scope is None else project.in_(sorted(scope))


def _page(
    connection: Connection, query: Select[tuple[object, ...]], offset: int, limit: int
) -> Page:
    counting = query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
    total = int(connection.scalar(counting) or 0)
    # A button outlives the calls that it was made for, so its page may be past the end.
    offset = max(0, min(offset, total - 1)) // limit * limit
    return Page(load_calls(connection, query.offset(offset).limit(limit)), offset, total)
