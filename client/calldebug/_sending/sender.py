"""A bounded queue of events, and the one thread that hands them to the bot, or else the spool."""

import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Final

from calldebug._event import MAX_BATCH_EVENTS
from calldebug._sending.courier import Courier, NotNow, Wire, count_of
from calldebug._sending.link import loading as loading

MAX_QUEUED_EVENTS = 50_000
MAX_QUEUED_BYTES = 64 * 1024 * 1024
EXIT_PATIENCE_SECONDS = 2.0  # with no batch answered
_EXIT_SECONDS: Final = 10.0
_BATCH_BYTES: Final = 4 * 1024 * 1024  # of memory, which is several times the JSON
# A request per event would take the agent's CPU. After a lull, an event still goes almost at once.
_LINGER_SECONDS: Final = 0.05
_REQUEST_GAP_SECONDS: Final = 0.5
_FIRST_PAUSE_SECONDS: Final = 0.1
_LONGEST_PAUSE_SECONDS: Final = 5.0


class Sender:
    """`url` is a base URL, or OWN_BOT."""

    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.token = token
        self._courier = Courier(url, token)
        # Re-entrant, as a signal handler or a finalizer may emit while its thread holds the lock.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._queue: deque[tuple[Wire, int]] = deque()
        self._queued_bytes = 0
        self._overflow = 0  # dropped, and the bot not yet told
        self._thread: threading.Thread | None = None
        self._pid = os.getpid()
        self._waiters = 0
        self._is_busy = False  # with a batch, until its runs have had their first sign of life
        self._closing = False
        self._exit_seconds = _EXIT_SECONDS
        self._setback: NotNow | None = None  # of the last turn
        self._pause = _FIRST_PAUSE_SECONDS
        self._turn_ended = 0.0
        self._faults_at_last_flush = 0

    @property
    def missed(self) -> int:
        """Grows whenever an event is dropped or trimmed, so that no later one builds on it."""
        return self._courier.faults + self._courier.doubts

    def put(self, event: Wire, size: int) -> None:
        with self._lock:
            queue = self._queue
            queue.append((event, size))
            self._queued_bytes += size
            # The oldest go first: the newest hold the failure and the digest.
            while len(queue) > MAX_QUEUED_EVENTS or self._queued_bytes > MAX_QUEUED_BYTES:
                dropped, dropped_size = queue.popleft()
                self._queued_bytes -= dropped_size
                self._overflow += 1
                self._courier.overflowed(dropped)
            if self._thread is None:
                self._start()
            elif len(queue) in (1, MAX_BATCH_EVENTS) or size >= _BATCH_BYTES:
                self._changed.notify_all()

    def drain(self, timeout: float) -> bool:
        """Wait until the bot has answered for every event, spooled ones too."""
        deadline = time.monotonic() + timeout
        return self._wait(lambda: self._is_empty() and not self._courier.owes, lambda: deadline)

    def flush(self, timeout: float) -> bool:
        drained = self.drain(timeout)
        before, self._faults_at_last_flush = self._faults_at_last_flush, self._courier.faults
        return drained and before == self._faults_at_last_flush

    def retire(self) -> None:
        """Send what is queued, but no longer wait for a bot that is away."""
        with self._lock:
            self._closing = True
            self._changed.notify_all()

    def close(self, seconds: float = math.inf) -> None:
        """Send what the exit's time allows, spool the rest, and say what was lost."""
        if os.getpid() != self._pid:  # a forked child inherits its parent's exit handlers
            return
        self.retire()
        started = time.monotonic()

        def deadline() -> float:
            patience = max(started, self._courier.last_answer) + EXIT_PATIENCE_SECONDS
            return min(patience, started + min(seconds, self._exit_seconds))

        is_done = False
        try:
            is_done = self._wait(self._is_finished, deadline)
        finally:  # Ctrl-C ends the wait, and need not cost the events
            self._exit_seconds = self._exit_seconds - (time.monotonic() - started) if is_done else 0
            self.spool(is_final=True)
            self._courier.tell_total()

    def spool(self, *, is_final: bool = False) -> None:
        """Put all that is unsent on disk now, as the process may be about to end."""
        setback = self._setback or NotNow("it did not answer in time")
        self._courier.spool_all(self._load, setback, is_final=is_final)

    def _is_empty(self) -> bool:
        return not (self._queue or self._is_busy or self._courier.batches)

    def _is_finished(self) -> bool:
        return self._is_empty() and not self._courier.has_backlog

    def _wait(self, is_done: Callable[[], bool], deadline: Callable[[], float]) -> bool:
        with self._lock:
            self._waiters += 1
            self._changed.notify_all()
            try:
                while not is_done():
                    if (left := min(deadline() - time.monotonic(), threading.TIMEOUT_MAX)) <= 0:
                        return False
                    if self._thread is not None or self._start():
                        self._changed.wait(left)
                    elif (pause := self._due(0) - time.monotonic()) > 0:
                        self._changed.wait(min(pause, left))
                    else:
                        self._turn_here(left)
            finally:
                self._waiters -= 1
            return True

    def _turn_here(self, seconds: float) -> None:
        self._thread = threading.current_thread()
        self._lock.release()
        try:
            self._turn(seconds)
        finally:
            self._lock.acquire()
            self._thread = None

    def _start(self) -> bool:
        self._thread = threading.Thread(target=self._work, name="calldebug", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:  # as in an exit handler. Whoever waits then does the work.
            self._thread = None
            return False
        # A forked multiprocessing worker leaves by os._exit, and runs only these finalizers.
        if workers := sys.modules.get("multiprocessing.util"):
            workers.Finalize(None, self.close, exitpriority=-100)
        return True

    def _work(self) -> None:
        while self._wait_for_turn():
            self._turn(math.inf)

    def _wait_for_turn(self) -> bool:
        queued_since = math.inf
        with self._lock:
            while not (self._closing and self._is_finished()):
                now = time.monotonic()
                queued_since = min(queued_since, now) if self._queue else math.inf
                if (left := self._due(queued_since) - now) <= 0:
                    return True
                self._changed.wait(None if left == math.inf else left)
            self._thread = None
            self._courier.hang_up()
            return False

    def _due(self, queued_since: float) -> float:
        """When the next turn is, on the monotonic clock."""
        courier, is_awaited = self._courier, self._waiters > 0 or self._closing
        if self._is_finished():
            return courier.signs.due
        if self._setback is not None:
            pause = _FIRST_PAUSE_SECONDS if is_awaited else self._pause
            if self._queue and courier.owes:  # they are safer on disk
                pause = min(pause, _REQUEST_GAP_SECONDS)
            return self._turn_ended + (self._setback.retry_after or pause)
        is_full = len(self._queue) >= MAX_BATCH_EVENTS or self._queued_bytes >= _BATCH_BYTES
        if is_awaited or is_full or courier.has_backlog:
            return 0
        return max(self._turn_ended + _REQUEST_GAP_SECONDS, queued_since + _LINGER_SECONDS)

    def _turn(self, seconds: float) -> None:
        """One try at whatever is due. No request in it waits longer than `seconds`."""
        with self._lock:
            is_last_try = self._closing
            self._is_busy = self._load()
        setback = self._courier.deliver(seconds, with_signs=not is_last_try)
        if setback is not None:
            gives_up = is_last_try and not setback.retry_after
            if gives_up or setback.is_lasting:
                self._courier.spool_all(self._load, setback, is_final=gives_up)
        with self._lock:
            longer = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            self._pause = longer if self._setback else _FIRST_PAUSE_SECONDS
            self._setback, self._is_busy, self._turn_ended = setback, False, time.monotonic()
            self._changed.notify_all()

    def _load(self) -> bool:
        """Give the courier the next batch, if it has none. Returns whether it has one now."""
        with self._lock:
            queue = self._queue
            if queue and not self._courier.batches:
                batch = [_overflow_note(self._overflow, queue[0][0])] if self._overflow else []
                self._overflow, room = 0, _BATCH_BYTES
                while (
                    queue and len(batch) < MAX_BATCH_EVENTS and (not batch or queue[0][1] <= room)
                ):
                    event, size = queue.popleft()
                    batch.append(event)
                    room -= size
                    self._queued_bytes -= size
                self._courier.take(batch)
            return bool(self._courier.batches)


def _overflow_note(count: int, next_event: Wire) -> Wire:
    return {
        "kind": "note",
        "event_id": os.urandom(12).hex(),
        "project": next_event.get("project"),
        "name": "calldebug",
        "input": f"The agent's queue was full: dropped {count_of(count)} before this point.",
    }
