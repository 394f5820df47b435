"""Give each chat that has work its next slot. Chats don't wait for one another."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from bot.delivery.chat_sender import Lane, Shared, is_urgent
from bot.delivery.composer import Composer
from bot.delivery.pacer import TELEGRAM_PACE, GlobalPacer, Pace
from bot.delivery.requests import Parcel
from bot.tasks import cancel_all
from bot.telegram.api import Telegram
from bot.telegram.failures import BadToken
from handlers.views.outgoing import Outgoing
from handlers.webhook.metrics import Metrics
from store.chats import outbox, states
from store.chats.outbox import Waiting
from store.db.database import Database, StoreUnavailable
from store.rows import Address

log = logging.getLogger(__name__)

_MOST_REPLIES = 10
_MOST_STRANGERS = 5
_FORGET_SECONDS = 600
_SCAN_GAP_SECONDS = 0.02  # under a flood of events, each would otherwise cost a query


class Dispatcher:
    def __init__(
        self,
        database: Database,
        telegram: Telegram,
        composer: Composer,
        metrics: Metrics,
        *,
        pace: Pace = TELEGRAM_PACE,
        clock: Callable[[], float] = time.time,
        may_send: Callable[[], bool] = lambda: True,
    ) -> None:
        pacer = GlobalPacer(pace)
        self._shared = Shared(database, telegram, composer, metrics, pace, pacer, clock, may_send)
        self._lanes: dict[str, Lane] = {}
        self._in_flight: dict[str, asyncio.Task[None]] = {}
        self._new_replies: list[Parcel] = []
        self._woken = asyncio.Event()
        self._bad_token: BadToken | None = None

    def wake(self) -> None:
        self._woken.set()

    def reply(self, address: Address, message: Outgoing, *, to_stranger: bool = False) -> bool:
        lane = self._lanes.get(address.chat)
        queued = [*self._new_replies, *(lane.replies if lane else ())]
        if sum(parcel.address.chat == address.chat for parcel in queued) >= _MOST_REPLIES:
            return False
        if to_stranger:
            queued = [*self._new_replies, *(p for one in self._lanes.values() for p in one.replies)]
            if sum(parcel.is_routine for parcel in queued) >= _MOST_STRANGERS:
                return False
        # A stranger's answer is routine, so that it leaves digests their room over all chats.
        self._new_replies.append(Parcel(address, message, is_routine=to_stranger))
        self.resume(address.chat)
        return True

    def resume(self, chat: str) -> None:
        if lane := self._lanes.get(chat):
            lane.resume()
        self.wake()

    async def run(self) -> None:
        # On PostgreSQL other replicas store events, and can't wake us.
        longest_sleep = 1.0 if self._shared.database.sqlite_file else 0.2
        try:
            while True:
                self._woken.clear()
                try:
                    sleep = min(await self.tick() - self._shared.clock(), longest_sleep)
                except StoreUnavailable:
                    sleep = 1
                await asyncio.sleep(_SCAN_GAP_SECONDS)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(sleep - _SCAN_GAP_SECONDS):
                        await self._woken.wait()
        finally:
            if not self._shared.may_send():
                self.forget()

    async def tick(self) -> float:
        """Start every request that may go now, and return when the next one may."""
        if self._bad_token:
            raise self._bad_token
        # Work is read while its lane is idle, or it might be what has just been sent.
        was_busy = set(self._in_flight)
        by_chat: dict[str, list[Waiting]] = {}
        for work in await self._shared.database.read(outbox.waiting):
            by_chat.setdefault(work.address.chat, []).append(work)
        for chat in [*by_chat, *(parcel.address.chat for parcel in self._new_replies)]:
            if chat not in self._lanes:
                state = await self._shared.database.read(states.load, chat)
                self._lanes[chat] = Lane(self._shared, state)
        replies, self._new_replies = self._new_replies, []
        for parcel in replies:
            lane = self._lanes.get(parcel.address.chat)
            (lane.replies if lane else self._new_replies).append(parcel)

        now = self._shared.clock()
        queue = []
        for chat, lane in list(self._lanes.items()):
            if chat in was_busy:
                continue
            ready_at, is_routine = _readiness(lane, by_chat.get(chat, ()))
            if ready_at < math.inf:
                queue.append((is_routine, lane.pacer.last_send, ready_at, chat))
            elif now > max(lane.pacer.last_send, lane.held_until) + _FORGET_SECONDS:
                del self._lanes[chat]
        next_at = math.inf
        global_pacer = self._shared.global_pacer
        for is_routine, _, ready_at, chat in sorted(queue):
            ready_at = max(ready_at, global_pacer.free_at(now, is_routine=is_routine))
            if ready_at > now:
                next_at = min(next_at, ready_at)
                continue
            global_pacer.stamp(ticket := object(), now)
            work_of_chat = by_chat.get(chat, [])
            self._in_flight[chat] = asyncio.create_task(self._send(chat, work_of_chat, ticket))
        return next_at

    async def finish(self, timeout: float | None = None) -> None:
        """Let the requests in flight end, and give up those that take longer."""
        if tasks := list(self._in_flight.values()):
            _, late = await asyncio.wait(tasks, timeout=timeout)
            await cancel_all(list(late))

    def forget(self) -> None:
        """Another replica has sent meanwhile, so what we remember of the chats is out of date."""
        self._lanes = {chat: self._lanes[chat] for chat in self._in_flight}
        self._new_replies.clear()

    @property
    def is_idle(self) -> bool:
        return not self._in_flight

    def held_until(self, chat: str) -> float:
        lane = self._lanes.get(chat)
        return lane.held_until if lane else 0

    async def _send(self, chat: str, waiting: list[Waiting], ticket: object) -> None:
        lane = self._lanes[chat]
        try:
            await lane.send_next(waiting, ticket)
        except BadToken as error:
            self._bad_token = error
        except StoreUnavailable:
            lane.back_off()
        except Exception:
            log.exception("chat %s: a message could not be made; trying again", chat)
            lane.back_off()
        finally:
            del self._in_flight[chat]
            self.wake()
        if new := lane.moved_to:
            del self._lanes[chat]
            state = replace(lane.state, chat=new, recent_sends=list(lane.pacer.sends))
            self._lanes.setdefault(new, Lane(self._shared, state)).replies.extend(lane.replies)


def _readiness(lane: Lane, waiting: Sequence[Waiting]) -> tuple[float, bool]:
    """When the lane may next send, and whether that is routine."""
    pacer = lane.pacer
    if lane.has_own_work:
        is_routine = bool(lane.replies) and lane.replies[0].is_routine
        return max(lane.held_until, lane.own_work_at()), is_routine
    if any(map(is_urgent, waiting)):
        return max(lane.held_until, pacer.urgent_at()), False
    due_at = math.inf
    for work in waiting:
        timed = [due for due in (work.card_due, work.notice_due) if due is not None]
        due_at = min(
            due_at, 0 if work.first_rank is not None else max(min(timed), work.muted_until)
        )
    return max(lane.held_until, pacer.routine_at(), due_at), True
