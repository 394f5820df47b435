"""Read who sent a message or pressed a button, and which command a text is."""

import re
from dataclasses import dataclass

from aiogram.types import InaccessibleMessage, Message, User

from handlers.chat.access import Origin
from handlers.chat.commands.calls import is_bare_number
from store.rows import Address

_COMMAND = re.compile(r"/([A-Za-z0-9_]{1,32})(?:@(\w+))?(?:\s+(.*))?", re.DOTALL)


@dataclass(frozen=True)
class Command:
    name: str
    argument: str = ""


def read_command(message: Message, bot_username: str) -> Command | None:
    """None if the message is not meant for us. In a private chat every text is."""
    # Whoever forwards a command has not given it.
    if not message.text or message.forward_origin or message.is_automatic_forward:
        return None
    text = message.text.strip()
    if found := _COMMAND.fullmatch(text):
        is_ours = found[2] is None or found[2].lower() == bot_username.lower()
        return Command(found[1].lower(), found[3] or "") if is_ours else None
    if message.chat.type != "private":
        return None
    return Command("get", text) if is_bare_number(text) else Command("")


def author(message: Message) -> User | None:
    """None for a post in a chat's name: its `from` is a stand-in that all of Telegram shares."""
    user = message.from_user
    return None if message.sender_chat or user is None or user.is_bot else user


def origin_of(message: Message | InaccessibleMessage, user: User | None) -> Origin:
    # A plain group gives a chain of replies a thread id too.
    in_topic = isinstance(message, Message) and message.is_topic_message
    thread = message.message_thread_id if isinstance(message, Message) and in_topic else 0
    return Origin(
        Address(str(message.chat.id), thread or 0),
        user.id if user else None,
        user.full_name if user else "",
        is_private=message.chat.type == "private",
        is_forum=bool(message.chat.is_forum),
    )


def button_data(message: Message | InaccessibleMessage) -> frozenset[str]:
    markup = message.reply_markup if isinstance(message, Message) else None
    rows = markup.inline_keyboard if markup else []
    return frozenset(one.callback_data for row in rows for one in row if one.callback_data)
