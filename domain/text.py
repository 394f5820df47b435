"""Read text from an agent or a person as a database key or a length of time."""

import hashlib
import re

_LONGEST_KEY = 200  # PostgreSQL refuses index entries of a few kilobytes
_UNSTORABLE = re.compile("[\x00-\x1f\ud800-\udfff]")

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_AMOUNT = re.compile(
    r"([0-9]{1,9}(?:\.[0-9]{1,3})?) ?"
    r"(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) ?"
)


def storable(text: str | None) -> str:
    """Return a short key that both databases accept. Different texts get different keys."""
    if not text:
        return ""
    if len(text) <= _LONGEST_KEY and (text.isprintable() or not _UNSTORABLE.search(text)):
        return text
    digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]
    return f"{_UNSTORABLE.sub(' ', text[:160])}…{digest}"


def read_period(typed: str) -> float | None:
    """Return the seconds in `30m`, `2 hours` or `1d 12h`. A bare number is minutes."""
    text = " ".join(typed.lower().replace(",", ".").split())
    if text[-1:].isdigit():
        text += "m"
    seconds = sum(float(amount) * _UNIT_SECONDS[unit[0]] for amount, unit in _AMOUNT.findall(text))
    return None if _AMOUNT.sub("", text) else seconds or None
