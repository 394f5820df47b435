"""Inspect JSON values, and decode the JSON that agents put inside strings."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Final

# Where JSON starts, alone or after words. Code would have `=` or `(` before it.
_JSON_START = re.compile(r'(?m)^([^\n={\[]*[:\-)\w] )?(?=\{\s*"|\[\s*["{])')
_MOST_JSON_PARTS = 20
_LETTER_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")

# A value takes about 100 bytes of memory, however few it takes as text, and an object twice that.
# 16 MiB of embeddings hold under a million, and of compact rows with five fields 1.7 million.
MAX_VALUES: Final = 2_000_000

_CHUNK: Final = 256 * 1024


def json_or_same(value: Any) -> Any:
    """Decode text that holds a JSON object or array. Return any other value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def short_object(text: str, limit: int) -> Any:
    """Decode a JSON object of under `limit` characters, or return None."""
    if text.startswith("{") and len(text) < limit:
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return None


def decode_unicode_escapes(text: str) -> str:
    """Decode the `\\u` escapes in the JSON that a message holds, and nowhere else."""
    parts, done = [], 0
    for found in islice(_JSON_START.finditer(text), _MOST_JSON_PARTS) if "\\u" in text else ():
        if (start := found.end()) < done or found[0].endswith(("return ", "yield ")):
            continue
        with suppress(ValueError, RecursionError):
            end = json.JSONDecoder().raw_decode(text, start)[1]
            if text[:start].strip() or text[end:].strip():  # JSON alone is shown as a structure
                parts += [text[done:start], _LETTER_ESCAPES.sub(_letters, text[start:end])]
                done = end
    return "".join([*parts, text[done:]])


def _letters(escapes: re.Match[str]) -> str:
    letters: str = json.loads(f'"{escapes[0]}"')
    return letters if letters.isprintable() and letters != "\\" else escapes[0]


@dataclass(frozen=True, slots=True)
class Number:
    """A number as it was written: `1.10` and `1e400` would not survive being a float."""

    text: str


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
    """Decode text that is wholly an object or array, unless it has a repeated key."""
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
