"""Styled text as a flat list, which can be cut anywhere before it becomes HTML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Final

from formatters.html import clip, escape, pre, utf16_length

# Telegram drops a link to a host without a dot, and keeps its text, which then needs guarding.
_HOST: Final = r"https?://(?:(?:[a-z0-9][a-z0-9-]{0,62}\.){1,8}[a-z]{2,24}|(?:\d{1,3}\.){3}\d{1,3})"
_PORT: Final = r"(?::(?:[1-9]\d{0,3}|[1-5]\d{4}))?"
WEB_ADDRESS: Final = re.compile(rf"{_HOST}{_PORT}(?:[/?#][!#-;=?-~]{{0,500}})?", re.I | re.ASCII)
# What Telegram would make tappable: a web address; then, not wanted, any other address, an
# e-mail or mention, a file name that reads as a domain, and a command.
_TAPPABLE: Final = re.compile(
    rf"(?P<web>(?<!\w)(?a:{_HOST}{_PORT})(?:[/?#][^\s<>\"]{{0,500}}(?<![.,;:!?'*_)\]]))?"
    r"(?![\w@-]|[.:]\w))"
    r"|(?:(?<![a-z])[a-z]{1,20}://|(?:tg|ton|tonsite):(?=\S))[^\s<>]*(?<![.,;:!?)])"
    r"|(?:(?<![\w.+-])[\w.+-]{1,64})?@\w(?:[\w./@-]*\w)?"
    r"|(?<![\w./~-])[\w./~-]{0,200}[\w~-]\.[^\W\d_]{2}(?:[\w./-]*\w)?"
    r"|\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?"
    r"|[\w~-]\.[^\W\d_]{2}\w*"
    r"|(?<![^\W_])[~.]{0,2}/\w(?:[\w./@-]*\w)?",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Fragment:
    text: str
    styles: tuple[str, ...] = ()  # of b, i and s
    tag: str | None = None  # code, pre or a
    detail: str | None = None  # a block's language, or a link's address
    quoted: bool = False


def without_autolinks(fragments: list[Fragment]) -> list[Fragment]:
    """Wrap in `code` whatever Telegram would turn into a mention, a command or a link.

    Telegram looks at the text without its styles, so `@**name**` is a mention too.
    """
    result: list[Fragment] = []
    for is_prose, group in groupby(fragments, key=lambda fragment: fragment.tag is None):
        run = list(group)
        result.extend(_prose_without_autolinks(run) if is_prose else run)
    return result


def _prose_without_autolinks(fragments: list[Fragment]) -> Iterator[Fragment]:
    text = "".join(fragment.text for fragment in fragments)
    matches = _TAPPABLE.finditer(text)
    match, position, end = next(matches, None), 0, 0
    for fragment in fragments:
        end += len(fragment.text)
        while match and match.start() < end:
            yield replace(fragment, text=text[position : match.start()])
            if match["web"] and WEB_ADDRESS.fullmatch(match[0]):
                yield replace(fragment, text=match[0], tag="a", detail=match[0])
            else:
                yield replace(fragment, text=match[0], tag="code")
            position = match.end()
            match = next(matches, None)
        yield replace(fragment, text=text[position:end])
        position = max(position, end)


def first_units(fragments: list[Fragment], units: int) -> list[Fragment]:
    """Cut the text to `units`, at the end of a line or a word if one is near."""
    kept: list[Fragment] = []
    for fragment in fragments:
        if utf16_length(fragment.text) > units:
            text = clip(fragment.text, units)
            ends = (text.rfind(gap, max(len(text) - 120, 0)) for gap in "\n ")
            end = next((end for end in ends if end >= 0), len(text) if len(text) > 120 else 0)
            return [*kept, replace(fragment, text=text[:end])]
        kept.append(fragment)
        units -= utf16_length(fragment.text)
    return kept


def fragments_html(fragments: list[Fragment]) -> str:
    """Convert to HTML. No tags overlap, so each tag is exactly one Telegram entity."""
    parts = []
    for quoted, group in groupby(
        (fragment for fragment in fragments if fragment.text), lambda fragment: fragment.quoted
    ):
        runs = groupby(group, key=lambda fragment: (fragment.styles, fragment.tag, fragment.detail))
        html = "".join(
            _run_html("".join(fragment.text for fragment in run), *key) for key, run in runs
        )
        parts.append(f"<blockquote>{html}</blockquote>" if quoted else html)
    return "".join(parts)


def _run_html(text: str, styles: tuple[str, ...], tag: str | None, detail: str | None) -> str:
    if tag == "pre":
        return pre(text, detail)
    html = escape(text)
    if tag == "code":
        return f"<code>{html}</code>"
    if text.isspace():
        return html
    for style in styles:
        html = f"<{style}>{html}</{style}>"
    return f'<a href="{escape(detail or "")}">{html}</a>' if tag == "a" else html
