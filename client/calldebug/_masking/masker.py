"""Replace secrets with a mark, before anything is stored, spooled, cut or logged."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Final
from urllib.parse import quote

from calldebug._masking.colours import without_colours
from calldebug._masking.heuristics import STEMS, is_header_name, is_secret_name, is_usual_header
from calldebug._masking.search import (
    CHUNK,
    MARK,
    SHORTEST_KEY,
    Secret,
    chunks,
    command_passwords,
    find_secrets,
    may_hold_key,
    scan,
    whole_value,
)

# A shorter secret of our own is masked only as a whole word, or it would shred ordinary text.
_SHORT_SECRET: Final = 8
_LARGEST_PARSED_STRING: Final = 256 * 1024
_MOST_PASSES: Final = 4
_SCHEMA_TYPES: Final = ("string", "integer", "number", "boolean", "object", "array")
# JSON may spell any character as an escape, which would hide it from the pre-check.
_NEEDLESS_ESCAPE: Final = re.compile(r"\\(?:/|u00[2-7]|u001[bB])")
_JSON_START: Final = re.compile(r"\s{0,100}[\[{]")
_NAME_HINTS: Final = (
    *((stem.encode(), re.compile(rf"{word}(?![a-z])".encode())) for stem, word in STEMS.items()),
    # An n before the dash may be that of an escaped newline.
    (b"-", re.compile(rb"-(?<![a-mo-z0-9]-)(?:p|[slkvif]{0,4}u\b)")),
)
_SHORT_HINT: Final = re.compile(r"[=:>,\[]|-[-pPa]|[rRcCvVxX] |ss ")
# Under a byte that they hold, since a search for one byte costs next to nothing.
_OTHER_HINTS: Final = (
    (b"b", (b"bearer ", b"basic ", b"identified ")),
    (b"-", (b"--user", b"-cli", b"sudo -s")),
    (b"=", (b"sig=", b"signature=")),
    (b"/", (b"hooks",)),
)


class Masker:
    """Masks our own `secrets`, and if `enabled` the well-known kinds and the user's `patterns`.

    It holds no state, so threads may share one.
    """

    def __init__(
        self, secrets: Iterable[str] = (), patterns: Iterable[str] = (), enabled: bool = True
    ) -> None:
        own = {secret for secret in secrets if secret.strip()}
        self._enabled = enabled
        self._own = [_own_pattern(form) for secret in own for form in _spellings(secret)]
        # Letters and digits are the part of a secret that every spelling has in common.
        self._own_hints = [
            max(re.findall(r"[A-Za-z0-9]+", secret), key=len, default="")[:64] for secret in own
        ]
        self._patterns = [_user_pattern(pattern) for pattern in patterns] if enabled else []

    def mask_text(self, text: str) -> str:
        return self._text(text)[0]

    def mask(self, value: Any) -> tuple[Any, int]:
        """A masked copy of a decoded JSON value, and the number of secrets masked."""
        return self._value(value, under=None)

    def may_hold_secret(self, json_text: str) -> bool:
        """False only if `mask` would leave the value that this text encodes as it is."""
        return self._suspect(json_text, escapes=True)

    def _suspect(self, text: str, *, escapes: bool) -> bool:
        if self._patterns:  # what they match may look quite different once it is escaped
            return True
        for chunk in (text,) if len(text) <= CHUNK else chunks(text):
            for hint in self._own_hints:
                if hint in chunk:
                    return True
            if self._enabled and _looks_suspect(chunk):
                return True
            if escapes and "\\" in chunk and _NEEDLESS_ESCAPE.search(chunk):
                return True
        return False

    def _value(self, value: Any, under: str | None) -> tuple[Any, int]:
        """`under` is the secret name that this value belongs to, if any."""
        if isinstance(value, str):
            return self._string(value) if under is None else _replace(value, [whole_value(value)])
        total = 0
        if isinstance(value, dict):
            fields: dict[Any, Any] = {}
            if value.get("type") in _SCHEMA_TYPES and "value" not in value:
                under = None  # a tool's schema describes a password, and holds none
            for key, item in value.items():
                masked, count = self._value(item, self._field_name(key, value) or under)
                new_key, key_count = self._text(key) if isinstance(key, str) else (key, 0)
                if key_count:
                    new_key = _unused_key(new_key, len(fields), fields, value)
                fields[new_key] = masked
                total += count + key_count
            return fields, total
        if isinstance(value, list):
            items = []
            if self._enabled and 1 < len(value) < 64 and type(value[0]) is str:
                value, total = _without_command_passwords(value)
            for index, item in enumerate(value):
                masked, count = self._value(item, self._item_name(index, value) or under)
                items.append(masked)
                total += count
            return items, total
        # A number beside the word "token" is a count or an id, but a password may be a number.
        if under and type(value) is int and abs(value) > 999 and "token" not in under.lower():
            return MARK, 1
        return value, 0

    def _field_name(self, key: object, fields: dict[Any, Any]) -> str | None:
        if key in ("value", "Value"):  # as in [{"name": "API_KEY", "value": …}]
            key = fields.get("name") or fields.get("key") or fields.get("Name")
        if not self._enabled or not isinstance(key, str):
            return None
        if not (is_secret_name(key) or (key == "pass" and "user" in fields)):
            return None
        return None if key == "token" and "logprob" in fields else key

    def _item_name(self, index: int, items: list[Any]) -> str | None:
        """The flag before an argument, or a header's name, in a pair or in Node's `rawHeaders`."""
        name = items[index - 1] if index and self._enabled else None
        if not isinstance(name, str) or len(name) > 64:
            return None
        if isinstance(items[index], str) and items[index].startswith("--"):
            return None
        is_header = index % 2 and not len(items) % 2 and is_header_name(name)
        named = name.startswith("--") or (is_header and not is_usual_header(items[index]))
        return name if named and "=" not in name and is_secret_name(name) else None

    def _string(self, text: str) -> tuple[str, int]:
        masked, count = self._plain_string(text)
        if "\x1b" in text:
            # A colour code inside a key, as from grep, hides it here but not in a message.
            uncoloured, found = self._plain_string(without_colours(text))
            if found and uncoloured != without_colours(masked):
                return uncoloured, found
        return masked, count

    def _plain_string(self, text: str) -> tuple[str, int]:
        if not self._suspect(text, escapes=True):
            return text, 0
        text, count = self._text(text)
        if len(text) > _LARGEST_PARSED_STRING or not _JSON_START.match(text):
            return text, count
        # Masking as text keeps the author's layout, but can't see lists or pairs of name and value.
        try:
            value, more = self._value(json.loads(text), under=None)
            return (json.dumps(value, ensure_ascii=False) if more else text), count + more
        except (ValueError, RecursionError):
            return text, count

    def _text(self, text: str) -> tuple[str, int]:
        total = 0
        # A mark may end a word, and so reveal a key that directly followed it.
        for _ in range(_MOST_PASSES):
            if not self._suspect(text, escapes=False):
                break
            text, count = _replace(text, self._secrets(text))
            total += count
            if not count:
                break
        return text, total

    def _secrets(self, text: str) -> Iterator[Secret]:
        for pattern in (*self._own, *self._patterns):
            yield from scan(pattern, text, _whole_match)
        if self._enabled:
            yield from find_secrets(text)


def _without_command_passwords(items: list[Any]) -> tuple[list[Any], int]:
    """Mask a list of arguments as the command line that it stands for."""
    try:
        line = " \0".join(items)
    except TypeError:
        return items, 0
    if "\0-" not in line and items[0] not in ("aws", "redis-cli"):
        return items, 0
    line, count = _replace(line, command_passwords(line))
    masked = line.split(" \0")
    return (masked, count) if len(masked) == len(items) else (items, 0)


def _spellings(secret: str) -> set[str]:
    in_url = quote(secret, safe="", errors="replace")
    return {secret, in_url, json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}


def _own_pattern(secret: str) -> re.Pattern[str]:
    literal = re.escape(secret)
    short = len(secret) < _SHORT_SECRET
    return re.compile(rf"(?<![^\W_]){literal}(?![^\W_])" if short else literal)


def _user_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"the pattern {pattern!r} is no regular expression: {error}") from None


def _whole_match(match: re.Match[str]) -> Secret | None:
    text = match.string
    if match.end() == match.endpos < len(text):  # it may go on past the chunk
        match = match.re.match(text, match.start()) or match
    start, end = match.span()
    inside_mark = text.find(MARK, max(0, end - len(MARK)), start + len(MARK)) >= 0
    return None if inside_mark else Secret(start, end)


def _replace(text: str, secrets: Iterable[Secret | None]) -> tuple[str, int]:
    # Work goes by chunk, so that no sort or copy is long but the last join.
    by_chunk: dict[int, list[Secret]] = {}
    for secret in secrets:
        if secret and not (
            secret.end - secret.start == len(MARK) and text.startswith(MARK, secret.start)
        ):
            by_chunk.setdefault(secret.start // CHUNK, []).append(secret)
    if not by_chunk:
        return text, 0
    parts, position, count = [], 0, 0
    for chunk in range(len(text) // CHUNK + 1):
        pieces = []
        for start, end, mark in sorted(by_chunk.pop(chunk, ())):
            if start >= position:
                pieces += [text[position:start], mark]
                count += 1
            position = max(position, end)
        chunk_end = max(position, (chunk + 1) * CHUNK)
        parts.append("".join([*pieces, text[position:chunk_end]]))
        position = chunk_end
    return "".join(parts), count


def _unused_key(key: str, number: int, *taken: dict[Any, Any]) -> str:
    """Two keys may be masked to the same text, and neither value may be lost."""
    candidate = key
    while any(candidate in fields for fields in taken):
        number += 1
        candidate = f"{key} ({number})"
    return candidate


def _looks_suspect(chunk: str) -> bool:
    """False only if `find_secrets` finds nothing here, be this plain text or its JSON form."""
    if len(chunk) < SHORTEST_KEY and not _SHORT_HINT.search(chunk):  # most keys and values
        return False
    data = chunk.encode("ascii", "replace")
    lowered = data.lower()
    for stem, pattern in _NAME_HINTS:
        if stem in lowered and pattern.search(lowered):
            return True
    for byte, hints in _OTHER_HINTS:
        if byte in lowered:
            for hint in hints:
                if hint in lowered:
                    return True
    if b"@" in data and (b"://" in data or b"@tcp(" in data):
        return True
    return may_hold_key(data)
