"""The events that wait in memory, and the count of those that were dropped."""

import json
import os
from collections import deque
from collections.abc import Callable
from typing import Any, Final

from calldebug._event import MAX_BATCH_EVENTS, MAX_BODY_BYTES
from calldebug._imports import unpatched
from calldebug._sending.snapshot import Snapshot, encode
from calldebug._warn import warn_once

MAX_QUEUED_EVENTS = 50_000
MAX_QUEUED_BYTES = 64 * 1024 * 1024
BATCH_BYTES: Final = 1024 * 1024  # a batch ends with the event that passes this
_LONGEST_LINE: Final = MAX_BODY_BYTES - BATCH_BYTES
_SMALLEST_TRIM_BYTES: Final = 32 * 1024

# Re-entrant, as a signal handler or a finalizer may emit while its thread holds the lock.
new_lock: Final = unpatched("_thread", "RLock")


class EventQueue:
    """Drops the oldest events when it is full. `on_removed` sees each event that leaves it."""

    def __init__(self, on_removed: Callable[[dict[str, Any]], None]) -> None:
        self.events: deque[tuple[dict[str, Any], int]] = deque()  # each with its size in memory
        self.dropped = 0
        self.trimmed_or_lost = 0  # when it grows, later events must not refer to earlier ones
        self._on_removed = on_removed
        self._lock = new_lock()
        self._bytes = 0
        self._overflow = 0  # dropped here, and not yet reported to the bot
        self._unmentioned = 0  # dropped, and not yet reported on stderr

    @property
    def has_full_batch(self) -> bool:
        return len(self.events) >= MAX_BATCH_EVENTS or self._bytes >= 4 * BATCH_BYTES

    def put(self, event: dict[str, Any], size: int) -> bool:
        """Returns whether the worker's next deadline may have changed."""
        with self._lock:
            events = self.events
            events.append((event, size))
            self._bytes += size
            # The oldest go first: the newest hold the failure and the digest.
            while len(events) > MAX_QUEUED_EVENTS or self._bytes > MAX_QUEUED_BYTES:
                self._pop()
                self._overflow += 1
                self.drop(1, "full", "the queue is full. Is the bot running?")
            return len(events) in (1, MAX_BATCH_EVENTS) or size >= BATCH_BYTES

    def take_batch(self) -> list[bytes]:
        """Remove the oldest events, and return each as a line of JSON."""
        lines: list[bytes] = []
        size = 0
        while size < BATCH_BYTES and len(lines) < MAX_BATCH_EVENTS and (event := self._next()):
            try:
                line: bytes | None = _encode(event)
            except Exception as error:
                self.drop(1, "encode", f"it can't be written as JSON ({type(error).__name__})")
                continue
            while line and len(line) > _LONGEST_LINE:
                line = self.trim(line)
            if line:
                lines.append(line)
                size += len(line) + 1
        return lines

    def clear(self) -> int:
        """Remove every event, and return how many there were."""
        with self._lock:
            count = len(self.events)
            while self.events:
                self._pop()
            return count

    def trim(self, line: bytes) -> bytes | None:
        """A shorter form of this event. If there is none, the event counts as dropped."""
        self.trimmed_or_lost += 1
        event, room = json.loads(line), min(len(line), MAX_BODY_BYTES)
        while (room := room // 2) >= _SMALLEST_TRIM_BYTES:
            trimmed = encode(Snapshot(room, again=True).event(event))
            if len(trimmed) < len(line) * 0.9:
                return trimmed
        self.drop(1, "413", "too large even when trimmed. Raise the body limit of the bot's proxy")
        return None

    def drop(self, count: int, topic: str, reason: str) -> None:
        """Count dropped events, and warn the first time for each topic."""
        self.dropped += count
        self.trimmed_or_lost += count
        if not warn_once(topic, f"dropped {_count_of(count)}: {reason}"):
            self._unmentioned += count

    def warn_of_total(self) -> None:
        if self._unmentioned:
            warn_once("total", f"dropped {_count_of(self.dropped)} in all")
            self._unmentioned = 0

    def _next(self) -> dict[str, Any] | None:
        with self._lock:
            if not self.events:
                return None
            if not self._overflow:
                return self._pop()
            count, self._overflow = self._overflow, 0
            return _overflow_note(count, self.events[0][0].get("project"))

    def _pop(self) -> dict[str, Any]:
        event, size = self.events.popleft()
        self._bytes -= size
        self._on_removed(event)
        return event


def _encode(event: dict[str, Any]) -> bytes:
    try:
        return encode(event)
    except ValueError:  # an integer too long to print, which the quick copy lets through
        return encode(Snapshot(again=True).event(event))


def _count_of(events: int) -> str:
    return "1 event" if events == 1 else f"{events} events"


def _overflow_note(count: int, project: object) -> dict[str, Any]:
    return {
        "kind": "note",
        "event_id": os.urandom(12).hex(),
        "project": project,
        "name": "calldebug",
        "input": f"The agent's queue was full: dropped {_count_of(count)} before this point.",
    }
