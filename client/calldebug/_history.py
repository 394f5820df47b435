"""Remember the messages that a run's model calls sent, so that the next sends only new ones."""

import operator
from collections.abc import Sequence
from itertools import chain
from typing import Any, Final

from calldebug._sending.snapshot import Snapshot

_MOST_CONVERSATIONS: Final = 64  # at one time in one run
_IMMUTABLE: Final = frozenset({str, int, float, bool, bytes, type(None)})


class History:
    """One run's conversations. Threads share it without a lock, as a saved list never changes."""

    __slots__ = ("_conversations", "_delivery", "_ids", "is_paused", "user_id")

    def __init__(self) -> None:
        self._conversations: dict[str, list[Any]] = {}  # by the id of the latest call
        self._delivery: object = None
        self._ids: set[str] = set()
        self.user_id: str | None = None  # the first that one of its requests named
        self.is_paused = False  # a framework's run inside it waits for a person

    def claim(self, call_id: str) -> bool:
        """Whether this id is new in the run. Some providers number each turn's calls from 0."""
        if call_id in self._ids:
            self._conversations.pop(call_id, None)  # the bot couldn't tell which is meant
            return False
        self._ids.add(call_id)
        return True

    def shared_start(self, messages: Sequence[Any], delivery: object) -> tuple[str, list[Any]]:
        """The earlier call that began with the most of these messages, and their copies.

        `delivery` changes whenever an earlier event may have missed the bot.
        """
        if delivery != self._delivery:
            self._conversations, self._delivery = {}, delivery
        best_id, best, most = "", [], 0
        for call_id, earlier in reversed(self._conversations.copy().items()):
            if len(earlier) > most and (count := shared_length(earlier, messages)) > most:
                best_id, best, most = call_id, earlier, count
        if most == len(best):
            self._conversations.pop(best_id, None)  # the new call takes its place
        return best_id, best[:most]

    def remember(self, call_id: str, shared: list[Any], new: Sequence[Any]) -> None:
        try:
            self._conversations[call_id] = [*shared, *map(_comparable_copy, new)]
        except RuntimeError:  # it holds itself, or another thread is changing it
            return
        for oldest in list(self._conversations)[:-_MOST_CONVERSATIONS]:
            self._conversations.pop(oldest, None)


def shared_length(earlier: list[Any], messages: Sequence[Any]) -> int:
    """How many items both lists start with."""
    # Any message may have been edited in place, so all are compared. That runs in C, and doesn't
    # read a text that is still the same object.
    try:
        return operator.indexOf(chain(map(operator.eq, earlier, messages), [False]), False)
    except Exception:  # an array, say, has taken the place of a text
        return 0


def _comparable_copy(value: Any) -> Any:
    """A copy that equals the value for as long as the value is unchanged. Strings are shared."""
    kind = type(value)
    if kind in _IMMUTABLE:
        return value
    if kind is dict:
        return {key: _comparable_copy(item) for key, item in value.items()}
    if kind is list or kind is tuple:
        return kind(map(_comparable_copy, value))
    return _ObjectCopy(value)


class _ObjectCopy:
    __slots__ = ("_kind", "_state")

    def __init__(self, value: Any) -> None:
        self._kind = type(value)
        self._state = _comparable_copy(_state(value))

    def __eq__(self, other: object) -> bool:
        return type(other) is self._kind and bool(self._state == _state(other))


def _state(value: Any) -> Any:
    if hasattr(value, "__pydantic_extra__"):  # the providers' own messages and blocks
        return vars(value), value.__pydantic_extra__
    return Snapshot().copy(value)
