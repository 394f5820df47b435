"""Route an event to its destinations, as an outbox row, a card to redraw, or a count."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from calldebug._event import Event
from domain.alerting.sounds import Sounds, Tone
from domain.runs import Run
from store.chats import cards, destinations, notices
from store.chats.destinations import Destination
from store.db import tables
from store.db.statements import put_rows
from store.rows import TERMINAL, Address, Level, Rank

_TERMINAL_DESTINATION = Destination(TERMINAL, is_configured=True)


@dataclass(slots=True)
class Notification:
    """A run's end or an alert, with what decides its sound."""

    event: Event
    event_id: int
    number: int
    run: Run
    tone: Tone
    name: str
    is_late: bool
    issue: int = 0
    busy: int = 0  # the id of its name's workload, while that is busy


class Routing:
    def __init__(self, connection: Connection, now: float, *, terminal_only: bool) -> None:
        self._connection = connection
        self._now = now
        active = [] if terminal_only else destinations.active(connection)
        self._destinations = active or [_TERMINAL_DESTINATION]
        self._rows: list[dict[str, Any]] = []
        self._cards: set[tuple[Address, int, cards.Kind]] = set()
        self._missed: Counter[tuple[Address, float]] = Counter()
        self._sounds: dict[Address, Sounds] = {}

    def add(
        self,
        event: Event,
        event_id: int,
        number: int,
        run: Run,
        item: Notification | None = None,
        *,
        is_ignored: bool = False,
    ) -> None:
        for destination in self._destinations:
            if not destination.gets_project(run.project):
                continue
            address = destination.address
            rank = rank_at(destination.level, event)
            if run.stopped_by and item and event.kind in ("run", "digest"):
                rank, item.tone = Rank.URGENT, Tone.ATTENTION  # whoever asked is waiting for this
            if destination.level == "runs":
                if run.run_id or rank is None:
                    self._cards.add((address, run.number, "run"))
                if item and item.busy:
                    self._cards.add((address, item.busy, "workload"))
            if rank is None or (is_ignored and destination.level != "calls"):
                continue
            if destination.muted_until > self._now:
                self._missed[address, destination.muted_until] += 1
                continue
            if run.number in destination.muted_runs:
                rank = Rank.QUIET_DIGEST if event.kind == "digest" else None
            elif item and destination is not _TERMINAL_DESTINATION:
                rank = self._adjusted_rank(destination, item, rank)
            if rank is not None:
                self._rows.append(
                    {
                        "chat": address.chat,
                        "thread": address.thread,
                        "rank": int(rank),
                        "event": event_id,
                        "number": number,
                        "run": run.number,
                        "at": self._now,
                    }
                )

    def save(self) -> None:
        put_rows(self._connection, tables.outbox, self._rows)
        cards.touch(self._connection, self._cards, self._now)
        for (address, until), count in self._missed.items():
            notices.add(self._connection, address, "missed", count, due_at=until)
        for address, sounds in self._sounds.items():
            destinations.set_sounds(self._connection, address, sounds)

    def _adjusted_rank(
        self, destination: Destination, item: Notification, rank: Rank
    ) -> Rank | None:
        """Lower the rank of a message that makes no sound. None if only a count shows it."""
        address, tone, keeps_blocks = destination.address, item.tone, destination.level == "calls"
        if rank is Rank.URGENT:
            if address not in self._sounds:
                self._sounds[address] = Sounds.read(destination.sounds)
            if self._sounds[address].ring(tone, item.name, self._now, is_late=item.is_late):
                return rank
            rank = Rank.QUIET_DIGEST
            if tone is Tone.REPEAT and not keeps_blocks:
                self._cards.add((address, item.issue, "issue"))
                return None
        if tone is Tone.IGNORED:
            return Rank.FAILED if keeps_blocks and item.event.status == "error" else None
        if tone is Tone.BUSY:
            return Rank.ROUTINE if keeps_blocks else None
        return rank


def rank_at(level: Level, event: Event) -> Rank | None:
    """Return the rank of the event's message at this level, or None if it gets none."""
    has_failed = event.status == "error"
    if event.kind == "model_call" and not has_failed:
        return None
    if event.kind == "attention" or (has_failed and event.kind in ("digest", "run")):
        return Rank.URGENT
    if level == "errors":
        return Rank.FAILED if has_failed else None
    if event.kind == "digest":
        return Rank.URGENT
    if level == "runs":
        # A short run that ends without a digest has no card either, and would go unseen.
        return Rank.ROUTINE if event.kind == "run" and event.status != "running" else None
    return Rank.FAILED if has_failed else Rank.ROUTINE
