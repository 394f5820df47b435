"""Deliver one chat's messages: load, render, plan, send and acknowledge.

One request is in flight at a time, except that urgent messages and replies pass a slow upload.
Times here are on the monotonic clock, and are converted to wall time when they are stored.
"""

import asyncio
import contextlib
import logging
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection

from bot.delivery.blocks import BlockRenderer
from bot.delivery.composer import Composer, load_backlog
from bot.delivery.pacer import ChatPacer, Clocks, GlobalPacer, Pace
from bot.delivery.planner import URGENT_RANKS, Allowance, PlannerState, plan, rows_to_render
from bot.delivery.requests import (
    Form,
    SendRequest,
    in_form,
    simpler_form,
    store_receipt,
    without_upload,
)
from bot.telegram import BadToken, Failure, Kind, Sent, Telegram, classify
from handlers.webhook.metrics import Metrics
from store.chats import cards, destinations, states
from store.chats.outbox import Waiting
from store.chats.states import ChatState
from store.db.database import Database, StoreUnavailable
from store.rows import Address, Rank

log = logging.getLogger(__name__)

PAUSE_SECONDS = 300
_LONGEST_BACKOFF = 30
_FAILURES_BEFORE_PROBE = 6
_REPLY_ATTEMPTS = 4
_UPLOAD_WAITS = (2, 8, 32)  # between its attempts
_SLOW_UPLOAD_SECONDS = 1
_QUIET_WRITE_SECONDS = 5


@dataclass(frozen=True)
class SenderContext:
    """What all chats' senders share."""

    database: Database
    telegram: Telegram
    blocks: BlockRenderer
    composer: Composer
    metrics: Metrics
    pace: Pace
    global_pacer: GlobalPacer
    clocks: Clocks
    may_send: Callable[[], bool]  # false once the lease may have passed to another replica


def is_urgent(work: Waiting) -> bool:
    return work.first_rank is not None and work.first_rank <= max(URGENT_RANKS)


def _can_be_passed(request: SendRequest) -> bool:
    """Whether it is an upload that other requests may overtake.

    An urgent delivery is not: it stays in the outbox until it is sent, and would go twice.
    """
    return request.has_file and (request.is_routine or request.is_reply)


