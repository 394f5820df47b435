"""Changes that were asked for anonymously. Telegram does say who presses a button."""

import secrets
from collections import deque
from dataclasses import dataclass

from aiogram.filters.callback_data import CallbackData

from formatters.html import code
from handlers.chat.jobs import Job, Number
from handlers.views.messages import Control, Outgoing, button

STALE_SECONDS = 300
_MOST_WAITING = 500


class Confirm(CallbackData, prefix=Control.CONFIRM):
    key: Number


@dataclass(frozen=True)
class _Waiting:
    key: int
    chat: str
    job: Job
    asked_at: float


class Confirmations:
    """Kept in memory, as strangers can add to them and they last only minutes."""

    def __init__(self) -> None:
        self._waiting: deque[_Waiting] = deque(maxlen=_MOST_WAITING)

    def ask(self, chat: str, asked: str, job: Job, now: float) -> Outgoing:
        waiting = _Waiting(secrets.randbits(48), chat, job, now)
        self._waiting.append(waiting)
        return Outgoing(
            f"I can't see who sent {code(asked, 300)}. "
            "An owner, or someone they invited, can confirm it.",
            [[button("Confirm", Control.CONFIRM, waiting.key)]],
        )

    def find(self, chat: str, key: int, now: float) -> Job | None:
        for one in self._waiting:
            if (one.chat, one.key) == (chat, key) and now - one.asked_at <= STALE_SECONDS:
                return one.job
        return None

    def forget(self, key: int) -> None:
        self._waiting = deque((one for one in self._waiting if one.key != key), _MOST_WAITING)
