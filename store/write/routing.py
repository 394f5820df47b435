"""Which destinations hear of an event, and how: an outbox row, a card to redraw, or a count."""

from collections import Counter
from typing import Any

from sqlalchemy import Connection

from calldebug._event import Event
from domain.runs import Run
from store.chats import cards, destinations, notices, tables
from store.chats.destinations import Destination
from store.db.statements import put_rows
from store.rows import TERMINAL, Address, Level, Rank

_THE_TERMINAL = Destination(TERMINAL, is_configured=True)


class Routing:
    def __init__(self, connection: Connection, now: float, *, terminal_only: bool) -> None:
        self._connection = connection
        self._now = now
        active = [] if terminal_only else destinations.active(connection)
        self._destinations = active or [_THE_TERMINAL]
        self._rows: list[dict[str, Any]] = []
        self._cards: set[tuple[Address, int]] = set()
        self._missed: Counter[tuple[Address, float]] = Counter()

    def add(self, event: Event, event_id: int, number: int | None, run: Run) -> None:
        for destination in self._destinations:
            if not destination.hears(run.project):
                continue
            address = destination.address
            rank = None if number is None else rank_at(destination.level, event)
            if destination.level == "runs" and (run.run_id or rank is None):
                self._cards.add((address, run.number))
            if rank is not None and destination.muted_until > self._now:
                self._missed[address, destination.muted_until] += 1
                continue
            if rank is not None and run.number in destination.muted_runs:
                rank = Rank.QUIET_DIGEST if event.kind == "digest" else None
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


def rank_at(level: Level, event: Event) -> Rank | None:
    """The rank of the event's message at this level, or None if it gets none."""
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
