"""Attach the adapters and the recorder, each when the program imports the library that it hooks.

Under `calldebug-bot run`, every Python process loads this file, so it imports almost nothing.
"""

import os
import sys

import calldebug
from calldebug._imports import when_imported

# For each module: an attribute that tells it from a program's own file of that name, what it is
# called, and our function that hooks it.
_waiting = {
    "agents": ("RunContextWrapper", "the OpenAI Agents SDK", "_adapters.openai_agents:install"),
    "mcp": ("ClientSession", "the MCP client", "_adapters.mcp_client:install"),
    "langchain_core.tracers.context": ("__name__", "LangChain", "_adapters.langchain:install"),
    "httpx": ("Client", "httpx", "_recording.http_clients:wrap_httpx"),
    "httpx2": ("Client", "httpx2", "_recording.http_clients:wrap_httpx2"),
    "aiohttp": ("ClientSession", "aiohttp", "_recording.http_clients:wrap_aiohttp"),
    "opentelemetry.exporter.otlp.proto.http.trace_exporter": (
        "OTLPSpanExporter",
        "OpenTelemetry's exporter",
        "_recording.http_clients:note_trace_exporters",
    ),
}


def instrument() -> None:
    """Record model requests, and report the OpenAI Agents SDK, LangChain and the MCP client."""
    # Even while reporting is off, as the program may load its .env file after this.
    attach_all()
    if "CALL_COMMAND_ID" not in os.environ:  # otherwise `run` says it, once for all processes
        from calldebug._client import expect_events

        expect_events()


def attach_all() -> None:
    for module in list(_waiting):
        when_imported(module, _attach)


def _attach(module: str) -> None:
    if (entry := _waiting.pop(module, None)) is None:
        return
    required_attribute, library, hook = entry
    if not hasattr(sys.modules.get(module), required_attribute):
        return
    our_module, _, function = hook.partition(":")
    try:
        getattr(calldebug._import(our_module), function)()
    except Exception as error:
        from calldebug._client import is_on
        from calldebug._warn import warn_once

        if is_on():
            warn_once(
                hook,
                f"{library} is not reported, as this version of `{module}` is not "
                f"supported ({type(error).__name__}: {error}). Upgrade both",
            )
