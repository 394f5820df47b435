"""Rows as a table of pipes, aligned by display width."""

import json
import re
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any, Final

from formatters.text.visible import visible_line

LONGEST_CELL: Final = 200
_WIDEST_PADDING: Final = 40  # in Markdown, whose reader aligns the columns itself
_MOST_COLUMNS: Final = 50
# An underscore inside a word is no markup, and snake_case is too common to litter.
_MARKUP: Final = re.compile(r"[\\`*\[<~|$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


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
    """A value on one line, where it can neither end a cell nor become markup."""
    line = visible_line(value if isinstance(value, str) else _json_start(value, limit), limit)
    return _MARKUP.sub(r"\\\g<0>", line) if markdown else line.replace("|", r"\|")


def _json_start(value: Any, limit: int) -> str:
    """Just over `limit` characters of the value's JSON, however large it is."""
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
