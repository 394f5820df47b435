"""Attach an adapter to each supported framework, now or when the program imports it."""

import importlib
import sys
from typing import Final

from calldebug._client import configure, state
from calldebug._imports import when_imported
from calldebug._warn import warn_once

# Importing a framework that the program doesn't use would cost it seconds, so each adapter waits
# for a module. The name in it tells the framework from a program's own `agents.py`.
_waiting: Final = {
    "agents": ("RunContextWrapper", "the OpenAI Agents SDK", "calldebug._adapters.openai_agents"),
    "mcp": ("ClientSession", "the MCP client", "calldebug._adapters.mcp_client"),
    "langchain_core.tracers.context": ("__name__", "LangChain", "calldebug._adapters.langchain"),
}


def instrument() -> None:
    """Report the runs and calls of the OpenAI Agents SDK, LangChain and the MCP client."""
    state.when_on = _attach_all
    if state.sender is None:
        configure(**state.overrides)
    else:
        _attach_all()


def _attach_all() -> None:
    state.when_on = None
    for module in list(_waiting):
        when_imported(module, _attach)


def _attach(module: str) -> None:
    if (entry := _waiting.pop(module, None)) is None:
        return
    telltale, framework, adapter = entry
    if not hasattr(sys.modules.get(module), telltale):
        return
    try:
        importlib.import_module(adapter).install()
    except Exception as error:
        warn_once(
            adapter,
            f"{framework} is not reported, as this version of `{module}` is not one that "
            f"calldebug knows ({type(error).__name__}: {error}). Upgrade both",
        )
