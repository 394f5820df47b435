"""Silence counts only while the bot could have heard: of a run, a call, or an expected job."""

from collections import deque
from dataclasses import dataclass

LOST_SECONDS = 60
_NAPS_KEPT = 100


class Uptime:
    """Since when this bot has been listening, and when it was asleep."""

    def __init__(self, since: float) -> None:
        self.since = since
        self._naps: deque[tuple[float, float]] = deque(maxlen=_NAPS_KEPT)

    def add_downtime(self, start: float, end: float) -> None:
        self._naps.append((start, end))

    def awake_seconds(self, start: float, now: float) -> float:
        asleep = sum(max(0, end - max(begin, start)) for begin, end in self._naps)
        return now - start - asleep

    def before(self, seconds: float, now: float) -> float:
        """The moment since which the bot has been awake for so long."""
        moment = now - seconds
        for start, end in reversed(self._naps):
            if end > moment:
                moment -= end - start
        return moment

    def has_been_up(self, seconds: float, now: float) -> bool:
        return self.since <= self.before(seconds, now)

    def has_caught_up(self, now: float) -> bool:
        """Whether what was spooled or put off while the bot was away has had time to come."""
        return now - max([self.since, *(end for _, end in self._naps)]) >= LOST_SECONDS


@dataclass
class Expectation:
    """A job that a chat expects to run. Field order is column order."""

    chat: str
    thread: int
    id: int
    name: str
    every: float
    due_at: float
    last_started: float | None = None
    is_overdue: bool = False


def due_after(start: float, every: float) -> float:
    return start + every + max(every / 10, 60)
