"""A length of time as a person types it."""

import re

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_AMOUNT = re.compile(
    r"([0-9]{1,9}(?:\.[0-9]{1,3})?) ?"
    r"(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) ?"
)


def read_period(typed: str) -> float | None:
    """The seconds of `30m`, `2 hours` or `1d 12h`. A bare number is minutes."""
    text = " ".join(typed.lower().replace(",", ".").split())
    text += "m" * text[-1:].isdigit()
    seconds = sum(float(amount) * _UNIT_SECONDS[unit[0]] for amount, unit in _AMOUNT.findall(text))
    return None if _AMOUNT.sub("", text) else seconds or None
