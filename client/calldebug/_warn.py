"""The client's only voice: one line on stderr for each distinct problem."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")

said: set[str] = set()


def warn_once(topic: str, text: str) -> bool:
    """Say this unless its topic has come up before. Returns whether it was said."""
    # Not `warnings`, which a filter turns into an exception, nor `logging`, which may be on stdout.
    if topic in said:
        return False
    said.add(topic)
    printable = "".join(character if character.isprintable() else " " for character in text)
    with contextlib.suppress(Exception):  # stderr may be closed, or None
        sys.stderr.write(f"calldebug: {printable}\n")
    return True


def never_raises(observe: Callable[_P, _R]) -> Callable[_P, _R | None]:
    """For code that reads a framework's objects: a surprise is a warning, and the result None."""

    @functools.wraps(observe)
    def guarded(*args: _P.args, **kwargs: _P.kwargs) -> _R | None:
        try:
            return observe(*args, **kwargs)
        except Exception as error:
            warn_once(
                observe.__module__,
                f"some events are missing: {observe.__module__}.{observe.__name__} met "
                f"{type(error).__name__}. Upgrade calldebug and the agent's framework",
            )
            return None

    return guarded
