"""Attach an adapter to each supported framework, now or when the program imports it."""

import importlib
import sys
from typing import Final

from calldebug._client import is_on
from calldebug._imports import when_imported
from calldebug._warn import warn_once

# Importing a framework that the program doesn't use would cost it seconds, so each adapter waits
# for a module. The attribute tells the framework from a program's own `agents.py`.
_waiting: Final = {
    "agents": ("RunContextWrapper", "the OpenAI Agents SDK", "calldebug._adapters.openai_agents"),
    "mcp": ("ClientSession", "the MCP client", "calldebug._adapters.mcp_client"),
    "langchain_core.tracers.context": ("__name__", "LangChain", "calldebug._adapters.langchain"),
}


def instrument() -> None:
    """Report the runs and calls of the OpenAI Agents SDK, LangChain and the MCP client."""
    # Even while reporting is off, as the program may load its .env file after this.
    for module in list(_waiting):
        when_imported(module, _attach)


def _attach(module: str) -> None:
    if (entry := _waiting.pop(module, None)) is None:
        return
    required_attribute, framework, adapter = entry
    if not hasattr(sys.modules.get(module), required_attribute):
        return
    try:
        importlib.import_module(adapter).install()
    except Exception as error:
        if not is_on():
            return
        warn_once(
            adapter,
            f"{framework} is not reported, as this version of `{module}` is not one that "
            f"calldebug knows ({type(error).__name__}: {error}). Upgrade both",
        )
