"""JSON values that follow one another: one a line, pretty-printed, or run together."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Final

# A value takes about 100 bytes of memory, however few it takes as text, and an object twice that.
# 16 MiB of embeddings hold under a million, and of compact rows with five fields 1.7 million.
MAX_VALUES: Final = 2_000_000

# Between values: blanks, the BOMs of joined files, and the marks that end a record or a file.
_GAP: Final = re.compile("[\\s,\ufeff\x00\x1a]*")
_LINE_END: Final = re.compile(r"[ \t]*(?:[\r\n]|\Z)")
_CHUNK: Final = 256 * 1024

ValueAt = Callable[[str, int], tuple[Any, int]]
"""The value at a position and where it ends, as `JSONDecoder.raw_decode` gives them."""


class BrokenJson(ValueError):
    """The text is not quoted: half a secret would escape masking."""

    def __init__(self, start: int, error: json.JSONDecodeError) -> None:
        self.start = start  # of the value that is broken
        self._error = error

    def describe(self, first_line: int = 1) -> str:
        error = self._error
        if error.pos >= len(error.doc) or error.msg.startswith("Unterminated"):
            line = first_line + error.doc.rstrip().count("\n")
            return f"the JSON on line {line} stops before it is closed"
        line, fault = first_line + error.lineno - 1, error.msg.removesuffix(" at")
        return f"line {line}, column {error.colno} is not JSON ({fault})"

    __str__ = describe


def split_json(text: str, value_at: ValueAt) -> Iterator[Any]:
    """The values, up to the first that is broken, which raises `BrokenJson`."""
    end = 0
    while (start := skip_gap(text, end)) < len(text):
        try:
            value, end = value_at(text, start)
            # Or the date 2025-01-02 would be read as three numbers.
            if text[start] not in "{[" and not _LINE_END.match(text, end):
                raise json.JSONDecodeError("Extra data", text, end)
        except json.JSONDecodeError as error:
            raise BrokenJson(start, error) from None
        yield value


def skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def count_values(text: str) -> int:
    """By the commas and brackets outside strings, with no decoding. An object counts as two."""
    bare = text.replace("\\\\", "").replace('\\"', "") if "\\" in text else text
    count = is_in_string = 0
    for start in range(0, len(bare), _CHUNK):
        pieces = bare[start : start + _CHUNK].split('"')
        count += sum(map("".join(pieces[is_in_string::2]).count, ",[{{"))
        is_in_string = (is_in_string + len(pieces) - 1) % 2
    return count
