"""Inspect JSON values, and decode the JSON that agents put inside strings."""

import base64
import dataclasses
import datetime
import decimal
import enum
import json
import re
from collections import deque
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Final

# Words, then JSON to the end of the line. Code would have `=` or `(` before it.
_JSON_AFTER_WORDS = re.compile(r'([^\n={\[]*[:\-)\w] )((?:\{\s?"|\[\s?["{]).*[}\]])\s*')
_LETTER_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")

CYCLE: Final = "<cycle>"
# Python refuses to print an integer of over 4,300 digits.
_LARGEST_INTEGER_BITS: Final = 14_280

# A value takes about 100 bytes of memory, however few it takes as text, and an object twice that.
# 16 MiB of embeddings hold under a million, and of compact rows with five fields 1.7 million.
MAX_VALUES: Final = 2_000_000

_CHUNK: Final = 256 * 1024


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


@dataclass(frozen=True, slots=True)
class Number:
    """A number as it was written: `1.10` and `1e400` would not survive being a float."""

    text: str


def plain(value: object) -> Any:
    """A dict, list, str, int, float, bool, None or `Number`. Its members are left as they are."""
    kind = type(value)
    if value is None or kind in (str, dict, list, float, bool, Number):
        return value
    try:
        return _converted(value)
    except Exception:
        return safe_repr(value)


def _converted(value: object) -> object:
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, int):
        if value.bit_length() > _LARGEST_INTEGER_BITS:
            return f"<integer of about {round(value.bit_length() * 0.30103):,} digits>"
        return int(value)
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, decimal.Decimal):
        return Number(str(value)) if value.is_finite() else str(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray | memoryview):
        return _bytes_text(bytes(value))
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | deque):
        return list(value)
    if isinstance(value, Set):
        return sorted(value, key=safe_repr)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_fields"):  # a pydantic model iterates over its own fields
        model: Any = value
        return dict(iter(model))
    return repr(value) if isinstance(value, BaseException) else str(value)


def _bytes_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def safe_repr(value: object) -> str:
    try:
        return repr(value)
    except Exception:
        return f"<unprintable {type(value).__name__}>"


def is_deeper_than(value: Any, levels: int) -> bool:
    """Whether decoded JSON has more than so many objects and arrays inside one another."""
    level = [value] if type(value) in (dict, list) else []
    for _ in range(levels):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def json_structure(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or array that `text` wholly is. None if reading it would lose a repeated key."""
    text = text.strip().removeprefix("\ufeff")
    if text[:1] + text[-1:] not in ("{}", "[]"):
        return None
    try:
        structure: dict[str, Any] | list[Any] = _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
    return structure


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a key is repeated")
    return members


_DECODER: Final = json.JSONDecoder(object_pairs_hook=without_repeats, parse_float=Number)


def has_too_many_values(text: str) -> bool:
    """Check JSON text before decoding it. Most texts are too short to need a count."""
    may_have = 2 * len(text) > MAX_VALUES and sum(map(text.count, ",[{{")) > MAX_VALUES
    return may_have and count_values(text) > MAX_VALUES


def count_values(text: str) -> int:
    """Count the commas and brackets outside strings. An object counts as two."""
    bare = text.replace("\\\\", "").replace('\\"', "") if "\\" in text else text
    count = is_in_string = 0
    for start in range(0, len(bare), _CHUNK):
        pieces = bare[start : start + _CHUNK].split('"')
        count += sum(map("".join(pieces[is_in_string::2]).count, ",[{{"))
        is_in_string = (is_in_string + len(pieces) - 1) % 2
    return count
