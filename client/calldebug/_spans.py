"""Runs and calls: a start event, a scope for what happens inside, and an end event."""

import functools
import inspect
import time
from collections.abc import Callable
from typing import Any, Final, ParamSpec, Self, TypeVar, cast

from calldebug._client import current_scope, is_on, milliseconds_since, new_id, submit
from calldebug._event import ABSENT
from calldebug._scope import OUTSIDE, Block, Scope, scope

_P = ParamSpec("_P")
_R = TypeVar("_R")

BY_HAND: Final = "hand"


class Span(Block):
    """A run or a call. Set `output`, `error`, `usage` or `links` before it ends."""

    __slots__ = (
        "_fields", "_outer", "_started", "_stated_end",
        "error", "inner", "links", "output", "usage",
    )  # fmt: skip

    def __init__(self, kind: str, name: str, fields: dict[str, Any], layer: str = BY_HAND) -> None:
        super().__init__(fields.pop("kind", kind), name, layer)
        self.output: Any = fields.pop("output", ABSENT)
        self.error: Any = fields.pop("error", None)
        self.usage: dict[str, Any] | None = fields.pop("usage", None)
        self.links: Any = fields.pop("links", None)
        self.inner = self._outer = OUTSIDE
        self._stated_end = fields.pop("status", None), fields.pop("duration_ms", None)
        self._fields = fields
        self._started = 0.0

    def start(self, outer: Scope) -> Self:
        """Report the start, and work out `inner`. The current scope is left as it is."""
        fields = self._fields
        project = fields.get("project") or outer.project
        run_id = fields.pop("run_id", None) or outer.run_id
        is_root = self.kind == "run" and (run_id is None or run_id != outer.run_id)
        if is_root:
            agent = fields.get("agent") or self.name
            outer = self.inner = Scope(run_id or new_id(), None, agent, project)
        else:
            if run_id != outer.run_id:
                outer = Scope(run_id, project=project)
            if self.kind == "run":
                self.kind = "agent_call"
            fields["call_id"] = call_id = fields.get("call_id") or new_id()
            agent = self.name if self.kind == "agent_call" else fields.get("agent") or outer.agent
            self.inner = Scope(run_id, call_id, agent, project, self)
        self._outer = outer
        fields["kind"] = self.kind
        fields["name"] = self.name
        opening = {**fields, "status": "running"}
        if self.links is not None:
            opening["links"] = self.links
        submit(opening, outer)
        for key in ("input", "time", "event_id"):
            fields.pop(key, None)
        self._started = time.perf_counter()
        self.is_open = True
        return self

    def end(self, raised: BaseException | None = None, **fields: Any) -> None:
        """Report the end, once."""
        if not self.is_open:
            return
        status, duration_ms = self._stated_end
        if duration_ms is None:
            duration_ms = milliseconds_since(self._started)
        self.is_open = False
        error, output = self.error, self.output
        if self.mcp_result is not None and (output is ABSENT or self.layer != BY_HAND):
            output = self.mcp_result
        if isinstance(raised, Exception) or (isinstance(raised, SystemExit) and raised.code):
            status, error = "error", raised
        elif raised is not None and not isinstance(raised, SystemExit):
            status = "cancelled"
        elif output is ABSENT and error is None:
            # Otherwise the bot works the status out, and sees the failure in an MCP result too.
            status = status or "ok"
        event = {**self._fields, **fields, "duration_ms": duration_ms}
        if self.kind == "run":
            event["kind"] = fields.get("kind", "digest")
        if output is not ABSENT:
            event["output"] = output
        stated = ("status", status), ("error", error), ("usage", self.usage), ("links", self.links)
        for key, value in stated:
            if value is not None:
                event[key] = value
        submit(event, self._outer)
        # A cycle through `inner` would keep the agent's payloads until the next collection.
        self.inner = OUTSIDE

    def pause(self, need: str, details: Any) -> None:
        """End a run that stops for a person. It has no answer, so it gets no digest."""
        submit({"kind": "attention", "name": need, "input": details}, self.inner)
        self.output = "Paused for a person. Resuming it starts a new run."
        self.end(kind=self.kind, status="cancelled")

    def __enter__(self) -> Self:
        if is_on():
            self.restore = scope.get()
            scope.set(self.start(current_scope()).inner)
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        if not self.is_open:
            return
        # Not ContextVar.reset, which raises when a generator is closed from another context.
        current = scope.get()
        while current is not self.inner and current.call is not None:
            current = current.call.restore  # a call that a suspended generator left open
        if current is self.inner:
            scope.set(self.restore)
        self.end(raised)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, raised: BaseException | None, trace: object) -> None:
        self.__exit__(kind, raised, trace)


def run(name: str, **fields: Any) -> Span:
    """Report an agent's run, whose `output` is the digest. Inside a run, it is an agent call."""
    return Span("run", name, fields)


def call(name: str, **fields: Any) -> Span:
    """Report a tool call, or with `server` an MCP call."""
    return Span("mcp_call" if fields.get("server") else "tool_call", name, fields)


def tool(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Report each call of this function, sync or async, with its arguments and its result."""
    name = getattr(function, "__name__", type(function).__name__)

    def is_silent() -> bool:
        if not is_on():
            return True
        above = current_scope().call
        return above is not None and above.name == name and above.layer != "decorator"

    def span(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Span:
        return Span("tool_call", name, {"input": _arguments(function, args, kwargs)}, "decorator")

    @functools.wraps(function)
    def reported(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if is_silent():
            return function(*args, **kwargs)
        with span(args, kwargs) as this:
            this.output = result = function(*args, **kwargs)
        return result

    @functools.wraps(function)
    async def reported_async(*args: Any, **kwargs: Any) -> Any:
        if is_silent():
            return await cast(Any, function)(*args, **kwargs)
        with span(args, kwargs) as this:
            this.output = result = await cast(Any, function)(*args, **kwargs)
        return result

    if inspect.iscoroutinefunction(function):
        return cast(Callable[_P, _R], reported_async)
    return reported


def _arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    try:
        named = inspect.signature(function).bind(*args, **kwargs).arguments
    except (TypeError, ValueError):  # the call itself will say what is wrong, if anything is
        return {"args": args, **kwargs}
    return {name: value for name, value in named.items() if name not in ("self", "cls")}
