"""The few words that stand for a call in a line: its telling argument, and why it failed."""

import json
import re
from itertools import islice
from typing import Any

from calldebug._event import Event
from domain.colours import without_colours

_LENGTH = 80
_SCANNED = 2000
# In the order in which they tell one call from another.
_TELLING_KEYS = (
    "command", "cmd", "query", "q", "sql", "pattern", "file_path", "path", "url", "uri",
    "description", "title", "name", "id", "input", "prompt", "message", "text",
)  # fmt: skip
# An API's "errors" say more than the "message" above them.
_CAUSE_KEYS = (
    "errors",
    "message",
    "error",
    "stderr",
    "detail",
    "content",
    "text",
    "result",
    "output",
)
_LEADING_CD = re.compile(r"\Acd \S+ (?:&&|;) ")


def telling_argument(event: Event) -> str:
    return _shortened(_LEADING_CD.sub("", _argument(event.input, depth=3)))


def failure_cause(event: Event) -> str:
    """The last line of the error, since that is where tracebacks and test runs put the cause."""
    if event.status != "error":
        return ""
    text = _text(event.error, depth=6) or _text(event.output, depth=8)
    lines = without_colours(text[-_SCANNED:]).strip().splitlines()
    cause = next((line for line in reversed(lines) if any(map(str.isalnum, line))), "")
    named = event.error if isinstance(event.error, dict) else {}
    kind = _text(named.get("type") or named.get("code"), depth=0)[:_LENGTH]
    if kind and len(lines) <= 1 and kind not in cause:  # a KeyError's message is only the key
        cause = f"{kind}: {cause}" if cause else kind
    return _shortened(cause)


def _argument(value: Any, depth: int) -> str:
    if isinstance(value, str):
        if depth and (inner := _decoded(value)):
            return _argument(inner, depth - 1)
        return value if len(value) <= _SCANNED else f"{value[:_LENGTH]}…{value[-_LENGTH:]}"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    if not depth or not isinstance(value, dict | list):
        return ""
    if isinstance(value, list):
        return " ".join(filter(None, (_argument(item, depth - 1) for item in value[:6])))
    for key in (*_TELLING_KEYS, *islice(value, 8)):
        if key in value and (found := _argument(value[key], depth - 1)):
            return f"{key[:_LENGTH]}: {found}" if found.isdigit() else found
    return ""


def _text(value: Any, depth: int) -> str:
    if isinstance(value, str) and depth and (inner := _text(_decoded(value), depth - 1)):
        return inner
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        return str(value)
    if not depth or not isinstance(value, dict | list):
        return ""
    parts = value[:8] if isinstance(value, list) else [value.get(key) for key in _CAUSE_KEYS]
    return next(filter(None, (_text(part, depth - 1) for part in parts)), "")


def _decoded(text: str) -> Any:
    """The object that a short text holds as JSON, or None."""
    try:
        return json.loads(text) if text.startswith("{") and len(text) < _SCANNED else None
    except (ValueError, RecursionError):
        return None


def _shortened(text: str) -> str:
    """Both ends stay: a path or a command says most at its end."""
    text = " ".join(text.split())
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in without_colours(text))
    return text if len(text) <= _LENGTH else f"{text[: _LENGTH // 2]}…{text[1 - _LENGTH // 2 :]}"
