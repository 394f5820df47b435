"""Report the client's problems: one line on stderr for each distinct problem."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")

said: set[str] = set()


def warn_once(topic: str, text: str) -> bool:
    """Print this unless its topic has come up before. Returns whether it was printed."""
    # Not `warnings`, which a filter turns into an exception, nor `logging`, which may be on stdout.
    if topic in said:
        return False
    said.add(topic)
    printable = "".join(character if character.isprintable() else " " for character in text)
    with contextlib.suppress(Exception):  # stderr may be closed, or None
        sys.stderr.write(f"calldebug: {printable}\n")
    return True


def never_raises(function: Callable[_P, _R]) -> Callable[_P, _R | None]:
    """For code that reads a framework's objects: an exception becomes a warning, and None."""

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            warn_once(
                function.__module__,
                f"some events are missing: {function.__module__}.{function.__name__} raised "
                f"{type(error).__name__}. Upgrade calldebug and the agent's framework",
            )
            return None

    return wrapper
