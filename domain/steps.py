"""A run's steps in order, and which model turn asked for each call."""

import json
from dataclasses import dataclass
from functools import cached_property

from calldebug._event import ABSENT, Event
from domain.calls import Call
from domain.conversation import Turn, read_turn
from domain.replies import bad_reply
from domain.text import storable
from domain.usage import read_usage

LARGE_RESULT = 20_000  # characters
_LARGE_PROMPT = 50_000  # tokens


@dataclass(frozen=True)
class Step:
    call: Call
    event: Event | None  # None if it has expired, or is too large to read for one line
    subagent: str = ""  # empty for the run's own agent
    failed_inside: int = 0  # of a subagent's own calls
    messages: int = 0  # in a model's whole input
    lacking: int = 0  # messages of its agent's previous turn that it wasn't given

    @cached_property
    def turn(self) -> Turn | None:
        return read_turn(self.event) if self.event and self.call.kind == "model_call" else None

    @property
    def result_size(self) -> int:
        if self.event is None or (result := self.event.output) is ABSENT:
            return 0
        return len(result if isinstance(result, str) else json.dumps(result, ensure_ascii=False))

    @property
    def large_prompt(self) -> float:
        """The input tokens if there are enough to warn about, else 0."""
        tokens = read_usage(self.event.usage).input_tokens if self.event and self.turn else 0
        return tokens if tokens >= _LARGE_PROMPT else 0

    def is_redundant(self, later: "list[Step]") -> bool:
        """Whether it is a turn that only asks for calls, all of which `later` shows."""
        turn = self.turn
        if turn is None or self.call.status != "ok" or (turn.said + turn.reasoning).strip():
            return False
        if self.large_prompt or self.dropped or self.bad_reply or not turn.tool_calls:
            return False
        made = {step.model_id for step in later if step.turn is None}
        return all(asked.id and storable(asked.id) in made for asked in turn.tool_calls)

    @property
    def dropped(self) -> int:
        """How many messages of history were trimmed, not counting those that were edited."""
        roles = [message.role for message in self.turn.input or []] if self.turn else []
        edited = roles.index("assistant") if "assistant" in roles else roles.count("system")
        is_fresh_start = self.messages <= 2 and self.lacking <= 2
        return 0 if is_fresh_start else max(0, self.lacking - edited)

    @property
    def bad_reply(self) -> str | None:
        return bad_reply(self.event) if self.event else None

    @property
    def model_id(self) -> str:
        """The id that a model gave this call. If that repeats, the client gives it another."""
        original = self.event.extra.get("tool_call_id") if self.event else None
        return storable(original) if isinstance(original, str) else self.call.call_id or ""

    def asks_for(self, step: "Step", *, by_name: bool = False) -> bool:
        """Whether this turn asked for that call. An MCP tool may be named `mcp__server__name`."""
        asked = self.turn.tool_calls if self.turn else []
        if by_name:
            name = step.call.label.rpartition(":")[2]
            return any(one.name == name or one.name.endswith(f"__{name}") for one in asked)
        return any(one.id and storable(one.id) == step.model_id for one in asked)


@dataclass(frozen=True)
class StepPage:
    """Some consecutive steps of a run, with the call on each side of them."""

    steps: list[Step]
    earlier: Call | None
    later: Call | None

    def shortened(self, count: int, *, back: bool) -> "StepPage":
        """Keep `count` steps that are not redundant, from the end or the start."""
        steps = self.steps
        if sum(not one.is_redundant(steps[at:]) for at, one in enumerate(steps)) <= count:
            return self
        if back:
            return StepPage(steps[1:], steps[0].call, self.later).shortened(count, back=back)
        return StepPage(steps[:-1], self.earlier, steps[-1].call).shortened(count, back=back)
