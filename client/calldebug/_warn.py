"""The client's only voice: one line on stderr for each distinct problem."""

import contextlib
import sys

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
