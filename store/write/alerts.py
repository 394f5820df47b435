"""Find the calls that have been open for too long."""

from collections.abc import Iterator

from sqlalchemy import Connection, select, update

from domain.alerting.alerts import Stall, Thresholds
from domain.alerting.silence import LOST_SECONDS, Hearing
from domain.calls import Call
from domain.runs import STRAGGLER_SECONDS, Branch, Run
from store.db.tables import branches, calls, runs


def overdue_calls(
    connection: Connection, limits: Thresholds, hearing: Hearing, now: float
) -> list[Call]:
    # After a start, the ends that were held up meanwhile must have time to come.
    settling = min(limits.stall_seconds, LOST_SECONDS)
    if not limits.stall_seconds or not hearing.has_listened(settling, now):
        return []
    query = (
        select(calls)
        .where(calls.c.watched_since.is_not(None))
        .where(calls.c.watched_since <= hearing.before(limits.stall_seconds, now))
        .order_by(calls.c.watched_since)
        .limit(500)
    )
    return [Call(*row) for row in connection.execute(query)]


def find_stalls(
    connection: Connection, limits: Thresholds, hearing: Hearing, now: float
) -> Iterator[tuple[Run, Stall]]:
    """Look at each call that has been open too long, and stop or put off watching it."""
    by_run: dict[int, list[Call]] = {}
    for call in overdue_calls(connection, limits, hearing, now):
        by_run.setdefault(call.run, []).append(call)
    for number, overdue in by_run.items():
        run = Run(*connection.execute(select(runs).where(runs.c.number == number)).one())
        stalled = []
        for call in overdue:
            since = call.watched_since or now
            is_awaited = run.ended is None or call.started > run.ended + STRAGGLER_SECONDS
            busy_at = _busy_at(connection, call, now) if is_awaited else None
            if busy_at is not None and busy_at > hearing.before(limits.stall_seconds, now):
                _watch(connection, call, busy_at)
                continue
            _watch(connection, call, None)
            # A call that was already open at the last alert belongs to that episode.
            if is_awaited and since > run.stall_alert_at:
                stalled.append((call, hearing.awake_seconds(max(since, busy_at or 0), now)))
        if stalled and run.status != "lost":
            run.stall_alert_at = now
            call, seconds = stalled[0]
            yield run, Stall(call.number, call.label, call.hint, round(seconds), len(stalled) - 1)


def _busy_at(connection: Connection, call: Call, now: float) -> float | None:
    """When something last happened under this call. An open child answers for itself."""
    query = select(branches).where(branches.c.run == call.run, branches.c.parent_id == call.call_id)
    row = connection.execute(query).first()
    if row is None:
        return None
    branch = Branch(*row)
    is_own_parent = call.parent_id == call.call_id
    return now if branch.running > is_own_parent else branch.last_heard


def _watch(connection: Connection, call: Call, since: float | None) -> None:
    connection.execute(
        update(calls).where(calls.c.number == call.number).values(watched_since=since)
    )
