"""A run as a story: its steps in order, and which model turn asked for a call."""

from dataclasses import dataclass
from functools import cached_property

from calldebug._event import Event
from domain.calls import Call
from domain.conversation import Turn, read_turn
from domain.names import storable


@dataclass(frozen=True)
class Step:
    call: Call
    event: Event | None  # None if it has expired, or is too large to read for one line
    subagent: str = ""  # empty for the run's own agent
    failed_inside: int = 0  # of a subagent's own calls

    @cached_property
    def turn(self) -> Turn | None:
        return read_turn(self.event) if self.event and self.call.kind == "model_call" else None

    def asks_for(self, call: Call, *, by_name: bool = False) -> bool:
        """A model knows an MCP tool by its name alone, or as `mcp__server__name`."""
        name = call.label.rpartition(":")[2]
        return any(
            asked.name == name or asked.name.endswith(f"__{name}")
            if by_name
            else storable(asked.id) == call.call_id
            for asked in (self.turn.tool_calls if self.turn else [])
        )


@dataclass(frozen=True)
class Story:
    """A stretch of a run's steps, with the step on each side of it."""

    steps: list[Step]
    earlier: Call | None
    later: Call | None
