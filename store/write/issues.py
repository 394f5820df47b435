"""Count a batch's failures and alerts under their issues, and keep the issues bounded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, func, select, tuple_, update

from domain.alerting.issues import FIRST_KEY, Issue, Kind, State, issue_id
from domain.alerting.sounds import Tone
from domain.runs import END_GRACE_SECONDS, Run
from store.db.statements import put_rows, rows_by_key, rows_by_pair
from store.db.tables import cards, hits, issue_aliases, issues, occurrences, workloads

MOST_ISSUES = 2000
_IDLE_WORKLOAD_SECONDS = 2 * 3600


@dataclass(slots=True)
class Occurrence:
    """A failure or an alert. `count` fills in the fields that have defaults."""

    event: int
    number: int
    run: Run
    kind: Kind
    source: str
    headline: str
    fingerprint: str
    at: float
    issue: int = 0
    tone: Tone = Tone.NEWS
    is_ignored: bool = False


def count(connection: Connection, batch: Sequence[Occurrence], now: float) -> None:
    for one in batch:
        one.issue = issue_id(one.run.project, one.kind, one.source, one.fingerprint)
    aliases = dict(rows_by_key(connection, issue_aliases, {one.issue for one in batch}))
    for one in batch if aliases else ():
        one.issue = aliases.get(one.issue, one.issue)
    ids = {one.issue for one in batch}
    known = {row.id: Issue(*row) for row in rows_by_key(connection, issues, ids)}
    pairs = {(one.issue, one.run.number) for one in batch if one.issue in known}
    hit = {
        (run, issue): {"run": run, "issue": issue, "event": event, "number": number, "at": at}
        for run, issue, event, number, at in rows_by_pair(connection, hits, ("issue", "run"), pairs)
    }
    rows = []
    for one in batch:
        run, key = one.run.number, one.issue
        if (issue := known.get(key)) is None:
            issue = Issue(key, one.run.project, one.kind, one.source, "", one.at, one.at)
            issue.first_release = one.run.release
            known[key] = issue
        earlier, is_back = hit.get((run, key)), False
        if earlier and _is_reported_twice(one, earlier, now):
            one.tone = Tone.FOLLOW_UP if issue.count == 1 else Tone.REPEAT
        else:
            is_back = issue.add_occurrence(one.number, one.headline, one.at, is_new_run=not earlier)
            if one.kind != "call":  # which never rings
                one.tone = issue.tone(is_back=is_back)
        one.is_ignored = issue.state == "ignored"
        issue.last_event = event = one.event
        hit[run, key] = {"run": run, "issue": key, "event": event, "number": one.number, "at": now}
        rows.append(
            {"event": event, "issue": key, "run": run, "nth": issue.count, "is_back": is_back}
        )
    put_rows(connection, issues, [vars(issue) for issue in known.values()])
    put_rows(connection, hits, list(hit.values()))
    put_rows(connection, occurrences, rows)


def _is_reported_twice(one: Occurrence, earlier: dict[str, Any], now: float) -> bool:
    """A subagent's end can come twice, and a run's as both a `run` event and a digest."""
    numbers = one.number, earlier["number"]
    is_same = numbers[0] == numbers[1] or one.run.number in numbers
    return is_same and now - earlier["at"] < END_GRACE_SECONDS


def set_state(connection: Connection, issue: int, state: State) -> None:
    connection.execute(update(issues).where(issues.c.id == issue).values(state=state))


def expire(connection: Connection, last_event: int) -> None:
    """Delete what refers only to the events up to this one, which retention has deleted."""
    is_old = occurrences.c.event <= last_event
    were_hit = select(occurrences.c.run, occurrences.c.issue).where(is_old)
    these = tuple_(hits.c.run, hits.c.issue).in_(were_hit)
    connection.execute(delete(hits).where(these, hits.c.event <= last_event))
    connection.execute(delete(occurrences).where(is_old))
    connection.execute(delete(issues).where(issues.c.last_event <= last_event))


def trim(connection: Connection, now: float) -> None:
    """Delete issues past the limit: those seen once first, and resolved or ignored ones last."""
    excess = (connection.scalar(select(func.count()).select_from(issues)) or 0) - MOST_ISSUES
    if excess > 0:
        order = issues.c.state != "open", issues.c.count > 1, issues.c.last_event
        expired = select(issues.c.id).order_by(*order).limit(excess)
        connection.execute(delete(issues).where(issues.c.id.in_(expired)))
    # A card that is still due, as in a muted chat, needs its totals.
    is_awaited = workloads.c.id.in_(select(cards.c.run).where(cards.c.due_at.is_not(None)))
    is_idle = workloads.c.last < now - _IDLE_WORKLOAD_SECONDS
    connection.execute(delete(workloads).where(is_idle, ~is_awaited))
    for kind, table in (("issue", issues), ("workload", workloads)):
        is_orphan = (cards.c.run >= FIRST_KEY) & cards.c.run.not_in(select(table.c.id))
        connection.execute(delete(cards).where(cards.c.kind == kind, is_orphan))
