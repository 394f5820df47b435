"""Ever simpler forms of a message that Telegram has refused."""

import enum
from dataclasses import replace

from bot.delivery.parcels import Parcel, listed
from formatters.html import fits
from handlers.outgoing import Outgoing


class Form(enum.IntEnum):
    WHOLE = 0
    NO_LINKS = 1
    PLAIN = 2
    STUB = 3  # holds nothing of the agent's: if this is refused too, the fault is the chat's


def in_form(parcel: Parcel, message: Outgoing, form: Form) -> Outgoing:
    if form == Form.WHOLE:
        return message
    buttons = [[one for one in row if one.url is None] for row in message.buttons]
    if form == Form.NO_LINKS and buttons != message.buttons:
        return replace(message, buttons=buttons)
    if form == Form.NO_LINKS:
        return replace(message, buttons=[])
    if form == Form.PLAIN:
        return replace(message, buttons=buttons)
    if parcel.numbers:
        what = "the file of " * bool(message.attachment) + listed(parcel.numbers[:20])
        number = parcel.numbers[0]
        cure = f"<code>/get {number}</code> or <code>calldebug-bot show {number}</code>"
        html = f"⚠️ Telegram refused {what}. It is stored: use {cure}."
    else:
        html = "⚠️ Telegram refused a message. The bot's log says why."
        # A fold that only its file has sunk, as in a chat that forbids files, still counts.
        if message.attachment and parcel.settle and fits(message.html, 3000):
            html = f"{message.html}\n\n⚠️ Telegram refused the file of these."
    return Outgoing(html, rings=message.rings, edits=message.edits)
