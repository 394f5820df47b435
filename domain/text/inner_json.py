"""JSON inside a string, as OpenAI's arguments, OpenTelemetry's attributes and MCP's text are."""

import json
import re
from contextlib import suppress
from typing import Any

# Words, then JSON to the end of the line. Code would have `=` or `(` before it.
_JSON_AFTER_WORDS = re.compile(r'([^\n={\[]*[:\-)\w] )((?:\{\s?"|\[\s?["{]).*[}\]])\s*')
_LETTER_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")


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


def with_json_letters(text: str) -> str:
    """A message that ends in JSON, with the letters that `json.dumps` wrote as numbers."""
    found = _JSON_AFTER_WORDS.fullmatch(text) if "\\u" in text else None
    if found is None or found[1].split()[-1] in ("return", "yield"):
        return text
    if isinstance(json_or_same(found[2]), str):
        return text
    return found[1] + _LETTER_ESCAPES.sub(_letters, found[2])


def _letters(escapes: re.Match[str]) -> str:
    letters: str = json.loads(f'"{escapes[0]}"')
    return letters if letters.isprintable() and letters != "\\" else escapes[0]
