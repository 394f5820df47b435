"""The buttons under replies. Those under deliveries are in `handlers.views.buttons`."""

import enum
import re

_DATA = re.compile(r"([A-Za-z])((?::-?[0-9]{1,15}){0,4})")


class Control(enum.StrEnum):
    """Capitals, which no `Action` uses. Old messages stay, so a letter keeps its meaning.

    The first five do what the action of the same letter does, but in their own message.
    """

    FOLD = "F"
    CARD = "C"
    ERRORS = "E"
    CALLS = "L"
    SLOWEST = "S"
    RUNS = "R"  # offset
    FAILURES = "X"  # the number to list below, or 0
    FIND = "Q"  # the search's key, the event to look below
    LEVEL = "V"  # its place in LEVELS
    CONFIRM = "K"  # the key of a command that waits
    PEOPLE = "P"  # offset
    REVOKE = "D"  # user
    WITHDRAW = "W"  # an invite's key


def read_data(data: str) -> tuple[str, list[int]]:
    """A button's letter and numbers. Anyone can make data up; nonsense gives no letter."""
    found = _DATA.fullmatch(data)
    return (found[1], [int(part) for part in found[2].split(":")[1:]]) if found else ("", [])


def key_of(hex_digest: str) -> int:
    """Enough of a hash to name something in a button."""
    return int(hex_digest[:12], 16)
