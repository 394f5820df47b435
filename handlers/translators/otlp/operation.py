"""`Operation`: a span read as an agent, a tool call or a model call, in any convention."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from calldebug._event import ABSENT, Event

# A chain is an agent if it turns out to be outermost, or a graph. Other spans have no role.
Role = Literal["agent", "chain", "tool", "mcp", "model", None]

_REQUIRED = ("parent", "start", "end", "role")
# The fields whose keys in the column `traces.state` differ from their names.
_STORED_NAMES = {
    "is_duplicate": "is_layer",
    "is_empty": "is_bare",
    "requested_calls": "asks",
    "is_final_reply": "is_last_word",
    "received_at": "heard",
    "is_disposable": "is_spent",
}
_FIELD_NAMES = {stored: name for name, stored in _STORED_NAMES.items()}


@dataclass(slots=True, eq=False)
class Operation:
    id: str
    parent: str  # empty for the root of a trace
    start: int  # nanoseconds
    end: int
    role: Role
    event: Event  # it loses its payloads once nothing more will be made of them
    parent_is_remote: bool = False

    # Set by conventions.
    is_duplicate: bool = False  # it usually repeats a call that another span describes better
    is_outermost: bool = False
    is_nameless: bool = False  # it goes by the name of the agent inside it, or around it
    conversation: str = ""  # the same on each span of one run
    depth: int = 0  # how many graphs or crews it is inside
    pause: list[Any] | None = None  # what it stopped to ask a person

    # What other operations need of it, after its payloads have gone.
    is_empty: bool = False  # it came with no input and no output
    result_hash: int | None = None
    requested_calls: list[list[str]] = field(default_factory=list)  # unmatched ids and tools
    is_final_reply: bool = False  # a model's turn that asks for no tool
    question: Any = None
    answer: Any = None

    # Its progress.
    received_at: float = 0
    is_sent: bool = False
    ended_run: bool = False
    is_disposable: bool = False

    @property
    def is_sent_agent(self) -> bool:
        return self.is_sent and self.event.kind == "agent_call"

    def drop_payloads(self) -> None:
        event = self.event
        event.input, event.output, event.error, event.extra = None, ABSENT, None, {}

    def dump(self) -> dict[str, Any]:
        stored = {
            _STORED_NAMES.get(each.name, each.name): value
            for each in fields(self)
            if (value := getattr(self, each.name)) or each.name in _REQUIRED
        }
        return stored | {"event": self.event.to_wire()}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Operation":
        op = cls(**{_FIELD_NAMES.get(name, name): value for name, value in stored.items()})
        op.event = Event(**stored["event"])
        return op
