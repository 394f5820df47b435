"""One chat's requests, each followed by what its answer calls for.

One is in flight at a time, except that urgent messages and replies pass a slow upload. Times here
are the steady clock's, and become the wall's where they are stored.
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

from bot.delivery.composer import Composer, Room
from bot.delivery.pacer import ChatPacer, Clocks, GlobalPacer, Pace
from bot.delivery.planner import URGENT_RANKS, Turn
from bot.delivery.repairs import Form, in_form, simpler, without_upload
from bot.delivery.requests import PlannedRequest
from bot.telegram.api import Sent, Telegram
from bot.telegram.failures import BadToken, Failure, Kind, classify
from handlers.views.messages import Outgoing
from handlers.webhook.metrics import Metrics
from store.chats import cards, destinations, states
from store.chats.outbox import Waiting
from store.chats.states import ChatState
from store.db.database import Database, StoreUnavailable
from store.db.gate import Busy
from store.rows import Address

log = logging.getLogger(__name__)

PAUSE_SECONDS = 300
_LONGEST_BACKOFF = 30
_FAILURES_BEFORE_PROBE = 6
_REPLY_ATTEMPTS = 4
_UPLOAD_WAITS = (2, 8, 32)  # between its attempts
_SLOW_UPLOAD_SECONDS = 1
_QUIET_WRITE_SECONDS = 5


@dataclass(frozen=True)
class Shared:
    """What all senders work with."""

    database: Database
    telegram: Telegram
    composer: Composer
    metrics: Metrics
    pace: Pace
    global_pacer: GlobalPacer
    clocks: Clocks
    may_send: Callable[[], bool]  # false once the lease may have passed to another replica


def is_urgent(work: Waiting) -> bool:
    return work.first_rank is not None and work.first_rank <= max(URGENT_RANKS)


def _can_be_passed(request: PlannedRequest) -> bool:
    """An urgent delivery can't: it stays in the outbox until it is sent, and would go twice."""
    has_file = request.message is not None and request.message.attachment is not None
    return has_file and (request.is_routine or request.settle is None)


