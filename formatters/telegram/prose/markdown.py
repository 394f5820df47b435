"""Convert Markdown to styled fragments that suit Telegram and a narrow screen."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Final

from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from wcwidth import wcswidth

from formatters.html import TAB_WIDTH
from formatters.telegram.prose.fragments import WEB_ADDRESS, Fragment
from formatters.telegram.prose.markdown_rules import MAX_NESTING, parser

PHONE_COLUMNS: Final = 34
_STYLES: Final = {"strong": "b", "em": "i", "s": "s"}
_CELL_BORDER: Final = re.compile(r"(?<!\\)\|")
_TABLE_RULE: Final = re.compile(r"[\s>|:]*+-[\s|:-]*+")
_LABEL_PER_CELL: Final = 20  # characters of a repeated label that cost as much as a cell
_CHECKBOXES: Final = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


def markdown_fragments(source: str) -> list[Fragment] | None:
    """Return None if reading `source` as Markdown would lose text, or grow it a lot."""
    lines = source.split("\n")
    if _table_cells(lines) > len(source):
        return None
    tokens = parser().parse(source)
    if _is_too_deep(tokens) or _has_overfull_row(tokens, lines):
        return None
    return _blocks(SyntaxTreeNode(tokens).children, "", "\n\n")


def _table_cells(lines: list[str]) -> int:
    """Estimate the tables' size: each row is padded to its head's width, and repeats its labels."""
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
    """Whether a row has more cells than its table's head, which the parser would drop."""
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


def _joined(groups: list[list[Fragment]], gap: str) -> list[Fragment]:
    fragments: list[Fragment] = []
    for group in filter(None, groups):
        fragments += [Fragment(gap), *group] if fragments else group
    return fragments


def _blocks(nodes: list[SyntaxTreeNode], margin: str, gap: str) -> list[Fragment]:
    return _joined([_block(node, margin) for node in nodes], gap)


def _block(node: SyntaxTreeNode, margin: str) -> list[Fragment]:
    match node.type:
        case "paragraph":
            return list(_inline(node, (), margin))
        case "heading":
            return list(_inline(node, ("b",), margin))
        case "fence" | "code_block":
            language, _, caption = node.info.strip().partition(" ")
            text = node.content.rstrip().expandtabs(TAB_WIDTH)
            block = [Fragment(text, tag="pre", detail=language)] if text else []
            return _joined([[Fragment(caption)] if caption else [], block], "\n")
        case "blockquote":  # Telegram has one level of quotation
            return [
                replace(fragment, quoted=True)
                for fragment in _blocks(node.children, margin, "\n\n")
            ]
        case "bullet_list" | "ordered_list":
            return _joined([_item(item, margin) for item in node.children], "\n")
        case "table":
            return _table(node)
        case _:
            return [Fragment("────────")]


def _item(item: SyntaxTreeNode, margin: str) -> list[Fragment]:
    # An item keeps the number that it was written with.
    bullet = f"{item.info}{item.markup} " if item.info else "◦ " if margin else "• "
    inner = margin + "   "
    groups = []
    for index, child in enumerate(item.children):
        fragments = _block(child, inner)
        if child.type == "paragraph" and index:
            fragments.insert(0, Fragment(inner))
        elif child.type not in ("paragraph", "heading") and not index:
            fragments.insert(0, Fragment("\n"))
        groups.append(fragments)
    fragments = _joined(groups, "\n")
    if (
        fragments
        and not item.info
        and not fragments[0].tag
        and fragments[0].text[:4] in _CHECKBOXES
    ):
        bullet = _CHECKBOXES[fragments[0].text[:4]]
        fragments[0] = replace(fragments[0], text=fragments[0].text[4:])
    return [Fragment(margin + bullet), *fragments]


def _inline(parent: SyntaxTreeNode, styles: tuple[str, ...], margin: str) -> Iterator[Fragment]:
    for node in parent.children:
        if node.type in ("text", "text_special"):
            yield Fragment(node.content.replace("\t", " "), styles)
        elif node.type == "code_inline":
            yield Fragment(node.content.replace("\t", " "), tag="code")
        elif node.type in ("softbreak", "hardbreak"):
            yield Fragment("\n" + margin)
        elif node.type in ("link", "image"):
            yield from _link(node, styles, margin)
            if title := node.attrs.get("title"):
                yield Fragment(f" ({title})", styles)
        elif _is_dunder(node):
            yield Fragment(node.markup, styles)
            yield from _inline(node, styles, margin)
            yield Fragment(node.markup, styles)
        else:
            added = {_STYLES[node.type]} if node.type in _STYLES else set()
            yield from _inline(node, tuple(sorted({*styles, *added})), margin)


def _is_dunder(node: SyntaxTreeNode) -> bool:
    """Whether this is a name like `__init__`, which CommonMark reads as emphasis."""
    inside = "".join(child.content for child in node.children)
    return node.markup == "__" and inside.isidentifier() and inside.islower()


def _link(node: SyntaxTreeNode, styles: tuple[str, ...], margin: str) -> Iterator[Fragment]:
    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
    label = list(_inline(node, styles, margin))
    text = "".join(fragment.text for fragment in label)
    if WEB_ADDRESS.fullmatch(address):
        # Telegram ignores a link around nothing visible.
        shown = text if any(map(str.isalnum, text)) else f"{text} {address}".strip()
        yield Fragment(shown, styles, "a", address)
        return
    yield from label
    if address and text != (readable := parser().normalizeLinkText(address)):
        yield from (Fragment(" ("), Fragment(readable, tag="code"), Fragment(")"))


def _table(table: SyntaxTreeNode) -> list[Fragment]:
    """Render a grid if it fits a phone, and otherwise each row as a group of labelled cells."""
    rows = [
        [list(_inline(cell, (), "")) for cell in row.children]
        for part in table.children
        for row in part.children
    ]
    texts = [["".join(fragment.text for fragment in cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
    has_link = any(fragment.tag == "a" for row in rows for cell in row for fragment in cell)
    if sum(widths) + 2 * (len(widths) - 1) <= PHONE_COLUMNS and not has_link:
        texts.insert(1, ["─" * width for width in widths])
        lines = (
            "  ".join(
                text + " " * (width - _width(text)) for text, width in zip(row, widths, strict=True)
            )
            for row in texts
        )
        return [Fragment("\n".join(line.rstrip() for line in lines), tag="pre")]
    if len(rows) == 1:
        return _joined(rows[0], " · ")
    return _joined([_labelled(texts[0], row) for row in rows[1:]], "\n\n")


def _labelled(labels: list[str], row: list[list[Fragment]]) -> list[Fragment]:
    lines = [
        [Fragment(f"{label}: " if label else ""), *cell]
        for label, cell in zip(labels, row, strict=True)
        if cell
    ]
    if lines:  # only the first line is bold: a message has few entities to spend
        lines[0] = [replace(fragment, styles=("b",)) for fragment in lines[0]]
    return _joined(lines, "\n")


def _width(text: str) -> int:
    width: int = wcswidth(text)
    return width if width >= 0 else len(text)
