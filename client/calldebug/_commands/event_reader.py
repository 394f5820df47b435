"""Split JSON, JSON Lines or arrays into the text of each event, without holding the whole file."""

import codecs
import io
import json
import re
import select
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from calldebug._commands.target import CommandError
from calldebug._event import MAX_BODY_BYTES

_CHUNK = 256 * 1024
_PAUSE_SECONDS = 0.1
# Files joined with cat have byte order marks in the middle.
_NOT_BLANK = re.compile(r"[^ \t\r\n\ufeff]")
_NEXT_TOP_LEVEL = re.compile(r"\n\ufeff?[{\[]")
_DECODER = json.JSONDecoder()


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


class _MalformedError(Exception):
    pass


class EventReader:
    """`on_pause` is called when the input has nothing more for now.

    Bytes that aren't UTF-8 become lone surrogates, which spoil only their own event.
    """

    def __init__(self, stream: io.BufferedReader, on_pause: Callable[[], None]) -> None:
        self._stream, self._on_pause = stream, on_pause
        encoding = json.detect_encoding(stream.peek(4))
        self._decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
        self._text, self._at, self._line = "", 0, 1
        self._ended = False

    def __iter__(self) -> Iterator[Found | Unreadable]:
        while first := self._peek():
            try:
                yield from self._array() if first == "[" else [self._value()]
            except _MalformedError as error:
                rest = "; the rest of this array was not read" if first == "[" else ""
                yield Unreadable(self._line, f"{error}{rest}")
                self._skip_to_next_top_level()

    def _array(self) -> Iterator[Found | Unreadable]:
        self._at += 1
        while self._peek() != "]":
            yield self._value()
            if self._peek() == ",":
                self._at += 1
            elif self._peek() != "]":
                raise _MalformedError("not JSON: expected a comma or a closing bracket")
        self._at += 1

    def _value(self) -> Found | Unreadable:
        while (decoded := self._decode()) is None:
            if len(self._text) - self._at > MAX_BODY_BYTES:
                raise _MalformedError("the event is over 16 MiB: shorten its input or output")
            self._read_more()
        value, end = decoded
        line, text = self._line, self._text[self._at : end]
        self._advance(end)
        if isinstance(value, dict):
            return Found(line, text, value.get("event_id") not in (None, ""))
        return Unreadable(line, 'not an event: use an object such as {"kind": "note"}')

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

    def _peek(self) -> str:
        """The next character that isn't blank, or nothing at the end."""
        while not (found := _NOT_BLANK.search(self._text, self._at)) and not self._ended:
            self._advance(len(self._text))
            self._read_more()
        self._advance(found.start() if found else len(self._text))
        return found[0] if found else ""

    def _skip_to_next_top_level(self) -> None:
        while not (found := _NEXT_TOP_LEVEL.search(self._text, self._at)) and not self._ended:
            self._advance(max(self._at, len(self._text) - 2))
            self._read_more()
        self._advance(found.start() if found else len(self._text))

    def _advance(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _read_more(self) -> None:
        if not self._has_more():
            self._on_pause()
        unread, data = self._text[self._at :], bytearray()
        while chunk := self._stream.read1(_CHUNK):
            data += chunk
            # Doubling keeps a long event from being parsed again for every chunk.
            if len(data) >= len(unread) or not self._has_more():
                break
        self._ended = not chunk
        try:
            self._text, self._at = unread + self._decoder.decode(data, self._ended), 0
        except UnicodeDecodeError as error:
            self._on_pause()
            problem = f"stopped at line {self._line}, as what follows is not {error.encoding}"
            raise CommandError(f"{problem}: save the file as UTF-8") from None

    def _has_more(self) -> bool:
        try:
            return bool(select.select([self._stream], [], [], _PAUSE_SECONDS)[0])
        except (OSError, ValueError):
            return True  # Windows can't tell, and sends when a batch is full
