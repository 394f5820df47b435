"""One chat's requests: one in flight at a time, each followed by what its answer calls for."""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from bot.delivery.composer import Composer, Room
from bot.delivery.pacer import ChatPacer, GlobalPacer, Pace
from bot.delivery.planner import URGENT_RANKS, Turn
from bot.delivery.repairs import Form, in_form, simpler
from bot.delivery.requests import PlannedRequest
from bot.telegram.api import Sent, Telegram
from bot.telegram.failures import BadToken, Failure, Kind, classify
from handlers.webhook.metrics import Metrics
from store.chats import cards, destinations, states
from store.chats.outbox import Waiting
from store.chats.states import ChatState
from store.db.database import Database, StoreUnavailable
from store.rows import Address

log = logging.getLogger(__name__)

PAUSE_SECONDS = 300
_LONGEST_BACKOFF = 30
_FAILURES_BEFORE_PROBE = 6
_REPLY_ATTEMPTS = 4


@dataclass(frozen=True)
class Shared:
    """What all senders work with."""

    database: Database
    telegram: Telegram
    composer: Composer
    metrics: Metrics
    pace: Pace
    global_pacer: GlobalPacer
    clock: Callable[[], float]
    may_send: Callable[[], bool]  # false once the lease may have passed to another replica


def is_urgent(work: Waiting) -> bool:
    return work.first_rank is not None and work.first_rank <= max(URGENT_RANKS)


