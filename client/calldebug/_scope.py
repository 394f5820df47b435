"""Track which run and which call the running code is in."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType
from typing import Any, Final, NamedTuple

from calldebug._history import History


class SpanInfo:
    """The part of a `Span` that the code inside it can see."""

    __slots__ = ("find_function", "is_open", "kind", "layer", "mcp_result", "name", "restore")

    def __init__(self, kind: str, name: str, layer: str) -> None:
        self.kind = kind
        self.name = name
        self.layer = layer  # what reports it: an adapter, `@tool` or the program
        self.is_open = False
        self.mcp_result: Any = None  # the whole result, which a framework may flatten
        self.restore = OUTSIDE  # the scope to go back to
        # For a framework's tool: the Python function that it runs.
        self.find_function: Callable[[], Any] | None = None


class Scope(NamedTuple):
    """What an event inherits from the run or call that it happens in."""

    run_id: str | None = None
    parent_id: str | None = None
    agent: str | None = None
    project: str | None = None
    history: History | None = None
    process: int = 0  # a forked child inherits the scope too
    is_private: bool = False  # the framework was told to keep inputs and outputs out of traces
    call: SpanInfo | None = None  # so that a lower layer doesn't report it again

    def without_call(self) -> "Scope":
        """The same scope, for code whose calls must not be taken for the current call."""
        return self if self.call is None else Scope(*self[:-1])


OUTSIDE: Final = Scope()
scope: Final = ContextVar("calldebug_scope", default=OUTSIDE)
# The blocks that generators have open. A web framework may ask for each item from a new context.
in_generators: Final[dict[FrameType, list[Scope]]] = {}


def context_scope() -> Scope:
    """The context's scope, or else that of a generator that the running code was called from."""
    current = scope.get()
    if current is OUTSIDE and in_generators:
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            if scopes := in_generators.get(frame):
                return scopes[-1]
            frame = frame.f_back
    return current


class UseScope:
    """Makes a scope the current one for a `with` block."""

    __slots__ = ("_token",)

    def __init__(self, inner: Scope) -> None:
        self._token = scope.set(inner)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *raised: object) -> None:
        try:
            scope.reset(self._token)
        except ValueError:  # an abandoned task is closed from another context
            return
