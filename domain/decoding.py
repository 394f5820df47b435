"""The one place where the bot turns bytes into text."""

import json


def decode_text(data: bytes) -> str:
    """UTF-8, or UTF-16 as Windows tools write it. Raises ValueError, which names the cause."""
    try:
        return data.decode(json.detect_encoding(data), "surrogatepass")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {error.encoding.upper()}: save it as UTF-8") from None
