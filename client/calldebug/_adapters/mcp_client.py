"""The MCP Python client: each tool call, on any transport."""

import functools
import re
import sys
import weakref
from collections.abc import Awaitable, Callable
from typing import Any, Final

from calldebug._client import adapters_are_on, current_scope, submit
from calldebug._scope import Scope, SpanInfo, UseScope
from calldebug._spans import MANUAL, Span
from calldebug._warn import never_raises

_CallTool = Callable[..., Awaitable[Any]]
_OUR_PROXY: Final = re.compile(r"\bcalldebug(\.exe)? mcp ")
_MOST_TASKS: Final = 1000  # whose outcome a session has not asked for
# The calls that a server will finish later, by session and task id.
_tasks: Final[weakref.WeakKeyDictionary[Any, dict[str, Span]]] = weakref.WeakKeyDictionary()


def install() -> None:
    # Not imported at the top: the Agents SDK's adapter needs this module, with or without `mcp`.
    session = sys.modules["mcp"].ClientSession
    session.call_tool = _reported(session.call_tool, is_lowest=True)
    if send_request := getattr(session, "send_request", None):
        session.send_request = _tracking_tasks(send_request)
    # One call of Client, which came with mcp 2, can take the session several round trips.
    if client := getattr(sys.modules["mcp"], "Client", None):
        client.call_tool = _reported(client.call_tool, is_lowest=False)
    stdio = sys.modules.get("mcp.client.stdio")
    if spawn := getattr(stdio, "_create_platform_compatible_process", None):
        stdio._create_platform_compatible_process = _silencing_our_proxy(spawn)  # type: ignore[union-attr]


def _silencing_our_proxy(spawn: _CallTool) -> _CallTool:
    """Tell `calldebug mcp` not to report: this process does, and it also knows each call's run."""

    @functools.wraps(spawn)
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        words = [kwargs.get("command"), *(kwargs.get("args") or ())]
        if _OUR_PROXY.search(" ".join(map(str, words))) and kwargs.get("env") and adapters_are_on():
            kwargs["env"] = {**kwargs["env"], "CALL_MCP_CLIENT_REPORTS": "1"}
        return await spawn(*args, **kwargs)

    return wrapper


@never_raises
def server_name(session: Any) -> str | None:
    """What the server calls itself."""
    try:
        return str(session.server_info.name)
    except (AttributeError, RuntimeError):  # it hasn't said, or isn't connected
        return None


def _reported(call_tool: _CallTool, *, is_lowest: bool) -> Any:
    async def call_under(outer: Scope, *args: Any, **kwargs: Any) -> Any:
        # A server in this process inherits the scope, and its own calls are new ones.
        with UseScope(outer.without_call() if is_lowest else outer):
            return await call_tool(*args, **kwargs)

    @functools.wraps(call_tool)
    async def reported(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not adapters_are_on():
            return await call_tool(self, *args, **kwargs)
        given = dict(zip(("name", "arguments"), args, strict=False)) | kwargs
        name = given.get("name", "")
        outer = current_scope()
        above = outer.call
        if above is None or not above.is_open or not _is_same_call(above, name):
            fields = {"server": server_name(self), "input": given.get("arguments") or {}}
            span = Span("mcp_call", name, fields, "mcp").start(outer)
            try:
                result = await call_under(span.inner, self, *args, **kwargs)
            except BaseException as error:
                span.end(error)
                raise
            _end_or_await_task(self, span, result)
            return result
        above.mcp_result = None
        above.mcp_result = result = await call_under(outer, self, *args, **kwargs)
        return result

    return reported


@never_raises
def _end_or_await_task(session: Any, span: Span, result: Any) -> None:
    kind = getattr(result, "result_type", None) or "complete"
    if kind == "task" and (task_id := _as_json(result).get("taskId")):
        submit({"kind": "note", "name": "handed to a task", "input": result}, span.inner)
        waiting = _tasks.setdefault(session, {})
        waiting[task_id] = span
        if len(waiting) > _MOST_TASKS:
            del waiting[next(iter(waiting))]
        return
    span.mcp_result = result
    if kind != "complete":  # the server wants more input, say, and the next try is a new call
        span.status = "cancelled"
    span.end()


def _tracking_tasks(send_request: _CallTool) -> Any:
    @functools.wraps(send_request)
    async def wrapper(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        result = await send_request(self, request, *args, **kwargs)
        if _tasks and self in _tasks:
            _track_task(_tasks[self], request, result)
        return result

    return wrapper


@never_raises
def _track_task(waiting: dict[str, Span], request: Any, result: Any) -> None:
    if request.method not in ("tasks/get", "tasks/cancel"):
        return
    task_id, task = _as_json(request)["params"].get("taskId"), _as_json(result)
    status = "cancelled" if request.method == "tasks/cancel" else task.get("status")
    if status not in ("completed", "failed", "cancelled") or task_id not in waiting:
        return
    span = waiting.pop(task_id)
    if status == "failed":
        span.error = task.get("error") or task.get("statusMessage") or "The task failed."
    elif status == "cancelled":
        span.status = status
    else:
        span.mcp_result = task.get("result")
    span.end()


def _as_json(model: Any) -> Any:
    return model.model_dump(by_alias=True, exclude_none=True)


def _is_same_call(above: SpanInfo, name: str) -> bool:
    # A framework may show the model the tool under another name.
    return above.kind == "mcp_call" and (above.name == name or above.layer not in (MANUAL, "mcp"))
