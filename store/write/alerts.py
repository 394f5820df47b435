"""When a run deserves an alert. Each is stored as an event, so it outlives a restart."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, select, update

from calldebug._event import Event
from store.db.tables import branches, calls, runs
from store.rows import STRAGGLER_SECONDS, Branch, Call, Run


@dataclass(frozen=True)
class Thresholds:
    """Zero turns an alert off."""

    stall_seconds: float = 600
    repeats: int = 10
    cost_usd: float = 0
    tokens: int = 0


def raised_by(
    run: Run, call: Call | None, repeats: int, limits: Thresholds, now: float
) -> list[Event]:
    """The alerts that the event just counted sets off. Marks the run, so each comes once."""
    raised: list[Event] = []
    if not run.run_id:
        return raised
    if call is not None and repeats == limits.repeats > 0:
        raised.append(_alert("repeat", run, now, **_about(call), times=repeats))
    if 0 < limits.cost_usd < (run.cost_usd or 0) and not run.over_cost:
        run.over_cost = True
        raised.append(_alert("cost", run, now, spent=run.cost_usd, budget=limits.cost_usd))
    if 0 < limits.tokens < (run.tokens or 0) and not run.over_tokens:
        run.over_tokens = True
        raised.append(_alert("tokens", run, now, spent=run.tokens, budget=limits.tokens))
    return raised


def overdue_calls(connection: Connection, limits: Thresholds, now: float) -> list[Call]:
    if not limits.stall_seconds:
        return []
    query = (
        select(calls)
        .where(calls.c.watched_since.is_not(None))
        .where(calls.c.watched_since <= now - limits.stall_seconds)
        .order_by(calls.c.watched_since)
        .limit(500)
    )
    return [Call(*row) for row in connection.execute(query)]


def find_stalls(
    connection: Connection, limits: Thresholds, now: float
) -> Iterator[tuple[Run, Event]]:
    """Look at each call that has been open too long, and stop or put off watching it."""
    by_run: dict[int, list[Call]] = {}
    for call in overdue_calls(connection, limits, now):
        by_run.setdefault(call.run, []).append(call)
    for number, overdue in by_run.items():
        run = Run(*connection.execute(select(runs).where(runs.c.number == number)).one())
        stalled = []
        for call in overdue:
            since = call.watched_since or now
            is_awaited = run.ended is None or call.started > run.ended + STRAGGLER_SECONDS
            busy_at = _busy_at(connection, call, now) if is_awaited else None
            if busy_at is not None and busy_at > now - limits.stall_seconds:
                _watch(connection, call, busy_at)
                continue
            _watch(connection, call, None)
            # A call that was already open at the last alert belongs to that episode.
            if is_awaited and since > run.stall_alert_at:
                stalled.append((call, now - max(since, busy_at or 0)))
        if stalled:
            run.stall_alert_at = now
            call, seconds = stalled[0]
            facts = {**_about(call), "seconds": round(seconds), "others": len(stalled) - 1}
            yield run, _alert("stall", run, now, **facts)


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


def _about(call: Call) -> dict[str, object]:
    return {"call": call.number, "tool": call.label, "argument": call.hint}


def _alert(name: str, run: Run, now: float, **facts: object) -> Event:
    return Event(
        "attention", time=now, project=run.project, run_id=run.run_id, name=name, input=facts
    )
