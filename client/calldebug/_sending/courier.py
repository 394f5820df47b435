"""What becomes of a batch of events: the bot takes it, or the spool does, or its loss is told."""

import contextlib
import json
import math
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final

from calldebug._event import MAX_BODY_BYTES
from calldebug._sending.link import Link
from calldebug._sending.signs import Signs
from calldebug._sending.snapshot import Snapshot, encode
from calldebug._sending.spool import EVENTS_ROUTE, Spool
from calldebug._warn import warn_once

if TYPE_CHECKING:
    from calldebug._sending.transport import Reply

# How long events stay in memory before they go to the spool.
AWAY_SECONDS = 1.0
_BUSY_SECONDS: Final = 20.0
_CATCH_UP_SECONDS: Final = 1.0  # that the spool may hold up a live batch
_REQUEST_SECONDS: Final = 15.0
_SPOOL_WAIT_SECONDS: Final = 5
_LONGEST_RETRY_AFTER_SECONDS: Final = 60
_SMALLEST_TRIM_BYTES: Final = 64 * 1024
_TRIES_AFTER_500: Final = 5  # a batch that crashes the bot must not hold up the rest for ever

Wire = dict[str, Any]


class NotNow(OSError):
    """The bot took nothing this time, but may later."""

    def __init__(self, cause: str, cure: str = "See the log of `calldebug-bot serve`") -> None:
        super().__init__(cause)
        self.cure = cure
        self.retry_after = 0
        self.patience = _BUSY_SECONDS
        self.is_lasting = False


