"""Read who sent a command or pressed a button, and decide what they may read and change."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

from aiogram.filters import Command, CommandObject
from aiogram.types import InaccessibleMessage, Message, User
from sqlalchemy import Connection

from store.chats import destinations, members
from store.chats.destinations import Destination
from store.chats.members import Member
from store.rows import Address, Scope

_WINDOW_SECONDS = 60
_EACH = 3
_ALL = 20


class Refused(Exception):
    """A request is refused. The message is HTML that says why."""


@dataclass(frozen=True)
class Origin:
    """The chat and the user that a command or a press came from."""

    address: Address
    reply_to: Address
    user: int | None  # None for an anonymous admin, or a post in a channel's name
    name: str = ""
    is_private: bool = False
    is_forum: bool = False


@dataclass(frozen=True)
class Access:
    origin: Origin
    member: Member | None
    in_chat: list[Destination]
    owners: frozenset[int]  # those in ALLOWED_USERS

    @property
    def is_stranger(self) -> bool:
        return self.member is None and not self.in_chat

    @property
    def scope(self) -> Scope:
        """The projects that may be shown. They are the chat's, as all in a group see the answer."""
        if not self.in_chat and self.member and self.origin.is_private:
            return self.member.scope
        return _union(destination.scope for destination in self.in_chat)

    @property
    def here(self) -> list[Destination]:
        """The destinations whose messages arrive where the request was made."""
        thread, is_forum = self.origin.address.thread, self.origin.is_forum
        return [
            one
            for one in self.in_chat
            if one.address.thread == thread or (not thread and (one.topic_gone or not is_forum))
        ]

    @property
    def place(self) -> str:
        return "topic" if self.origin.address.thread else "chat"

    def require_member(self) -> Member:
        if self.member is None:
            raise Refused(
                "Only owners and the people they invite can change this. "
                f"Your id is <code>{self.origin.user}</code>."
            )
        return self.member

    def require_owner(self) -> Member:
        if not (member := self.require_member()).is_owner:
            raise Refused("Only an owner can do that.")
        return member

    def require_here(self) -> list[Destination]:
        if not self.here:
            raise Refused(f"This {self.place} is not subscribed: send /subscribe first.")
        return self.here

    def changeable(self) -> list[Destination]:
        """Return `here`, if the member has access to every project that it gets."""
        member = self.require_member()
        if not all(covers(member.scope, one.scope) for one in self.require_here()):
            raise Refused(f"This {self.place} gets projects that you weren't invited to.")
        return self.here


def load_access(connection: Connection, origin: Origin, owners: frozenset[int]) -> Access:
    member = None
    if origin.user in owners:
        member = Member(origin.user, origin.name, is_owner=True)
    elif origin.user is not None:
        member = members.find(connection, origin.user)
    return Access(origin, member, destinations.active(connection, origin.address.chat), owners)


def includes(scope: Scope, project: str) -> bool:
    return scope is None or project in scope


def covers(scope: Scope, other: Scope) -> bool:
    return scope is None or (other is not None and other <= scope)


def _union(scopes: Iterable[Scope]) -> Scope:
    projects: set[str] = set()
    for scope in scopes:
        if scope is None:
            return None
        projects |= scope
    return frozenset(projects)


class StrangerLimit:
    def __init__(self) -> None:
        self._answered: deque[tuple[float, str]] = deque()

    def allows(self, chat: str, now: float) -> bool:
        while self._answered and self._answered[0][0] <= now - _WINDOW_SECONDS:
            self._answered.popleft()
        if len(self._answered) >= _ALL or sum(one == chat for _, one in self._answered) >= _EACH:
            return False
        self._answered.append((now, chat))
        return True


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
    is_number = re.fullmatch("#?[0-9]{1,15}", text)
    return CommandObject(command="get", args=text) if is_number else CommandObject()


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
