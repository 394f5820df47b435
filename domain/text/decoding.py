"""The one place where the bot turns bytes into text."""

import json


def decode_text(data: bytes, charset: str | None = None, errors: str = "strict") -> str:
    """In the charset, or else in the form of Unicode that the first bytes show.

    Raises ValueError, which names the cause.
    """
    try:
        return data.decode(charset or json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {error.encoding.upper()}: save it as UTF-8") from None
