"""Read who sent a message or pressed a button, and which command a text is."""

from dataclasses import replace

from aiogram.filters import Command, CommandObject
from aiogram.types import InaccessibleMessage, Message, User

from handlers.chat.access import Origin
from handlers.chat.commands.calls import is_bare_number
from store.rows import Address


def read_command(message: Message, bot_username: str) -> CommandObject | None:
    """Return None if the message is not for this bot. In a private chat every text is."""
    text = (message.text or "").strip()
    # Whoever forwards a command has not given it.
    if not text or message.forward_origin or message.is_automatic_forward:
        return None
    if text.startswith("/"):
        command = Command.extract_command(text)
        is_ours = (command.mention or bot_username).lower() == bot_username.lower()
        return replace(command, command=command.command.lower(), mention=None) if is_ours else None
    if message.chat.type != "private":
        return None
    return CommandObject(command="get", args=text) if is_bare_number(text) else CommandObject()


def author(message: Message) -> User | None:
    """Return the sender, or None for a post in a chat's name, whose `from` is a shared dummy."""
    user = message.from_user
    return None if message.sender_chat or user is None or user.is_bot else user


def origin_of(message: Message | InaccessibleMessage, user: User | None) -> Origin:
    # A plain group gives a chain of replies a thread id too.
    in_topic = isinstance(message, Message) and message.is_topic_message
    thread = message.message_thread_id if isinstance(message, Message) and in_topic else 0
    here, is_private = Address(str(message.chat.id), thread or 0), message.chat.type == "private"
    return Origin(
        # In Threaded Mode any message can open a topic, so a private chat is one destination.
        Address(here.chat) if is_private else here,
        here,
        user.id if user else None,
        user.full_name if user else "",
        is_private=is_private,
        is_forum=bool(message.chat.is_forum) and not is_private,
    )


def button_data(message: Message | InaccessibleMessage) -> frozenset[str]:
    markup = message.reply_markup if isinstance(message, Message) else None
    rows = markup.inline_keyboard if markup else []
    return frozenset(one.callback_data for row in rows for one in row if one.callback_data)
