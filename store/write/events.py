"""Store a batch of events in one transaction, with their totals, alerts and outbox rows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from sqlalchemy import Connection

from calldebug._event import Event
from domain.alerting.alerts import Alert, NotStopped, Thresholds, raised_by
from domain.alerting.silence import Uptime
from domain.alerting.sounds import Tone
from domain.call_summary import failure_cause
from domain.calls import Incoming
from domain.failures import failure_of
from domain.runs import Run
from domain.text import storable
from store.chats import expectations
from store.db import tables
from store.db.statements import put_rows, rows_by_pair
from store.write import monitoring
from store.write.messages import MessageSplitter
from store.write.notifications import NotificationBatch
from store.write.routing import Notification, Routing
from store.write.totals import Totals

_LARGE_EVENT = 16 * 1024
_ROW_OVERHEAD = 400  # bytes of an event's rows and index entries, beside its body


@dataclass(frozen=True)
class Rules:
    thresholds: Thresholds = field(default_factory=Thresholds)
    terminal_only: bool = False  # there is no token, so nothing is queued for chats


@dataclass(slots=True)
class Stored:
    number: int


def record(
    connection: Connection, batch: Sequence[Incoming], rules: Rules, now: float
) -> list[Stored | None]:
    """Store the batch. An event that was stored before gives None."""
    is_new = which_are_new(connection, batch)
    fresh = [incoming.event for incoming, new in zip(batch, is_new, strict=True) if new]
    recording = _Recording(connection, fresh, rules, now)
    results = [
        recording.add(incoming) if new else None
        for incoming, new in zip(batch, is_new, strict=True)
    ]
    recording.save()
    return results


def record_timeouts(connection: Connection, rules: Rules, uptime: Uptime, now: float) -> None:
    """Raise the alerts that depend on time passing rather than on an event."""
    recording = _Recording(connection, [], rules, now)
    for run, alert in monitoring.find_contact_changes(connection, uptime, now):
        recording.add_alert(run, alert)
    recording.save()
    # Loaded again, as a run may have been lost just now.
    recording = _Recording(connection, [], rules, now)
    for run, stall in monitoring.find_stalls(connection, rules.thresholds, uptime, now):
        recording.add_alert(run, stall)
    recording.save()
    recording = _Recording(connection, [], rules, now)
    for run in monitoring.overdue_stops(connection, uptime, now):
        seconds, run.stopping_since = round(now - (run.stopping_since or now)), None
        recording.add_alert(run, NotStopped(seconds))
    recording.save()


class _Recording:
    def __init__(
        self, connection: Connection, events: Sequence[Event], rules: Rules, now: float
    ) -> None:
        self._connection = connection
        self._thresholds = rules.thresholds
        self._now = now
        self._totals = Totals(connection, events, now)
        self._routing = Routing(connection, now, terminal_only=rules.terminal_only)
        self._rows = EventRows(connection, self._totals, now)
        self._notifications = NotificationBatch(connection, self._routing, now)
        self._ended: list[monitoring.EndedCall] = []
        self._starts: dict[tuple[str, str], float] = {}
        self._late_runs: set[int] = set()
        self._costs: dict[int, list[float]] = {}

    def add(self, incoming: Incoming) -> Stored:
        run = self._totals.run_of(incoming.event)
        if (event := run.explained(incoming.event)) is not incoming.event:
            incoming.failure = failure_of(event) if event.status == "error" else None
            incoming.event, incoming.cause = event, failure_cause(incoming.failure)
            incoming.body = json.dumps(event.to_wire(), ensure_ascii=False, separators=(",", ":"))
        name = run.name
        row = self._rows.add(run, incoming)
        call, repeats = self._totals.count_event(incoming, run, row["id"])
        row["number"] = call.number
        if event.late:
            call.watched_since = None  # its sender may be long gone
            self._late_runs.add(run.number)
        is_of_run = event.kind in ("run", "digest")
        is_end = is_of_run and event.status != "running"
        if run.name != name or (is_of_run and not (is_end and run.run_id)):
            self._record_start(incoming, run)

        failure = None
        if is_end or event.status == "error" or event.kind == "attention":
            failure = self._notifications.add(incoming, row["id"], call, run)
        elif incoming.deliver:
            self._routing.add(event, row["id"], call.number, run)
        raised = raised_by(run, call, repeats, self._thresholds, self._good_costs)
        if incoming.deliver:
            if repeats and self._thresholds.progress:
                signature = self._totals.signature(call) if repeats == 1 else 0
                self._ended.append((run, call, signature, failure))
            for alert in raised:
                self.add_alert(run, alert)
        return Stored(call.number)

    def add_alert(self, run: Run, raised: Alert) -> None:
        alert = raised.to_event(run, self._now)
        row = self._rows.append(run, json.dumps(alert.to_wire()), None)
        row["is_alert"] = True
        row["number"] = number = self._totals.count_alert(run, alert, row["id"]).number
        tone = Tone.NEWS if raised.is_news(run) else Tone.FOLLOW_UP
        if isinstance(raised, NotStopped):  # whoever asked is waiting, however often it happens
            tone = Tone.ATTENTION
        is_late = run.number in self._late_runs
        self._notifications.add_alert(
            raised, Notification(alert, row["id"], number, run, tone, run.name, is_late)
        )

    def save(self) -> None:
        if not self._rows:
            return
        self._notifications.count()
        for run, alert in monitoring.find_no_progress(self._connection, self._ended):
            self.add_alert(run, alert)
        self._notifications.route()
        if self._starts:
            expectations.note_starts(self._connection, self._starts, self._now)
        self._rows.save()
        self._totals.save()
        self._routing.save()

    def _good_costs(self, run: Run) -> list[float]:
        if run.number not in self._costs:
            self._costs[run.number] = monitoring.good_costs(self._connection, run)
        return self._costs[run.number]

    def _record_start(self, incoming: Incoming, run: Run) -> None:
        """Note a start for `/expect`. A digest with no run counts as a whole run."""
        event = incoming.event
        key = run.project, run.name or storable(event.name or event.agent)
        is_live = incoming.deliver and not event.late
        at = self._now if is_live else min(event.time, self._now)
        self._starts[key] = max(at, self._starts.get(key, 0))


class EventRows:
    def __init__(self, connection: Connection, totals: Totals, now: float) -> None:
        self._connection = connection
        self._totals = totals
        self._now = now
        self._rows: list[dict[str, Any]] = []

    def __bool__(self) -> bool:
        return bool(self._rows)

    def add(self, run: Run, incoming: Incoming) -> dict[str, Any]:
        event, body, row_id = incoming.event, incoming.body, self._totals.next_event(run)
        if event.kind == "model_call":
            splitter = MessageSplitter(self._connection, run, row_id)
            body = splitter.split(event, self._totals.continued_run(event)) or body
            self._totals.stored_bytes += splitter.stored_bytes
        return self._row(row_id, run, body, storable(event.event_id) or None)

    def append(self, run: Run, body: str, event_id: str | None) -> dict[str, Any]:
        return self._row(self._totals.next_event(run), run, body, event_id)

    def _row(self, row_id: int, run: Run, body: str, event_id: str | None) -> dict[str, Any]:
        size = len(body)
        if not body.isascii():
            try:
                size = len(body.encode())
            except UnicodeEncodeError:
                # Half a surrogate pair becomes its JSON escape, and loads back as it was.
                body = body.encode("utf-8", "backslashreplace").decode()
        size += _ROW_OVERHEAD
        self._totals.stored_bytes += size
        row = {
            "id": row_id,
            "number": None,
            "run": run.number,
            "project": run.project,
            "event_id": event_id,
            "is_alert": False,
            "at": self._now,
            "size": size,
            "body": body,
        }
        self._rows.append(row)
        return row

    def save(self) -> None:
        # A large body goes alone, or statements of every length would each keep some.
        for is_large, rows in groupby(self._rows, lambda row: row["size"] > _LARGE_EVENT):
            for some in ([row] for row in rows) if is_large else [list(rows)]:
                put_rows(self._connection, tables.events, some)


def which_are_new(connection: Connection, batch: Sequence[Incoming]) -> list[bool]:
    keys = [(storable(item.event.project), storable(item.event.event_id)) for item in batch]
    columns = ("project", "event_id")
    stored = rows_by_pair(connection, tables.events, columns, (k for k in keys if k[1]), columns)
    seen = set(stored)
    is_new = []
    for key in keys:
        is_new.append(not key[1] or key not in seen)
        seen.add(key)
    return is_new
