"""Report what an agent does to a calldebug bot."""

import _thread
import os
import sys

# `calldebug hook` starts once for every step of a coding agent, so importing this package loads
# nothing new, not even `typing`. Each name is loaded when it is first used.
TYPE_CHECKING = False

__all__ = ["Stopped", "call", "configure", "emit", "flush", "instrument", "run", "tool", "watch"]

_MODULES = {
    "call": "_spans",
    "configure": "_client",
    "emit": "_client",
    "flush": "_client",
    "instrument": "_adapters.instrument",
    "run": "_spans",
    "tool": "_tool",
    "watch": "_watch",
}


class Stopped(BaseException):
    """An owner stopped this run from the chat. `except Exception` doesn't catch it."""


if TYPE_CHECKING:
    from calldebug._adapters.instrument import instrument
    from calldebug._client import configure, emit, flush
    from calldebug._spans import call, run
    from calldebug._tool import tool
    from calldebug._watch import watch
else:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'calldebug' has no attribute {name!r}")
        globals()[name] = value = getattr(_import(_MODULES[name]), name)
        return value

    def __dir__():
        return __all__


_imports_running: list[str] = []


def _import(name: str) -> object:
    """Import a module of this package, in a way that survives a fork by another thread."""
    _imports_running.append(name)
    try:
        return __import__(f"calldebug.{name}", fromlist=["*"])
    finally:
        _imports_running.remove(name)


def _forget_unfinished_imports() -> None:
    """In a forked child, their thread is gone, and importing them again would wait for ever."""
    if not _imports_running:
        return
    locks = getattr(sys.modules["_frozen_importlib"], "_module_locks", {})
    for name, lock in list(locks.items()):
        if getattr(lock(), "owner", None) not in (None, _thread.get_ident()):
            del locks[name]
            sys.modules.pop(name, None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_unfinished_imports)

del TYPE_CHECKING
