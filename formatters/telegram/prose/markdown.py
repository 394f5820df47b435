"""Markdown as styled spans that suit Telegram and a narrow screen."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Final

from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from wcwidth import wcswidth

from formatters.telegram.prose.markdown_rules import MAX_NESTING, parser
from formatters.telegram.prose.spans import WEB_ADDRESS, Span
from formatters.text.html import TAB_WIDTH

PHONE_COLUMNS: Final = 34
_STYLES: Final = {"strong": "b", "em": "i", "s": "s"}
_CELL_BORDER: Final = re.compile(r"(?<!\\)\|")
_TABLE_RULE: Final = re.compile(r"[\s>|:]*+-[\s|:-]*+")
_LABEL_PER_CELL: Final = 20  # characters of a repeated label that cost as much as a cell
_CHECKBOXES: Final = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


def markdown_spans(source: str) -> list[Span] | None:
    """None if reading `source` as Markdown would lose some of its text, or multiply it."""
    lines = source.split("\n")
    if _table_cells(lines) > len(source):
        return None
    tokens = parser().parse(source)
    if _is_too_deep(tokens) or _has_overfull_row(tokens, lines):
        return None
    return _blocks(SyntaxTreeNode(tokens).children, "", "\n\n")


def _table_cells(lines: list[str]) -> int:
    """The cost of the tables: each row is padded to its head's width, and repeats its labels."""
    cells = columns = 0
    for head, line in pairwise(lines):
        if not line.strip(" \t"):
            columns = 0
        elif "|" in head and _TABLE_RULE.fullmatch(line):
            columns = max(columns, line.count("|"), len(head) // _LABEL_PER_CELL)
        cells += columns
    return cells


def _is_too_deep(tokens: list[Token]) -> bool:
    return any(
        token.level >= MAX_NESTING - 1 or _is_too_deep(token.children or []) for token in tokens
    )


def _has_overfull_row(tokens: list[Token], lines: list[str]) -> bool:
    """The parser drops the cells that a row has beyond those of the table's head."""
    columns = 0
    for token in tokens:
        if token.type == "table_open":
            columns = 0
        elif token.type == "th_open":
            columns += 1
        elif token.type == "tr_open" and columns and token.map:
            row = lines[token.map[0]].lstrip("> \t").removeprefix("|")
            if any(cell.strip() for cell in _CELL_BORDER.split(row)[columns:]):
                return True
    return False


def _joined(groups: list[list[Span]], gap: str) -> list[Span]:
    spans: list[Span] = []
    for group in filter(None, groups):
        spans += [Span(gap), *group] if spans else group
    return spans


def _blocks(nodes: list[SyntaxTreeNode], margin: str, gap: str) -> list[Span]:
    return _joined([_block(node, margin) for node in nodes], gap)


def _block(node: SyntaxTreeNode, margin: str) -> list[Span]:
    match node.type:
        case "paragraph":
            return list(_inline(node, (), margin))
        case "heading":
            return list(_inline(node, ("b",), margin))
        case "fence" | "code_block":
            language, _, caption = node.info.strip().partition(" ")
            text = node.content.rstrip().expandtabs(TAB_WIDTH)
            block = [Span(text, tag="pre", detail=language)] if text else []
            return _joined([[Span(caption)] if caption else [], block], "\n")
        case "blockquote":  # Telegram has one level of quotation
            return [replace(span, quoted=True) for span in _blocks(node.children, margin, "\n\n")]
        case "bullet_list" | "ordered_list":
            return _joined([_item(item, margin) for item in node.children], "\n")
        case "table":
            return _table(node)
        case _:
            return [Span("────────")]


def _item(item: SyntaxTreeNode, margin: str) -> list[Span]:
    # An item keeps the number that it was written with.
    bullet = f"{item.info}{item.markup} " if item.info else "◦ " if margin else "• "
    inner = margin + "   "
    groups = []
    for index, child in enumerate(item.children):
        spans = _block(child, inner)
        if child.type == "paragraph" and index:
            spans.insert(0, Span(inner))
        elif child.type not in ("paragraph", "heading") and not index:
            spans.insert(0, Span("\n"))
        groups.append(spans)
    spans = _joined(groups, "\n")
    if spans and not item.info and not spans[0].tag and spans[0].text[:4] in _CHECKBOXES:
        bullet = _CHECKBOXES[spans[0].text[:4]]
        spans[0] = replace(spans[0], text=spans[0].text[4:])
    return [Span(margin + bullet), *spans]


def _inline(parent: SyntaxTreeNode, styles: tuple[str, ...], margin: str) -> Iterator[Span]:
    for node in parent.children:
        if node.type in ("text", "text_special"):
            yield Span(node.content.replace("\t", " "), styles)
        elif node.type == "code_inline":
            yield Span(node.content.replace("\t", " "), tag="code")
        elif node.type in ("softbreak", "hardbreak"):
            yield Span("\n" + margin)
        elif node.type in ("link", "image"):
            yield from _link(node, styles, margin)
            if title := node.attrs.get("title"):
                yield Span(f" ({title})", styles)
        elif _is_dunder(node):
            yield Span(node.markup, styles)
            yield from _inline(node, styles, margin)
            yield Span(node.markup, styles)
        else:
            added = {_STYLES[node.type]} if node.type in _STYLES else set()
            yield from _inline(node, tuple(sorted({*styles, *added})), margin)


def _is_dunder(node: SyntaxTreeNode) -> bool:
    """`__init__` is emphasis to CommonMark, but not to its author."""
    inside = "".join(child.content for child in node.children)
    return node.markup == "__" and inside.isidentifier() and inside.islower()


def _link(node: SyntaxTreeNode, styles: tuple[str, ...], margin: str) -> Iterator[Span]:
    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
    label = list(_inline(node, styles, margin))
    text = "".join(span.text for span in label)
    if WEB_ADDRESS.fullmatch(address):
        # Telegram ignores a link around nothing visible.
        shown = text if any(map(str.isalnum, text)) else f"{text} {address}".strip()
        yield Span(shown, styles, "a", address)
        return
    yield from label
    if address and text != (readable := parser().normalizeLinkText(address)):
        yield from (Span(" ("), Span(readable, tag="code"), Span(")"))


def _table(table: SyntaxTreeNode) -> list[Span]:
    """A grid if it fits a phone's width. Else one group for each row, with its cells labelled."""
    rows = [
        [list(_inline(cell, (), "")) for cell in row.children]
        for part in table.children
        for row in part.children
    ]
    texts = [["".join(span.text for span in cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
    has_link = any(span.tag == "a" for row in rows for cell in row for span in cell)
    if sum(widths) + 2 * (len(widths) - 1) <= PHONE_COLUMNS and not has_link:
        texts.insert(1, ["─" * width for width in widths])
        lines = (
            "  ".join(
                text + " " * (width - _width(text)) for text, width in zip(row, widths, strict=True)
            )
            for row in texts
        )
        return [Span("\n".join(line.rstrip() for line in lines), tag="pre")]
    if len(rows) == 1:
        return _joined(rows[0], " · ")
    return _joined([_labelled(texts[0], row) for row in rows[1:]], "\n\n")


def _labelled(labels: list[str], row: list[list[Span]]) -> list[Span]:
    lines = [
        [Span(f"{label}: " if label else ""), *cell]
        for label, cell in zip(labels, row, strict=True)
        if cell
    ]
    if lines:  # only the first line is bold: a message has few entities to spend
        lines[0] = [replace(span, styles=("b",)) for span in lines[0]]
    return _joined(lines, "\n")


def _width(text: str) -> int:
    width: int = wcswidth(text)
    return width if width >= 0 else len(text)
