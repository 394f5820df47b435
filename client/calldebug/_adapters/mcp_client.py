"""The MCP Python client: each tool call, on any transport."""

import functools
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import ClientSession

from calldebug._client import current_scope, is_on
from calldebug._scope import Block, Entered, Scope
from calldebug._spans import BY_HAND, Span
from calldebug._warn import shielded

_CallTool = Callable[..., Awaitable[Any]]


def install() -> None:
    ClientSession.call_tool = _reported(ClientSession.call_tool, is_lowest=True)  # type: ignore[method-assign]
    # One call of Client, which came with mcp 2, can take the session several round trips.
    if client := getattr(sys.modules["mcp"], "Client", None):
        client.call_tool = _reported(client.call_tool, is_lowest=False)


@shielded
def server_name(session: Any) -> str | None:
    """What the server calls itself."""
    try:
        return str(session.server_info.name)
    except (AttributeError, RuntimeError):  # it hasn't said, or isn't connected
        return None


def _reported(call_tool: _CallTool, *, is_lowest: bool) -> Any:
    async def call_under(outer: Scope, *args: Any, **kwargs: Any) -> Any:
        # A server in this process inherits the scope, and its own calls are new ones.
        with Entered(outer.past_the_call() if is_lowest else outer):
            return await call_tool(*args, **kwargs)

    @functools.wraps(call_tool)
    async def reported(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_on():
            return await call_tool(self, *args, **kwargs)
        given = dict(zip(("name", "arguments"), args, strict=False)) | kwargs
        name = given.get("name", "")
        outer = current_scope()
        above = outer.call
        if above is None or not above.is_open or not _is_same_call(above, name):
            fields = {"server": server_name(self), "input": given.get("arguments") or {}}
            with Span("mcp_call", name, fields, "mcp") as span:
                span.mcp_result = await call_under(span.inner, self, *args, **kwargs)
            return span.mcp_result
        above.mcp_result = None
        above.mcp_result = result = await call_under(outer, self, *args, **kwargs)
        return result

    return reported


def _is_same_call(above: Block, name: str) -> bool:
    # A framework may show the model the tool under another name.
    return above.kind == "mcp_call" and (above.name == name or above.layer not in (BY_HAND, "mcp"))
