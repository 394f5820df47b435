"""Remove terminal colour codes. The masker and the formatters must agree on what those are."""

import re
from typing import Final

# Colours and cursor moves; then titles and hyperlinks.
_SEQUENCE: Final = re.compile(
    r"\x1b\[[0-9;:?]*[A-HJKSTfhlmsu]|\x1b\([AB0]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)"
)


def without_colours(text: str) -> str:
    return _SEQUENCE.sub("", text) if "\x1b" in text else text
