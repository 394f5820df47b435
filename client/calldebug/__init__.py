"""Report what an agent does to a calldebug bot."""

import _thread
import os
import sys

# `calldebug hook` starts once for every step of a coding agent, so importing this package loads
# nothing new, not even `typing`. Each name is loaded when it is first used.
TYPE_CHECKING = False

__all__ = ["call", "configure", "emit", "flush", "instrument", "run", "tool", "watch"]

_HOMES = {
    "call": "_spans",
    "configure": "_client",
    "emit": "_client",
    "flush": "_client",
    "instrument": "_adapters.instrument",
    "run": "_spans",
    "tool": "_tool",
    "watch": "_streams.watch",
}

if TYPE_CHECKING:
    from calldebug._adapters.instrument import instrument
    from calldebug._client import configure, emit, flush
    from calldebug._spans import call, run
    from calldebug._streams.watch import watch
    from calldebug._tool import tool
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'calldebug' has no attribute {name!r}")
        with _importing:
            home = __import__(f"calldebug.{_HOMES[name]}", fromlist=[name])
        globals()[name] = value = getattr(home, name)
        return value

    def __dir__():
        return __all__

    # A child that is forked in mid-import would wait for ever for that module, so a fork waits.
    _importing = _thread.RLock()
    # Python has listed its fork handlers by then. A module that registers its own meanwhile will
    # still release its lock after this fork, so that lock is taken here.
    _FORK_LOCKS = {"calldebug._client": "fork_lock", "logging": "_lock"}

    def _before_fork():
        late = [pair for pair in _FORK_LOCKS.items() if not _fork_lock(*pair)]
        _importing.acquire(timeout=5)
        for pair in late:
            if lock := _fork_lock(*pair):
                lock.acquire(timeout=5)

    def _fork_lock(module, name):
        return getattr(sys.modules.get(module), name, None)

    def _after_fork():
        try:
            _importing.release()
        except RuntimeError:  # the wait ran out
            return

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
        )


del TYPE_CHECKING
