"""Changes that were asked for anonymously, and wait for a member to press Confirm."""

import secrets
from collections import deque
from dataclasses import dataclass

from formatters.html import code
from handlers.chat.request import Job
from handlers.views.messages import Control, Outgoing, button

STALE_SECONDS = 300
_MOST_WAITING = 500


@dataclass(frozen=True)
class _Waiting:
    key: int
    chat: str
    job: Job
    asked_at: float


class Confirmations:
    """Waiting changes, kept in memory because strangers can add them and they last minutes."""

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
