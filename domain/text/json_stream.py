"""Count the values in JSON text."""

from typing import Final

# A value takes about 100 bytes of memory, however few it takes as text, and an object twice that.
# 16 MiB of embeddings hold under a million, and of compact rows with five fields 1.7 million.
MAX_VALUES: Final = 2_000_000

_CHUNK: Final = 256 * 1024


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
