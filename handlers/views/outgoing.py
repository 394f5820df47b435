"""A message on its way to a chat, and the paced way to send one."""

from dataclasses import dataclass, field
from typing import Protocol

from store.rows import Address


@dataclass(frozen=True)
class Button:
    label: str
    data: str | None = None
    url: str | None = None


Keyboard = list[list[Button]]


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes = field(repr=False)
    is_photo: bool = False


@dataclass(frozen=True)
class Outgoing:
    html: str  # with an attachment, its caption of at most 1,024 characters
    buttons: Keyboard = field(default_factory=list)
    attachment: Attachment | None = None
    rings: bool = False
    edits: int | None = None  # the id of the message that this replaces


class Replies(Protocol):
    def reply(self, address: Address, message: Outgoing, *, to_stranger: bool = False) -> bool:
        """Queue a message ahead of deliveries. False if too many are waiting for that chat."""

    def resume(self, chat: str) -> None:
        """A chat that had refused us has shown a sign of life, so try it again now."""
