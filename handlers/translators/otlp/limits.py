"""How much one request may hold. It is counted in the bytes, before memory is spent on it."""

import re
from itertools import islice
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from google.protobuf.descriptor import Descriptor  # type: ignore[import-untyped,unused-ignore]

MAX_TRACES_BYTES: Final = 64 * 1024 * 1024  # what Python's exporter sends at most
# An SDK's batch has up to 512 spans, and a Collector's about 8,192.
MAX_SPANS: Final = 20_000
MAX_VALUES: Final = 2_000_000
CURE: Final = "lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"

_DEEPEST_MESSAGE: Final = 100  # protobuf's parser gives up here
_FIXED_SIZES: Final = {1: 8, 5: 4}  # by wire type
_JSON_TOKEN: Final = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{]|(?<![\]}"]),', re.DOTALL)


class OtlpError(ValueError):
    """A body that is not taken. The text names the cause and the cure."""

    code = "unreadable"


class TooMany(OtlpError):
    code = "too_many_events"

    def __init__(self, what: str) -> None:
        limits = f"{MAX_SPANS:,} spans and {MAX_VALUES:,} values"
        super().__init__(f"the body has too many {what}, as the limit is {limits}: {CURE}")


def check_json(body: bytes) -> None:
    """Spans cost no more than other objects until they are read, and are counted then."""
    if len(body) > MAX_VALUES and next(islice(_JSON_TOKEN.finditer(body), MAX_VALUES, None), None):
        raise TooMany("values")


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
    number = 0
    for index, byte in enumerate(body[position : position + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, position + index + 1
    raise ValueError
