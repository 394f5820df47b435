"""Runs and calls: a start event, a scope for what happens inside, and an end event."""

import functools
import inspect
import time
from collections.abc import Callable
from typing import Any, Final, ParamSpec, Self, TypeVar, cast

from calldebug._client import OUTSIDE, Scope, is_on, new_id, scope, submit
from calldebug._event import ABSENT

_P = ParamSpec("_P")
_R = TypeVar("_R")

_END_FIELDS: Final = ("status", "duration_ms")


class Span:
    """A run or a call. Set `output`, `error`, `usage` or `links` before it ends."""

    __slots__ = (
        "_ending", "_fields", "_layer", "_outer", "_restore", "_started",
        "error", "inner", "links", "output", "usage",
    )  # fmt: skip

    def __init__(self, kind: str, name: str, fields: dict[str, Any], layer: str = "hand") -> None:
        self.output: Any = fields.pop("output", ABSENT)
        self.error: Any = fields.pop("error", None)
        self.usage: dict[str, Any] | None = fields.pop("usage", None)
        self.links: Any = fields.pop("links", None)
        self.inner = OUTSIDE
        self._ending = {key: fields.pop(key) for key in _END_FIELDS if key in fields}
        self._fields = {"kind": kind, "name": name, **fields}
        self._layer = layer
        self._outer = self._restore = OUTSIDE
        self._started: float | None = None

    def start(self, outer: Scope) -> Self:
        """Report the start, and work out `inner`. The current scope is left as it is."""
        fields = self._fields
        name = fields["name"]
        run_id = fields.get("run_id") or outer.run_id
        if run_id != outer.run_id:
            outer = Scope(project=outer.project)
        project = fields.get("project") or outer.project
        if fields["kind"] == "run" and outer.run_id is None:
            outer = Scope(run_id or new_id(), None, fields.get("agent") or name, project)
            self.inner = outer
        else:
            if fields["kind"] == "run":
                fields["kind"] = "agent_call"
            kind = fields["kind"]
            fields["call_id"] = call_id = fields.get("call_id") or new_id()
            agent = name if kind == "agent_call" else fields.get("agent") or outer.agent
            self.inner = Scope(run_id, call_id, agent, project, kind, name, self._layer)
        fields.pop("run_id", None)
        self._outer = outer._replace(run_id=self.inner.run_id)
        opening = {**fields, "status": "running"}
        if self.links:
            opening["links"] = self.links
        submit(opening, self._outer)
        for key in ("input", "time", "event_id"):
            fields.pop(key, None)
        self._started = time.perf_counter()
        return self

    def end(self, raised: BaseException | None = None, **fields: Any) -> None:
        """Report the end, once."""
        if self._started is None:
            return
        elapsed_ms = round((time.perf_counter() - self._started) * 1000, 3)
        self._started = None
        event = {**self._fields, "duration_ms": elapsed_ms, **self._ending, **fields}
        if event["kind"] == "run":
            event["kind"] = "digest"
        for key in ("error", "usage", "links"):
            if (value := getattr(self, key)) is not None:
                event[key] = value
        if isinstance(raised, SystemExit) and not raised.code:
            raised = None
        if isinstance(raised, Exception | SystemExit):
            event.update(status="error", error=raised)
        elif raised is not None:
            event["status"] = "cancelled"
        if self.output is not ABSENT:
            # With no status stated, the bot also sees the failure in an MCP result.
            event["output"] = self.output
        elif self.error is None:
            event.setdefault("status", "ok")
        submit(event, self._outer)

    def __enter__(self) -> Self:
        if is_on():
            outer = scope.get()
            self.start(outer)
            self._restore = outer
            scope.set(self.inner)
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        # Not ContextVar.reset, which raises when a generator is closed from another context.
        if scope.get() is self.inner and self._started is not None:
            scope.set(self._restore)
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
        outer = scope.get()
        return not is_on() or (outer.name == name and outer.layer != "decorator")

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
