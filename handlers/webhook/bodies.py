"""From a request's bytes to JSON values: one value, an array, or JSON Lines."""

import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, Final

from calldebug._event import MAX_BATCH_EVENTS, MAX_NESTING
from domain.text.decoding import decode_text
from domain.text.json_stream import (
    MAX_VALUES,
    BrokenJson,
    ValueAt,
    count_values,
    skip_gap,
    split_json,
)
from handlers.webhook.refusals import Refusal

_BLANK: Final = re.compile(r"\s*")
# Not the `[INFO]` or `[12:30:01]` that opens a line of a log.
_ARRAY: Final = re.compile(r"\[(?![^\[\]{\r\n]++\])")
_STRING_OR_BRACKET: Final = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[{]++|[\]}]', re.DOTALL)
_STRAY_BYTE: Final = re.compile("[\udc80-\udcff]")
_LONGEST_INTEGER: Final = 4300  # digits; Python refuses to convert more, as it is quadratic


def too_large(limit: int, cure: str) -> Refusal:
    message = f"the body is over {limit >> 20} MiB, counted after decompression: {cure}"
    return Refusal("too_large", message)


def too_deep() -> Refusal:
    return Refusal(
        "too_deep", f"a value is nested over {MAX_NESTING} deep: flatten it, or send it as text"
    )


def is_compressed(data: bytes, content_encoding: str) -> bool:
    """Gzip is known by its first bytes, as people post a .gz file without the header."""
    return data.startswith(b"\x1f\x8b") or content_encoding == "deflate"


def inflate(data: bytes, limit: int) -> bytes | None:
    """The content of gzip or deflate data, or None as soon as it passes the limit."""
    try:
        if data.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        else:
            stream = zlib.decompressobj()
            content = stream.decompress(data, limit + 1)
            if len(content) <= limit and not stream.eof:
                raise EOFError
    except (OSError, EOFError, zlib.error):
        raise Refusal(
            "unreadable", "the compressed body is damaged or cut short: send it again"
        ) from None
    return content if len(content) <= limit else None


def decode_values(data: bytes, charset: str | None = None) -> list[Any]:
    """The body's values, with a `Refusal` in the place of each that can't be read."""
    # The bytes themselves tell the forms of Unicode apart, and may have a BOM.
    charset = None if charset and charset.lower().startswith("utf") else charset
    try:
        text = decode_text(data, charset, "surrogateescape")
    except (LookupError, ValueError):
        what = "the charset in its Content-Type" if charset else "the UTF-16 that it starts as"
        raise Refusal("unreadable", f"the body can't be read in {what}: send UTF-8") from None
    if skip_gap(text, 0) == len(text):
        raise Refusal("unreadable", 'the body is empty: send an event such as {"kind": "note"}')
    values = list(islice(_values(text), MAX_BATCH_EVENTS + 1))
    if len(values) > MAX_BATCH_EVENTS:
        if all(isinstance(value, Refusal) for value in values):
            raise values[0]
        raise _too_many_events()
    return values


def _too_many_events() -> Refusal:
    message = f"the body has over {MAX_BATCH_EVENTS} events: split it, or use `calldebug send`"
    return Refusal("too_many_events", message)


def _float_or_text(text: str) -> float | str:
    """A number that a float would turn into infinity or zero is kept as it was written."""
    number = float(text)
    if math.isinf(number) or (not number and text.lower().partition("e")[0].strip("-0.")):
        return text
    return number


def _integer_or_text(text: str) -> int | str:
    return int(text) if len(text) <= _LONGEST_INTEGER else text


# Not strict, as shell scripts put raw tabs and newlines into strings.
_DECODER: Final = json.JSONDecoder(parse_float=_float_or_text, strict=False)
_SLOW_DECODER: Final = json.JSONDecoder(
    parse_float=_float_or_text, parse_int=_integer_or_text, strict=False
)


