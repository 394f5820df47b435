"""An agent's text for a terminal, a file or a picture, with nothing in it that acts."""

import re
from typing import Final

# Controls, line separators, overrides of the writing direction, the BOM and half surrogate pairs.
ACTIVE: Final = r"\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff"
UNSHOWABLE: Final = rf"\x00-\x08\x0b-\x1f{ACTIVE}"  # with every C0 control but tab and newline
_IN_A_LINE: Final = re.compile(rf"[\x00-\x1f{ACTIVE}]")
_IN_TEXT: Final = re.compile(f"[{UNSHOWABLE}]")


def visible_text(text: str) -> str:
    """Newlines and tabs stay. Other controls become escapes such as `\\x1b`."""
    return _IN_TEXT.sub(_escape, text)


def visible_line(text: str, limit: int) -> str:
    """One line, cut to `limit` characters with an ellipsis."""
    line = _IN_A_LINE.sub(_escape, text[: limit + 1])
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _escape(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]
