"""What goes in the place of a message that Telegram refuses, or that can't be made."""

import enum
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from bot.delivery.planner import Block, SizeOf, Step
from bot.delivery.requests import PlannedRequest, listed
from formatters.html import Size
from formatters.text import plural
from handlers.views.messages import Outgoing
from store.chats import cards, notices, outbox
from store.chats.destinations import Destination
from store.chats.outbox import Pending
from store.db.errors import is_outage
from store.rows import Rank

log = logging.getLogger(__name__)


class Form(enum.IntEnum):
    WHOLE = 0
    NO_LINKS = 1
    PLAIN = 2
    NO_FILE = 3  # for a summary in a chat that forbids files
    STUB = 4  # holds nothing of the agent's: if this is refused too, the fault is the chat's


def simpler(request: PlannedRequest, form: Form) -> Form:
    if form < Form.PLAIN:
        return Form.PLAIN
    has_file = request.message is not None and request.message.attachment is not None
    return Form.NO_FILE if form == Form.PLAIN and has_file and request.folded else Form.STUB


def in_form(request: PlannedRequest, message: Outgoing, form: Form) -> Outgoing:
    own_buttons = [[one for one in row if one.url is None] for row in message.buttons]
    match form:
        case Form.WHOLE:
            return message
        case Form.NO_LINKS:
            return replace(message, buttons=own_buttons if own_buttons != message.buttons else [])
        case Form.PLAIN:
            return replace(message, buttons=own_buttons)
        case Form.NO_FILE:
            html = f"{message.html}\n\n⚠️ Telegram refused the file of these."
            return replace(message, html=html, attachment=None)
        case Form.STUB:
            buttons = own_buttons if request.folded else []
            return Outgoing(_stub(request, message), buttons, None, message.rings, message.edits)


def without_upload(request: PlannedRequest) -> PlannedRequest:
    """The caption of a file that doesn't get through, with word of that."""
    message = request.message
    if message is None or message.attachment is None:
        return request
    number = request.numbers[0] if request.numbers else "N"
    html = (
        f"{message.html}\n\n⚠️ The file could not be uploaded. "
        f"Try <code>/get {number}</code> again, or <code>calldebug-bot show {number}</code>."
    )
    return replace(request, message=Outgoing(html.strip(), message.buttons, rings=message.rings))


def _stub(request: PlannedRequest, message: Outgoing) -> str:
    if request.folded:
        return f"⚠️ Telegram refused a summary of {plural(request.folded, 'call')}. All are stored."
    if not request.numbers:
        return "⚠️ Telegram refused a message. The bot's log says why."
    what = "the file of " * bool(message.attachment) + listed(request.numbers[:20])
    number = request.numbers[0]
    cure = f"<code>/get {number}</code> or <code>calldebug-bot show {number}</code>"
    return f"⚠️ Telegram refused {what}. It is stored: use {cure}."


class Guard:
    """Work whose request can't be made is passed over, as it would stop its chat for ever."""

    def __init__(self, connection: Connection, destination: Destination) -> None:
        self._connection = connection
        self._address = destination.address
        scope = destination.scope or ()
        self._project = next(iter(scope)) if len(scope) == 1 else None

    def size(self, size_of: SizeOf, block: Block) -> Size | None:
        try:
            return size_of(block)
        except Exception as error:
            if is_outage(error):
                raise
            return Size()  # it raises again when its turn comes

    def step(self, make: Callable[[Step], PlannedRequest], step: Step) -> PlannedRequest:
        def instead(error: Exception) -> PlannedRequest:
            if len(step.blocks) > 1:  # one at a time, until the one that raises is alone
                return self.step(make, replace(step, blocks=step.blocks[:1]))
            if step.blocks:
                line = self._line("", list(step.blocks[0]), error)
            else:
                span = outbox.span(self._connection, self._address, step.folds)
                text = self._report("A summary of waiting calls", error)
                message = Outgoing(f"⚠️ {text}. They are stored: see /runs.", rings=step.is_urgent)
                line = PlannedRequest(
                    self._address, message, lambda db, *_: outbox.remove_span(db, span)
                )
            return replace(line, is_routine=not step.is_urgent, turn=step.turn)

        return _made(partial(make, step), instead)

    def files(
        self, make: Callable[[list[Pending]], PlannedRequest], owed: list[Pending]
    ) -> PlannedRequest:
        def instead(error: Exception) -> PlannedRequest:
            return (
                self.files(make, owed[:1]) if owed[1:] else self._line("The file of ", owed, error)
            )

        return _made(partial(make, owed), instead)

    def card(self, make: Callable[[], PlannedRequest], card: cards.Card) -> PlannedRequest:
        def instead(error: Exception) -> PlannedRequest:
            self._report(f"The card of /{card.run}" if card.kind == "run" else "A card", error)
            return PlannedRequest(
                self._address,
                None,
                lambda db, _, now: cards.mark_shown(db, card, card.message_id, now, None),
            )

        return _made(make, instead)

    def notice(self, make: Callable[[], PlannedRequest], notice: notices.Notice) -> PlannedRequest:
        def instead(error: Exception) -> PlannedRequest:
            self._report("A notice", error)
            return PlannedRequest(self._address, None, lambda db, *_: notices.mark_told(db, notice))

        return _made(make, instead)

    def _line(self, what: str, rows: list[Pending], error: Exception) -> PlannedRequest:
        number = rows[0].number
        text = self._report(f"{what}/{number}", error)
        mark = "❌" if rows[-1].has_failed else "⚠️"
        html = f"{mark} {text}. It is stored: try <code>calldebug-bot show {number}</code>."
        message = Outgoing(html, rings=rows[-1].rank == Rank.URGENT)

        def settle(connection: Connection, _message_id: int | None, _now: float) -> None:
            outbox.remove(connection, self._address, rows)

        return PlannedRequest(self._address, message, settle, numbers=[number])

    def _report(self, what: str, error: Exception) -> str:
        text = f"{what} could not be shown ({type(error).__name__})"
        log.warning("chat %s: making a message raised", self._address.chat, exc_info=error)
        self._connection.get_execution_options()["report"](text, self._project)
        return text


def _made(
    make: Callable[[], PlannedRequest], instead: Callable[[Exception], PlannedRequest]
) -> PlannedRequest:
    try:
        return make()
    except Exception as error:
        if is_outage(error):
            raise
        return instead(error)
