"""Rate limits: when the next request may go to one chat, and over all chats."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """A bucket of `burst` requests that regains one each `interval`.

    A plain count per minute would allow twenty messages at once and then forty seconds of
    silence. With a bucket, nothing urgent ever waits longer than one interval.
    """

    interval: float
    burst: int
    gap: float  # between any two requests
    routine_gap: float
    routine_needs: int  # in the bucket; all but one stay for what is urgent
    routine_a_minute: int
    a_minute: int


@dataclass(frozen=True)
class Pace:
    private: Limits
    group: Limits
    a_second: int  # over all chats
    routine_a_second: int

    def of(self, chat: str) -> Limits:
        return self.private if chat.isdigit() else self.group


# Telegram allows about one request a second in a chat, 20 a minute in a group and 30 a second in
# all. Routine traffic in a group runs at 13 a minute, which lets the bucket refill after a burst
# and leaves two of its 15 for calls that must go out ahead of a digest.
TELEGRAM_PACE = Pace(
    private=Limits(
        1, burst=3, gap=0.4, routine_gap=1, routine_needs=3, routine_a_minute=60, a_minute=63
    ),
    group=Limits(
        4, burst=5, gap=1, routine_gap=4.62, routine_needs=3, routine_a_minute=15, a_minute=20
    ),
    a_second=28,
    routine_a_second=20,
)

_MINUTE = 60.05  # a little over, so that Telegram's clock and ours needn't agree exactly


class ChatPacer:
    """Paces one chat. A request counts from its end, the latest that Telegram can have seen it."""

    def __init__(self, limits: Limits, earlier: Iterable[float] = ()) -> None:
        self._limits = limits
        self._full_at = 0.0
        self.sends: deque[float] = deque(maxlen=limits.a_minute)
        self._routine: deque[float] = deque(maxlen=limits.routine_a_minute)
        for moment in earlier:
            self.count(moment, is_routine=True)

    @property
    def last_send(self) -> float:
        return self.sends[-1] if self.sends else 0

    def urgent_at(self) -> float:
        return max(self._bucket_has_at(1), self.last_send + self._limits.gap, _frees_at(self.sends))

    def hurried_at(self) -> float:
        """Return when a routine message that precedes an urgent one may go."""
        return max(self.urgent_at(), _frees_at(self._routine))

    def routine_at(self) -> float:
        spaced = self._routine[-1] + self._limits.routine_gap if self._routine else 0
        return max(self.hurried_at(), self._bucket_has_at(self._limits.routine_needs), spaced)

    def count(self, now: float, *, is_routine: bool) -> None:
        self._full_at = max(self._full_at, now) + self._limits.interval
        self.sends.append(now)
        if is_routine:
            self._routine.append(now)

    def _bucket_has_at(self, requests: int) -> float:
        return self._full_at - (self._limits.burst - requests) * self._limits.interval


def _frees_at(sends: deque[float]) -> float:
    return sends[0] + _MINUTE if len(sends) == sends.maxlen else 0


class GlobalPacer:
    """A request holds its place until a second after it was last stamped, at its start or end.

    So one that hangs gives its place up, and jammed chats can't crowd out the others.
    """

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._stamps: dict[object, float] = {}

    def free_at(self, now: float, *, is_routine: bool) -> float:
        self._stamps = {key: stamp for key, stamp in self._stamps.items() if stamp + 1 > now}
        allowed = self._pace.routine_a_second if is_routine else self._pace.a_second
        if len(self._stamps) < allowed:
            return 0
        return sorted(self._stamps.values())[-allowed] + 1

    def stamp(self, request: object, now: float) -> None:
        self._stamps[request] = now


class Clocks:
    """A wall clock for stored times, and a monotonic one for waits.

    They start equal, and differ once the wall clock is set or the machine sleeps.
    """

    def __init__(self, wall: Callable[[], float]) -> None:
        self.wall = wall
        # A simulated clock stands for both.
        self._ticks = time.monotonic if wall is time.time else wall
        self._start = wall() - self._ticks()

    def monotonic(self) -> float:
        return self._ticks() + self._start

    def wall_offset(self) -> float:
        """Return what to add to a monotonic time to get the wall time."""
        return self.wall() - self.monotonic()