def _values(text: str) -> Iterator[Any]:
    values_at = partial(_items_at, _value_at if text.isascii() else _clean_value_at)
    is_large = 2 * len(text) > MAX_VALUES and sum(map(text.count, ",[{{")) > MAX_VALUES
    if is_large:
        _check_count(count_values(text))
    try:
        for values in split_json(text, values_at):
            yield from values
        return
    except BrokenJson as broken:
        start = broken.start
        if _ARRAY.match(text, skip_gap(text, 0)) or _ARRAY.match(text, start):
            # There is no telling where an array's next event starts, so none of it is taken.
            raise _not_json(broken, first_line=1) from None
    line = (text.count("\n", 0, start) or text.count("\r", 0, start)) + 1
    count = count_values(text[:start]) if is_large else 0
    for record in _records(text, start):
        if is_large:  # a stray quote may have hidden values from the first count
            _check_count(count := count + count_values(record))
        try:
            for values in split_json(record, values_at):
                yield from values
        except BrokenJson as broken:
            yield _not_json(broken, first_line=line)
        line += record.count("\n") or record.count("\r")


def _check_count(values: int) -> None:
    if values > MAX_VALUES:
        cure = "send fewer events at once, or trim the payload"
        raise Refusal("too_many_values", f"the body has over {MAX_VALUES:,} values: {cure}")


def _records(text: str, start: int) -> Iterator[str]:
    """Split at each line that can start a value, and so keep a pretty-printed one together."""
    line_start = max(text.rfind("\n", 0, start), text.rfind("\r", 0, start)) + 1
    before = text[line_start:start]
    indent = min(len(before) - len(before.lstrip()), 80)
    boundary = re.compile(rf'[\r\n](?=[ \t]{{0,{indent}}}[^\s}}\]",])')
    padding = " " * len(before)  # keeps the column in an error true
    for found in boundary.finditer(text, start):
        yield padding + text[start : found.end()]
        start, padding = found.end(), ""
    yield padding + text[start:]


def _items_at(value_at: ValueAt, text: str, position: int) -> tuple[list[Any], int]:
    """One value, or an array's. They are read one by one, so that a deep one is lost alone."""
    if text[position] != "[":
        value, position = value_at(text, position)
        return [value], position
    items: list[Any] = []
    position = _after_blanks(text, position + 1)
    while not text.startswith("]", position):
        if len(items) > MAX_BATCH_EVENTS:
            raise _too_many_events()
        if items:
            if not text.startswith(",", position):
                raise json.JSONDecodeError("Expecting ',' delimiter", text, position)
            position = _after_blanks(text, position + 1)
        item, position = value_at(text, position)
        items.append(item)
        position = _after_blanks(text, position)
    return items, position + 1


def _clean_value_at(text: str, position: int) -> tuple[Any, int]:
    """Bytes that aren't text cost their own event, and not the others."""
    value, end = _value_at(text, position)
    if _STRAY_BYTE.search(text, position, end):
        cure = "save it as UTF-8, or name its charset in the Content-Type header"
        return Refusal("unreadable", f"the text is not UTF-8: {cure}"), end
    return value, end


def _value_at(text: str, position: int) -> tuple[Any, int]:
    try:
        return _decode(text, position)
    except RecursionError:
        depth = 0
        for token in _STRING_OR_BRACKET.finditer(text, position):
            if (first := text[token.start()]) != '"':
                depth += token.end() - token.start() if first in "[{" else -1
            if depth == 0:
                return too_deep(), token.end()
    raise json.JSONDecodeError("Unclosed brackets", text, position)


def _decode(text: str, position: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, position)
    except json.JSONDecodeError:
        raise
    except ValueError:  # an integer too long to convert
        return _SLOW_DECODER.raw_decode(text, position)


def _after_blanks(text: str, position: int) -> int:
    blanks = _BLANK.match(text, position)
    return blanks.end() if blanks else position


def _not_json(broken: BrokenJson, *, first_line: int) -> Refusal:
    cure = "send a JSON object, an array of them, or one a line"
    return Refusal("unreadable", f"{broken.describe(first_line)}: {cure}")