class ChatSender:
    def __init__(self, context: SenderContext, stored: ChatState) -> None:
        self._context = context
        self._now = context.clocks.monotonic
        self.state = stored
        # The wall clock may have been set back since these were stored.
        wall, offset = context.clocks.wall(), context.clocks.wall_offset()
        sends = [min(moment, wall) - offset for moment in stored.recent_sends]
        self.pacer = ChatPacer(context.pace.of(stored.chat), sends)
        self._silent_until = stored.silent_until - max(stored.last_error_at - wall, 0) - offset
        self.resume()  # a restart often follows the fix
        self.replies: deque[SendRequest] = deque()
        self.moved_to: str | None = None
        self.passable_at = math.inf  # when the upload in flight counts as slow
        self._repairs: deque[tuple[SendRequest, Form]] = deque()
        self._states: dict[Address, PlannerState] = {}
        self._served_at: dict[Address, float] = {}
        self._failures = 0
        self._was_reachable = False
        self._retry_at = 0.0
        self._upload_failures = 0
        self._upload_at = 0.0  # files and routine messages wait for this

    @property
    def held_until(self) -> float:
        return max(self._silent_until, self._retry_at)

    def stored_state(self) -> ChatState:
        offset = self._context.clocks.wall_offset()
        sends = [moment + offset for moment in self.pacer.sends]
        silent_until = self._silent_until + offset if self._silent_until > self._now() else 0
        return replace(self.state, silent_until=silent_until, recent_sends=sends)

    def readiness(self, waiting: Sequence[Waiting]) -> tuple[float, bool]:
        """Return when the chat may next send, and whether that message is routine."""
        pacer, held_until = self.pacer, self.held_until
        if self._repairs:
            is_routine = self._repairs[0][0].is_routine
            return max(held_until, pacer.hurried_at() if is_routine else pacer.urgent_at()), False
        if reply := self._next_reply():
            return max(held_until, pacer.urgent_at()), reply.is_routine
        if any(map(is_urgent, waiting)):
            return max(held_until, pacer.urgent_at()), False
        if self.replies:
            return max(held_until, self._upload_at), False
        due_at, offset = math.inf, self._context.clocks.wall_offset()
        for work in waiting:
            timed = [due for due in (work.card_due, work.notice_due) if due is not None]
            is_due = work.first_rank is not None
            due_at = min(due_at, 0 if is_due else max(min(timed), work.muted_until) - offset)
        return max(held_until, pacer.routine_at(), self._upload_at, due_at), True

    def resume(self) -> None:
        if self.state.paused:
            self._silent_until = 0

    def back_off(self) -> None:
        self._failures += 1
        self._retry_at = self._now() + min(2 ** min(self._failures - 1, 9), _LONGEST_BACKOFF)

    async def send_next(self, waiting: Sequence[Waiting], ticket: object) -> None:
        """Send one message: a refused one again, or else a reply, or else a delivery."""
        if self._repairs:
            request, form = self._repairs.popleft()
        elif reply := self._next_reply():
            self.replies.remove(reply)
            request, form = reply, Form.WHOLE
        else:
            topics = sorted(
                waiting, key=lambda w: (not is_urgent(w), self._served_at.get(w.address, 0))
            )
            for work in topics:
                if await self._deliver(work.address, ticket):
                    break
            return
        if sent := await self._send(request, form, ticket):
            await self._acknowledge(request, sent)

    async def _deliver(self, address: Address, ticket: object) -> bool:
        """Deliver a destination's next message. Return False if it has none that may go now."""
        context, now = self._context, self._context.clocks.wall()
        state, allowance = self._states.get(address, PlannerState()), self._allowance()

        # 1. Load the waiting rows.
        if (loaded := await context.database.read(load_backlog, address, now)) is None:
            return False
        destination, backlog = loaded

        # 2. Render the blocks that could go next.
        rendered, sizes = {}, []
        for rows in rows_to_render(backlog, state, allowance):
            blocks = await context.blocks.render(destination.scope, rows)
            sizes.append([(block, one.size) for block, one in blocks.items()])
            rendered.update(blocks)

        # 3. Plan the message from their sizes, and build it.
        if (chosen := plan(backlog, sizes, state, allowance)) is None:
            return False
        request = await context.composer.compose(destination, chosen, rendered, now)

        # 4. Send it. After a failure, the rows stay and are planned again.
        if sent := await self._send(request, Form.WHOLE, ticket):
            # 5. Acknowledge what it delivered.
            await self._acknowledge(request, sent)
        return True

    def _allowance(self) -> Allowance:
        now = self._now()
        if self._upload_at > now:
            return Allowance(routine_before_urgent=False, routine=False)
        return Allowance(self.pacer.hurried_at() <= now, self.pacer.routine_at() <= now)

    def _next_reply(self) -> SendRequest | None:
        may_upload = self._upload_at <= self._now()
        return next((one for one in self.replies if may_upload or not _can_be_passed(one)), None)

    async def _send(self, request: SendRequest, form: Form, ticket: object) -> Sent | None:
        """Return None after a failure, once its retry, repair or pause is arranged."""
        context, chat = self._context, self.state.chat
        if request.message is None:
            return Sent(chat, None)
        if not context.may_send():
            return None
        address = Address(chat, 0 if request.without_thread else request.address.thread)
        message = in_form(request, request.message, form)
        if _can_be_passed(request):
            self.passable_at, self._upload_at = self._now() + _SLOW_UPLOAD_SECONDS, math.inf
        context.global_pacer.stamp(ticket, self._now())
        outcome: Sent | Failure
        try:
            outcome = await context.telegram.send(address, message, plain=form == Form.PLAIN)
        except Exception as error:
            outcome = classify(error)
        context.global_pacer.stamp(ticket, self._now())
        self.pacer.count(self._now(), is_routine=request.is_routine)
        self._served_at[request.address] = self._now()
        if isinstance(outcome, Failure) and outcome.kind != Kind.DONE:
            try:
                await self._failed(request, form, outcome)
            finally:
                self._end_upload(request)
            return None
        if self.state.paused or self._failures:
            log.info("chat %s accepts messages again", chat)
        self.state.paused, self._failures, self._was_reachable = False, 0, False
        label = "sent" if form == Form.WHOLE else "stub" if form == Form.STUB else "repaired"
        context.metrics.messages.labels(label).inc()
        return outcome if isinstance(outcome, Sent) else Sent(chat, outcome.message_id)

    async def _acknowledge(self, request: SendRequest, sent: Sent) -> None:
        context, state = self._context, self.stored_state()
        if request.state and request.message:  # a discarded card used no slot, so the next may go
            self._states[request.address] = request.state

        def store(connection: Connection) -> None:
            now = context.clocks.wall()
            store_receipt(connection, request.address, request.receipt, sent.message_id, now)
            states.save(connection, state)

        try:
            if not request.is_reply:
                await self._write(store)
            elif not request.is_routine:  # a stranger's chat gets no row
                with contextlib.suppress(StoreUnavailable):
                    await context.database.write(states.save, state)
        finally:
            self._end_upload(request)
        if state.chat.startswith("@") and sent.chat != state.chat:
            await self._move(sent.chat)

    def _end_upload(self, request: SendRequest) -> None:
        if _can_be_passed(request):
            self.passable_at = math.inf
            if self._upload_at == math.inf:  # no retry was set
                self._upload_at, self._upload_failures = 0, 0

    async def _failed(self, request: SendRequest, form: Form, failure: Failure) -> None:
        state, kind = self.state, failure.kind
        if kind == Kind.BAD_TOKEN:
            raise BadToken
        self._context.metrics.messages.labels("failed").inc()
        if kind not in (Kind.MOVED, Kind.NO_MESSAGE):
            state.last_error, state.last_error_at = failure.detail, self._context.clocks.wall()

        if kind == Kind.WAIT:
            self._context.metrics.rate_limited.inc()
            log.warning(
                "chat %s: rate limited by Telegram, retrying in %d s",
                state.chat,
                failure.retry_after,
            )
            self._silent_until, state.paused = self._now() + failure.retry_after, False
            self._send_again(request)
        elif kind == Kind.MOVED:
            log.warning(
                "chat %s has become %s, and messages follow it", state.chat, failure.moved_to
            )
            self._send_again(request)
            await self._move(failure.moved_to)
            return
        elif kind == Kind.NO_TOPIC and request.address.thread and not request.without_thread:
            await self._lose_topic(request)
        elif kind == Kind.NO_MESSAGE and request.message and request.message.edits:
            await self._repost(request)
        elif kind == Kind.OUTAGE and _can_be_passed(request) and await self._can_reach():
            self._upload_again(request, failure)
        elif kind in (Kind.OUTAGE, Kind.CONFLICT):
            await self._handle_outage(request, failure)
        elif kind == Kind.PAUSE or form == Form.STUB:
            self._pause(failure)
        else:
            log.warning("chat %s: Telegram refused a message: %s", state.chat, failure.detail)
            self._simplify(request, form, kind)
        if not request.is_reply or kind == Kind.WAIT:
            await self._write(partial(states.save, state=self.stored_state()))

    def _send_again(self, request: SendRequest) -> None:
        """Queue a reply again. A delivery is planned again instead, so that it catches up."""
        if request.is_reply:
            self.replies.appendleft(request)

    async def _lose_topic(self, request: SendRequest) -> None:
        chat, thread = request.address
        log.warning("chat %s has no open topic %d: its messages go to the chat", chat, thread)
        self._send_again(replace(request, without_thread=True))
        if not request.is_reply:
            now = self._context.clocks.wall()
            await self._write(lambda db: destinations.lose_topic(db, request.address, now))

    async def _repost(self, request: SendRequest) -> None:
        if card := request.receipt.card:
            await self._write(lambda connection: cards.mark_deleted(connection, card))
        elif request.message:
            self._send_again(replace(request, message=replace(request.message, edits=None)))

    async def _can_reach(self) -> bool:
        return await self._context.telegram.can_reach(self.state.chat)

    def _upload_again(self, request: SendRequest, failure: Failure) -> None:
        """Retry a file that fails while Telegram is reachable, or give it up."""
        if self._upload_failures < len(_UPLOAD_WAITS):
            self._upload_at = self._now() + _UPLOAD_WAITS[self._upload_failures]
            self._upload_failures += 1
            self._send_again(request)
        else:
            log.warning("chat %s: gave up sending a file: %s", self.state.chat, failure.detail)
            self._repairs.append((without_upload(request), Form.WHOLE))

    async def _handle_outage(self, request: SendRequest, failure: Failure) -> None:
        if not self._failures:
            log.warning("chat %s: %s; retrying", self.state.chat, failure.detail)
        self.back_off()
        if request.is_reply:
            if self._failures < _REPLY_ATTEMPTS:
                self._send_again(request)
            elif _can_be_passed(request):
                self._send_again(without_upload(request))
            return
        # Telegram's server can fail on one message for ever while it takes all others. The sign
        # is a failure between two good probes: after only one, an outage may just have ended.
        was_reachable, self._was_reachable = self._was_reachable, False
        if was_reachable or self._failures % _FAILURES_BEFORE_PROBE == 0:
            if not await self._can_reach():
                return
            self._retry_at = 0
            if was_reachable:
                self._simplify(request, Form.PLAIN, Kind.REFUSED)
            else:
                self._was_reachable = True

    def _pause(self, failure: Failure) -> None:
        if not self.state.paused:
            log.warning(
                "chat %s is paused (%s): its events are kept, and it is tried every %d minutes. "
                "Check its id, press Start in it, or give the bot the right to post there",
                self.state.chat,
                failure.detail,
                PAUSE_SECONDS // 60,
            )
        self.state.paused, self._silent_until = True, self._now() + PAUSE_SECONDS
        self.replies.clear()

    def _simplify(self, request: SendRequest, form: Form, kind: Kind) -> None:
        rows = request.receipt.rows
        if form == Form.PLAIN and len(request.numbers) > 1 and rows[0].rank != Rank.FILE:
            state = self._states.get(request.address, PlannerState())
            last_event = max(row.event for row in rows)
            self._states[request.address] = replace(state, alone_until=last_event)
        elif kind == Kind.BAD_BUTTONS and form == Form.WHOLE:
            self._repairs.append((request, Form.NO_LINKS))
        else:
            self._repairs.append((request, simpler_form(request, form)))

    async def _move(self, new: str) -> None:
        await self._write(lambda connection: states.move(connection, self.state.chat, new))
        self.moved_to = new

    async def _write(self, change: Callable[[Connection], None]) -> None:
        """Retry until the write succeeds: going on without it would send the message again."""
        warn_at = self._now() + _QUIET_WRITE_SECONDS
        while True:
            try:
                return await self._context.database.write(change)
            except Exception as error:
                if self._now() >= warn_at:
                    text = f"Chat {self.state.chat} waits, as a send can't be recorded: {error}"
                    self._context.database.report(text)
                    warn_at = self._now() + PAUSE_SECONDS
            await asyncio.sleep(0.5)
