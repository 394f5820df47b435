"""The transaction that stores events: with them go their totals, alerts and outbox rows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from sqlalchemy import Connection

from calldebug._event import Event
from domain.alerts import Alert, Thresholds, raised_by
from domain.calls import Incoming
from domain.names import storable
from domain.runs import Run
from store.db import tables
from store.db.statements import put_rows, rows_by_pair
from store.write import alerts
from store.write.routing import Routing
from store.write.totals import Totals

_LARGE_EVENT = 16 * 1024
_ROW_OVERHEAD = 400  # bytes of an event's rows and index entries, beside its body


@dataclass(frozen=True)
class Rules:
    thresholds: Thresholds = field(default_factory=Thresholds)
    terminal_only: bool = False  # there is no token, so nothing is queued for chats


@dataclass(slots=True)
class Stored:
    number: int | None


def record(
    connection: Connection, batch: Sequence[Incoming], rules: Rules, now: float
) -> list[Stored | None]:
    """Store the batch. An event that was stored before gives None."""
    is_new = _first_sightings(connection, batch)
    fresh = [incoming.event for incoming, new in zip(batch, is_new, strict=True) if new]
    recording = _Recording(connection, fresh, rules, now)
    results = [
        recording.add(incoming) if new else None
        for incoming, new in zip(batch, is_new, strict=True)
    ]
    recording.save()
    return results


def record_stalls(connection: Connection, rules: Rules, now: float) -> None:
    recording = _Recording(connection, [], rules, now)
    for run, alert in alerts.find_stalls(connection, rules.thresholds, now):
        recording.add_alert(run, alert)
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
        self._rows: list[dict[str, Any]] = []

    def add(self, incoming: Incoming) -> Stored:
        event = incoming.event
        run = self._totals.run_of(event)
        row = self._append(run, incoming.body, storable(event.event_id) or None)
        call, repeats = self._totals.enter(incoming, run, row["id"])
        row["number"] = call.number if call else None
        raised = raised_by(run, call, repeats, self._thresholds)
        if incoming.deliver:
            self._routing.add(event, row["id"], row["number"], run)
            for alert in raised:
                self.add_alert(run, alert)
        return Stored(row["number"])

    def add_alert(self, run: Run, raised: Alert) -> None:
        alert = raised.to_event(run, self._now)
        row = self._append(run, json.dumps(alert.to_wire()), None)
        row["is_alert"] = True
        row["number"] = self._totals.enter_alert(run, alert, row["id"]).number
        self._routing.add(alert, row["id"], row["number"], run)

    def save(self) -> None:
        if self._rows:
            # A large body goes alone, or statements of every length would each keep some.
            for is_large, rows in groupby(self._rows, lambda row: row["size"] > _LARGE_EVENT):
                for some in ([row] for row in rows) if is_large else [list(rows)]:
                    put_rows(self._connection, tables.events, some)
            self._totals.save()
            self._routing.save()

    def _append(self, run: Run, body: str, event_id: str | None) -> dict[str, Any]:
        size = len(body)
        if not body.isascii():
            try:
                size = len(body.encode())
            except UnicodeEncodeError:
                # Half a surrogate pair becomes its JSON escape, and loads back as it was.
                body = body.encode("utf-8", "backslashreplace").decode()
        size += _ROW_OVERHEAD
        row = {
            "id": self._totals.next_event(run, size),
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


def _first_sightings(connection: Connection, batch: Sequence[Incoming]) -> list[bool]:
    keys = [(storable(item.event.project), storable(item.event.event_id)) for item in batch]
    columns = ("project", "event_id")
    stored = rows_by_pair(connection, tables.events, columns, (k for k in keys if k[1]), columns)
    seen = set(map(tuple, stored))
    is_new = []
    for key in keys:
        is_new.append(not key[1] or key not in seen)
        seen.add(key)
    return is_new
