"""Work with the modules that the program imports, without importing them ourselves.

Under `calldebug-bot run`, every Python process loads this file, so it doesn't even import `typing`.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Final

_waiting: Final[dict[str, Callable[[str], object]]] = {}


def when_imported(module: str, attach: Callable[[str], object]) -> None:
    """Call `attach` with the module's name, now or at the end of its import."""
    if module in sys.modules:
        attach(module)
        return
    _waiting[module] = attach
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def unpatched(module: str, name: str) -> Any:
    """An attribute of a standard module, as it was before gevent or eventlet patched it."""
    if get_original := getattr(sys.modules.get("gevent.monkey"), "get_original", None):
        return get_original(module, name)
    original = getattr(sys.modules.get("eventlet.patcher"), "original", __import__)
    return getattr(original(module), name)


class _AttachingLoader:
    """Runs a module with its own loader, then attaches to it."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:
            module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if attach := _waiting.pop(module.__name__, None):
            attach(module.__name__)


class _Finder:
    def __init__(self) -> None:
        self._finding: set[str] = set()  # other import hooks ask every finder too

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting or name in self._finding:
            return None
        import importlib.util

        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _AttachingLoader(spec.loader)  # type: ignore[assignment]
        return spec


_finder: Final = _Finder()
