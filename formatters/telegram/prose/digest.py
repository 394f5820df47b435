"""Render a run's final text as Markdown, with any tool calls left in it shown as YAML."""

import re
from dataclasses import replace
from typing import Final

from domain.json_values import json_structure
from formatters.html import measure, utf16_length, visible
from formatters.telegram.prose.fragments import (
    Fragment,
    first_units,
    fragments_html,
    without_autolinks,
)
from formatters.telegram.prose.markdown import markdown_fragments
from formatters.text import plural
from formatters.yaml_view.images import base64_summary
from formatters.yaml_view.readable import CUT_NOTE, readable_view
from formatters.yaml_view.shaping import ESCAPES_NOTE, Shaper, decode_escapes, escaped_twice

# What is left of a message's entities and link data beside a header and three other blocks.
_MOST_ENTITIES: Final = 75
_MOST_LINK_BYTES: Final = 6000
_MARKER_ROOM: Final = 40
_LOOKS_LIKE_JSON: Final = re.compile(r'\s*(?:\{\s*(?:\\?["\'}]|$)|\[\s*(?:[{"\]]|\[\s*[\d{"\[]))')
_TOOL_CALL: Final = re.compile(
    r"(?<!`)<\|?(?P<tag>tool_call|function_call)\|?>(?P<body>.*?)"
    r"(?:</?\|?/?(?:end_)?(?P=tag)(?:_end)?\|?>(?!\s*\{)|</\|?(?P=tag)\|?>|<\|/(?P=tag)\|>"
    r"|(?=<\|?(?P=tag)\|?>)|(?P<unclosed>\Z))"
    r"|^```tool_code[ \t]*\n(?P<fenced>.*?)(?:\n```[ \t]*$|\Z)",
    re.DOTALL | re.MULTILINE,
)
_FENCE: Final = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)


def digest_prose(text: str, cap: int) -> tuple[str, bool] | None:
    """Return HTML of at most `cap` units, and whether any text is missing from it.

    None if the text is better shown as a block: it is JSON, whole or broken, or would lose
    something as Markdown.
    """
    reach = cap * 3  # markup takes no room, so more source than `cap` may be shown
    source, unread = text[:reach].removeprefix("\ufeff"), max(len(text) - reach, 0)
    if _is_data(text, source):
        return None
    notes = []
    if escaped_twice(source):
        source = decode_escapes(source)
        notes.append(ESCAPES_NOTE)
    source = visible(Shaper(None).text(source).head)
    source, hides_data = _with_tool_calls_as_yaml(source, notes)
    fragments = markdown_fragments(source)
    if not fragments or not any(map(str.isalnum, "".join(fragment.text for fragment in fragments))):
        return None
    if unread or sum(utf16_length(fragment.text) for fragment in fragments) > cap:
        kept = first_units(fragments, cap - _MARKER_ROOM)
        missing = unread + _length(fragments) - _length(kept)
        gap = "" if kept and kept[-1].text.endswith("\n") else "\n"
        fragments = [*kept, Fragment(f"{gap}... {plural(missing, 'more character')}")]
        notes.append(CUT_NOTE)
    html = _within_entity_limits(without_autolinks(fragments))
    if html is None:
        return None
    line = f"\n<i>{' · '.join(dict.fromkeys(notes))}</i>" if notes else ""
    return html + line, hides_data or CUT_NOTE in notes


def _is_data(text: str, start: str) -> bool:
    if _LOOKS_LIKE_JSON.match(start) or base64_summary(text):
        return True
    is_cut_array = len(text) > len(start) and re.match(r"\s*\[\s*-?\d[\d.]*\s*,", start)
    return bool(is_cut_array) or json_structure(start) is not None


def _length(fragments: list[Fragment]) -> int:
    return sum(len(fragment.text) for fragment in fragments)


def _within_entity_limits(fragments: list[Fragment]) -> str | None:
    """Return the HTML, without emphasis if it has too many entities, or else None."""
    if (
        sum(len(fragment.detail or "") for fragment in fragments if fragment.tag == "a")
        > _MOST_LINK_BYTES
    ):
        return None
    for attempt in (fragments, [replace(fragment, styles=()) for fragment in fragments]):
        if measure(html := fragments_html(attempt)).entities <= _MOST_ENTITIES:
            return html
    return None


def _with_tool_calls_as_yaml(source: str, notes: list[str]) -> tuple[str, bool]:
    """Replace the tool calls that local models leave in their text with YAML blocks."""
    hides_data = False

    def as_yaml(match: re.Match[str]) -> str:
        nonlocal hides_data
        body = (match["body"] or match["fenced"] or "").strip()
        call = json_structure(body)
        in_fence = len(_FENCE.findall(source, 0, match.start())) % 2
        only_mentioned = match["unclosed"] is not None and not body.startswith(("{", "["))
        if in_fence or only_mentioned or not body:
            return match[0]
        view = readable_view({"tool_call": body if call is None else call}, None)
        notes.extend(view.notes)
        hides_data |= view.hides_data
        fence = "`" * max([2, *map(len, re.findall("`+", view.text))]) + "`"
        return f"\n\n{fence}yaml\n{view.text}{fence}\n\n"

    return _TOOL_CALL.sub(as_yaml, source), hides_data
