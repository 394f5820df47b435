"""Write a value as YAML within a size. The cost depends on that size, not on the value's.

Every piece of text here is whole lines, with their indentation and their last newline.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

from formatters.html import clip, utf16_length
from formatters.text import plural
from formatters.yaml_view.scalars import key_label, scalar, text_scalar
from formatters.yaml_view.shaping import Node, Text

# Deeper than this, a phone shows little but indentation.
MAX_SHOWN_DEPTH: Final = 20
_SUMMARY_ROOM: Final = 32  # holds ` '... 999,999,999 characters'` and a newline
_MARKER_ROOM: Final = 30  # holds `...: 999,999,999 more items` and a newline
_SMALL_VALUE: Final = 72
_LONGEST_KEY: Final = 60
_SHARING_ROUNDS: Final = 5
# These say how a call went, so they are looked for even in the middle of a huge mapping.
_OUTCOME_KEYS: Final = ("isError", "is_error", "error", "ok", "success", "status", "exit_code")

HEAD_SHARE: Final = 0.6
_ROOM_FOR_OWN_LINE: Final = 160
_LONGEST_WORD: Final = 12
_NUMBER_AT_END: Final = re.compile(r"[0-9][0-9.,]{0,40}\Z")
_NUMBER_AT_START: Final = re.compile(r"[0-9.,]{0,40}[0-9]")


@dataclass(slots=True)
class _Entry:
    """A key and its value, or an item, while room is being shared out."""

    position: int
    label: str  # `  key:` or `  -`
    node: Node
    in_mapping: bool
    floor: int  # the least room worth giving it, if it can't be whole
    text: str | None = None

    @property
    def cost(self) -> int:
        return self.floor if self.text is None else utf16_length(self.text)


@dataclass(slots=True)
class Pruner:
    """Writes a mapping or a list, whole or pruned."""

    collapse_blank_lines: bool = False
    max_depth: float = MAX_SHOWN_DEPTH
    head_share: float = HEAD_SHARE
    removed_blank_lines: bool = False

    def whole(self, node: Node, indent: int, room: float) -> str | None:
        """Write all of a branch, or return None as soon as it is known not to fit."""
        if node.depth >= self.max_depth:
            return None
        in_mapping = type(node.data) is dict
        dash = " " * indent + "-"
        pieces = []
        for key in node.data if in_mapping else range(len(node.data)):
            if type(key) is str and len(key) > room:
                return None
            label = key_label(key, indent) if in_mapping else dash
            piece = self._whole_entry(label, node.child(key), in_mapping, indent, room)
            if piece is None:
                return None
            pieces.append(piece)
            room -= utf16_length(piece)
        return "".join(pieces)

    def _whole_entry(
        self, label: str, node: Node, in_mapping: bool, indent: int, room: float
    ) -> str | None:
        if node.is_branch:
            inner_room = room - (utf16_length(label) + 1 if in_mapping else 0)
            body = self.whole(node, _inner_indent(node, in_mapping, indent), inner_room)
            return None if body is None else _nested(label, body, in_mapping)
        value = node.data
        if type(value) is Text:
            if value.skipped or len((value := self._text(node)).head) > room:
                return None
            value = value.head
        piece = f"{label} {scalar(value, indent + 2)}"
        return piece if utf16_length(piece) <= room else None

    def _text(self, node: Node) -> Text:
        text: Text = node.data
        if not self.collapse_blank_lines:
            return text
        collapsed = text.without_blank_lines()
        self.removed_blank_lines |= collapsed != text
        return collapsed

    def pruned(self, node: Node, indent: int, room: int) -> str | None:
        """Write the most useful part of a branch, or return None if not even one entry fits."""
        if node.depth >= self.max_depth:
            return None
        in_mapping = type(node.data) is dict
        choose = self._chosen_keys if in_mapping else self._chosen_items
        entries = sorted(choose(node, indent, room), key=lambda entry: entry.position)
        if not entries:
            return None
        marker = _marker(node, indent, len(node.data) - len(entries))
        self._share_out(entries, indent, room - len(marker))
        pieces = [entry.text or "" for entry in entries]
        gaps = (index for index, entry in enumerate(entries) if entry.position != index)
        pieces.insert(next(gaps, len(pieces)), marker)
        return "".join(pieces)

    def _chosen_items(self, node: Node, indent: int, room: int) -> list[_Entry]:
        """Choose items from both ends, preferring a few readable ones to many cut ones."""
        count = len(node.data)
        label = " " * indent + "-"
        least = len(label) + _SUMMARY_ROOM
        left = room - (indent + _MARKER_ROOM if count > 1 else 0)
        floor = min(max(room // 5, least + _SMALL_VALUE), left)
        entries: list[_Entry] = []
        while len(entries) < count and floor >= least:
            position = _outside_in(len(entries), count)
            entry = _Entry(position, label, node.child(position), False, floor)
            entry.text = self._whole_entry(label, entry.node, False, indent, floor)
            if entry.cost > left:
                break
            left -= entry.cost
            entries.append(entry)
        return entries

    def _chosen_keys(self, node: Node, indent: int, room: int) -> list[_Entry]:
        """Choose every key if possible, or else the small entries first, from both ends."""
        candidates = self._candidates(node, indent, room)
        if len(candidates) == len(node.data):
            if sum(entry.cost for entry in candidates) <= room:
                return candidates
            # Naming a large value's key and size is better than leaving the key out.
            for entry in candidates:
                entry.floor -= _SMALL_VALUE - _SUMMARY_ROOM
            if sum(entry.cost for entry in candidates) <= room:
                return candidates
        left = room - len(_marker(node, indent, len(node.data)))
        large = [entry for entry in candidates if entry.text is None]
        kept_for_large = min(sum(entry.floor for entry in large), left // 3)
        entries = []
        for entry in candidates:
            if entry.text is not None and entry.cost <= left - kept_for_large:
                left -= entry.cost
                entries.append(entry)
            elif entry.text is not None and len(entries) > len(_OUTCOME_KEYS):
                break
        for entry in large:
            entry.floor = max(entry.floor, min(room // 8, left))
            if entry.floor <= left:
                left -= entry.floor
                entries.append(entry)
        return entries

    def _candidates(self, node: Node, indent: int, room: int) -> list[_Entry]:
        """Return as many of a mapping's entries as could be shown, the most wanted first."""
        keys = node.end_keys(room // 6 + 3)
        outcome_keys = [key for key in _OUTCOME_KEYS if key in node.data]
        if len(keys) < len(node.data):
            middle = len(keys) - len(keys) // 3
            unseen = [key for key in outcome_keys if key not in keys]
            keys[middle:middle] = unseen
        else:
            middle = len(keys)
        order = [keys.index(key) for key in outcome_keys]
        order += (_outside_in(nth, len(keys)) for nth in range(len(keys)))
        entries: dict[str, _Entry] = {}
        for index in dict.fromkeys(order):
            label = key_label(_short_key(keys[index], room), indent)
            floor = utf16_length(label) + _SMALL_VALUE
            entry = _Entry(index + (index >= middle), label, node.child(keys[index]), True, floor)
            entry.text = self._whole_entry(label, entry.node, True, indent, floor)
            entries.setdefault(label, entry)  # two clipped keys may be alike
        return list(entries.values())

    def _share_out(self, entries: list[_Entry], indent: int, room: int) -> None:
        """Gives the large entries equal shares, and what one doesn't need to the others."""
        large = [entry for entry in entries if entry.text is None]
        spare = room - sum(entry.cost for entry in entries)
        for _ in range(_SHARING_ROUNDS):
            share = spare // max(len(large), 1)
            for entry in large:
                entry.text = self._whole_entry(
                    entry.label, entry.node, entry.in_mapping, indent, entry.floor + share
                )
                spare += entry.floor - entry.cost
            if all(entry.text is None for entry in large):
                break
            large = [entry for entry in large if entry.text is None]
        for done, entry in enumerate(large):
            own_room = entry.floor + spare // (len(large) - done)
            entry.text = self._whole_entry(
                entry.label, entry.node, entry.in_mapping, indent, own_room
            ) or self._pruned_entry(entry, indent, own_room)
            spare += entry.floor - entry.cost

    def _pruned_entry(self, entry: _Entry, indent: int, room: int) -> str:
        node, label = entry.node, entry.label
        after_label = room - utf16_length(label) - 1
        if node.is_branch:
            inner_indent = _inner_indent(node, entry.in_mapping, indent)
            body = self.pruned(node, inner_indent, after_label if entry.in_mapping else room)
            if body is not None:
                return _nested(label, body, entry.in_mapping)
            noun = "key" if type(node.data) is dict else "item"
            return f"{label} ... {plural(len(node.data), noun)}\n"
        if type(node.data) is not Text:
            return f"{label} ... {plural(len(scalar(node.data, 0)) - 1, 'digit')}\n"
        shown = cut_text(
            self._text(node),
            after_label,
            lambda text: text_scalar(text, indent + 2),
            self.head_share,
        )
        return f"{label} {shown}"


def _outside_in(nth: int, count: int) -> int:
    """Return the nth position in this order: first, last, then two from the head for each one."""
    rounds, phase = divmod(nth, 3)
    return count - 1 - rounds if phase == 1 else rounds * 2 + phase // 2


def _inner_indent(node: Node, in_mapping: bool, indent: int) -> int:
    # A list sits level with its key, which saves a phone two columns.
    return indent if in_mapping and type(node.data) is list else indent + 2


def _nested(label: str, body: str, in_mapping: bool) -> str:
    return f"{label}\n{body}" if in_mapping else label + body[len(label) :]


def _short_key(key: Any, room: int) -> Any:
    longest = max(room // 4, _LONGEST_KEY)
    if not isinstance(key, str) or len(key) <= longest:
        return key
    head = clip(key, _LONGEST_KEY - 20)
    return f"{head} ... {plural(len(key) - len(head), 'more character')}"


def _marker(node: Node, indent: int, missing: int) -> str:
    if not missing:
        return ""
    if type(node.data) is list:
        return f"{' ' * indent}- ... {plural(missing, 'more item')}\n"
    dots = "..."
    while dots in node.data:
        dots += "."
    return f"{' ' * indent}{dots}: {plural(missing, 'more key')}\n"


def cut_text(
    text: Text, room: int, write: Callable[[str], str], head_share: float = HEAD_SHARE
) -> str:
    """Keep the head and tail that fit `room` units once `write` has quoted and indented them."""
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
