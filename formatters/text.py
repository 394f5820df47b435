"""Write an agent's text, a count or a duration as plain text that is safe to show."""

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
    """Return one line with controls escaped, cut to `limit` characters with an ellipsis."""
    line = _IN_A_LINE.sub(_escape, text[: limit + 1])
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _escape(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration_text(ms: float) -> str:
    """Write a duration as `340ms`, `1.2s`, `47s`, `6m12s` or `2h03m`."""
    if round(ms) < 1000:
        return f"{max(round(ms), 0)}ms"
    if round(ms / 100) < 100:
        return f"{round(ms / 100) / 10:.1f}s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    if minutes == 0:
        return f"{seconds}s"
    if minutes < 60:
        return f"{minutes}m{seconds:02}s"
    return f"{minutes // 60}h{minutes % 60:02}m"


def safe_repr(value: object) -> str:
    try:
        return repr(value)
    except Exception:
        return f"<unprintable {type(value).__name__}>"
