"""Attach an adapter to each supported framework, now or when the program imports it."""

import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Final, cast

from calldebug._client import configure, state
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
        if module in sys.modules:
            _attach(module)
    if _waiting and _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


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


class _AttachingLoader:
    """Runs a module with its own loader, then attaches the adapter."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:
            module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _attach(module.__name__)


class _Finder:
    def __init__(self) -> None:
        self._finding: set[str] = set()  # other import hooks ask every finder too

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = cast(Any, _AttachingLoader(spec.loader))
        return spec


_finder: Final = _Finder()
