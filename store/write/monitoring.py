"""Find the stalled calls, the runs whose heartbeats have stopped, and those making no progress."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, or_, select, update

from domain.alerting.alerts import (
    Alert,
    ContactRegained,
    LoopDetector,
    LostContact,
    NoProgress,
    Stall,
    Thresholds,
)
from domain.alerting.silence import LOST_SECONDS, Uptime
from domain.calls import Call
from domain.runs import END_GRACE_SECONDS, Branch, Run
from domain.text import storable
from store.db.statements import put_rows, rows_by_key, rows_by_pair
from store.db.tables import branches, calls, heartbeats, progress, runs
from store.read.reader import Reader
from store.write.issues import Occurrence

_MOST_AT_ONCE = 500
_GOOD_RUNS = 20

EndedCall = tuple[Run, Call, int, Occurrence | None]
"""An ended call, a hash of its name, input and result (zero in a streak), and its failure."""


def overdue_calls(
    connection: Connection, limits: Thresholds, uptime: Uptime, now: float
) -> list[Call]:
    # After a start, the ends that were held up meanwhile must have time to come.
    settling = min(limits.stall_seconds, LOST_SECONDS)
    if not limits.stall_seconds or not uptime.has_been_up(settling, now):
        return []
    query = (
        select(calls)
        .where(calls.c.watched_since.is_not(None))
        .where(calls.c.watched_since <= uptime.before(limits.stall_seconds, now))
        .order_by(calls.c.watched_since)
        .limit(500)
    )
    return [Call(*row) for row in connection.execute(query)]


def find_stalls(
    connection: Connection, limits: Thresholds, uptime: Uptime, now: float
) -> Iterator[tuple[Run, Stall]]:
    """Yield an alert for each run with stalled calls, and update which calls are watched."""
    by_run: dict[int, list[Call]] = {}
    for call in overdue_calls(connection, limits, uptime, now):
        by_run.setdefault(call.run, []).append(call)
    for number, overdue in by_run.items():
        run = Run(*connection.execute(select(runs).where(runs.c.number == number)).one())
        stalled = []
        for call in overdue:
            since = call.watched_since or now
            is_awaited = run.ended is None or call.started > run.ended + END_GRACE_SECONDS
            busy_at = _busy_at(connection, call, now) if is_awaited else None
            if busy_at is not None and busy_at > uptime.before(limits.stall_seconds, now):
                _watch(connection, call, busy_at)
                continue
            _watch(connection, call, None)
            # A call that was already open at the last alert belongs to that episode.
            if is_awaited and since > run.stall_alert_at:
                stalled.append((call, uptime.awake_seconds(max(since, busy_at or 0), now)))
        if stalled and run.status != "lost":
            run.stall_alert_at = now
            call, seconds = stalled[0]
            yield run, Stall(call.number, call.label, call.hint, round(seconds), len(stalled) - 1)


def _busy_at(connection: Connection, call: Call, now: float) -> float | None:
    """Return when something last happened under this call, or `now` if a child is open."""
    query = select(branches).where(branches.c.run == call.run, branches.c.parent_id == call.call_id)
    row = connection.execute(query).first()
    if row is None:
        return None
    branch = Branch(*row)
    open_children = branch.running - 1 if call.parent_id == call.call_id else branch.running
    return now if open_children > 0 else branch.last_heard


def _watch(connection: Connection, call: Call, since: float | None) -> None:
    connection.execute(
        update(calls).where(calls.c.number == call.number).values(watched_since=since)
    )


def good_costs(connection: Connection, run: Run) -> list[float]:
    """Return the costs of the last good runs with this one's project and name."""
    alike = runs.c.project == run.project, runs.c.name == run.name, runs.c.number != run.number
    good = select(runs.c.cost_usd).where(*alike, runs.c.status == "ok")
    latest = connection.scalars(good.order_by(runs.c.number.desc()).limit(_GOOD_RUNS))
    return [cost for cost in latest if cost is not None]


def record_heartbeats(
    connection: Connection, named: Sequence[tuple[str, str]], now: float, can_stop: bool = False
) -> list[int]:
    """Record the time for each project and run id, unless the run is unknown or has ended.

    Return the places in `named` of the runs that are to stop.
    """
    listed = [(storable(project), storable(run_id)) for project, run_id in named]
    keys = {key for key in listed if key[1]}
    columns = "project", "run_id", "number", "ended", "can_stop", "stopped_by"
    found = rows_by_pair(connection, runs, ("project", "run_id"), keys, columns)
    alive = [row for row in found if row.ended is None and row[:2] in keys]
    put_rows(connection, heartbeats, [{"run": row.number, "at": now} for row in alive])
    if not can_stop:
        return []
    if new := [row.number for row in alive if not row.can_stop]:
        connection.execute(update(runs).where(runs.c.number.in_(new)).values(can_stop=True))
    stopped = {row[:2] for row in alive if row.stopped_by}
    return [place for place, key in enumerate(listed) if key in stopped]


