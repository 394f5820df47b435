"""`Convention`, a table that maps one convention's attributes to our fields."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from handlers.translators.otlp.operation import Operation, Role
from handlers.translators.otlp.spans import Span

Field = Literal[
    "agent", "tool", "call_id", "server", "model",
    "input", "output",  # of a tool or an agent
    "system", "prompt", "reply", "tools",  # of a model: its messages, and the tools on offer
    "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens",
    "reasoning_tokens", "cost_usd",
]  # fmt: skip
Fields = dict[Field, Any]


@dataclass(frozen=True)
class Convention:
    scope: str = ""  # it applies to the instrumentation scopes whose names start so
    # By an attribute and its value. The attribute "" stands for the first word of the span's name.
    roles: Mapping[str, Mapping[str, Role]] = field(default_factory=dict)
    keys: Mapping[Field, tuple[str, ...]] = field(default_factory=dict)  # the first present wins
    # For what a table can't say. It may change the fields, and the operation that they will fill.
    amend: Callable[[Span, Fields, Operation], None] | None = None


def field_of(value: Any, *path: str) -> Any:
    """Return a nested field, or None where the value has another shape."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
