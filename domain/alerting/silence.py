"""Exclude the bot's downtime from the timeouts of runs, calls and expected jobs."""

from collections import deque
from dataclasses import dataclass

LOST_SECONDS = 60
_DOWNTIMES_KEPT = 100


class Uptime:
    """When this bot started, and the periods for which it was suspended."""

    def __init__(self, since: float) -> None:
        self.since = since
        self._downtimes: deque[tuple[float, float]] = deque(maxlen=_DOWNTIMES_KEPT)

    def add_downtime(self, start: float, end: float) -> None:
        self._downtimes.append((start, end))

    def awake_seconds(self, start: float, now: float) -> float:
        down = sum(max(0, end - max(begin, start)) for begin, end in self._downtimes)
        return now - start - down

    def before(self, seconds: float, now: float) -> float:
        """Return the time at which the last `seconds` of uptime began."""
        moment = now - seconds
        for start, end in reversed(self._downtimes):
            if end > moment:
                moment -= end - start
        return moment

    def has_been_up(self, seconds: float, now: float) -> bool:
        return self.since <= self.before(seconds, now)

    def has_caught_up(self, now: float) -> bool:
        """Whether events that were spooled during the downtime have had time to arrive."""
        return now - max([self.since, *(end for _, end in self._downtimes)]) >= LOST_SECONDS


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