def request_stop(connection: Connection, run: Run, by: str, now: float) -> None:
    asked = {"stopped_by": storable(by), "stopping_since": now}
    connection.execute(update(runs).where(runs.c.number == run.number).values(asked))


def overdue_stops(connection: Connection, uptime: Uptime, now: float) -> list[Run]:
    """Return the runs that have had time to stop, and haven't."""
    if not uptime.has_been_up(LOST_SECONDS, now):
        return []
    query = select(runs).where(runs.c.stopping_since <= uptime.before(LOST_SECONDS, now))
    return [Run(*row) for row in connection.execute(query.limit(_MOST_AT_ONCE))]


def changed_heartbeats(
    connection: Connection, uptime: Uptime, now: float
) -> Sequence[Row[Any, Any, Any]]:
    """Select the heartbeats of runs that have ended, gone silent, or come back."""
    wanted = [
        runs.c.number.is_(None),
        runs.c.ended.is_not(None),
        heartbeats.c.at > heartbeats.c.lost_at,
        runs.c.last_heard > heartbeats.c.lost_at,
    ]
    if uptime.has_been_up(LOST_SECONDS, now):
        limit = uptime.before(LOST_SECONDS, now)
        is_silent = (heartbeats.c.at <= limit) & (runs.c.last_heard <= limit)
        wanted.append(heartbeats.c.lost_at.is_(None) & is_silent)
    query = (
        select(heartbeats.c.run, heartbeats.c.at, heartbeats.c.lost_at)
        .where(or_(*wanted))
        .limit(_MOST_AT_ONCE)
    )
    return connection.execute(query.outerjoin(runs, runs.c.number == heartbeats.c.run)).all()


def find_contact_changes(
    connection: Connection, uptime: Uptime, now: float
) -> Iterator[tuple[Run, Alert]]:
    reader, rows = Reader(connection, None), changed_heartbeats(connection, uptime, now)
    found = reader.runs.find_many([row.run for row in rows])
    over = [row.run for row in rows if row.run not in found or found[row.run].ended is not None]
    connection.execute(delete(heartbeats).where(heartbeats.c.run.in_(over)))
    for number, at, lost_at in rows:
        if (run := found.get(number)) is None or (lost_at is None and run.ended is not None):
            continue
        own, heard = update(heartbeats).where(heartbeats.c.run == number), max(at, run.last_heard)
        if lost_at is None:
            connection.execute(own.values(lost_at=now))
            run.status = "lost"
            yield run, LostContact(round(now - heard))
        elif at <= lost_at and run.ended is None and _came_from_spool(reader, run):
            connection.execute(own.values(lost_at=heard))
        else:
            connection.execute(own.values(lost_at=None))
            run.status = "running" if run.status == "lost" else run.status
            if run.status != "error":  # a failure that follows the silence only explains it
                yield run, ContactRegained()


def _came_from_spool(reader: Reader, run: Run) -> bool:
    """Whether its last event came late: another process can send a dead one's spool."""
    return any(event.late for event in reader.events.by_id([run.last_event]).values())


def find_no_progress(
    connection: Connection, ended: list[EndedCall]
) -> Iterator[tuple[Run, NoProgress]]:
    numbers = {run.number for run, *_ in ended}
    runs = {run: LoopDetector(calls) for run, calls in rows_by_key(connection, progress, numbers)}
    changed = {}
    for run, call, signature, failure in ended:
        if (own := runs.get(run.number)) is None:
            own = runs[run.number] = LoopDetector()
        if own.has_alerted:
            continue
        # Subagents that each read the same file are not repeating themselves.
        result = signature and zlib.crc32(call.parent_id.encode(), signature)
        if found := own.add_call(
            result, failure.issue if failure and not failure.is_ignored else 0
        ):
            yield run, NoProgress(call.number, call.label, call.cause or call.hint, *found)
        if found or run.ended is None or run.continued_after_end:
            changed[run.number] = own
    rows = [{"run": run, "calls": own.to_bytes()} for run, own in changed.items()]
    put_rows(connection, progress, rows)
