"""Prepare a value for reading: unpack JSON in strings, decode escapes, and leave out noise.

A node is prepared only when it is first visited.
"""

import json
import re
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Final

from calldebug._masking.colours import without_colours
from domain.json_values import decode_unicode_escapes, json_structure
from formatters.html import TAB_WIDTH
from formatters.yaml_view.exact import MAX_DEPTH, TOO_DEEP
from formatters.yaml_view.images import base64_summary, declared_base64

JSON_NOTE: Final = "JSON text unpacked"
ESCAPES_NOTE: Final = "escapes decoded"
CONTENT_NOTE: Final = "content left out"
REPEAT_NOTE: Final = "duplicate content left out"
BASE64_NOTE: Final = "base64 left out"
PROTOCOL_NOTE: Final = "protocol fields left out"

# Reading JSON is the one step whose cost follows a string's size, so a capped view limits it.
_MOST_JSON_CHARACTERS: Final = 2_000_000
# Once this much text has been looked at, little more can be shown, so less is read.
_MOST_TEXT_CHARACTERS: Final = 200_000
_SHORT_REACH: Final = 256
_MOST_CONTENT_BLOCKS: Final = 1000
_LONGEST_COMPARED: Final = 20_000
_SERVER_INFO: Final = "io.modelcontextprotocol/serverInfo"
# Each as the wire spells it, and as the Python SDK does.
_META_KEYS: Final = ("_meta", "meta")
_STRUCTURED_KEYS: Final = ("structuredContent", "structured_content")
_RESULT_TYPE_KEYS: Final = ("resultType", "result_type")
_BLANK_LINES: Final = re.compile(r"\n(?:[ \t]*\n)+")
_JSON_START: Final = re.compile(r"\ufeff?\s{0,100}[\[{]")

_MEANINGS: Final = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "'": "'", "\\": "\\"}
_ESCAPE: Final = re.compile(r"\\(.)", re.DOTALL)
_WINDOWS_PATH: Final = re.compile(r"(?:(?<![\w\\])[A-Za-z]:|(?:^|\s)\.\.?|%\w+%)\\[nrt][a-z]|^\\\\")
_PATTERN: Final = re.compile(r"^\^|\$$|\[\^?\\[nrt]|\\[nrt](?:[?\]|)]\S|\{\d)|\(\?|\.[*+]\??\\")
_COMMAND: Final = re.compile(r"(?:^|[|;&] ?)(?:printf|echo|sed|awk|tr|grep|rg|perl|find|curl) ")
_SPOKEN_OF: Final = re.compile(r"\w (?:\\[nrt])+(?: [a-z]|[.,]|$)")  # "ends in \n on Linux"
_QUOTED: Final = re.compile(r"(?<![\w\\])[a-z]?'[^']*'|(?<!`)`[^`]+`(?!`)")
# No folder's name starts like this or ends like that, so these are not `\new` or `\notes`.
_CLEAR_BREAK: Final = re.compile(r"\n[^a-z]|[.:!?;,]\r?\n")
_ESCAPED_JSON: Final = re.compile(r'[\[{](?:[\[{ ]|\\n)*\\"')


@dataclass(frozen=True, slots=True)
class Text:
    """A string, or just the two ends of one that is far too long for the cap."""

    head: str
    skipped: int = 0
    tail: str = ""

    def without_blank_lines(self) -> "Text":
        head, tail = (_BLANK_LINES.sub("\n", part) for part in (self.head, self.tail))
        return Text(head, self.skipped, tail)


