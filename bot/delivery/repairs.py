"""Ever simpler forms of a message that Telegram has refused."""

import enum
from dataclasses import replace

from bot.delivery.requests import PlannedRequest, listed
from formatters.text.nouns import plural
from handlers.views.outgoing import Outgoing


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
