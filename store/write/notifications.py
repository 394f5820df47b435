"""Group a batch's failures into issues and choose its notifications."""

import json

from sqlalchemy import Connection

from calldebug._event import Event
from domain.alerting.alerts import Alert
from domain.alerting.issues import Kind, fingerprint_of, workload_id
from domain.alerting.sounds import Tone, Workload
from domain.calls import Call, Incoming
from domain.failures import Failure, failure_of, one_line
from domain.runs import Run
from domain.text import storable
from store.chats import cards
from store.db import tables
from store.db.statements import put_rows, rows_by_key
from store.read.issues import workload_of
from store.write import issues
from store.write.issues import Occurrence
from store.write.routing import Notification, Routing


class NotificationBatch:
    """Collects a batch's failures, run ends and alerts, to look them up in one query."""

    def __init__(self, connection: Connection, routing: Routing, now: float) -> None:
        self._connection = connection
        self._routing = routing
        self._now = now
        self._items: list[tuple[Notification, Occurrence | None]] = []
        self._failed_calls: list[tuple[Event, Occurrence]] = []
        self._uncounted: list[Occurrence] = []

    def add(self, incoming: Incoming, event_id: int, call: Call, run: Run) -> Occurrence | None:
        """Add a failure, a run's end or a request for attention."""
        event = incoming.event
        is_end = event.kind in ("run", "digest")
        name = (run.name or storable(event.name or event.agent)) if is_end else call.label
        occurrence = None
        if event.status == "error":
            kind: Kind = "run" if is_end else "call"
            at = min(event.time, self._now)
            failure = incoming.failure or failure_of(event)
            what = one_line(failure.headline), fingerprint_of(failure)
            occurrence = Occurrence(event_id, call.number, run, kind, name, *what, at)
            self._uncounted.append(occurrence)
        if not incoming.deliver:
            return occurrence
        if occurrence and not is_end and event.kind != "attention":
            self._failed_calls.append((event, occurrence))
        else:
            tone = Tone.ATTENTION if event.kind == "attention" else Tone.GOOD
            item = Notification(event, event_id, call.number, run, tone, name, event.late)
            self._items.append((item, occurrence))
        return occurrence

    def add_alert(self, alert: Alert, item: Notification) -> None:
        # One that can't ring is counted apart, or it would use up the sound of one that can.
        subject = f"{alert.subject}, silent" if item.tone is Tone.FOLLOW_UP else alert.subject
        what = item.event_id, item.number, item.run
        fingerprint = fingerprint_of(Failure("", subject))
        occurrence = Occurrence(*what, "alert", item.name, subject, fingerprint, self._now)
        self._uncounted.append(occurrence)
        self._items.append((item, occurrence))

    def count(self) -> None:
        if self._uncounted:
            issues.count(self._connection, self._uncounted, self._now)
            self._uncounted = []

    def route(self) -> None:
        self.count()
        for event, one in self._failed_calls:
            self._routing.add(event, one.event, one.number, one.run, is_ignored=one.is_ignored)
        items = [item for item, _ in self._items]
        for item, occurrence in self._items:
            if occurrence and item.tone is not Tone.ATTENTION:
                if occurrence.is_ignored:
                    item.tone = Tone.IGNORED
                elif not (item.tone is Tone.FOLLOW_UP and occurrence.tone is Tone.NEWS):
                    item.tone = occurrence.tone
                item.issue = occurrence.issue
        self._count_ends([item for item in items if item.event.kind in ("run", "digest")])
        # Failures first, as a backlog of late events has only one sound.
        for item in sorted(items, key=lambda item: item.tone is not Tone.NEWS):
            self._routing.add(item.event, item.event_id, item.number, item.run, item)

    def _count_ends(self, ends: list[Notification]) -> None:
        """Count each run's end under its name, and silence those of a busy name."""
        keys = [workload_id(end.run.project, end.name) for end in ends]
        rows = rows_by_key(self._connection, tables.workloads, set(keys))
        known, restarted = {row.id: workload_of(row) for row in rows}, []
        for key, end in zip(keys, ends, strict=True):
            if (workload := known.get(key)) is None:
                workload = known[key] = Workload(key, end.run.project, end.name)
            at = min(end.event.time, self._now) if end.is_late else self._now
            has_failed, was_known = end.event.status == "error", workload.runs > 0
            if workload.add_run(end.run, end.number, at, has_failed=has_failed) and was_known:
                restarted.append(key)
            if workload.is_busy(self._now):
                end.busy = key
            if end.tone is Tone.GOOD and end.busy:
                end.tone = Tone.BUSY
            elif end.tone is Tone.GOOD and end.run.status == "error":
                end.tone = Tone.FOLLOW_UP
        if restarted:
            cards.forget(self._connection, restarted)
        changed = [vars(one) | {"recent": json.dumps(one.recent)} for one in known.values()]
        put_rows(self._connection, tables.workloads, changed)
