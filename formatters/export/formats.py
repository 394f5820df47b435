"""Convert a value to YAML, JSON, TOML, Markdown or a table."""

import io
import json
import math
import re
from collections.abc import Iterator
from typing import Any, Final

from domain.json_values import is_deeper_than
from formatters.export.markdown import table, value_markdown
from formatters.text import ACTIVE, visible_line
from formatters.yaml_view.exact import exact_yaml

FORMATS: Final = ("yaml", "json", "toml", "markdown", "table")
DEFAULT_MAX_LINES: Final = 100

_DEEPEST_INDENTED: Final = 20
_ALIASES: Final = {"yml": "yaml", "md": "markdown"}
_ACTIVE: Final = re.compile(f"[{ACTIVE}]")
_SURROGATE: Final = re.compile(r"[\ud800-\udfff]")


class FormatError(ValueError):
    """An unknown format, or one that can't hold the value. The text is for the user."""


def format_name(name: str) -> str:
    """Return the member of FORMATS that a user means, in any letter case."""
    wanted = name.strip().lower()
    wanted = _ALIASES.get(wanted, wanted)
    if wanted not in FORMATS:
        choices = ", ".join(FORMATS)
        raise FormatError(f'There is no format "{visible_line(name, 40)}": use one of {choices}.')
    return wanted


def convert(value: Any, format: str, *, max_lines: int = DEFAULT_MAX_LINES) -> str:
    """Write the value in that format, ending in a newline.

    yaml, json and toml hold the whole value or fail. markdown and table keep `max_lines` lines of
    a text and as many rows of a list (0 for all), and say what they left out.
    """
    name = format_name(format)
    try:
        match name:
            case "yaml":
                return exact_yaml(value)
            case "json":
                return _json(value)
            case "toml":
                return _toml(value)
            case "markdown":
                return value_markdown(value, max_lines)
            case _:
                return _table(value, max_lines)
    except RecursionError:
        raise FormatError(f"The value is nested too deeply for {name}: pick a part.") from None


def _json(value: Any) -> str:
    text = io.StringIO()  # dumps() would first hold millions of small pieces
    # Indentation multiplies lines by depth.
    indent = None if is_deeper_than(value, _DEEPEST_INDENTED) else 2
    try:
        json.dump(value, text, indent=indent, ensure_ascii=False, allow_nan=False, default=_dated)
    except ValueError as error:
        for place, item in _leaves(value):
            if isinstance(item, float) and not math.isfinite(item):
                raise _cannot_hold("JSON", str(item), place) from None
        raise FormatError(f"JSON can't hold this value ({error}): use yaml.") from None
    return _escaped(text.getvalue()) + "\n"


def _dated(value: Any) -> str:
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


def _toml(value: Any) -> str:
    import tomli_w

    if not isinstance(value, dict):
        kind = "a bare list" if isinstance(value, list) else "a bare value"
        raise FormatError(f"TOML can't hold {kind}, only an object: use yaml or json.")
    multiline = True
    for place, item in _leaves(value):
        if item is None:
            raise _cannot_hold("TOML", "null", place)
        if isinstance(item, int) and not -(2**63) <= item < 2**63:
            raise _cannot_hold("TOML", "an integer of over 64 bits", place)
        if isinstance(item, str) and "\r" in item:
            multiline = False  # tomli-w would turn CRLF into LF
    text = tomli_w.dumps(value, multiline_strings=multiline)
    if _SURROGATE.search(text):
        raise FormatError("TOML can't hold half a surrogate pair: use yaml or json.")
    return _escaped(text) or "\n"


def _table(value: Any, max_rows: int) -> str:
    if isinstance(value, dict):
        rows = [{"key": key, "value": item} for key, item in value.items()]
        return table(rows, max_rows, markdown=False) if rows else "An empty object.\n"
    if not isinstance(value, list):
        raise FormatError("A table needs a list or an object: use yaml or markdown.")
    return table(value, max_rows, markdown=False)


def _escaped(text: str) -> str:
    """Escape the control characters that the JSON and TOML writers leave raw in strings."""
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _leaves(value: Any, place: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*place, key))
    else:
        yield place, value


def _cannot_hold(format: str, what: str, place: tuple[Any, ...]) -> FormatError:
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place)
    return FormatError(f"{format} can't hold {what} at {visible_line(path or '.', 200)}: use yaml.")
