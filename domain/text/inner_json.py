"""JSON inside a string, as OpenAI's arguments, OpenTelemetry's attributes and MCP's text are."""

import json
from contextlib import suppress
from typing import Any


def json_or_same(value: Any) -> Any:
    """The object or array that a text holds as JSON; any other value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def short_object(text: str, limit: int) -> Any:
    """The object that a text of under `limit` characters holds as JSON, or None."""
    if text.startswith("{") and len(text) < limit:
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return None