@dataclass(slots=True)
class Shaper:
    """Applies the rules for one view, and remembers which of them made a difference."""

    cap: int | None
    notes: set[str] = field(default_factory=set)
    json_read: int = 0
    text_read: int = 0
    is_mcp_text: bool = False

    def root(self, value: object) -> "Node":
        if (text := lone_text(value)) is not None:
            node, self.is_mcp_text = Node(self, text, None), True
            self.notes.discard(JSON_NOTE)  # it is how MCP carries a value
            return node
        node = Node(self, value, None)
        if type(node.data) is dict and len(node.data) == 1 and type(node.data.get("input")) is str:
            inner = node.child("input")
            if type(inner.data) is dict and inner.data:
                return inner
        return node

    def shape(self, data: Any, declared_type: str | None = None) -> Any:
        if type(data) is str:
            data = self._string(data, declared_type)
        if type(data) is dict and "content" in data:
            return self._without_content(self._without_protocol_fields(data))
        return data

    def text(self, text: str, *, decode: bool = False) -> Text:
        reach = self._reach(text)
        self.text_read += min(len(text), reach * 2)
        if len(text) <= reach * 2:
            return Text(self._cleaned(text, decode))
        head, tail = self._cleaned(text[:reach], decode), self._cleaned(text[-reach:], decode)
        return Text(head, len(text) - reach * 2, tail)

    def _reach(self, text: str) -> int:
        """How much of each end of a text is read. Colours and blank lines take no room."""
        if self.cap is None:
            return len(text)
        return self.cap * 4 if self.text_read < _MOST_TEXT_CHARACTERS else _SHORT_REACH

    def _cleaned(self, text: str, decode: bool) -> str:
        if decode:
            text = decode_escapes(text)
        text = without_colours(text).replace("\r\n", "\n")
        return text.expandtabs(TAB_WIDTH) if self.cap is not None and "\t" in text else text

    def _string(self, text: str, declared_type: str | None) -> object:
        if summary := base64_summary(text, declared_type):
            self.notes.add(BASE64_NOTE)
            return Text(summary)
        if (structure := self._structure(text)) is not None:
            return structure
        reach = min(self._reach(text) * 2, _LONGEST_COMPARED)
        sample = text if len(text) <= reach else text[:reach].rstrip("\\")
        if len(text) <= reach and (unescaped := decode_unicode_escapes(text)) != text:
            self.notes.add(ESCAPES_NOTE)
            return self.text(unescaped)
        if not escaped_twice(sample) or "\n" in text:
            return self.text(text)
        self.notes.add(ESCAPES_NOTE)
        return self._structure(text, decode=True) or self.text(text, decode=True)

    def _structure(self, text: str, *, decode: bool = False) -> object:
        if not _JSON_START.match(text):
            return None
        if self.cap is not None and self.json_read + len(text) > _MOST_JSON_CHARACTERS:
            return None
        self.json_read += len(text)
        structure = json_structure(decode_escapes(text) if decode else text)
        if structure is not None:
            self.notes.add(JSON_NOTE)
        return structure

    def _without_protocol_fields(self, result: dict[Any, Any]) -> dict[Any, Any]:
        """Drop two fields that every MCP result has, and that fill a phone's screen."""
        if type(result["content"]) is not list:
            return result
        for key in _META_KEYS:
            if type(meta := result.get(key)) is dict and _SERVER_INFO in meta:
                self.notes.add(PROTOCOL_NOTE)
                rest = _without(meta, _SERVER_INFO)
                result = result | {key: rest} if rest else _without(result, key)
        for key in _RESULT_TYPE_KEYS:
            if type(result_type := result.get(key)) is str and result_type == "complete":
                self.notes.add(PROTOCOL_NOTE)
                result = _without(result, key)
        return result

    def _without_content(self, result: dict[Any, Any]) -> dict[Any, Any]:
        structured = result.get("structuredContent") or result.get("structured_content")
        blocks = result["content"]
        failed = result.get("isError") is True or result.get("is_error") is True
        if not structured or not blocks or failed:
            return result
        if not isinstance(blocks, list):
            blocks = [{"type": "text", "text": blocks}]
        if self.cap is not None and len(blocks) > _MOST_CONTENT_BLOCKS:
            blocks = blocks[: _MOST_CONTENT_BLOCKS // 2] + blocks[-_MOST_CONTENT_BLOCKS // 2 :]
        texts, kept = [], []
        for block in blocks:
            if type(block) is not dict:
                texts.append(block)
            elif block.get("type", "text") == "text":
                texts.append(block.get("text"))
            else:
                kept.append(block)
        if not texts:
            return result
        self.notes.add(REPEAT_NOTE if _repeats(texts, structured) else CONTENT_NOTE)
        if kept:
            return result | {"content": kept}
        return _without(result, "content")


def lone_text(result: object) -> str | None:
    """Return the text of an MCP result that holds only one text block."""
    if type(result) is not dict or type(blocks := result.get("content")) is not list:
        return None
    if len(blocks) != 1 or type(block := blocks[0]) is not dict or block.get("type") != "text":
        return None
    text, wrapping = block.get("text"), Shaper(None)._without_protocol_fields(result)
    if type(text) is not str or any(block[key] for key in block.keys() - {"type", "text"}):
        return None
    for key, member in wrapping.items():
        is_repeat = key in _STRUCTURED_KEYS and _repeats([text], member)
        if key != "content" and member not in (None, False) and not is_repeat:
            return None
    return text


def _without(mapping: dict[Any, Any], unwanted: str) -> dict[Any, Any]:
    return {key: member for key, member in mapping.items() if key != unwanted}


def _repeats(texts: list[Any], structured: object) -> bool:
    """Whether these text blocks only repeat the structured content."""
    if not all(type(text) is str for text in texts) or sum(map(len, texts)) > _LONGEST_COMPARED:
        return False
    wanted = [structured]
    if type(structured) is dict and len(structured) == 1:  # servers wrap a bare result
        wanted.extend(structured.values())
    readings = [texts, [_json_or_text(text) for text in texts]]
    return any(
        reading in wanted or (len(reading) == 1 and reading[0] in wanted) for reading in readings
    )


def _json_or_text(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


class Node:
    """One value of the view. `data` is a dict, a list, a `Text` or another scalar."""

    __slots__ = ("_children", "_shaper", "data", "depth", "is_branch")

    def __init__(
        self, shaper: Shaper, value: object, parent: "Node | None", declared_type: str | None = None
    ) -> None:
        self._shaper = shaper
        self._children: dict[object, Node] = {}
        self.data: Any = shaper.shape(value, declared_type)
        self.is_branch: bool = type(self.data) in (dict, list) and bool(self.data)
        self.depth: int = parent.depth + 1 if parent else 0
        if self.is_branch and self.depth >= MAX_DEPTH:
            self.data, self.is_branch = Text(TOO_DEEP), False

    def child(self, key: Any) -> "Node":
        if (node := self._children.get(key)) is None:
            member, declared_type = self.data[key], None
            if key in ("data", "blob", "base64") and (declared := declared_base64(self.data)):
                declared_type = declared[1] if declared[0] == key else None
            node = Node(self._shaper, member, self, declared_type)
            if self._shaper.cap is not None:  # an uncut view visits each node once
                self._children[key] = node
        return node

    def end_keys(self, count: int) -> list[Any]:
        """At most `count` keys or indexes, in their order: the first two thirds and the last."""
        keys = self.data if type(self.data) is dict else range(len(self.data))
        if len(keys) <= count:
            return list(keys)
        last = list(islice(reversed(keys), count // 3))
        return [*islice(keys, count - len(last)), *reversed(last)]


def escaped_twice(text: str) -> bool:
    """Whether `text` is clearly the inside of a string literal, not a path, pattern or code."""
    if "\\" not in text or "\n" in text:
        return False
    bare = _ESCAPE.sub("", text)
    # An encoder would have escaped every double quote, and written no other escape.
    if '"' in bare or "\\" in bare or not set(_ESCAPE.findall(text)) <= _MEANINGS.keys():
        return False
    if _ESCAPED_JSON.match(text):
        return True
    if any(doubt.search(text) for doubt in (_WINDOWS_PATH, _PATTERN, _COMMAND, _SPOKEN_OF)):
        return False
    decoded = decode_escapes(_QUOTED.sub("''", text))
    lines = decoded.strip().split("\n")
    if len(lines) == 1:
        return False
    if _CLEAR_BREAK.search(decoded):
        return " " in bare or "\n\n" in decoded
    return len(lines) > 2 and sum(" " in line for line in lines) > len(lines) / 2


def decode_escapes(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _MEANINGS.get(escape[1], escape[0]), text)
