"""Decode input as text. A hook loads this for every tool call, so it imports nothing slow."""

import codecs
import json
from collections.abc import Iterator
from itertools import chain


def decode_text(data: bytes, charset: str | None = None, errors: str = "strict") -> str:
    """Decode as `charset`, or else as UTF-8, -16 or -32. Raises ValueError, naming the line."""
    try:
        return data.decode(charset or json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {error.encoding.upper()}: save it as UTF-8") from None


def decode_chunks(chunks: Iterator[bytes], errors: str) -> Iterator[str]:
    """`decode_text` for a stream. Raises UnicodeDecodeError."""
    first = next(chunks, b"")
    return codecs.iterdecode(chain([first], chunks), json.detect_encoding(first), errors)
