"""An agent's names and ids, in a form that can be a key."""

import hashlib
import re

_LONGEST_KEY = 200  # PostgreSQL refuses index entries of a few kilobytes
_UNSTORABLE = re.compile("[\x00-\x1f\ud800-\udfff]")


def storable(text: str | None) -> str:
    """Short text that both databases take. Different texts stay different, so ids can use it."""
    if not text:
        return ""
    if len(text) <= _LONGEST_KEY and (text.isprintable() or not _UNSTORABLE.search(text)):
        return text
    digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]
    return f"{_UNSTORABLE.sub(' ', text[:160])}…{digest}"
