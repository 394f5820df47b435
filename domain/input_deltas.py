"""Store a model call's input as what it adds to an earlier call's. Messages are known by id."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

_LISTS = ("messages", "input", "contents")  # where a whole request keeps its conversation


@dataclass
class InputDelta:
    """An input: the first `kept` messages of the model call `base`, and then those `added`.

    The field names are stored in the column `turns.layout`.
    """

    base: int | None = None  # an event's id
    kept: int = 0
    added: list[int] = field(default_factory=list)
    news: list[int] = field(default_factory=list)  # those that the previous input lacked
    dropped: int = 0  # how many of the previous input are gone
    frame: list[int] = field(default_factory=list)  # a request's text before and after its list
    is_frame_new: bool = False
    output: int | list[int] | None = None
    gap: dict[str, Any] | None = None  # the `continues` field, if that earlier call is missing

    @property
    def length(self) -> int:
        return self.kept + len(self.added)

    @property
    def outputs(self) -> list[int]:
        return [self.output] if isinstance(self.output, int) else self.output or []


def list_key(request: Any) -> str | None:
    """Return the key of the messages, if this is a whole request such as `{system, messages}`."""
    if not isinstance(request, dict):
        return None
    return next((key for key in _LISTS if isinstance(request.get(key), list)), None)


def lineage(event: int | None, turns: Mapping[int, InputDelta]) -> Iterator[tuple[int, InputDelta]]:
    """Yield the delta, its base, and so on."""
    while event is not None:
        yield event, turns[event]
        event = turns[event].base


def whole_input(event: int, turns: Mapping[int, InputDelta]) -> list[int]:
    parts, wanted = [], turns[event].length
    for _, delta in lineage(event, turns):
        parts.append(delta.added[: max(0, wanted - delta.kept)])
        wanted = min(wanted, delta.kept)
    return [message for part in reversed(parts) for message in part]


def shared_length(earlier: Sequence[object], later: Sequence[object]) -> int:
    differences = (n for n, (a, b) in enumerate(zip(earlier, later, strict=False)) if a != b)
    return next(differences, min(len(earlier), len(later)))


def unseen(messages: Sequence[int], seen: Sequence[int]) -> list[int]:
    """Return the messages that are not in `seen`. A repeated message counts each time."""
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
    """Return how many earlier messages `continues` asks for, and the gap before them."""
    count = continues.get("messages")
    missing = earlier.gap.get("messages", 0) if earlier.gap else 0
    if count is None:
        return earlier.length, earlier.gap
    if earlier.gap and count < missing:
        return 0, earlier.gap | {"messages": count}
    return min(count - missing, earlier.length), earlier.gap
