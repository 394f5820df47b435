"""Start each chat's next request when its rate limit allows. Chats don't wait for one another."""

import asyncio
import contextlib
import logging
import math
from collections import Counter
from dataclasses import replace

from bot.delivery.chat_sender import ChatSender, SenderContext
from bot.delivery.requests import SendRequest
from bot.tasks import cancel_all
from bot.telegram import BadToken
from handlers.views.messages import Outgoing
from store.chats import outbox, states
from store.chats.outbox import Waiting
from store.db.database import StoreUnavailable
from store.db.errors import is_outage
from store.rows import Address

log = logging.getLogger(__name__)

_MOST_REPLIES = 10
_MOST_STRANGERS = 5
_FORGET_SECONDS = 600
_SCAN_GAP_SECONDS = 0.02  # under a flood of events, each would otherwise cost a query


class Dispatcher:
    def __init__(self, context: SenderContext) -> None:
        self._context = context
        self._now = context.clocks.monotonic
        self._senders: dict[str, ChatSender] = {}
        self._in_flight: dict[asyncio.Task[None], str] = {}  # each with its chat
        self._new_replies: list[SendRequest] = []
        self._woken = asyncio.Event()
        self._bad_token: BadToken | None = None

    def wake(self) -> None:
        self._woken.set()

    def reply(self, address: Address, message: Outgoing, *, to_stranger: bool = False) -> bool:
        """Queue a message ahead of deliveries. Return False if too many are waiting."""
        sender = self._senders.get(address.chat)
        queued = [*self._new_replies, *(sender.replies if sender else ())]
        if sum(request.address.chat == address.chat for request in queued) >= _MOST_REPLIES:
            return False
        if to_stranger:
            queued = [
                *self._new_replies,
                *(p for one in self._senders.values() for p in one.replies),
            ]
            if sum(request.is_routine for request in queued) >= _MOST_STRANGERS:
                return False
        # A stranger's answer is routine, so that it leaves digests their room over all chats.
        self._new_replies.append(
            SendRequest(address, message, is_reply=True, is_routine=to_stranger)
        )
        self.resume(address.chat)
        return True

    def resume(self, chat: str) -> None:
        """Try a paused chat again now."""
        if sender := self._senders.get(chat):
            sender.resume()
        self.wake()

    async def run(self) -> None:
        # On PostgreSQL other replicas store events, and can't wake us.
        longest_sleep = 1.0 if self._context.database.sqlite_file else 0.2
        try:
            while True:
                self._woken.clear()
                try:
                    sleep = min(await self.tick() - self._now(), longest_sleep)
                except StoreUnavailable:
                    sleep = 1
                await asyncio.sleep(_SCAN_GAP_SECONDS)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(sleep - _SCAN_GAP_SECONDS):
                        await self._woken.wait()
        finally:
            if not self._context.may_send():
                self.forget()

    async def tick(self) -> float:
        """Start every request that may go now, and return the monotonic time of the next."""
        if self._bad_token:
            raise self._bad_token
        # Work is read while its sender is idle, or it might be what has just been sent.
        was_busy = self._busy_chats()
        by_chat: dict[str, list[Waiting]] = {}
        for work in await self._context.database.read(outbox.waiting):
            by_chat.setdefault(work.address.chat, []).append(work)
        for chat in [*by_chat, *(request.address.chat for request in self._new_replies)]:
            if chat not in self._senders:
                state = await self._context.database.read(states.load, chat)
                self._senders[chat] = ChatSender(self._context, state)
        replies, self._new_replies = self._new_replies, []
        for request in replies:
            sender = self._senders.get(request.address.chat)
            (sender.replies if sender else self._new_replies).append(request)

        now = self._now()
        queue = []
        for chat, sender in list(self._senders.items()):
            if chat in was_busy:
                continue
            ready_at, is_routine = sender.readiness(by_chat.get(chat, ()))
            if ready_at < math.inf:
                queue.append((is_routine, sender.pacer.last_send, ready_at, chat))
            elif (
                now > max(sender.pacer.last_send, sender.held_until) + _FORGET_SECONDS
                and chat not in self._in_flight.values()
            ):
                del self._senders[chat]
        next_at = math.inf
        global_pacer = self._context.global_pacer
        for is_routine, _, ready_at, chat in sorted(queue):
            ready_at = max(ready_at, global_pacer.free_at(now, is_routine=is_routine))
            if ready_at > now:
                next_at = min(next_at, ready_at)
                continue
            global_pacer.stamp(ticket := object(), now)
            task = asyncio.create_task(
                self._send(self._senders[chat], by_chat.get(chat, []), ticket)
            )
            self._in_flight[task] = chat
            task.add_done_callback(self._ended)
        return next_at

    async def finish(self, timeout: float | None = None) -> None:
        """Let the requests in flight end, and give up those that take longer."""
        if tasks := list(self._in_flight):
            _, late = await asyncio.wait(tasks, timeout=timeout)
            await cancel_all(list(late))

    def forget(self) -> None:
        """Drop the chats' state, which is out of date once another replica has sent."""
        busy = self._in_flight.values()
        self._senders = {chat: one for chat, one in self._senders.items() if chat in busy}
        self._new_replies.clear()

    @property
    def is_idle(self) -> bool:
        return not self._in_flight

    def held_until(self, chat: str) -> float:
        """Return the wall time until which this chat can't be sent to."""
        sender = self._senders.get(chat)
        return sender.held_until + self._context.clocks.wall_offset() if sender else 0

    def _busy_chats(self) -> set[str]:
        """Return the chats with a request in flight, unless that is one slow upload."""
        return {
            chat
            for chat, requests in Counter(self._in_flight.values()).items()
            if requests > 1
            or chat not in self._senders
            or self._senders[chat].passable_at > self._now()
        }

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self._in_flight[task]
        self.wake()

    async def _send(self, sender: ChatSender, waiting: list[Waiting], ticket: object) -> None:
        chat = sender.state.chat
        try:
            await sender.send_next(waiting, ticket)
        except BadToken as error:
            self._bad_token = error
        except Exception as error:
            if not is_outage(error):
                log.warning("chat %s: could not choose the next message", chat, exc_info=error)
                text = f"Chat {chat} waits, as its queue can't be read ({type(error).__name__})"
                self._context.database.report(text)
            sender.back_off()
        if new := sender.moved_to:
            self._senders.pop(chat, None)
            successor = ChatSender(self._context, replace(sender.stored_state(), chat=new))
            self._senders.setdefault(new, successor).replies.extend(sender.replies)
            sender.replies.clear()
