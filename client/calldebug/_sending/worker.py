"""The background thread that sends queued events to the bot, or else to the spool.

It is a real thread even under gevent, and it imports nothing: the program may be in the middle of
an import of its own.
"""

import enum
import math
import time
from _queue import Empty, SimpleQueue  # gevent patches `queue`
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Final

import calldebug._masking.masker  # noqa: F401  (the spool would import it on first use)
from calldebug._imports import unpatched
from calldebug._sending.event_queue import EventQueue, new_lock
from calldebug._sending.heartbeats import Heartbeats
from calldebug._sending.snapshot import encode
from calldebug._sending.spool import EVENTS_ROUTE, Outcome, Spool
from calldebug._sending.transport import REQUEST_SECONDS, HttpResult, Transport
from calldebug._warn import warn_once

AWAY_SECONDS = 2.0  # with no answer, after which the bot counts as away
_BUSY_SECONDS: Final = 20.0
_EXIT_SECONDS: Final = 10.0
_SPOOL_SECONDS: Final = 1.0  # that sending the spool may delay a new batch
_LOCK_SECONDS: Final = 5
_TRIES_AFTER_500: Final = 5  # a batch that crashes the bot must not hold up the rest for ever
# A request per event would take the agent's CPU. After a pause, an event still goes almost at once.
_LINGER_SECONDS: Final = 0.05
_REQUEST_GAP_SECONDS: Final = 0.5
_FIRST_BACKOFF_SECONDS: Final = 0.1
_LONGEST_BACKOFF_SECONDS: Final = 5.0
_POLL_SECONDS: Final = 0.001
_NO_ANSWER: Final = HttpResult(
    0, "it did not answer in time", "See the log of `calldebug-bot serve`"
)
_NO_TIMER: Final = (math.inf, lambda: None)

_start_thread = unpatched("_thread", "start_new_thread")
_sleep: Final = unpatched("time", "sleep")


class State(enum.Enum):
    DIRECT = enum.auto()  # posts each batch
    RETRYING = enum.auto()  # keeps a batch that failed, and backs off
    SPOOLING = enum.auto()  # appends each batch to the spool, until the bot has taken all of that


