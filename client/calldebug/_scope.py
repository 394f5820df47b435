"""Where the running code is: in which run, and under which call."""

import sys
from contextvars import ContextVar
from types import FrameType
from typing import Any, Final, NamedTuple

from calldebug._history import History


class SpanInfo:
    """What the code inside a run or a call can know of it."""

    __slots__ = ("is_open", "kind", "layer", "mcp_result", "name", "restore")

    def __init__(self, kind: str, name: str, layer: str) -> None:
        self.kind = kind
        self.name = name
        self.layer = layer  # who reports it
        self.is_open = False
        self.mcp_result: Any = None  # whole, from below a framework that flattens it
        self.restore = OUTSIDE


class Scope(NamedTuple):
    """What an event inherits from the run or call that it happens in."""

    run_id: str | None = None
    parent_id: str | None = None
    agent: str | None = None
    project: str | None = None
    history: History | None = None
    process: int = 0  # a forked child inherits the scope too
    call: SpanInfo | None = None  # so that a lower layer doesn't report it again

    def without_call(self) -> "Scope":
        """The same place, for code whose own calls are new ones."""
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
