"""The views of a value that a chat or the console shows: a block, or one line."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Final

from domain.json_values import Number
from formatters.html import utf16_length
from formatters.text import plural
from formatters.yaml_view.exact import fallback_text
from formatters.yaml_view.pruning import HEAD_SHARE, Pruner, cut_text
from formatters.yaml_view.scalars import double_quoted, scalar
from formatters.yaml_view.shaping import (
    BASE64_NOTE,
    CONTENT_NOTE,
    ESCAPES_NOTE,
    JSON_NOTE,
    PROTOCOL_NOTE,
    REPEAT_NOTE,
    Node,
    Shaper,
    Text,
)

BLANK_LINES_NOTE: Final = "blank lines removed"
CUT_NOTE: Final = "cut to fit"
_SHAPING_NOTES: Final = (
    JSON_NOTE,
    ESCAPES_NOTE,
    REPEAT_NOTE,
    CONTENT_NOTE,
    BASE64_NOTE,
    PROTOCOL_NOTE,
)

_ONE_LINE_LENGTH = 160  # more than any line has room for
_ONE_LINE_KEYS = 30


@dataclass(frozen=True, slots=True)
class View:
    """A block's text, and how it differs from the value."""

    text: str
    language: str | None = None  # None for a payload that is just text
    notes: tuple[str, ...] = ()
    cut: bool = False  # it was over the cap
    fallback: str | None = None  # why our YAML writer was not used

    @property
    def hides_data(self) -> bool:
        """Whether the value holds something that can't be read here."""
        return self.cut or CONTENT_NOTE in self.notes or BASE64_NOTE in self.notes


def readable_view(value: object, cap: int | None, *, head_share: float = HEAD_SHARE) -> View:
    """Show at most `cap` UTF-16 units of `value`, or all if `cap` is None. It never raises.

    `head_share` is how much of a cut text comes from its start rather than its end.
    """
    try:
        shaper = Shaper(cap)
        view = _view(shaper.root(value), cap, head_share)
        if shaper.is_mcp_text:
            view = replace(view, language="yaml")
        applied = tuple(note for note in _SHAPING_NOTES if note in shaper.notes)
        return replace(view, notes=applied + view.notes)
    except Exception as error:
        text, language = fallback_text(value)
        reason = f"the YAML writer raised {type(error).__name__}; shown as {language or 'repr'}"
        return replace(text_view(text, cap, language), fallback=reason)


def text_view(text: str, cap: int | None, language: str | None = None) -> View:
    """Show text as it is, with nothing unpacked or decoded."""
    return replace(_text_view(Shaper(cap).text(text), cap, HEAD_SHARE), language=language)


def _view(node: Node, cap: int | None, head_share: float) -> View:
    if node.is_branch:
        return _branch_view(node, cap, head_share)
    if type(node.data) is Text:
        return _text_view(node.data, cap, head_share)
    text = scalar(node.data, 2)
    if cap is not None and len(text) > cap:
        return View(f"'... {plural(len(text) - 1, 'digit')}'\n", "yaml", (CUT_NOTE,), cut=True)
    return View(text, "yaml")


def _branch_view(node: Node, cap: int | None, head_share: float) -> View:
    if cap is None:
        return View(Pruner(max_depth=math.inf).whole(node, 0, math.inf) or "", "yaml")
    if (text := Pruner().whole(node, 0, cap)) is not None:
        return View(text, "yaml")
    pruner = Pruner(collapse_blank_lines=True, head_share=head_share)
    if (text := pruner.whole(node, 0, cap)) is not None:
        return View(text, "yaml", (BLANK_LINES_NOTE,), cut=True)
    summary = f"'... {plural(len(node.data), 'key' if type(node.data) is dict else 'item')}'\n"
    text = pruner.pruned(node, 0, cap) or summary
    return View(text, "yaml", _cut_notes(pruner.removed_blank_lines), cut=True)


def _cut_notes(removed_blank_lines: bool) -> tuple[str, ...]:
    return (BLANK_LINES_NOTE, CUT_NOTE) if removed_blank_lines else (CUT_NOTE,)


def _text_view(text: Text, cap: int | None, head_share: float) -> View:
    def within_cap(shown: str) -> bool:
        return cap is None or (not text.skipped and utf16_length(shown) <= cap)

    if not text.head.strip():  # a blank block would show nothing, so its characters are spelled
        quoted = double_quoted(text.head) if text.head else "''"
        if within_cap(quoted):
            return View(quoted, "yaml")
    elif within_cap(text.head):
        return View(text.head)
    collapsed = text.without_blank_lines()
    if cap is None or (collapsed.head.strip() and within_cap(collapsed.head)):
        return View(collapsed.head, None, (BLANK_LINES_NOTE,), cut=True)
    shown = cut_text(collapsed, cap, str, head_share)
    return View(shown, None, _cut_notes(collapsed != text), cut=True)


def one_line_view(value: Any) -> str:
    """Return the start of the readable view on one line, errors and empty lists first."""
    node = Shaper(_ONE_LINE_LENGTH // 2).root(value)
    for key in ("structuredContent", "structured_content"):
        if type(node.data) is dict and node.data.get(key) is not None:
            node = node.child(key)
    text = ""
    for piece in _pieces(node, is_root=True):
        if len(text := text + piece) > _ONE_LINE_LENGTH:
            break
    return f"empty: {text}" if text in ("[]", "{}", '""', "null") else text


def _pieces(node: Node, is_root: bool = False) -> Iterator[str]:
    data = node.data
    if not node.is_branch:
        if isinstance(data, Text):
            yield " ".join(data.head.split()) or '""'
        else:
            text = data.text if isinstance(data, Number) else str(data)
            yield {"None": "null", "True": "true", "False": "false"}.get(text, text)
        return
    is_list = type(data) is list
    keys = list(islice(range(len(data)) if is_list else data, _ONE_LINE_KEYS))
    if is_root and is_list:
        yield f"{plural(len(data), 'item')}: "
    elif not is_list:
        keys.sort(key=lambda key: not _is_notable(data, key))
    yield "" if is_root else "[" if is_list else "{"
    for place, key in enumerate(keys):
        yield (", " if place else "") + ("" if is_list else f"{key}: ")
        yield from _pieces(node.child(key))
    if len(data) > len(keys):
        yield ", …"
    yield "" if is_root else "]" if is_list else "}"


def _is_notable(record: dict[Any, Any], key: Any, depth: int = 2) -> bool:
    """Whether it is an error, or an empty list with no full one beside it."""
    member = record[key]
    if key in ("error", "errors", "warnings"):
        return bool(member) and key != "warnings"
    if any(one and type(one) is list for one in islice(record.values(), _ONE_LINE_KEYS)):
        return False
    if type(member) is dict and depth:
        return any(_is_notable(member, one, depth - 1) for one in islice(member, _ONE_LINE_KEYS))
    return type(member) is list
