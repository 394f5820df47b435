"""Write a value as Markdown: records as a table, one record as bullets, text in a fence."""

import json
import re
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any, Final

from formatters.text import plural, visible_line, visible_text
from formatters.yaml_view.exact import exact_yaml

_DEEPEST_BULLET: Final = 4

LONGEST_CELL: Final = 200
_WIDEST_PADDING: Final = 40  # in Markdown, whose reader aligns the columns itself
_MOST_COLUMNS: Final = 50
# An underscore inside a word is no markup, and snake_case is too common to litter.
_MARKUP: Final = re.compile(r"[\\`*\[<~|$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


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
    """Escape a leading `#`, `>`, `-` or `1.`, which would be markup in a bullet."""
    return re.sub(r"^(?:\d+(?=[.)](?: |$))|(?=[#>+]|-(?!\d)))", r"\g<0>\\", text.lstrip() or '""')


def table(rows: list[Any], max_rows: int, *, markdown: bool) -> str:
    """Records get a column for each key that any of them has. `max_rows` 0 shows all."""
    if not rows:
        return "An empty list.\n"
    if not is_records(rows):
        rows = [{"value": row} for row in rows]
    keys = {key: None for row in rows for key in row}
    columns = list(islice(keys, _MOST_COLUMNS))
    shown = rows[: max_rows or None]
    grid = [[cell(str(key), markdown=markdown) for key in columns]]
    grid += [
        [cell(row[key], markdown=markdown) if key in row else "" for key in columns]
        for row in shown
    ]
    lines = list(_aligned(grid, _WIDEST_PADDING if markdown else sys.maxsize))
    notes = []
    if len(shown) < len(rows):
        notes.append(f"The first {len(shown):,} of {len(rows):,} rows.")
    if len(columns) < len(keys):
        notes.append(f"The first {len(columns)} of {len(keys):,} columns.")
    return "\n".join([*lines, "", " ".join(notes)] if notes else lines) + "\n"


def is_records(rows: list[Any]) -> bool:
    return all(isinstance(row, dict) for row in rows) and any(rows)


def cell(value: Any, *, markdown: bool, limit: int = LONGEST_CELL) -> str:
    """Write a value on one line, escaped so that it can't end a cell or become markup."""
    line = visible_line(value if isinstance(value, str) else _json_start(value, limit), limit)
    return _MARKUP.sub(r"\\\g<0>", line) if markdown else line.replace("|", r"\|")


def _json_start(value: Any, limit: int) -> str:
    """Write just over `limit` characters of the value's JSON, however large it is."""
    if type(value) is int:
        return str(value)
    if not isinstance(value, dict | list):
        return json.dumps(value) if isinstance(value, bool | float | None) else str(value)
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False, default=str).iterencode(value):
        text += piece[: limit + 1]
        if len(text) > limit:
            break
    return text


def _aligned(grid: list[list[str]], widest: int) -> Iterator[str]:
    widths = [[_width(text) for text in row] for row in grid]
    columns = [max(3, min(widest, max(column))) for column in zip(*widths, strict=True)]
    for index, row in enumerate(grid):
        cells = zip(row, widths[index], columns, strict=True)
        yield "| " + " | ".join(text + " " * (room - used) for text, used, room in cells) + " |"
        if index == 0:
            yield "| " + " | ".join("-" * room for room in columns) + " |"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # its tables are slow to load, and most cells need none

    return max(wcswidth(text), 0)
