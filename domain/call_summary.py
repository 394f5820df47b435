"""Summarise a call for one line: its main argument, and why it failed."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from calldebug._event import Event
from calldebug._masking.colours import without_colours
from domain.failures import Failure
from domain.json_values import short_object

_LENGTH = 80
_SCANNED = 2000
# Those that best distinguish one call from another come first.
_MAIN_KEYS = (
    "command", "cmd", "query", "q", "sql", "pattern", "file_path", "path", "url", "uri",
    "description", "title", "name", "id", "input", "prompt", "message", "text",
)  # fmt: skip
_IDENTIFIER = re.compile(r"\S{3,200}")
_LEADING_CD = re.compile(r"\Acd \S+ (?:&&|;) ")


def main_argument(event: Event) -> str:
    if event.kind == "model_call":  # its input is a conversation
        return ""
    return _shortened(_LEADING_CD.sub("", _argument(event.input, depth=3)))


def identifiers(value: Any) -> list[str]:
    """Return the one-word arguments, such as ids and paths. Those with a digit come first."""
    words = [word for word in islice(_leaves(value, depth=4), 200) if _IDENTIFIER.fullmatch(word)]
    return sorted(dict.fromkeys(words), key=lambda word: not any(map(str.isdigit, word)))


def _leaves(value: Any, depth: int) -> Iterator[str]:
    value = (short_object(value, _SCANNED) or value) if isinstance(value, str) else value
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _leaves(member, depth - 1) if depth else ()
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def failure_cause(failure: Failure | None) -> str:
    return _shortened(failure.headline, tail=0) if failure else ""


def _argument(value: Any, depth: int) -> str:
    if isinstance(value, str):
        if depth and (inner := short_object(value, _SCANNED)):
            return _argument(inner, depth - 1)
        return value if len(value) <= _SCANNED else f"{value[:_LENGTH]}…{value[-_LENGTH:]}"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    if not depth or not isinstance(value, dict | list):
        return ""
    if isinstance(value, list):
        return " ".join(filter(None, (_argument(item, depth - 1) for item in value[:6])))
    for key in (*_MAIN_KEYS, *islice(value, 8)):
        if key in value and (found := _argument(value[key], depth - 1)):
            return f"{key[:_LENGTH]}: {found}" if found.isdigit() else found
    return ""


def _shortened(text: str, tail: int = _LENGTH // 2 - 1) -> str:
    """Cut the middle of a path or command, or with `tail=0` the end of a sentence."""
    text = " ".join(text.split())
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in without_colours(text))
    if len(text) <= _LENGTH:
        return text
    return f"{text[: _LENGTH - tail - 1]}…{text[len(text) - tail :]}"
