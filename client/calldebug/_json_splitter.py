"""Split text into JSON values.

The webhook, `calldebug send` and `calldebug-bot format` share this, so they read files alike.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from calldebug._event import MAX_BODY_BYTES

# Between values: blanks, commas, the BOMs of joined files, and end-of-record marks.
_GAP = re.compile("[\\s,\ufeff\x00\x1a]*")
# Not the `[INFO]` or `[12:30:01]` that opens a line of a log.
_ARRAY_START = re.compile(r"\[(?![ \t]*+[^\s\[\]{][^\[\]{\r\n]*+\])")
_ARRAY_END = re.compile(r"\]")
_LINE_END = re.compile(r"[ \t]*(?:[\r\n]|\Z)")
_DEEPEST_INDENT = 80
# Resuming inside a broken value parses its text again, which many broken lines could multiply.
_MOST_PARSED_AGAIN = 4 * MAX_BODY_BYTES


class Value(NamedTuple):
    line: int
    data: Any
    text: str  # as it was written


class BrokenValue(NamedTuple):
    """`problem` never quotes the text, since half a secret would escape masking."""

    line: int
    problem: str
    in_array: bool
    is_too_deep: bool = False


class JsonSplitter:
    """Splits JSON Lines, pretty-printed values, or values that are run together.

    After a broken value it resumes at the next line that can start one. With `opens_arrays`, an
    array at the top level gives its items one by one.
    """

    def __init__(self, decoder: json.JSONDecoder, *, opens_arrays: bool = True) -> None:
        self._decoder = decoder
        self._opens_arrays = opens_arrays
        self._text, self._at, self._line = "", 0, 1
        self._in_array = False
        self._resume_at: re.Pattern[str] | None = None
        self._parsed_again = 0

    def split(self, chunk: str, *, is_last: bool = True) -> Iterator[Value | BrokenValue]:
        """Yield the values that this chunk completes."""
        self._text, self._at = self._text[self._at :] + chunk, 0
        while self._find_value():
            try:
                yield self._read_value()
            except json.JSONDecodeError as error:
                # No token spans lines, so more text can't repair an error before a line end.
                if is_last or self._text.find("\n", error.pos) >= 0:
                    yield self._skip(self._describe(error), error.pos)
                elif len(self._text) - self._at > MAX_BODY_BYTES:
                    yield self._skip("the event is over 16 MiB: shorten its input or output")
                else:
                    return
            except RecursionError:
                yield self._skip("nested too deeply")._replace(is_too_deep=True)
            except ValueError:  # Python's limit, as converting more takes quadratic time
                yield self._skip("unreadable, as an integer has over 4,300 digits")
        if is_last and self._in_array:
            yield BrokenValue(self._line, "not JSON, as the array is not closed", in_array=True)

    def _find_value(self) -> bool:
        text = self._text
        if self._resume_at:
            if not (found := self._resume_at.search(text, self._at)):
                self._move_to(max(self._at, len(text) - _DEEPEST_INDENT - 1))
                return False
            self._move_to(found.start())
            self._resume_at = None
        while gap := _GAP.match(text, self._at):
            self._move_to(gap.end())
            bracket = _ARRAY_END if self._in_array else _ARRAY_START
            if not (self._opens_arrays and bracket.match(text, self._at)):
                break
            self._in_array = not self._in_array
            self._at += 1
        return self._at < len(text)

    def _read_value(self) -> Value:
        text, start = self._text, self._at
        data, end = self._decoder.raw_decode(text, start)
        # Or the date 2025-01-02 would be read as three numbers.
        if text[start] not in "{[" and not self._in_array and not _LINE_END.match(text, end):
            raise json.JSONDecodeError("Extra data", text, end)
        value = Value(self._line, data, text[start:end])
        self._move_to(end)
        return value

    def _describe(self, error: json.JSONDecodeError) -> str:
        if error.pos >= len(self._text) or error.msg.startswith("Unterminated"):
            return "not JSON, as it stops before it is closed"
        line = self._line + self._text.count("\n", self._at, error.pos)
        return f"not JSON at line {line}, column {error.colno} ({error.msg.removesuffix(' at')})"

    def _skip(self, problem: str, error_at: int = 0) -> BrokenValue:
        """Skip to a line that is indented no deeper, so a pretty-printed value counts once."""
        broken = BrokenValue(self._line, problem, self._in_array)
        before = self._text[max(0, self._at - _DEEPEST_INDENT) : self._at]
        before = re.split("[\r\n]", before)[-1]
        indent = 0 if self._in_array else len(before) - len(before.lstrip())
        self._resume_at = re.compile(rf'[\r\n](?=[ \t]{{0,{indent}}}[^\s}}\]",])')
        self._in_array = False
        self._parsed_again += max(0, error_at - self._at)
        if self._parsed_again > _MOST_PARSED_AGAIN:
            self._move_to(max(self._at, self._text.rfind("\n", 0, error_at)))
        return broken

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position
