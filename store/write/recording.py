"""The transaction that stores events: with them go their totals, alerts and outbox rows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from calldebug._event import Event
from domain.alerts import Alert, Thresholds, raised_by
from domain.calls import Incoming
from domain.runs import Run
from store.write import alerts
from store.write.event_rows import EventRows, first_sightings
from store.write.routing import Routing
from store.write.totals import Totals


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
    is_new = first_sightings(connection, batch)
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
        self._rows = EventRows(connection, self._totals, now)

    def add(self, incoming: Incoming) -> Stored:
        event = incoming.event
        run = self._totals.run_of(event)
        row = self._rows.add(run, incoming)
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
        row = self._rows.append(run, json.dumps(alert.to_wire()), None)
        row["is_alert"] = True
        row["number"] = self._totals.enter_alert(run, alert, row["id"]).number
        self._routing.add(alert, row["id"], row["number"], run)

    def save(self) -> None:
        if self._rows:
            self._rows.save()
            self._totals.save()
            self._routing.save()