class ChatSender:
    def __init__(self, shared: Shared, stored: ChatState) -> None:
        self._shared = shared
        self._now = shared.clocks.steady
        self.state = stored
        # The wall clock may have been set back since these were stored.
        wall, lead = shared.clocks.wall(), shared.clocks.wall_lead()
        sends = [min(moment, wall) - lead for moment in stored.recent_sends]
        self.pacer = ChatPacer(shared.pace.of(stored.chat), sends)
        self._silent_until = stored.silent_until - max(stored.last_error_at - wall, 0) - lead
        self.resume()  # a restart often follows the cure
        self.replies: deque[PlannedRequest] = deque()
        self.moved_to: str | None = None
        self.passable_at = math.inf  # when the upload in flight counts as slow
        self._repairs: deque[tuple[PlannedRequest, Form]] = deque()
        self._turns: dict[Address, Turn] = {}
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
        lead = self._shared.clocks.wall_lead()
        sends = [moment + lead for moment in self.pacer.sends]
        silent_until = self._silent_until + lead if self._silent_until > self._now() else 0
        return replace(self.state, silent_until=silent_until, recent_sends=sends)

    def readiness(self, waiting: Sequence[Waiting]) -> tuple[float, bool]:
        """When it may next send, and whether that is routine."""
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
        due_at, lead = math.inf, self._shared.clocks.wall_lead()
        for work in waiting:
            timed = [due for due in (work.card_due, work.notice_due) if due is not None]
            is_due = work.first_rank is not None
            due_at = min(due_at, 0 if is_due else max(min(timed), work.muted_until) - lead)
        return max(held_until, pacer.routine_at(), self._upload_at, due_at), True

    def resume(self) -> None:
        if self.state.paused:
            self._silent_until = 0

    def back_off(self) -> None:
        self._failures += 1
        self._retry_at = self._now() + min(2 ** min(self._failures - 1, 9), _LONGEST_BACKOFF)

    async def send_next(self, waiting: Sequence[Waiting], ticket: object) -> None:
        if self._repairs:
            request, form = self._repairs.popleft()
        elif reply := self._next_reply():
            self.replies.remove(reply)
            request, form = reply, Form.WHOLE
        elif composed := await self._compose(waiting):
            request, form = composed, Form.WHOLE
        else:
            return
        if request.message is None:
            await self._settle(request, None)
        elif not _can_be_passed(request):
            await self._send(request, request.message, form, ticket)
        else:
            self.passable_at, self._upload_at = self._now() + _SLOW_UPLOAD_SECONDS, math.inf
            try:
                await self._send(request, request.message, form, ticket)
            finally:
                self.passable_at = math.inf
                if self._upload_at == math.inf:  # no retry was set
                    self._upload_at, self._upload_failures = 0, 0

    def _next_reply(self) -> PlannedRequest | None:
        may_upload = self._upload_at <= self._now()
        return next((one for one in self.replies if may_upload or not _can_be_passed(one)), None)

    async def _send(
        self, request: PlannedRequest, whole: Outgoing, form: Form, ticket: object
    ) -> None:
        shared = self._shared
        if not shared.may_send():
            return
        address = Address(self.state.chat, 0 if request.without_thread else request.address.thread)
        message = in_form(request, whole, form)
        shared.global_pacer.stamp(ticket, self._now())
        outcome: Sent | Failure
        try:
            outcome = await shared.telegram.send(address, message, plain=form == Form.PLAIN)
        except Exception as error:
            outcome = classify(error)
        shared.global_pacer.stamp(ticket, self._now())
        self.pacer.count(self._now(), is_routine=request.is_routine)
        self._served_at[request.address] = self._now()
        if isinstance(outcome, Sent):
            await self._succeeded(request, form, outcome)
        elif outcome.kind == Kind.DONE:
            await self._succeeded(request, form, Sent(address.chat, outcome.message_id))
        else:
            await self._failed(request, form, outcome)

    async def _compose(self, waiting: Sequence[Waiting]) -> PlannedRequest | None:
        now, shared = self._now(), self._shared
        is_free = self._upload_at <= now
        room = Room(
            is_free and self.pacer.hurried_at() <= now, is_free and self.pacer.routine_at() <= now
        )
        topics = sorted(
            waiting, key=lambda w: (not is_urgent(w), self._served_at.get(w.address, 0))
        )
        candidates = [(work.address, self._turns.get(work.address, Turn())) for work in topics]
        try:
            return await shared.database.read(
                shared.composer.compose, candidates, room, shared.clocks.wall()
            )
        except Busy as busy:
            ended = busy.ended
        await asyncio.wrap_future(ended)
        return None

    async def _succeeded(self, request: PlannedRequest, form: Form, sent: Sent) -> None:
        if self.state.paused or self._failures:
            log.info("chat %s takes messages again", self.state.chat)
        self.state.paused, self._failures, self._was_reachable = False, 0, False
        outcome = "sent" if form == Form.WHOLE else "stub" if form == Form.STUB else "repaired"
        self._shared.metrics.messages.labels(outcome).inc()
        if request.turn is not None:
            self._turns[request.address] = request.turn
        await self._settle(request, sent.message_id)
        if self.state.chat.startswith("@") and sent.chat != self.state.chat:
            await self._move(sent.chat)

    async def _failed(self, request: PlannedRequest, form: Form, failure: Failure) -> None:
        state, kind = self.state, failure.kind
        if kind == Kind.BAD_TOKEN:
            raise BadToken
        self._shared.metrics.messages.labels("failed").inc()
        if kind not in (Kind.MOVED, Kind.NO_MESSAGE):
            state.last_error, state.last_error_at = failure.detail, self._shared.clocks.wall()

        if kind == Kind.WAIT:
            self._shared.metrics.rate_limited.inc()
            log.warning(
                "chat %s: Telegram asks for %d s of silence", state.chat, failure.retry_after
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
            await self._post_anew(request)
        elif kind == Kind.OUTAGE and _can_be_passed(request) and await self._can_reach():
            self._upload_again(request, failure)
        elif kind in (Kind.OUTAGE, Kind.CONFLICT):
            await self._wait_out(request, failure)
        elif kind == Kind.PAUSE or form == Form.STUB:
            self._pause(failure)
        else:
            log.warning("chat %s: Telegram refused a message: %s", state.chat, failure.detail)
            self._simplify(request, form, kind)
        if request.settle or kind == Kind.WAIT:
            await self._write(partial(states.save, state=self.stored_state()))

    def _send_again(self, request: PlannedRequest) -> None:
        """A delivery is planned afresh, so that it catches up. Only a reply must be kept."""
        if request.settle is None:
            self.replies.appendleft(request)

    async def _lose_topic(self, request: PlannedRequest) -> None:
        chat, thread = request.address
        log.warning("chat %s has no open topic %d: its messages go to the chat", chat, thread)
        self._send_again(replace(request, without_thread=True))
        if request.settle:
            now = self._shared.clocks.wall()
            await self._write(lambda db: destinations.lose_topic(db, request.address, now))

    async def _post_anew(self, request: PlannedRequest) -> None:
        if card := request.card:
            await self._write(lambda connection: cards.mark_deleted(connection, card))
        elif request.message:
            self._send_again(replace(request, message=replace(request.message, edits=None)))

    async def _can_reach(self) -> bool:
        return await self._shared.telegram.can_reach(self.state.chat)

    def _upload_again(self, request: PlannedRequest, failure: Failure) -> None:
        """Telegram is there, so it is the file that doesn't get through."""
        if self._upload_failures < len(_UPLOAD_WAITS):
            self._upload_at = self._now() + _UPLOAD_WAITS[self._upload_failures]
            self._upload_failures += 1
            self._send_again(request)
        else:
            log.warning("chat %s: a file is given up: %s", self.state.chat, failure.detail)
            self._repairs.append((without_upload(request), Form.WHOLE))

    async def _wait_out(self, request: PlannedRequest, failure: Failure) -> None:
        if not self._failures:
            log.warning(
                "chat %s: %s; trying again until it passes", self.state.chat, failure.detail
            )
        self.back_off()
        if request.settle is None:
            if self._failures < _REPLY_ATTEMPTS:
                self._send_again(request)
            elif _can_be_passed(request):
                self._send_again(without_upload(request))
            return
        # Telegram's server can choke on one message for ever while it takes all others. The sign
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

    def _simplify(self, request: PlannedRequest, form: Form, kind: Kind) -> None:
        if form == Form.PLAIN and len(request.numbers) > 1 and request.turn is not None:
            turn = self._turns.get(request.address, Turn())
            self._turns[request.address] = replace(turn, alone_until=request.last_event)
        elif kind == Kind.BAD_BUTTONS and form == Form.WHOLE:
            self._repairs.append((request, Form.NO_LINKS))
        else:
            self._repairs.append((request, simpler(request, form)))

    async def _move(self, new: str) -> None:
        await self._write(lambda connection: states.move(connection, self.state.chat, new))
        self.moved_to = new

    async def _settle(self, request: PlannedRequest, message_id: int | None) -> None:
        state = self.stored_state()

        def settle(connection: Connection) -> None:
            if request.settle:
                request.settle(connection, message_id, self._shared.clocks.wall())
            states.save(connection, state)

        if request.settle:
            await self._write(settle)
        elif not request.is_routine:  # a stranger's chat gets no row
            with contextlib.suppress(StoreUnavailable):
                await self._shared.database.write(settle)

    async def _write(self, change: Callable[[Connection], None]) -> None:
        """Wait for the database: to go on without it would send the same message again."""
        warn_at = self._now() + _QUIET_WRITE_SECONDS
        while True:
            try:
                return await self._shared.database.write(change)
            except Exception as error:
                if self._now() >= warn_at:
                    text = f"Chat {self.state.chat} waits, as a send can't be recorded: {error}"
                    self._shared.database.report(text)
                    warn_at = self._now() + PAUSE_SECONDS
            await asyncio.sleep(0.5)
