"""How often people whom we don't know get an answer."""

from collections import deque

_WINDOW_SECONDS = 60
_EACH = 3
_ALL = 20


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
