"""The limits of one request. They are checked before it is decoded."""

from typing import TYPE_CHECKING, Final

from domain.json_values import MAX_VALUES

if TYPE_CHECKING:
    from google.protobuf.descriptor import Descriptor  # type: ignore[import-untyped,unused-ignore]

MAX_TRACES_BYTES: Final = 64 * 1024 * 1024  # what Python's exporter sends at most
# An SDK's batch has up to 512 spans, and a Collector's about 8,192.
MAX_SPANS: Final = 20_000
SMALLER_BATCHES: Final = "lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"

_DEEPEST_MESSAGE: Final = 100  # protobuf's parser gives up here
_FIXED_SIZES: Final = {1: 8, 5: 4}  # by wire type


class OtlpError(ValueError):
    """A body that is refused. The text gives the cause and a hint."""

    code = "unreadable"


class TooMany(OtlpError):
    code = "too_many_events"

    def __init__(self, what: str) -> None:
        limits = f"the limit is {MAX_SPANS:,} spans and {MAX_VALUES:,} values"
        super().__init__(f"the body has too many {what}, as {limits}: {SMALLER_BATCHES}")


def check_protobuf(body: bytes, message: "Descriptor") -> None:
    """Count the spans and values without decoding them. Raises ValueError if it is malformed."""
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
