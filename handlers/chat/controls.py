"""The buttons under replies. Those under deliveries are in `handlers.views.buttons`."""

import enum


class Control(enum.StrEnum):
    """Capitals, which no `Action` uses. Old messages stay, so a letter keeps its meaning.

    The first six do what the action of the same letter does, but in their own message.
    """

    FOLD = "F"
    CARD = "C"
    ERRORS = "E"
    STEPS = "L"
    SLOWEST = "S"
    GET = "G"
    STEPS_FROM = "T"  # run, the step to go on from or 0 for an end, 1 to go back or else 0
    RUNS = "R"  # offset
    FAILURES = "X"  # the number to list below, or 0
    NAMED_RUNS = "U"  # the key of a project or a name, offset
    NAMED_FAILURES = "N"  # that key, the number to list below
    FIND = "Q"  # the search's key, the event to look below or the step to look after
    LEVEL = "V"  # its place in LEVELS
    CONFIRM = "K"  # the key of a command that waits
    PEOPLE = "P"  # offset
    REVOKE = "D"  # user
    WITHDRAW = "W"  # an invite's key


def key_of(hex_digest: str) -> int:
    """Enough of a hash to name something in a button."""
    return int(hex_digest[:12], 16)
