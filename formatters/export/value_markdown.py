"""A value as Markdown, by its type: records as a table, a record as bullets, text in a fence."""

import re
from itertools import islice
from typing import Any, Final

from formatters.export.tables import LONGEST_CELL, cell, is_records, table
from formatters.text.nouns import plural
from formatters.text.visible import visible_text
from formatters.yaml_view.exact import exact_yaml

_DEEPEST_BULLET: Final = 4


def value_markdown(value: Any, max_lines: int) -> str:
    """`max_lines` limits each text, table and list. With 0, nothing is left out of them."""
    return _block(value, max_lines, depth=0)


def fenced(text: str, language: str = "") -> str:
    """A code block whose fence is longer than any that the text holds."""
    fence = "`" * max((len(run) + 1 for run in re.findall("```+", text)), default=3)
    body = visible_text(text.replace("\r\n", "\n")).removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}\n"


def _block(value: Any, max_lines: int, depth: int) -> str:
    if isinstance(value, str):
        return _text(value, max_lines)
    if not isinstance(value, dict | list):
        return cell(value, markdown=True, limit=10_000) + "\n"
    if not value:
        return f"An empty {'list' if isinstance(value, list) else 'object'}.\n"
    if isinstance(value, list) and is_records(value):
        return table(value, max_lines, markdown=True)
    if depth == _DEEPEST_BULLET:
        return _text(exact_yaml(value), max_lines, "yaml")
    return _bullets(value, max_lines, depth)


def _text(text: str, max_lines: int, language: str = "") -> str:
    text = text.removesuffix("\n")
    total = text.count("\n") + 1 if text else 0
    heading = plural(total, "line")
    if 0 < max_lines < total:
        text = "\n".join(text.split("\n", max_lines)[:max_lines])
        heading = f"The first {max_lines:,} of {heading}"
    return f"{heading}:\n\n" + fenced(text + "\n", language)


def _bullets(value: dict[Any, Any] | list[Any], max_lines: int, depth: int) -> str:
    named = isinstance(value, dict)
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    parts = []
    for key, item in islice(entries, max_lines or None):
        name = cell(str(key), markdown=True).strip() or '""'
        if _fits_a_line(item):
            text = cell(item, markdown=True)
            parts.append(f"- **{name}**: {text}\n" if named else f"- {_not_a_block(text)}\n")
        else:
            lines = _block(item, max_lines, depth + 1).removesuffix("\n").split("\n")
            body = "".join(f"  {line}\n" if line else "\n" for line in lines)
            parts.append(f"- **{name}**:\n\n{body}\n")
    text = "".join(parts).rstrip("\n") + "\n"
    if len(parts) < len(value):
        text += f"\nThe first {len(parts):,} of {len(value):,} {'keys' if named else 'items'}.\n"
    return text


def _fits_a_line(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= LONGEST_CELL and "\n" not in value
    return not (isinstance(value, dict | list) and value)


def _not_a_block(text: str) -> str:
    """At the start of a bullet, `# a`, `> a`, `- a` and `1. a` would be markup."""
    return re.sub(r"^(?:\d+(?=[.)](?: |$))|(?=[#>+]|-(?!\d)))", r"\g<0>\\", text.lstrip() or '""')
