"""How much one request may hold. It is counted in the bytes, before memory is spent on it."""

import re
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from google.protobuf.descriptor import Descriptor  # type: ignore[import-untyped,unused-ignore]

MAX_TRACES_BYTES: Final = 64 * 1024 * 1024  # what Python's exporter sends at most
# An SDK's batch has up to 512 spans, and a Collector's about 8,192.
MAX_SPANS: Final = 20_000
MAX_VALUES: Final = 2_000_000
# Python holds a text with one emoji at four bytes a character, and decoding makes copies.
LONGEST_TEXT: Final = 16 * 1024 * 1024
SMALLER_BATCHES: Final = "lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"

_DEEPEST_MESSAGE: Final = 100  # protobuf's parser gives up here
_FIXED_SIZES: Final = {1: 8, 5: 4}  # by wire type
_WIDE_CHARACTER: Final = re.compile(rb"[\xf0-\xf4]|\\u[dD][89abAB]")
_JSON_TOKEN: Final = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{]|(?<![\]}"]),', re.DOTALL)


class OtlpError(ValueError):
    """A body that is not taken. The text names the cause and the cure."""

    code = "unreadable"


class TooLong(OtlpError):
    code = "too_large"


class TooMany(OtlpError):
    code = "too_many_events"

    def __init__(self, what: str) -> None:
        limits = f"the limit is {MAX_SPANS:,} spans and {MAX_VALUES:,} values"
        super().__init__(f"the body has too many {what}, as {limits}: {SMALLER_BATCHES}")


def check_json(body: bytes) -> None:
    """Spans cost no more than other objects until they are read, and are counted then."""
    for count, token in enumerate(_JSON_TOKEN.finditer(body) if len(body) > MAX_VALUES else ()):
        if count == MAX_VALUES:
            raise TooMany("values")
        start, end = token.span()
        if end - start > LONGEST_TEXT and _WIDE_CHARACTER.search(body, start, end):
            raise TooLong(f"a text with emoji is over {LONGEST_TEXT >> 20} MiB: send protobuf")


def check_protobuf(body: bytes, message: "Descriptor") -> None:
    """Walk the fields by their lengths. Raises ValueError where they don't add up."""
    inside, position, spans = [(message, len(body))], 0, 0
    for _ in range(MAX_VALUES):
        while position >= inside[-1][1]:
            inside.pop()
            if not inside:
                return
        tag, position = _varint(body, position)
        if size := _FIXED_SIZES.get(tag & 7):
            position += size
            continue
        size, position = _varint(body, position)
        if tag & 7 == 0:
            continue
        if tag & 7 != 2 or len(inside) > _DEEPEST_MESSAGE:
            raise ValueError
        field = inside[-1][0].fields_by_number.get(tag >> 3) if tag < 1024 else None
        if field is None or field.message_type is None:
            position += size
            continue
        inside.append((field.message_type, position + size))
        if field.name == "spans" and (spans := spans + 1) > MAX_SPANS:
            raise TooMany("spans")
    raise TooMany("values")


def _varint(body: bytes, position: int) -> tuple[int, int]:
    if position < len(body) and body[position] < 0x80:
        return body[position], position + 1
    number = 0
    for index, byte in enumerate(body[position : position + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, position + index + 1
    raise ValueError
