"""A request to Telegram, its receipt, and the simpler forms to try if it is refused."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from bot.delivery.planner import PlannerState
from formatters.text import plural
from handlers.views.messages import Outgoing
from store.chats import cards, notices, outbox
from store.chats.outbox import Pending, RowRange
from store.rows import Address

_CARD_REFRESH_SECONDS = 30
_QUIET_RUNS_SECONDS = 15  # a notice waits this long, so that one counts many runs


class CardOutcome(enum.Enum):
    KEEP = enum.auto()
    REFRESH = enum.auto()  # it shows a running time, so it is due again soon
    DISCARD = enum.auto()
    COUNT_AS_QUIET = enum.auto()  # discard it, and count its run in a notice


@dataclass(frozen=True)
class Receipt:
    """What a message delivers."""

    rows: Sequence[Pending] = ()
    folded: RowRange | None = None
    attachments: Sequence[Pending] = ()  # the rows that were cut, and will follow as a file
    issue: int | None = None  # its repeats will edit this message
    message_counts: Mapping[int, int] = field(default_factory=dict)  # by run, with this one
    card: cards.Card | None = None
    card_outcome: CardOutcome = CardOutcome.KEEP
    notice: notices.Notice | None = None


@dataclass(frozen=True)
class SendRequest:
    address: Address
    message: Outgoing | None  # None: there is only the receipt to store
    receipt: Receipt = Receipt()
    is_reply: bool = False  # a reply is in no table, so it can't be planned again
    is_routine: bool = True
    without_thread: bool = False
    folded_calls: int = 0  # how many it only lists or counts
    state: PlannerState | None = None

    @property
    def numbers(self) -> list[int]:
        """The numbers of the calls that it shows whole."""
        return list(dict.fromkeys(row.number for row in self.receipt.rows))

    @property
    def has_file(self) -> bool:
        return self.message is not None and self.message.attachment is not None


def store_receipt(
    connection: Connection, address: Address, receipt: Receipt, message_id: int | None, now: float
) -> None:
    removed = outbox.remove(connection, address, receipt.rows)
    attachments = [row for row in receipt.attachments if row.event in removed]
    outbox.queue_attachments(connection, address, attachments)
    if receipt.folded:
        outbox.remove_range(connection, receipt.folded)
    if receipt.issue and message_id:
        cards.set_issue_message(connection, address, receipt.issue, message_id)
    cards.set_message_counts(connection, address, receipt.message_counts)
    if receipt.notice:
        notices.mark_sent(connection, receipt.notice, now)
    if card := receipt.card:
        outcome = receipt.card_outcome
        if outcome in (CardOutcome.KEEP, CardOutcome.REFRESH):
            refresh_at = now + _CARD_REFRESH_SECONDS if outcome is CardOutcome.REFRESH else None
            cards.mark_shown(connection, card, message_id or card.message_id, now, refresh_at)
        else:
            cards.discard(connection, card)
        if outcome is CardOutcome.COUNT_AS_QUIET:
            notices.add(connection, address, "quiet_runs", 1, due_at=now + _QUIET_RUNS_SECONDS)


def numbers_text(numbers: Sequence[int]) -> str:
    return ", ".join(f"/{number}" for number in numbers)


class Form(enum.IntEnum):
    """A message that Telegram refuses is sent again in a later form."""

    WHOLE = 0
    NO_LINKS = 1
    PLAIN = 2
    NO_FILE = 3  # for a summary in a chat that forbids files
    STUB = 4  # holds none of the agent's text: if this is refused too, the fault is the chat's


def simpler_form(request: SendRequest, form: Form) -> Form:
    if form < Form.PLAIN:
        return Form.PLAIN
    is_fold_with_file = request.has_file and request.folded_calls
    return Form.NO_FILE if form == Form.PLAIN and is_fold_with_file else Form.STUB


def in_form(request: SendRequest, message: Outgoing, form: Form) -> Outgoing:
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
            buttons = own_buttons if request.folded_calls else []
            return Outgoing(_stub(request, message), buttons, None, message.rings, message.edits)


def without_upload(request: SendRequest) -> SendRequest:
    """Replace a file that can't be uploaded with its caption and a warning."""
    message = request.message
    if message is None or message.attachment is None:
        return request
    number = request.numbers[0] if request.numbers else "N"
    html = (
        f"{message.html}\n\n⚠️ The file could not be uploaded. "
        f"Try <code>/get {number}</code> again, or <code>calldebug-bot show {number}</code>."
    )
    return replace(request, message=Outgoing(html.strip(), message.buttons, rings=message.rings))


def _stub(request: SendRequest, message: Outgoing) -> str:
    if request.folded_calls:
        calls = plural(request.folded_calls, "call")
        return f"⚠️ Telegram refused a summary of {calls}. All are stored."
    if not request.numbers:
        return "⚠️ Telegram refused a message. The bot's log says why."
    what = ("the file of " if message.attachment else "") + numbers_text(request.numbers[:20])
    number = request.numbers[0]
    hint = f"<code>/get {number}</code> or <code>calldebug-bot show {number}</code>"
    return f"⚠️ Telegram refused {what}. It is stored: use {hint}."
