"""Recognising text that was escaped twice. Paths, patterns and code have real backslashes."""

import re
from typing import Final

_MEANINGS: Final = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\"}
_ESCAPE: Final = re.compile(r"\\(.)", re.DOTALL)
_WINDOWS_PATH: Final = re.compile(r"(?:(?<![\w\\])[A-Za-z]:|(?:^|\s)\.\.?|%\w+%)\\[nrt][a-z]|^\\\\")
_PATTERN: Final = re.compile(r"^\^|\$$|\[\^?\\[nrt]|\\[nrt](?:[?\]|)]\S|\{\d)|\(\?|\.[*+]\??\\")
_COMMAND: Final = re.compile(r"(?:^|[|;&] ?)(?:printf|echo|sed|awk|tr|grep|rg|perl|find|curl) ")
_SPOKEN_OF: Final = re.compile(r"\w (?:\\[nrt])+(?: [a-z]|[.,]|$)")  # "ends in \n on Linux"
_QUOTED: Final = re.compile(r"(?<![\w\\])[a-z]?'[^']*'|(?<!`)`[^`]+`(?!`)")
# No folder's name starts like this or ends like that, so these are not `\new` or `\notes`.
_CLEAR_BREAK: Final = re.compile(r"\n[^a-z]|[.:!?;,]\r?\n")
_ESCAPED_JSON: Final = re.compile(r'[\[{](?:[\[{ ]|\\n)*\\"')


def escaped_twice(text: str) -> bool:
    """Whether `text` is plainly the inside of a string literal. In doubt it is not."""
    if "\\" not in text or "\n" in text:
        return False
    bare = _ESCAPE.sub("", text)
    # An encoder would have escaped every double quote, and written no other escape.
    if '"' in bare or "\\" in bare or not set(_ESCAPE.findall(text)) <= _MEANINGS.keys():
        return False
    if _ESCAPED_JSON.match(text):
        return True
    if any(doubt.search(text) for doubt in (_WINDOWS_PATH, _PATTERN, _COMMAND, _SPOKEN_OF)):
        return False
    decoded = decode_escapes(_QUOTED.sub("''", text))
    lines = decoded.strip().split("\n")
    if len(lines) == 1:
        return False
    if _CLEAR_BREAK.search(decoded):
        return " " in bare or "\n\n" in decoded
    return len(lines) > 2 and sum(" " in line for line in lines) > len(lines) / 2


def decode_escapes(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _MEANINGS.get(escape[1], escape[0]), text)
