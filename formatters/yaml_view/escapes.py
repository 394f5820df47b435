"""Recognising text that was escaped twice. Paths, patterns and code have real backslashes."""

import json
import re
from typing import Final

from formatters.text.plain import json_structure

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
# Words, then JSON to the end of the line. Code would have `=` or `(` before it.
_JSON_AFTER_WORDS: Final = re.compile(r'([^\n={\[]*[:\-)\w] )((?:\{\s?"|\[\s?["{]).*[}\]])\s*')
_LETTER_ESCAPES: Final = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")


def with_json_letters(text: str) -> str:
    """A message that ends in JSON, with the letters that `json.dumps` wrote as numbers."""
    found = _JSON_AFTER_WORDS.fullmatch(text) if "\\u" in text else None
    if found is None or found[1].split()[-1] in ("return", "yield") or not json_structure(found[2]):
        return text
    return found[1] + _LETTER_ESCAPES.sub(_letters, found[2])


def _letters(escapes: re.Match[str]) -> str:
    letters: str = json.loads(f'"{escapes[0]}"')
    return letters if letters.isprintable() and letters != "\\" else escapes[0]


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
