"""Find the conversation that a model request continues."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Final, Literal

from calldebug._history import shared_length
from calldebug._recording.model_apis import Json, ModelRequest, tool_calls

State = Literal["requesting", "waiting", "failed", "answered"]

_MOST_OPEN: Final = 5000
_MOST_ANSWERED: Final = 1000


@dataclass(eq=False)
class Conversation:
    """A series of requests, each of which extends the one before. Only hashes are kept."""

    is_in_explicit_run: bool  # its requests are part of a `run()` or of an adapter's run
    user: str | None
    state: State = "answered"  # "waiting" is for the results of tools
    shared_fields: Json = field(default_factory=dict)  # of its latest request's events
    hashes: list[int] = field(default_factory=list)  # of its latest request's messages
    loss_marker: object = None  # it changes when events are lost, and then all is sent again
    keys: set[Hashable] = field(default_factory=set)
    pending: list[Json] = field(default_factory=list)  # the calls whose results are to come
    asked_by: str = ""  # the request whose reply asked for those calls
    failure: Json | None = None  # the event that ends its run, unless a retry follows
    deadline: float = 0  # on the monotonic clock
    thread: int = 0
    is_stopped: bool = False  # its run has ended, and it is kept only to refuse retries

    @property
    def explicit_run_id(self) -> str | None:
        return self.shared_fields["run_id"] if self.is_in_explicit_run else None


class Conversations:
    def __init__(self) -> None:
        self.open: dict[Conversation, None] = {}  # the least recently used first
        self._answered: dict[Conversation, None] = {}
        self._by_key: dict[Hashable, dict[Conversation, None]] = {}

    def find(
        self, request: ModelRequest, latest: Conversation | None, is_in_explicit_run: bool
    ) -> Conversation | None:
        """`latest` is the one that this thread or task used last, which settles a tie."""
        reply = request.last_reply()
        retry_key = ("retry", *request.hashes[-1:])
        is_waiting = latest is not None and latest.state == "waiting"
        if not (reply or request.previous or is_waiting or retry_key in self._by_key):
            return None
        asked = {call_key(call) for call in tool_calls(request.messages[reply.start : reply.stop])}
        # What an earlier request ended with survives when the program trims older messages.
        ends = request.hashes[max(reply.start - 1, 0) : max(reply.stop - 1, 0)]
        keys = [request.previous, *asked, *ends, retry_key]
        found = dict.fromkeys(chain.from_iterable(self._by_key.get(key, ()) for key in keys))
        if latest and is_waiting and _mentions_a_call(request, latest):
            found[latest] = None

        def score(one: Conversation) -> tuple[int, ...]:
            shared = shared_length(one.hashes, request.hashes)
            fits_state = (one.state == "answered") != bool(asked)
            is_whole = shared == len(one.hashes)
            return len(asked & one.keys), fits_state, is_whole, one is latest, not one.is_stopped

        def fits(one: Conversation) -> bool:
            if (one.is_in_explicit_run, one.user) != (is_in_explicit_run, request.user):
                return False
            if one.state != "answered" or request.previous in one.keys:
                return one.state != "requesting"
            # Two chats may both end in "yes".
            earlier = set(request.hashes[: reply.start])
            return len(earlier.intersection(one.hashes)) * 3 >= len(earlier) * 2

        return max(filter(fits, found), key=score, default=None)

    def update(self, conversation: Conversation, state: State, keys: Iterable[Hashable]) -> None:
        keys = set(filter(None, keys))
        self.remove(conversation)
        conversation.state, conversation.keys = state, keys
        for key in keys:
            self._by_key.setdefault(key, {})[conversation] = None
        (self._answered if state == "answered" else self.open)[conversation] = None
        if len(self._answered) > _MOST_ANSWERED:
            self.remove(next(iter(self._answered)))

    def remove(self, conversation: Conversation) -> None:
        self.open.pop(conversation, None)
        self._answered.pop(conversation, None)
        for key in conversation.keys:
            others = self._by_key.get(key, {})
            others.pop(conversation, None)
            if not others:
                self._by_key.pop(key, None)

    @property
    def surplus(self) -> int:
        return len(self.open) - _MOST_OPEN

    def overdue(self, now: float) -> list[Conversation]:
        surplus = self.surplus
        listed = enumerate(list(self.open))
        return [one for place, one in listed if place < surplus or one.deadline <= now]


def call_key(call: Json) -> str:
    """Gemini's calls may have no id."""
    return str(call["id"] or (call["name"], sorted((call.get("args") or {}).items())))


def _mentions_a_call(request: ModelRequest, conversation: Conversation) -> bool:
    """For a framework that rewrites the model's reply and the results as a user's text."""
    last = str(request.messages[-1:])
    return any(call["id"] in last for call in conversation.pending)
