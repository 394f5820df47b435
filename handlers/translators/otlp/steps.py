"""A span as we understand it, whichever convention it followed."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from calldebug._event import ABSENT, Event

# A chain is an agent if it turns out to be outermost, or a graph. A span with no role is plumbing.
Role = Literal["agent", "chain", "tool", "mcp", "model", None]


@dataclass(slots=True, eq=False)
class Step:
    id: str
    parent: str  # empty for the root of a trace
    start: int  # nanoseconds
    end: int
    role: Role
    event: Event  # it loses its payloads once nothing more will be made of them
    parent_is_remote: bool = False

    # What a convention may know.
    is_layer: bool = False  # as a rule it repeats a call that another span describes better
    is_outermost: bool = False
    is_nameless: bool = False  # it goes by the name of the agent inside it, or around it
    conversation: str = ""  # the same on each span of one run
    depth: int = 0  # how many graphs or crews it is inside
    pause: list[Any] | None = None  # what it stopped to ask a person

    # What other steps need of it, after its payloads have gone.
    is_bare: bool = False  # it came with no input and no output
    result_hash: int | None = None
    asks: list[list[str]] = field(default_factory=list)  # ids and tools that no call has claimed
    is_last_word: bool = False  # a model's turn that asks for no tool
    question: Any = None
    answer: Any = None

    # What has become of it.
    heard: float = 0
    is_sent: bool = False
    ended_run: bool = False
    is_spent: bool = False  # it may be forgotten

    @property
    def is_sent_agent(self) -> bool:
        return self.is_sent and self.event.kind == "agent_call"

    def drop_payloads(self) -> None:
        event = self.event
        event.input, event.output, event.error, event.extra = None, ABSENT, None, {}

    def dump(self) -> dict[str, Any]:
        stated = {each.name: getattr(self, each.name) for each in fields(self)}
        kept = {name: value for name, value in stated.items() if value or name in _REQUIRED}
        return kept | {"event": self.event.to_wire()}

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> "Step":
        step = cls(**dumped)
        step.event = Event(**dumped["event"])
        return step


_REQUIRED = ("parent", "start", "end", "role")