class Worker:
    """`url` is a base URL, or OWN_BOT. `on_start` is called on the thread that queues an event."""

    def __init__(self, url: str, token: str, on_start: Callable[[], object]) -> None:
        self.url = url
        self.token = token
        self.state = State.DIRECT
        self.heartbeats = Heartbeats()
        self.queue = EventQueue(on_removed=self.heartbeats.track)
        self._transport = Transport(url, token)
        self._spool = Spool(url, self._lost_from_spool, token)
        self._on_start = on_start

        self._batch: list[bytes] = []  # taken from the queue, and not yet accepted or spooled
        self._batch_lock = new_lock()  # never held during a request, or by `put`
        self._batches_spooled = 0
        self._has_backlog = False  # the spool had more than one step could send

        self._thread_lock = new_lock()
        self._wake_up: SimpleQueue[None] = SimpleQueue()
        self._is_running = self._is_in_step = self._is_stopping = False
        self._waiters: list[None] = []  # one item for each

        self._last_error: HttpResult | None = None
        self._crashes = 0
        self._failing_since = self._silent_since = math.inf
        self._step_started = self._step_ended = self._retry_at = -math.inf
        self._dropped_at_last_flush = 0
        self._exit_seconds_left = _EXIT_SECONDS
        self._timer: tuple[float, Callable[[], object]] = _NO_TIMER

    # Called by the program's threads.

    def put(self, event: dict[str, Any], size: int) -> None:
        """Queue a JSON-ready event that nobody will change. `size` is roughly its bytes."""
        if self.queue.put(event, size):
            self._wake()

    def call_at(self, due: float, callback: Callable[[], object]) -> None:
        """Have the thread call this once, at a monotonic time. Only the earliest is kept."""
        if due < self._timer[0]:
            self._timer = due, callback
            self._wake()

    def flush(self, timeout: float) -> bool:
        """Wait for the bot, then spool the rest. True if it took all since the last flush."""
        if not (is_delivered := self.wait(timeout)):
            self.spool()
        before, self._dropped_at_last_flush = self._dropped_at_last_flush, self.queue.dropped
        return is_delivered and before == self._dropped_at_last_flush

    def wait(self, timeout: float) -> bool:
        """Wait until the bot has answered for every event, unless it is known to be away."""
        started = time.monotonic()

        def deadline() -> float:
            if self.state is not State.SPOOLING:
                return started + timeout
            if self._last_error and (self._last_error.retry_after or self._step_started > started):
                return started
            return min(started + timeout, self._silent_since + AWAY_SECONDS)

        return self._wait(self._is_delivered, deadline, _yielding_sleep)

    def close(self, timeout: float = math.inf) -> None:
        """The process is about to end: send what time allows, and spool or drop the rest."""
        started = time.monotonic()
        end = started + min(timeout, self._exit_seconds_left)
        # A slow bot gets its full time once. Exit handlers call this more than once.
        has_waited = self.state is State.SPOOLING or self._exit_seconds_left < _EXIT_SECONDS
        not_before = -math.inf if has_waited else started

        def deadline() -> float:
            if self._last_error and self._last_error.retry_after:
                return min(end, self._failing_since + AWAY_SECONDS)
            if self._last_error and self._step_started > started:
                return started
            return min(end, max(self._silent_since, not_before) + AWAY_SECONDS)

        try:
            self._wait(lambda: self._is_delivered() and not self._has_backlog, deadline, _sleep)
        finally:  # Ctrl-C ends the wait, and need not cost the events
            self._exit_seconds_left -= time.monotonic() - started
            self.spool(or_drop=True)
            self.queue.warn_of_total()

    def stop(self) -> None:
        """Have the thread send or spool what is queued, and then end. Doesn't wait."""
        self._is_stopping = True
        self._wake_up.put(None)

    def spool(self, *, or_drop: bool = False) -> None:
        """Write every unsent event to the spool. If that fails they stay queued, or are dropped.

        A batch that is being posted is written too. Its ids make a second copy harmless.
        """
        if not self._batch_lock.acquire(timeout=_LOCK_SECONDS):
            return
        error = self._last_error or _NO_ANSWER
        reason = f"could not send them to {self._transport.url} ({error.error})"
        try:
            # Not until the queue is empty, as other threads may keep filling it.
            left = len(self._batch) + len(self.queue.events)
            while left > 0 and (batch := self._load_batch()):
                self._spool.keep(EVENTS_ROUTE, b"\n".join(batch), len(batch))
                self._batches_spooled += 1
                self.state, self._batch, left = State.SPOOLING, [], left - len(batch)
                warn_once("spooled", f"events wait in the spool: {reason}. {error.hint}")
        except Exception as failure:
            if self._spool.is_on:
                cause = getattr(failure, "strerror", type(failure).__name__)
                reason += f", and the spool failed ({cause})"
            if or_drop:
                count = len(self._batch) + self.queue.clear()
                self._batch = []
                self.queue.drop(count, "away", f"{reason}. {error.hint}")
        finally:
            self._batch_lock.release()

    def _is_delivered(self) -> bool:
        if not self._batch_lock.acquire(blocking=False):  # events are between the queue and a batch
            return False
        try:
            is_unsent = self.queue.events or self._batch or self._is_in_step
            return not is_unsent and self.state is not State.SPOOLING
        finally:
            self._batch_lock.release()

    def _wait(
        self,
        is_done: Callable[[], bool],
        deadline: Callable[[], float],
        sleep: Callable[[float], object],
    ) -> bool:
        """Polls, as no kind of lock suits both a real thread and a waiting greenlet."""
        self._waiters.append(None)
        try:
            if not (self._last_error and self._last_error.retry_after):
                self._retry_at = -math.inf
            self._wake_up.put(None)
            while not is_done():
                if (left := deadline() - time.monotonic()) <= 0:
                    return False
                if not (self._is_running or self._wake()):
                    self._step_without_thread(left)
                sleep(_POLL_SECONDS)
            return True
        finally:
            self._waiters.pop()

    def _wake(self) -> bool:
        """Wake the thread, or start it. False if none can start, as in an exit handler."""
        with self._thread_lock:
            if self._is_running:
                self._wake_up.put(None)
                return True
            self._is_running = True
            try:
                _start_thread(self._run, ())
            except RuntimeError:
                self._is_running = False
                return False
        self._on_start()
        return True

    def _step_without_thread(self, timeout: float) -> None:
        with self._thread_lock:
            if self._is_running or self._next_step(-math.inf) > time.monotonic():
                return
            self._is_running = True
        try:
            self._step(min(timeout, AWAY_SECONDS))
        finally:
            self._is_running = False

    # Called by the worker's thread.

    def _run(self) -> None:
        queued_since = math.inf
        while True:
            with self._thread_lock:
                if self._is_stopping and not (self.queue.events or self._batch):
                    self._is_running = False
                    return
            if (now := time.monotonic()) >= self._timer[0]:
                (_, callback), self._timer = self._timer, _NO_TIMER
                callback()
            queued_since = min(queued_since, now) if self.queue.events else math.inf
            if (delay := self._next_step(queued_since) - now) <= 0:
                self._step(REQUEST_SECONDS)
                queued_since = math.inf
            else:
                delay = max(0, min(delay, self._timer[0] - now))
                with suppress(Empty):
                    self._wake_up.get(timeout=None if delay == math.inf else delay)

    def _next_step(self, queued_since: float) -> float:
        """When the next step is due, on the monotonic clock."""
        after_gap = max(self._step_ended + _REQUEST_GAP_SECONDS, queued_since + _LINGER_SECONDS)
        if self.state is State.SPOOLING and not (self._last_error or _NO_ANSWER).retry_after:
            return min(self._retry_at, after_gap)  # new events are safer on disk
        if self.state is not State.DIRECT or self._batch or self._has_backlog:
            return self._retry_at
        is_urgent = self._waiters or self._is_stopping or self.queue.has_full_batch
        return -math.inf if self.queue.events and is_urgent else min(after_gap, self.heartbeats.due)

    def _step(self, timeout: float) -> None:
        """Send the spool, one batch and the heartbeats. No request waits longer than `timeout`."""
        started = time.monotonic()
        self._is_in_step, self._retry_at = True, -math.inf
        try:
            error = self._send(timeout)
        except Exception as failure:
            error = HttpResult(0, type(failure).__name__, "Report this as a bug in calldebug")
        self._last_error = error
        if error is None:
            self._failing_since = math.inf
        else:
            self._back_off(error, started)
        self._step_started, self._step_ended = started, time.monotonic()
        self._is_in_step = False

    def _send(self, timeout: float) -> HttpResult | None:
        """Returns the reply that calls for a retry, if there was one."""
        error = self._send_spool(timeout)
        with self._batch_lock:
            batch = [] if self.state is State.SPOOLING else self._load_batch()
        if self.state is State.SPOOLING:
            if error is None:
                self.spool(or_drop=self._is_stopping)
            return error
        if batch and (error := error or self._post_batch(batch, timeout)):
            return error
        with self._batch_lock:
            if self._batch is batch:  # otherwise another thread has spooled it
                self._batch = []
            if self.state is State.RETRYING:
                self.state = State.DIRECT
        self.heartbeats.send(lambda runs: self._post("/v1/alive", encode(runs), timeout))
        return None

    def _back_off(self, error: HttpResult, started: float) -> None:
        self._failing_since = min(self._failing_since, started)
        failing_for = time.monotonic() - self._failing_since
        with self._batch_lock:
            if self.state is State.DIRECT:
                self.state = State.RETRYING
        patience = {0: AWAY_SECONDS, 401: 0}.get(error.status, _BUSY_SECONDS)
        if self.state is State.SPOOLING or failing_for >= patience or self._is_stopping:
            self.spool(or_drop=self._is_stopping)
        backoff = 0 if self._waiters else min(failing_for / 2, _LONGEST_BACKOFF_SECONDS)
        pause = error.retry_after or max(backoff, _FIRST_BACKOFF_SECONDS)
        self._retry_at = time.monotonic() + pause

    def _load_batch(self) -> list[bytes]:
        if not self._batch:
            self._batch, self._crashes = self.queue.take_batch(), 0
        return self._batch

    def _send_spool(self, timeout: float) -> HttpResult | None:
        """Send what the spool holds, whichever process wrote it, and leave SPOOLING if it's all."""
        replies: list[HttpResult] = []

        def post(route: str, body: bytes) -> int:
            replies.append(reply := self._post(route, body, timeout))
            if reply.outcome is Outcome.ACCEPTED:
                self._count_rejected(reply, 0)
            elif self.state is State.SPOOLING and (
                reply.status == 500 or reply.outcome is Outcome.REJECTED
            ):
                self.queue.dropped += 1  # it may be ours, so `flush` must not say that all arrived
            return reply.status

        spooled_before = self._batches_spooled
        is_sent = self._spool.drain(post, min(timeout, _SPOOL_SECONDS))
        has_failed = not is_sent and bool(replies) and replies[-1].outcome is Outcome.RETRY
        self._has_backlog = not is_sent and bool(replies) and not has_failed
        with self._batch_lock:
            if self.state is State.SPOOLING and is_sent and self._batches_spooled == spooled_before:
                self.state, self._silent_since = State.DIRECT, math.inf
        if self.state is State.SPOOLING and not (is_sent or replies):  # another process sends it
            self._silent_since = min(self._silent_since, time.monotonic())
            self._retry_at = time.monotonic() + _FIRST_BACKOFF_SECONDS
        return replies[-1] if has_failed else None

    def _post_batch(self, lines: list[bytes], timeout: float) -> HttpResult | None:
        """Post these events, in parts if they are too large. Returns a reply to retry after."""
        reply = self._post(EVENTS_ROUTE, b"\n".join(lines), timeout)
        if reply.outcome is Outcome.TOO_LARGE:
            if half := len(lines) // 2:
                first, second = lines[:half], lines[half:]
                return self._post_batch(first, timeout) or self._post_batch(second, timeout)
            trimmed = self.queue.trim(lines[0])
            return self._post_batch([trimmed], timeout) if trimmed else None
        if reply.status == 500:
            self._crashes += 1
        if reply.outcome is Outcome.RETRY and (
            reply.status != 500 or self._crashes < _TRIES_AFTER_500
        ):
            return reply
        self._count_rejected(reply, len(lines))
        return None

    def _post(self, route: str, body: bytes, timeout: float) -> HttpResult:
        started = time.monotonic()
        self._silent_since = min(self._silent_since, started)
        reply = self._transport.post(route, body, timeout)
        # A refused connection is no silence: it costs nothing to try again.
        if reply.status or time.monotonic() - started < min(timeout, AWAY_SECONDS):
            self._silent_since = math.inf
        return reply

    def _count_rejected(self, reply: HttpResult, sent: int) -> None:
        answer, url = reply.json(), self._transport.url
        if rejected := answer.get("rejected"):
            self.queue.drop(len(rejected), "rejected", f"the bot said: {rejected[0]['error']:.300}")
        elif reply.outcome is not Outcome.ACCEPTED:
            hint = str(answer.get("message") or "Is CALL_URL the address of a calldebug bot?")
            reason = f"{url} answered {reply.status}. {hint:.300}"
            self.queue.drop(sent, f"{reply.status} {url}", reason)

    def _lost_from_spool(self, reason: str) -> None:
        self.queue.trimmed_or_lost += 1
        warn_once("spool", reason)


def _yielding_sleep(seconds: float) -> None:
    """Lets other greenlets run under gevent, unless it refuses, as in a signal handler."""
    try:
        time.sleep(seconds)
    except AssertionError:
        _sleep(seconds)
