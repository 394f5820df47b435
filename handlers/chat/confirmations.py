"""Changes that were asked for anonymously. Telegram does say who presses a button."""

import secrets
from collections import deque
from dataclasses import dataclass

from formatters.text.html import code
from handlers.chat.controls import Control
from handlers.chat.updates import Command
from handlers.views.buttons import button
from handlers.views.outgoing import Outgoing

STALE_SECONDS = 300
_MOST_WAITING = 500


@dataclass(frozen=True)
class _Waiting:
    key: int
    chat: str
    command: Command
    asked_at: float


class Confirmations:
    """Kept in memory, as strangers can add to them and they last only minutes."""

    def __init__(self) -> None:
        self._waiting: deque[_Waiting] = deque(maxlen=_MOST_WAITING)

    def ask(self, chat: str, command: Command, now: float) -> Outgoing:
        waiting = _Waiting(secrets.randbits(48), chat, command, now)
        self._waiting.append(waiting)
        asked = code(f"/{command.name} {command.argument}", 300)
        return Outgoing(
            f"I can't see who sent {asked}. An owner, or someone they invited, can confirm it.",
            [[button("Confirm", Control.CONFIRM, waiting.key)]],
        )

    def find(self, chat: str, key: int, now: float) -> Command | None:
        for one in self._waiting:
            if (one.chat, one.key) == (chat, key) and now - one.asked_at <= STALE_SECONDS:
                return one.command
        return None

    def forget(self, key: int) -> None:
        self._waiting = deque((one for one in self._waiting if one.key != key), _MOST_WAITING)
