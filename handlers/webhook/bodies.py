"""From a request's bytes to JSON values: one value, an array, or JSON Lines."""

import codecs
import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Generator, Iterator
from itertools import islice
from typing import Any, Final

from calldebug._event import MAX_BATCH_EVENTS, MAX_NESTING
from handlers.webhook.refusals import Refusal

# Between values: blanks, the BOMs of joined files, and the marks that end a record or a file.
_GAP: Final = re.compile("[\\s,\ufeff\x00\x1a]*")
_ARRAY_OF_OBJECTS: Final = re.compile(r"\[\s*\{")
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
    text, has_stray_bytes = _decode_text(data, charset)
    if _skip_gap(text, 0) == len(text):
        raise Refusal("unreadable", 'the body is empty: send an event such as {"kind": "note"}')
    values = list(islice(_values(text), MAX_BATCH_EVENTS + 1))
    if len(values) > MAX_BATCH_EVENTS:
        if all(isinstance(value, Refusal) for value in values):
            raise values[0]
        raise Refusal(
            "too_many_events",
            f"the body has over {MAX_BATCH_EVENTS} events: split it, or use `calldebug send`",
        )
    return [_unless_garbled(value) for value in values] if has_stray_bytes else values


def _decode_text(data: bytes, charset: str | None) -> tuple[str, bool]:
    """The bytes decide before the header does, since clients state a charset out of habit."""
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding, "surrogatepass"), False
    except UnicodeDecodeError:
        if not encoding.startswith("utf-8"):
            raise Refusal(
                "unreadable", f"the body starts as {encoding.upper()} but isn't: send UTF-8"
            ) from None
    try:
        # Python also has codecs that are no charsets, and punycode takes quadratic time.
        if charset and codecs.lookup(charset).name not in ("punycode", "idna"):
            return data.decode(charset), False
    except (LookupError, ValueError):
        pass
    return data.decode(encoding, "surrogateescape"), True


def _unless_garbled(value: Any) -> Any:
    """Guessing a legacy encoding would show other letters than were sent."""
    try:
        if isinstance(value, Refusal) or not _STRAY_BYTE.search(
            json.dumps(value, ensure_ascii=False)
        ):
            return value
    except RecursionError:
        return too_deep()
    return Refusal(
        "unreadable",
        "the text is not UTF-8: save it as UTF-8, or name its charset in the Content-Type header",
    )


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
    failure = yield from _values_until_broken(text)
    if failure is None:
        return
    start, error = failure
    line = (text.count("\n", 0, start) or text.count("\r", 0, start)) + 1
    if _ARRAY_OF_OBJECTS.match(text, start):
        # There is no telling where its next event starts, so none of it is taken.
        raise _not_json(error, first_line=1)
    for record in _records(text, start):
        if failure := (yield from _values_until_broken(record)):
            yield _not_json(failure[1], first_line=line)
        line += record.count("\n") or record.count("\r")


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


def _values_until_broken(
    text: str,
) -> Generator[Any, None, tuple[int, json.JSONDecodeError] | None]:
    """Yield values, an array's one by one. Return where a broken one starts, and its fault."""
    position = 0
    while (position := _skip_gap(text, position)) < len(text):
        try:
            if text[position] == "[":
                items, position = _array_at(text, position)
                yield from items
            else:
                value, position = _value_at(text, position)
                yield value
        except json.JSONDecodeError as error:
            return position, error
    return None


def _array_at(text: str, position: int) -> tuple[list[Any], int]:
    """Item by item, so that a huge array is given up early and a deep item is lost alone."""
    items: list[Any] = []
    position = _skip_gap(text, position + 1)
    while not text.startswith("]", position) and len(items) <= MAX_BATCH_EVENTS:
        item, position = _value_at(text, position)
        items.append(item)
        position = _skip_gap(text, position)
    return items, position + 1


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


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _not_json(error: json.JSONDecodeError, *, first_line: int) -> Refusal:
    """The body itself is not quoted: half a secret would escape masking."""
    cut_short = error.pos >= len(error.doc) or error.msg.startswith("Unterminated")
    if cut_short:
        line = first_line + error.doc.rstrip().count("\n")
        fault = f"the JSON on line {line} stops before it is closed"
    else:
        line = first_line + error.lineno - 1
        fault = f"line {line}, column {error.colno} is not JSON ({error.msg.removesuffix(' at')})"
    return Refusal("unreadable", f"{fault}: send a JSON object, an array of them, or one a line")
