"""Report what an agent does to a calldebug bot."""

# `calldebug hook` starts once for every step of a coding agent, so importing this package loads
# nothing, not even `typing`. Each name is loaded when it is first used.
TYPE_CHECKING = False

__all__ = ["call", "configure", "emit", "flush", "instrument", "run", "tool", "watch"]

_HOMES = {
    "call": "_spans",
    "configure": "_client",
    "emit": "_client",
    "flush": "_client",
    "instrument": "_adapters.instrument",
    "run": "_spans",
    "tool": "_spans",
    "watch": "_streams.watch",
}

if TYPE_CHECKING:
    from calldebug._adapters.instrument import instrument
    from calldebug._client import configure, emit, flush
    from calldebug._spans import call, run, tool
    from calldebug._streams.watch import watch
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'calldebug' has no attribute {name!r}")
        home = __import__(f"calldebug.{_HOMES[name]}", fromlist=[name])
        globals()[name] = value = getattr(home, name)
        return value

    def __dir__():
        return __all__


del TYPE_CHECKING
