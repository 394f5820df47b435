"""Cutting text to a size: its head and its tail, around a count of what is missing."""

import re
from collections.abc import Callable
from typing import Final

from formatters.text.html import utf16_length
from formatters.text.nouns import plural
from formatters.yaml_view.shaping import Text

HEAD_SHARE: Final = 0.6
_ROOM_FOR_OWN_LINE: Final = 160
_LONGEST_WORD: Final = 12
_NUMBER_AT_END: Final = re.compile(r"[0-9][0-9.,]{0,40}\Z")
_NUMBER_AT_START: Final = re.compile(r"[0-9.,]{0,40}[0-9]")


def cut_text(
    text: Text, room: int, write: Callable[[str], str], head_share: float = HEAD_SHARE
) -> str:
    """As much of `text` as takes at most `room` units once `write` has quoted and indented it."""
    length = len(text.head) + text.skipped + len(text.tail)
    ending = text.tail if text.skipped else text.head
    gap = "\n" if room >= _ROOM_FOR_OWN_LINE else " "
    keep = min(room - 30, length - 1)
    while keep > 0:
        head = _head(text.head, int(keep * head_share))
        tail = _tail(ending, keep - int(keep * head_share))
        marker = f"... {plural(length - len(head) - len(tail), 'more character')} ..."
        parts = (head.removesuffix("\n"), marker, tail.removeprefix("\n"))
        written = write(gap.join(part for part in parts if part))
        if (size := utf16_length(written)) <= room:
            return written
        keep = min(keep * room // size, keep - 8)
    return write(f"... {plural(length, 'character')}")


def _head(text: str, length: int) -> str:
    """The start of `text`, up to a nearby end of a line or a word, and never within a number."""
    head = text[:length]
    if (line_end := head.rfind("\n")) >= length * 0.75:
        return head[: line_end + 1]
    if (word_end := head.rfind(" ", max(length - _LONGEST_WORD, 1))) > 0:
        return head[:word_end]
    if text[length : length + 1] in "0123456789.," and (number := _NUMBER_AT_END.search(head)):
        return head[: number.start()]
    return head


def _tail(text: str, length: int) -> str:
    start = max(len(text) - length, 0)
    tail = text[start:]
    if 0 <= (line_end := tail.find("\n")) <= length * 0.25:
        return tail[line_end + 1 :]
    if (word_end := tail.find(" ", 0, _LONGEST_WORD)) >= 0:
        return tail[word_end + 1 :]
    if text[start - 1 : start] in "0123456789.," and (number := _NUMBER_AT_START.match(tail)):
        return tail[number.end() :]
    return tail