class Courier:
    """One thread delivers. At exit another may spool the batch that it is still posting."""

    def __init__(self, address: str, token: str) -> None:
        self.batches: list[list[Wire]] = []  # one, or the parts of one that was too large
        self.signs = Signs()
        self.owes = False  # events of this process are in the spool, and newer ones stay behind
        self.has_backlog = False  # the spool holds something, whoever put it there
        self.last_answer = 0.0
        self.faults = 0  # events that the bot refused or will never see
        self.doubts = 0  # events that were trimmed, and losses from the spool
        self._link = Link(address, token)
        self._spool = Spool(address, self._lose_from_spool)
        self._settling = threading.RLock()  # held to change `batches`, and never by `emit`
        self._seconds = _REQUEST_SECONDS
        self._failing_since = math.inf
        self._setback: NotNow | None = None
        self._crashes = 0
        self._lost = self._lost_and_told = 0

    def take(self, batch: list[Wire]) -> None:
        self.signs.follow(batch)
        self.batches.append(batch)
        self._crashes = 0

    def overflowed(self, event: Wire) -> None:
        self.signs.follow([event])
        self._lose(1, "full", f"the queue is full. Is the bot running at {self._link.url}?")

    def deliver(self, seconds: float, *, with_signs: bool) -> NotNow | None:
        """Post what the spool holds, the batch in hand and signs of life. Returns any setback."""
        self._seconds = min(seconds, _REQUEST_SECONDS)
        try:
            self._catch_up()
            while not self.owes and (first := self.batches[:1]):
                self._deliver(first[0])
        except NotNow as setback:
            self._failing_since = min(self._failing_since, time.monotonic())
            waited = time.monotonic() - self._failing_since
            setback.is_lasting = self.owes or waited >= setback.patience
            return setback.with_traceback(None)  # whose frames would keep the payloads alive
        except Exception as error:
            why = f"sending failed with {type(error).__name__}. Check CALL_URL and any proxy"
            self.owes = self.has_backlog = False
            for batch in list(self.batches):
                if self._settle(batch):
                    self._lose(len(batch), "crash", why)
        self._failing_since = math.inf
        if with_signs:
            with contextlib.suppress(Exception):  # the next round tries again
                self.signs.send(lambda runs: self._post("/v1/alive", encode(runs)).status)
        return None

    def spool_all(self, load: Callable[[], bool], setback: NotNow, *, is_final: bool) -> None:
        """Spool every batch that `load` brings. What can't be stays in memory, unless final."""
        if not self._settling.acquire(timeout=_SPOOL_WAIT_SECONDS):
            return
        why = f"no bot took them at {self._link.url} ({setback})"
        kept = 0
        try:
            while load():
                self._keep(self.batches[0])
                kept += len(self.batches.pop(0))
                self.owes = self.has_backlog = True
        except Exception as error:
            lost = 0
            while is_final and load():
                lost += len(self.batches.pop(0))
            if self._spool.is_on:
                why += f", nor did the spool ({getattr(error, 'strerror', type(error).__name__)})"
            if lost:
                self._lose(lost, "away", f"{why}. {setback.cure}")
        else:
            if kept:
                warn_once("spooled", f"events wait in the spool: {why}. {setback.cure}")
        finally:
            self.has_backlog &= not is_final
            self._settling.release()

    def tell_total(self) -> None:
        if self._lost > self._lost_and_told:
            warn_once("total", f"dropped {count_of(self._lost)} in all")
            self._lost_and_told = self._lost

    def hang_up(self) -> None:
        self._link.close()

    def _catch_up(self) -> None:
        self._setback, answered = None, self.last_answer
        is_clear = self._spool.drain(self._post_spooled, min(self._seconds, _CATCH_UP_SECONDS))
        self.has_backlog = not is_clear
        self.owes &= self.has_backlog
        if self.has_backlog and (self._setback or self.last_answer == answered):
            if self.owes:
                raise self._setback or NotNow("older ones are on their way", "They will follow")
            self.has_backlog = False  # others' events are no reason to hold back ours

    def _post_spooled(self, route: str, body: bytes) -> int:
        try:
            reply = self._post(route, body)
        except NotNow as setback:
            self._setback = setback
            raise
        if reply.status == 202:
            self._account(reply, 0)
        elif self.owes and reply.status not in (204, 413):
            self.faults += 1
        return reply.status

    def _deliver(self, batch: list[Wire]) -> None:
        body = _encoded(batch, encode)
        reply = self._post(EVENTS_ROUTE, body) if len(body) <= MAX_BODY_BYTES else None
        if reply is None or reply.status == 413:
            parts = _smaller(batch, len(body))
            self.doubts += len(batch) == 1
            if self._settle(batch, *parts) and not parts:
                why = "too large even when trimmed. Raise the body limit of the bot's proxy"
                self._lose(1, "413", why)
            return
        self._crashes += reply.status == 500
        if reply.status == 500 and self._crashes < _TRIES_AFTER_500:
            raise NotNow("HTTP 500")
        if self._settle(batch):
            self._account(reply, len(batch))

    def _keep(self, batch: list[Wire]) -> None:
        lines = _encoded(batch, lambda events: b"\n".join(map(encode, events)))
        if len(lines) > MAX_BODY_BYTES and (parts := _smaller(batch, len(lines))):
            for part in parts:
                self._keep(part)
        else:
            self._spool.keep(EVENTS_ROUTE, lines, len(batch))

    def _settle(self, batch: list[Wire], *parts: list[Wire]) -> bool:
        """Put the parts in the batch's place. False if it has gone to the spool meanwhile."""
        with self._settling:
            if is_in_hand := bool(self.batches and self.batches[0] is batch):
                self.batches[:1] = parts
            return is_in_hand

    def _post(self, route: str, body: bytes) -> "Reply":
        try:
            reply = self._link.post(route, body, self._seconds)
        except ConnectionError as error:
            setback = NotNow(str(error), getattr(error, "cure", ""))
            setback.patience = 0 if "Timeout" in str(error) else AWAY_SECONDS
            raise setback from None
        if reply.is_busy:
            setback = NotNow(f"HTTP {reply.status}")
            if reply.retry_after.isdecimal():
                setback.retry_after = min(int(reply.retry_after), _LONGEST_RETRY_AFTER_SECONDS)
            raise setback
        self.last_answer = time.monotonic()
        return reply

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
            why = f"{self._link.url} answered {reply.status}. {cure:.300}"
            self._lose(count, str(reply.status), why)

    def _lose_from_spool(self, why: str) -> None:
        self.doubts += 1
        warn_once("spool", why)

    def _lose(self, count: int, topic: str, why: str) -> None:
        self.faults += count
        self._lost += count
        if warn_once(f"{topic} {self._link.url}", f"dropped {count_of(count)}: {why}"):
            self._lost_and_told += count


def count_of(events: int) -> str:
    return "1 event" if events == 1 else f"{events} events"


def _encoded(batch: list[Wire], as_bytes: Callable[[list[Wire]], bytes]) -> bytes:
    try:
        return as_bytes(batch)
    except ValueError:  # an integer too long to print, which the quick copy lets through
        return as_bytes([Snapshot(again=True).event(event) for event in batch])


def _smaller(batch: list[Wire], size: int) -> list[list[Wire]]:
    """Its halves, or its one event trimmed, or nothing if that can't be made smaller."""
    if len(batch) > 1:
        return [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    room = min(size, MAX_BODY_BYTES)
    while (room := room // 2) >= _SMALLEST_TRIM_BYTES // 2:
        trimmed = Snapshot(room, again=True).event(batch[0])
        if len(encode(trimmed)) < size * 0.9:
            return [[trimmed]]
    return []
