"""An exception as the bot is told of it: a type, a message and a traceback with every cause."""

import traceback
from pathlib import Path
from typing import Final

_OUR_FRAME: Final = f'File "{Path(__file__).parents[1] / "_"}'
_WIDEST_GROUP: Final = 100
# The limits leave room for the frames. A traceback repeats each message, so it needs less of it.
_LONGEST_MESSAGE: Final = 1_000_000
_LONGEST_ENTRY: Final = 10_000


def described(error: BaseException) -> dict[str, str]:
    cause = error
    while isinstance(cause, BaseExceptionGroup) and len(cause.exceptions) == 1:
        cause = cause.exceptions[0]  # a task group's own message says nothing
    try:
        message = str(cause)
    except Exception:
        message = "<unreadable message>"
    description = {"type": type(cause).__name__, "message": _cut(message, _LONGEST_MESSAGE)}
    if error.__traceback__ or error.__cause__ or isinstance(error, BaseExceptionGroup):
        whole = traceback.TracebackException.from_exception(error, max_group_width=_WIDEST_GROUP)
        description["traceback"] = "".join(map(_shown, whole.format()))
    return description


def _shown(entry: str) -> str:
    """One frame, heading or message of a traceback."""
    text = entry.lstrip(" |")
    if text.startswith(_OUR_FRAME):
        return ""
    if text.startswith('File "'):
        # The carets under a line of code point at nothing once a phone has wrapped it.
        return "".join(line for line in entry.splitlines(True) if line.strip(" |~^\n"))
    return _cut(entry, _LONGEST_ENTRY)


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    mark = f" ... {len(text) - limit} characters trimmed by the client ... "
    return text[: limit // 2] + mark + text[-limit // 2 :]
