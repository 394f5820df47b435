"""Register the tools with the official MCP server."""

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from formatters.paths import PathError
from handlers.mcp.tools import Tools, answer
from handlers.views.runs import NothingToCompare
from store.db.database import StoreUnavailable
from store.read.lists import NoNumber
from store.read.reader import Reader

_INSTRUCTIONS = (
    "calldebug records what the user's AI agents did: runs, tool calls, prompts and errors. "
    'To find why a run failed: get("last-failed"), then diff to see what changed since the last '
    "good run, then get the steps that those point to. Many bad runs have no failed call."
)
_READ_ONLY = ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False)


def build_server(reading: Callable[[], AbstractContextManager[Reader]], version: str) -> MCPServer:
    """`reading` opens the store for each call, since the bot may start or upgrade it meanwhile."""
    server = MCPServer("calldebug", instructions=_INSTRUCTIONS, version=version, log_level="ERROR")
    tools = Tools(reading)
    for tool in (tools.list_runs, tools.list_issues, tools.get, tools.find, tools.diff):
        server.add_tool(
            _with_tool_errors(tool),
            description=inspect.getdoc(tool),
            annotations=_READ_ONLY,
            structured_output=False,
        )
    return server


def _with_tool_errors(tool: Callable[..., str]) -> Callable[..., str]:
    @functools.wraps(tool)
    def call(**arguments: Any) -> str:
        try:
            return tool(**arguments)
        except (NoNumber, NothingToCompare, StoreUnavailable) as error:
            raise ToolError(str(error)) from None
        except PathError as error:  # it may quote the payload's keys
            raise ToolError(answer("That path matches nothing.", str(error))) from None

    return call
