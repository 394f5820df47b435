"""Split JSON, JSON Lines or arrays into the text of each event, without holding the whole file."""

import codecs
import io
import json
import re
import select
from collections.abc import Iterator
from dataclasses import dataclass

from calldebug._event import MAX_BODY_BYTES

_CHUNK = 256 * 1024
_PAUSE_SECONDS = 0.1
# Files joined with cat have byte order marks in the middle.
_BLANK = re.compile(r"[ \t\r\n\ufeff]*")
_NEXT_TOP_LEVEL = re.compile(r"\n\ufeff?[{\[]")
_DECODER = json.JSONDecoder()
_MARK_BAD_BYTES = "calldebug.mark"


@dataclass(frozen=True, slots=True)
class Found:
    """An object, as it was written: parsing and dumping again would change its numbers."""

    line: int
    text: str
    has_id: bool


@dataclass(frozen=True, slots=True)
class Unreadable:
    line: int
    problem: str


class Pause:
    """The input has nothing more for now, so what was read should go out."""


class _MalformedError(Exception):
    pass


class EventReader:
    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self._decoder: codecs.IncrementalDecoder | None = None
        self._text = ""
        self._at = 0
        self._line = 1
        self._ended = False

    def __iter__(self) -> Iterator[Found | Unreadable | Pause]:
        while True:
            yield from self._skip_blanks()
            if not self._next_character:
                return
            in_array = self._next_character == "["
            try:
                yield from self._array() if in_array else self._value()
            except _MalformedError as error:
                rest = "; the rest of this array was not read" if in_array else ""
                yield Unreadable(self._line, f"{error}{rest}")
                yield from self._skip_to_next_top_level()

    @property
    def _next_character(self) -> str:
        return self._text[self._at : self._at + 1]

    def _array(self) -> Iterator[Found | Unreadable | Pause]:
        self._at += 1
        yield from self._skip_blanks()
        while self._next_character != "]":
            yield from self._value()
            yield from self._skip_blanks()
            if self._next_character == ",":
                self._at += 1
                yield from self._skip_blanks()
            elif self._next_character != "]":
                raise _MalformedError("not JSON: expected a comma or a closing bracket")
        self._at += 1

    def _value(self) -> Iterator[Found | Unreadable | Pause]:
        while (decoded := self._decode()) is None:
            if len(self._text) - self._at > MAX_BODY_BYTES:
                raise _MalformedError("the event is over 16 MiB: shorten its input or output")
            yield from self._read_more()
        value, end = decoded
        if isinstance(value, dict):
            yield Found(
                self._line, self._text[self._at : end], value.get("event_id") not in (None, "")
            )
        else:
            yield Unreadable(self._line, 'not an event: use an object such as {"kind": "note"}')
        self._advance(end)

    def _decode(self) -> tuple[object, int] | None:
        """The next value and its end, or None if more text may complete it."""
        try:
            return _DECODER.raw_decode(self._text, self._at)
        except json.JSONDecodeError as error:
            # No token spans lines, so a fault with a line end after it is there to stay.
            if not self._ended and self._text.find("\n", error.pos) < 0:
                return None
            line = self._line + self._text.count("\n", self._at, error.pos)
            where = "" if line == self._line else f" on line {line}"
            raise _MalformedError(f"not JSON: {error.msg.removesuffix(' at')}{where}") from error
        except (RecursionError, ValueError) as error:
            raise _MalformedError("nested too deeply, or has a number too long to read") from error

    def _skip_blanks(self) -> Iterator[Pause]:
        while True:
            blank = _BLANK.match(self._text, self._at)
            self._advance(blank.end() if blank else self._at)
            if self._next_character or self._ended:
                return
            yield from self._read_more()

    def _skip_to_next_top_level(self) -> Iterator[Pause]:
        while not (found := _NEXT_TOP_LEVEL.search(self._text, self._at)) and not self._ended:
            self._advance(max(self._at, len(self._text) - 2))
            yield from self._read_more()
        self._advance(found.start() if found else len(self._text))

    def _advance(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _read_more(self) -> Iterator[Pause]:
        if not self._has_more():
            yield Pause()
        # Doubling keeps a long event from being parsed again for every chunk.
        unread = self._text[self._at :]
        data = bytearray()
        while not self._ended:
            chunk = self._stream.read1(_CHUNK)
            data += chunk
            self._ended = not chunk
            if self._decoder is None and len(data) < 4:
                continue  # too few bytes to tell the encoding
            if len(data) >= len(unread) or not self._has_more():
                break
        self._text, self._at = unread + self._to_text(bytes(data)), 0

    def _to_text(self, data: bytes) -> str:
        if self._decoder is None:
            self._decoder = codecs.getincrementaldecoder(json.detect_encoding(data))(
                _MARK_BAD_BYTES
            )
        return self._decoder.decode(data, self._ended)

    def _has_more(self) -> bool:
        try:
            return bool(select.select([self._stream], [], [], _PAUSE_SECONDS)[0])
        except (OSError, ValueError):
            return True  # Windows can't tell, and sends when a batch is full


def _mark_bad_bytes(error: UnicodeError) -> tuple[str, int]:
    """Bad bytes become a lone surrogate, which spoils only its own event when that is encoded."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return "\udc80", error.end


codecs.register_error(_MARK_BAD_BYTES, _mark_bad_bytes)
