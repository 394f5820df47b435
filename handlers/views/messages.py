"""An outgoing message and its buttons. Button data holds only numbers, so it survives a restart."""

import enum
import ipaddress
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from domain.runs import Run

ROW = 4  # buttons under a message of a run or a call
_MOST_LINKS = 6
_LONGEST_URL = 1000  # all of a message's buttons share about ten kilobytes


@dataclass(frozen=True)
class Button:
    label: str
    data: str | None = None
    url: str | None = None


Keyboard = list[list[Button]]


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes = field(repr=False)
    is_photo: bool = False


@dataclass(frozen=True)
class Outgoing:
    html: str  # with an attachment, its caption of at most 1,024 characters
    buttons: Keyboard = field(default_factory=list)
    attachment: Attachment | None = None
    rings: bool = False
    edits: int | None = None  # the id of the message that this replaces


class DeliveryButton(enum.StrEnum):
    """The letters of buttons under deliveries. Old messages stay, so never reuse a letter."""

    GET = "g"  # number
    FULL = "y"  # number
    IMAGE = "i"  # number
    FOLD = "f"  # first event, last event, which (a `Folded`), offset
    CARD = "c"  # run
    ERRORS = "e"  # run, offset
    STEPS = "l"  # run, offset
    STEPS_AROUND = "b"  # the number of the step to show them around
    WHY = "w"  # number
    PROMPT = "p"  # number
    ORIGINS = "n"  # number
    MORE = "o"  # number
    COMPARE = "d"  # run
    SLOWEST = "s"  # run, offset
    TIMELINE = "t"  # run
    FULL_RUN = "r"  # run
    MARKDOWN = "m"  # run
    MUTE_RUN = "u"  # run, 1 to mute or 0 to unmute
    ISSUE = "j"  # issue
    STOP = "x"  # run
    LEVEL_RUNS = "z"
    RUNS_LIKE = "v"  # run, 0 for those of its session, 1 of its user or 2 of its release


class ReplyButton(enum.StrEnum):
    """The letters of buttons under replies: capitals, which `DeliveryButton` doesn't use.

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
    CHATS = "H"  # offset
    REMOVE_CHAT = "Y"  # chat, thread
    STOP = "O"  # run
    ISSUES = "I"  # offset
    ISSUE = "J"  # issue
    ISSUE_STATE = "Z"  # issue, the index of the new state


class Folded(enum.IntEnum):
    """Which of the calls in its range of events a folded message stands for."""

    EVERYTHING = 0
    FAILURES = 1
    DIGESTS_AND_ALERTS = 2


def button(label: str, action: enum.StrEnum, *numbers: int) -> Button:
    """Make a button from an `DeliveryButton` or a `ReplyButton` and its numbers."""
    return Button(label, data=":".join([action, *(str(int(number)) for number in numbers)]))


def read_button(data: str) -> tuple[str, list[int]]:
    """Return a button's letter and numbers. The letter is empty if the data is malformed."""
    # Anyone can make the data up, and its numbers must fit both databases' integers.
    if not re.fullmatch("[A-Za-z](:-?[0-9]{1,15})*", data):
        return "", []
    letter, *numbers = data.split(":")
    return letter, [int(number) for number in numbers]


def key_of(hex_digest: str) -> int:
    """Shorten a hash to a number that fits a button."""
    return int(hex_digest[:12], 16)


def in_rows(buttons: Sequence[Button], width: int = 3) -> Keyboard:
    """Split buttons into rows. A phone cuts off the labels of more than three."""
    return [list(buttons[start : start + width]) for start in range(0, len(buttons), width)]


def one_row(buttons: Sequence[Button], more: int | None = None) -> Keyboard:
    """Keep as many buttons as fit a row. With `more`, the last is More for that number."""
    if more is None:
        return in_rows(buttons[:ROW], ROW)
    return [[*buttons[: ROW - 1], button("More", DeliveryButton.MORE, more)]]


def run_buttons(run: Run, cut_call: int | None = None) -> list[Button]:
    """Return a run's buttons, the most useful first. `cut_call` is a digest that was shown cut."""
    steps = button("Steps", DeliveryButton.STEPS, run.number, 0)
    errors = (
        [button(f"Errors {run.failed}", DeliveryButton.ERRORS, run.number, 0)] if run.failed else []
    )
    compare = [button("Compare", DeliveryButton.COMPARE, run.number)] if run.number > 0 else []
    if run.status == "error":
        full = [button("Full", DeliveryButton.FULL_RUN, run.number)] if cut_call else []
        return [steps, *compare, *full, *errors]
    full = [button("Full", DeliveryButton.FULL, cut_call)] if cut_call else []
    return [steps, *errors, *full, *(compare if run.ended is not None else [])]


def stop_button(run: Run, tag: str = "") -> list[Button]:
    return [button(f"Stop{tag}", DeliveryButton.STOP, run.number)] if run.is_stoppable else []


def mute_button(run: Run, is_muted: bool) -> list[Button]:
    if run.ended is not None or run.number < 0:
        return []
    return [
        button(
            "Unmute run" if is_muted else "Mute run",
            DeliveryButton.MUTE_RUN,
            run.number,
            not is_muted,
        )
    ]


def link_buttons(links: Iterable[dict[str, str]]) -> list[Button]:
    """Make buttons of the links that Telegram accepts: a bad one fails the whole message."""
    usable = [link for link in links if is_button_url(link["url"])]
    return [
        Button(short_label(link["label"], 32) or "Link", url=link["url"])
        for link in usable[:_MOST_LINKS]
    ]


def is_button_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname or "", parts.port
        if ":" in host:
            ipaddress.ip_address(host)
    except ValueError:
        return False
    is_plain = url.isprintable() and " " not in url and len(url) <= _LONGEST_URL
    return is_plain and parts.scheme in ("http", "https") and "." in host.strip(".")


def short_label(text: str, limit: int) -> str:
    shown = " ".join("".join(char if char.isprintable() else " " for char in text[:200]).split())
    return shown if len(shown) <= limit else f"{shown[: limit - 1]}…"
