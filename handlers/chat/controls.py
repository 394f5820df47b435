"""The buttons under replies. Those under deliveries are in `handlers.views.buttons`."""

import enum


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


def key_of(hex_digest: str) -> int:
    """Enough of a hash to name something in a button."""
    return int(hex_digest[:12], 16)
