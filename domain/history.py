"""A model call's input, as what it adds to an earlier call's. Messages are known by their ids."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

_LISTS = ("messages", "input", "contents")  # where a whole request keeps its conversation


@dataclass
class InputDelta:
    """Its input is the first `kept` messages of the turn `base`, and then those `added`."""

    base: int | None = None  # an event's id
    kept: int = 0
    added: list[int] = field(default_factory=list)
    news: list[int] = field(default_factory=list)  # what the previous turn wasn't told
    dropped: int = 0  # how many that the previous turn was told are gone
    frame: list[int] = field(default_factory=list)  # a request's text before and after its list
    is_frame_new: bool = False
    output: int | list[int] | None = None
    gap: dict[str, Any] | None = None  # the `continues` of messages that never came

    @property
    def length(self) -> int:
        return self.kept + len(self.added)

    @property
    def outputs(self) -> list[int]:
        return [self.output] if isinstance(self.output, int) else self.output or []


def list_key(request: Any) -> str | None:
    """The key of the conversation, if this is a whole request such as `{system, messages}`."""
    if not isinstance(request, dict):
        return None
    return next((key for key in _LISTS if isinstance(request.get(key), list)), None)


def lineage(event: int | None, turns: Mapping[int, InputDelta]) -> Iterator[tuple[int, InputDelta]]:
    """The turn, its base, and so on."""
    while event is not None:
        yield event, turns[event]
        event = turns[event].base


def whole_input(event: int, turns: Mapping[int, InputDelta]) -> list[int]:
    parts, wanted = [], turns[event].length
    for _, turn in lineage(event, turns):
        parts.append(turn.added[: max(0, wanted - turn.kept)])
        wanted = min(wanted, turn.kept)
    return [message for part in reversed(parts) for message in part]


def shared_length(earlier: Sequence[int], later: Sequence[int]) -> int:
    differences = (n for n, (a, b) in enumerate(zip(earlier, later, strict=False)) if a != b)
    return next(differences, min(len(earlier), len(later)))


def unseen(messages: Sequence[int], seen: Sequence[int]) -> list[int]:
    """A message that is said a second time is news a second time."""
    left = Counter(seen)
    news = []
    for message in messages:
        left[message] -= 1
        if left[message] < 0:
            news.append(message)
    return news


def inherited(
    earlier: InputDelta, continues: Mapping[str, Any]
) -> tuple[int, dict[str, Any] | None]:
    """How many of the earlier turn's messages `continues` asks for, and the gap before them."""
    count = continues.get("messages")
    missing = earlier.gap.get("messages", 0) if earlier.gap else 0
    if count is None:
        return earlier.length, earlier.gap
    if earlier.gap and count < missing:
        return 0, earlier.gap | {"messages": count}
    return min(count - missing, earlier.length), earlier.gap
