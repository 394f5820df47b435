"""A bounded queue of events, and the one thread that posts them to the bot."""

import json
import os
import sys
import threading
import time
from collections import deque
from typing import TYPE_CHECKING, Any, Final

from calldebug._event import MAX_BATCH_EVENTS, MAX_BODY_BYTES
from calldebug._sending.snapshot import Snapshot
from calldebug._warn import warn_once

if TYPE_CHECKING:
    from calldebug._sending.transport import Connection, Reply

MAX_QUEUED_EVENTS = 50_000
MAX_QUEUED_BYTES = 64 * 1024 * 1024
EXIT_PATIENCE_SECONDS = 2.0  # with no batch answered
_EXIT_DEADLINE_SECONDS: Final = 10.0
_BATCH_BYTES: Final = 1024 * 1024
# A request per event would take the agent's CPU. After a lull, an event still goes almost at once.
_LINGER_SECONDS: Final = 0.05
_REQUEST_GAP_SECONDS: Final = 0.5
_FIRST_PAUSE_SECONDS: Final = 0.1
_LONGEST_PAUSE_SECONDS: Final = 5.0
_LONGEST_RETRY_AFTER_SECONDS: Final = 60
_SMALLEST_TRIM_BYTES: Final = 64 * 1024
_TRIES_AFTER_500: Final = 5  # a batch that crashes the bot must not hold up the rest for ever

# Held while httpx loads. A child forked in mid-import could never import those modules.
loading: Final = threading.RLock()

_Wire = dict[str, Any]
_ENCODER: Final = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


