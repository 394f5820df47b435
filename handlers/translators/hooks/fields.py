"""Read typed values from a coding agent's JSON, whose format may change at any time."""

from typing import Any

from calldebug._event import EventError, parse_event

Wire = dict[str, Any]

_LARGEST_AMOUNT = 1e14


def text(value: object) -> str | None:
    return value or None if isinstance(value, str) else None


def mapping(value: object) -> Wire:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Wire]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def amount(value: object) -> float:
    """Return a valid count, or 0: the webhook would reject the whole event for a bad one."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return 0
    return value if 0 <= value <= _LARGEST_AMOUNT else 0


def timestamp(value: object) -> float | None:
    """Return epoch seconds, from any form that an event's `time` may have."""
    try:
        return parse_event({"kind": "note", "time": value}, now=0).time or None
    except EventError:
        return None


def content_text(content: object) -> str:
    """Return a message's text, from a string or from blocks. An image is only named."""
    if isinstance(content, str):
        return content
    return "\n".join(
        block["text"] if isinstance(block.get("text"), str) else f"[{text(block.get('type'))}]"
        for block in mappings(content)
    )