class ChatSender:
    def __init__(self, shared: Shared, state: ChatState) -> None:
        self._shared = shared
        self.state = state
        now = shared.clock()
        self.pacer = ChatPacer(
            shared.pace.of(state.chat), [min(t, now) for t in state.recent_sends]
        )
        if state.paused:  # a restart often follows the cure
            state.silent_until = 0
        self.replies: deque[PlannedRequest] = deque()
        self.moved_to: str | None = None
        self._repair: tuple[PlannedRequest, Form] | None = None
        self._turns: dict[Address, Turn] = {}
        self._served_at: dict[Address, float] = {}
        self._failures = 0
        self._was_reachable = False
        self._retry_at = 0.0

    @property
    def held_until(self) -> float:
        return max(self.state.silent_until, self._retry_at)

    @property
    def has_own_work(self) -> bool:
        """A reply, or a refused message to send again: neither is in the outbox's order."""
        return bool(self.replies or self._repair)

    def own_work_at(self) -> float:
        is_routine = self._repair is not None and self._repair[0].is_routine
        return self.pacer.hurried_at() if is_routine else self.pacer.urgent_at()

    def resume(self) -> None:
        if self.state.paused:
            self.state.silent_until = 0

    def back_off(self) -> None:
        self._failures += 1
        self._retry_at = self._shared.clock() + min(
            2 ** min(self._failures - 1, 9), _LONGEST_BACKOFF
        )

    async def send_next(self, waiting: Sequence[Waiting], ticket: object) -> None:
        if self._repair:
            (request, form), self._repair = self._repair, None
        elif self.replies:
            request, form = self.replies.popleft(), Form.WHOLE
        elif composed := await self._compose(waiting):
            request, form = composed, Form.WHOLE
        else:
            return
        shared = self._shared
        if request.message is None:
            await self._settle(request, None)
            return
        if not shared.may_send():
            return
        address = Address(self.state.chat, 0 if request.without_thread else request.address.thread)
        message = in_form(request, request.message, form)
        shared.global_pacer.stamp(ticket, shared.clock())
        outcome: Sent | Failure
        try:
            outcome = await shared.telegram.send(address, message, plain=form == Form.PLAIN)
        except Exception as error:
            outcome = classify(error)
        shared.global_pacer.stamp(ticket, shared.clock())
        self.pacer.count(shared.clock(), is_routine=request.is_routine)
        self._served_at[request.address] = shared.clock()
        if isinstance(outcome, Sent):
            await self._succeeded(request, form, outcome)
        elif outcome.kind == Kind.DONE:
            await self._succeeded(request, form, Sent(address.chat, outcome.message_id))
        else:
            await self._failed(request, form, outcome)

    async def _compose(self, waiting: Sequence[Waiting]) -> PlannedRequest | None:
        now = self._shared.clock()
        room = Room(self.pacer.hurried_at() <= now, self.pacer.routine_at() <= now)
        topics = sorted(
            waiting, key=lambda w: (not is_urgent(w), self._served_at.get(w.address, 0))
        )
        candidates = [(work.address, self._turns.get(work.address, Turn())) for work in topics]
        return await self._shared.database.read(
            self._shared.composer.compose, candidates, room, now
        )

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
        state, now, kind = self.state, self._shared.clock(), failure.kind
        if kind == Kind.BAD_TOKEN:
            raise BadToken
        self._shared.metrics.messages.labels("failed").inc()
        if kind not in (Kind.MOVED, Kind.NO_MESSAGE):
            state.last_error, state.last_error_at = failure.detail, now

        if kind == Kind.WAIT:
            self._shared.metrics.rate_limited.inc()
            log.warning(
                "chat %s: Telegram asks for %d s of silence", state.chat, failure.retry_after
            )
            state.silent_until, state.paused = now + failure.retry_after, False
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
        elif kind in (Kind.OUTAGE, Kind.CONFLICT):
            await self._wait_out(request, failure)
        elif kind == Kind.PAUSE or form == Form.STUB:
            self._pause(failure)
        else:
            log.warning("chat %s: Telegram refused a message: %s", state.chat, failure.detail)
            self._simplify(request, form, kind)
        if request.settle or kind == Kind.WAIT:
            await self._write(self._save_state)

    def _send_again(self, request: PlannedRequest) -> None:
        """A delivery is planned afresh, so that it catches up. Only a reply must be kept."""
        if request.settle is None:
            self.replies.appendleft(request)

    async def _lose_topic(self, request: PlannedRequest) -> None:
        chat, thread = request.address
        log.warning("chat %s has no open topic %d: its messages go to the chat", chat, thread)
        self._send_again(replace(request, without_thread=True))
        if request.settle:
            now = self._shared.clock()
            await self._write(lambda db: destinations.lose_topic(db, request.address, now))

    async def _post_anew(self, request: PlannedRequest) -> None:
        if card := request.card:
            await self._write(lambda connection: cards.mark_deleted(connection, card))
        elif request.message:
            self._send_again(replace(request, message=replace(request.message, edits=None)))

    async def _wait_out(self, request: PlannedRequest, failure: Failure) -> None:
        if not self._failures:
            log.warning(
                "chat %s: %s; trying again until it passes", self.state.chat, failure.detail
            )
        self.back_off()
        if request.settle is None:
            if self._failures < _REPLY_ATTEMPTS:
                self._send_again(request)
            return
        # Telegram's server can choke on one message for ever while it takes all others. The sign
        # is a failure between two good probes: after only one, an outage may just have ended.
        was_reachable, self._was_reachable = self._was_reachable, False
        if was_reachable or self._failures % _FAILURES_BEFORE_PROBE == 0:
            if not await self._shared.telegram.can_reach(self.state.chat):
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
        self.state.paused, self.state.silent_until = True, self._shared.clock() + PAUSE_SECONDS
        self.replies.clear()

    def _simplify(self, request: PlannedRequest, form: Form, kind: Kind) -> None:
        if form == Form.PLAIN and len(request.numbers) > 1 and request.turn is not None:
            turn = self._turns.get(request.address, Turn())
            self._turns[request.address] = replace(turn, alone_until=request.last_event)
        elif kind == Kind.BAD_BUTTONS and form == Form.WHOLE:
            self._repair = request, Form.NO_LINKS
        else:
            self._repair = request, simpler(request, form)

    async def _move(self, new: str) -> None:
        await self._write(lambda connection: states.move(connection, self.state.chat, new))
        self.moved_to = new

    async def _settle(self, request: PlannedRequest, message_id: int | None) -> None:
        def settle(connection: Connection) -> None:
            if request.settle:
                request.settle(connection, message_id, self._shared.clock())
            self._save_state(connection)

        if request.settle:
            await self._write(settle)
        elif not request.is_routine:  # a stranger's chat gets no row
            with contextlib.suppress(StoreUnavailable):
                await self._shared.database.write(settle)

    def _save_state(self, connection: Connection) -> None:
        states.save(connection, replace(self.state, recent_sends=list(self.pacer.sends)))

    async def _write(self, change: Callable[[Connection], None]) -> None:
        """Wait for the database: to go on without it would send the same message again."""
        while True:
            try:
                return await self._shared.database.write(change)
            except StoreUnavailable:
                await asyncio.sleep(0.5)