class Sender:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.token = token
        self._connection: Connection | None = None
        # Re-entrant, as a signal handler or a finalizer may emit while its thread holds the lock.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._queue: deque[tuple[_Wire, int]] = deque()
        self._queued_bytes = 0
        self._in_flight = 0
        self._thread: threading.Thread | None = None
        self._pid = os.getpid()
        self._flushes = 0
        self._closing = False
        self._abandoned = False
        self._last_answer = 0.0
        self._trouble = "it did not answer in time"
        self._overflow = 0  # dropped, and the bot not yet told
        self._lost = 0
        self._lost_at_last_flush = 0
        self._lost_and_told = 0

    def put(self, event: _Wire, size: int) -> None:
        with self._lock:
            if self._abandoned:
                return
            queue = self._queue
            queue.append((event, size))
            self._queued_bytes += size
            # The oldest go first: the newest hold the failure and the digest.
            while len(queue) > MAX_QUEUED_EVENTS or self._queued_bytes > MAX_QUEUED_BYTES:
                self._queued_bytes -= queue.popleft()[1]
                self._overflow += 1
                self._lose(1, "full", f"the queue is full. Is the bot running at {self.url}?")
            if self._thread is None:
                self._start()
            elif len(queue) in (1, MAX_BATCH_EVENTS) or size >= _BATCH_BYTES:
                self._changed.notify_all()

    def flush(self, timeout: float) -> bool:
        with self._lock:
            self._flushes += 1
            self._changed.notify_all()
            try:
                drained = self._changed.wait_for(self._is_idle, min(timeout, threading.TIMEOUT_MAX))
            finally:
                self._flushes -= 1
            intact = self._lost == self._lost_at_last_flush
            self._lost_at_last_flush = self._lost
            return drained and intact

    def retire(self) -> None:
        """Send what is queued, but no longer wait for a bot that is away."""
        with self._lock:
            self._closing = True
            self._changed.notify_all()

    def close(self) -> None:
        """Flush within the exit deadline, and say what was lost."""
        if os.getpid() != self._pid:  # a forked child inherits its parent's exit handlers
            return
        self.retire()
        started = time.monotonic()
        with self._lock:
            while not self._is_idle():
                patience = max(started, self._last_answer) + EXIT_PATIENCE_SECONDS
                left = min(patience, started + _EXIT_DEADLINE_SECONDS) - time.monotonic()
                if left <= 0:
                    self._abandon()
                else:
                    self._changed.wait(left)
            if self._lost > self._lost_and_told:
                warn_once("total", f"dropped {_events(self._lost)} in all")
                self._lost_and_told = self._lost

    def _is_idle(self) -> bool:
        return self._abandoned or not (self._queue or self._in_flight)

    def _abandon(self) -> None:
        count = len(self._queue) + self._in_flight
        self._queue.clear()
        self._lose(
            count,
            "away",
            f"no bot took them at {self.url} ({self._trouble}). "
            "Start `calldebug-bot serve`, or correct CALL_URL",
        )
        self._abandoned = True
        self._changed.notify_all()

    def _lose(self, count: int, topic: str, why: str) -> None:
        with self._lock:
            if self._abandoned:
                return
            self._lost += count
            if warn_once(f"{topic} {self.url}", f"dropped {_events(count)}: {why}"):
                self._lost_and_told += count

    def _start(self) -> None:
        self._thread = threading.Thread(target=self._work, name="calldebug", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:
            self._thread = None
            raise
        # A forked multiprocessing worker leaves by os._exit, and runs only these finalizers.
        if workers := sys.modules.get("multiprocessing.util"):
            workers.Finalize(None, self.close, exitpriority=-100)

    def _work(self) -> None:
        while batch := self._next_batch():
            try:
                self._deliver(batch)
            except Exception as error:
                why = f"sending failed with {type(error).__name__}. Check CALL_URL and any proxy"
                self._lose(self._in_flight, "crash", why)
            del batch  # or an idle thread would keep the payloads alive
            with self._lock:
                self._in_flight = 0
                self._last_answer = time.monotonic()
                self._changed.notify_all()
        if self._connection is not None:
            self._connection.close()

    def _next_batch(self) -> list[_Wire]:
        queue = self._queue
        with self._lock:
            self._changed.wait_for(lambda: queue or self._closing)
            gap_left = self._last_answer + _REQUEST_GAP_SECONDS - time.monotonic()
            self._changed.wait_for(self._is_urgent, max(gap_left, _LINGER_SECONDS))
            batch = (
                [_overflow_note(self._overflow, queue[0][0])] if self._overflow and queue else []
            )
            self._overflow = 0
            room = _BATCH_BYTES
            while queue and len(batch) < MAX_BATCH_EVENTS and (not batch or queue[0][1] <= room):
                event, size = queue.popleft()
                batch.append(event)
                room -= size
                self._queued_bytes -= size
            self._in_flight = len(batch)
            if not batch:
                self._thread = None
            return batch

    def _is_urgent(self) -> bool:
        is_full = len(self._queue) >= MAX_BATCH_EVENTS or self._queued_bytes >= _BATCH_BYTES
        return is_full or self._flushes > 0 or self._closing

    def _deliver(self, batch: list[_Wire]) -> None:
        try:
            body = _encode(batch)
        except ValueError:  # an integer too long to print, which the quick copy lets through
            batch = [Snapshot(again=True).event(event) for event in batch]
            body = _encode(batch)
        if len(body) <= MAX_BODY_BYTES:
            reply = self._post(body)
            if reply is None:
                return
            if reply.status != 413:
                self._account(reply, len(batch))
                return
        if len(batch) > 1:
            self._deliver(batch[: len(batch) // 2])
            self._deliver(batch[len(batch) // 2 :])
            return
        room = min(len(body), MAX_BODY_BYTES)
        while (room := room // 2) >= _SMALLEST_TRIM_BYTES // 2:
            trimmed = Snapshot(room, again=True).event(batch[0])
            if len(_encode(trimmed)) < len(body) * 0.9:
                self._deliver([trimmed])
                return
        self._lose(1, "413", "too large even when trimmed. Raise the body limit of the bot's proxy")

    def _post(self, body: bytes) -> "Reply | None":
        """Post until the bot gives a final answer. None if the wait was given up."""
        with loading:
            from calldebug._sending.transport import Connection, UnreachableError

            if self._connection is None:
                self._connection = Connection(f"{self.url}/v1/events", self.token)
        pause = _FIRST_PAUSE_SECONDS
        crashes = 0
        while not self._abandoned:
            last_try = self._closing
            asked = 0
            try:
                reply = self._connection.post(body)
            except UnreachableError as error:
                self._trouble = str(error)
            else:
                crashes += reply.status == 500
                passing = reply.status in (408, 429) or reply.status >= 500
                if not passing or crashes == _TRIES_AFTER_500:
                    return reply
                self._trouble = f"HTTP {reply.status}"
                if reply.retry_after.isdecimal():
                    asked = min(int(reply.retry_after), _LONGEST_RETRY_AFTER_SECONDS)
            self._pause(pause, asked, last_try)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        return None

    def _pause(self, pause: float, asked: int, last_try: bool) -> None:
        with self._lock:
            if asked:
                self._changed.wait_for(lambda: self._abandoned, asked)
            elif last_try:
                self._abandon()
            else:
                # Whoever flushes is waiting, so the pause is then the shortest.
                self._changed.wait_for(lambda: self._closing, _FIRST_PAUSE_SECONDS)
                rest = pause - _FIRST_PAUSE_SECONDS
                self._changed.wait_for(lambda: self._closing or self._flushes, rest)

    def _account(self, reply: "Reply", count: int) -> None:
        try:
            answer = dict(json.loads(reply.body))
        except (ValueError, TypeError):
            answer = {}
        if reply.status == 401:
            why = "the bot refused the token (401). Set CALL_WEBHOOK_TOKEN to the bot's own value"
            self._lose(count, "401", why)
        elif rejected := answer.get("rejected"):
            self._lose(len(rejected), "rejected", f"the bot said: {rejected[0]['error']:.300}")
        elif reply.status != 202:
            cure = str(answer.get("message") or "Is CALL_URL the address of a calldebug bot?")
            self._lose(count, str(reply.status), f"{self.url} answered {reply.status}. {cure:.300}")
        with self._lock:
            self._in_flight -= count


def _encode(value: object) -> bytes:
    # Half a surrogate pair becomes its JSON escape.
    return _ENCODER.encode(value).encode(errors="backslashreplace")


def _events(count: int) -> str:
    return "1 event" if count == 1 else f"{count} events"


def _overflow_note(count: int, next_event: _Wire) -> _Wire:
    return {
        "kind": "note",
        "event_id": os.urandom(12).hex(),
        "project": next_event.get("project"),
        "name": "calldebug",
        "input": f"The agent's queue was full: dropped {_events(count)} before this point.",
    }
