"""Two clocks: the wall's for what is stored, and a steady one for waiting."""

import time
from collections.abc import Callable


class Clocks:
    """They start equal, and part when the wall clock is set or the machine sleeps."""

    def __init__(self, wall: Callable[[], float]) -> None:
        self.wall = wall
        # A simulated clock stands for both.
        self._ticks = time.monotonic if wall is time.time else wall
        self._start = wall() - self._ticks()

    def steady(self) -> float:
        return self._ticks() + self._start

    def wall_lead(self) -> float:
        """What to add to a steady time to get the wall's."""
        return self.wall() - self.steady()
