"""Print records and values in the format asked for. `calldebug-bot format` does so for a file."""

import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Final

import typer

from bot.cli.errors import fail, warn
from formatters.text import visible_line, visible_text

_LONGEST_COLOURED: Final = 200_000  # colouring more would take seconds
_WRAPPED: Final = ("name", "project", "title", "error", "text", "where", "user", "release")
_WIDEST: Final = 24  # a longer cell wraps
# In the order in which a narrow terminal loses them.
_OPTIONAL_COLUMNS: Final = (
    "project", "release", "user", "users", "tokens", "cost", "runs", "started", "last", "run",
    "state", "calls", "failed", "where", "example",
)  # fmt: skip
_TIMES: Final = ("started", "last")

FormatOption = Annotated[
    str | None, typer.Option("--as", help="yaml, json, toml, markdown or table.")
]
LinesOption = Annotated[
    int, typer.Option(min=0, help="Most lines or rows in markdown and table. 0 keeps all.")
]


def print_value(
    value: Any, *, path: str | None, format: str | None, lines: int, default: str = "yaml"
) -> None:
    """Exits with 1 if the path misses, or if a `format` that was named can't hold the value.

    With no `format`, `default` is used, and gives way to JSON if it can't hold the value.
    """
    from formatters.export.formats import FormatError, convert, format_name

    value = selected(value, path)
    names = [default, "json", "yaml"] if format is None else [format]
    refusals = []
    for name in names:
        try:
            text = convert(value, name, max_lines=lines)
        except FormatError as error:
            refusals.append(str(error))
            continue
        if refusals:
            warn(f"{refusals[0].rpartition(': ')[0]}, so this is {name.upper()}.")
        print_text(text, format_name(name))
        return
    fail(refusals[0])


def print_records(
    records: list[dict[str, Any]],
    format: str | None,
    noun: str,
    row_of: Callable[[dict[str, Any]], dict[str, Any]],
) -> None:
    """Print records in `format`, or else as a table on a terminal and tab-separated in a pipe."""
    rows = [row_of(record) for record in records]
    if format is not None:
        print_value(records, path=None, format=format, lines=0)
    elif not rows:
        warn(f"No {noun} was found.")
    elif sys.stdout.isatty():
        _print_table(rows)
    else:
        lines = [records[0], *([_cell(value) for value in one.values()] for one in records)]
        print_text("".join("\t".join(line) + "\n" for line in lines), "text")


def _print_table(rows: list[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Table

    columns = {
        key: [_local(row[key]) if key in _TIMES else _cell(row[key]) for row in rows]
        for key in rows[0]
        if any(row[key] is not None for row in rows)
    }
    console = Console(markup=False, emoji=False, highlight=False)
    widths = {key: min(max(map(len, [key, *cells])), _WIDEST) + 2 for key, cells in columns.items()}
    for key in filter(columns.__contains__, _OPTIONAL_COLUMNS):
        is_alike = key == "project" and len(set(columns[key])) == 1
        if is_alike or sum(widths.values()) > console.width + 2:
            del columns[key], widths[key]
    table = Table(box=None, pad_edge=False)
    for key in columns:
        table.add_column(key, overflow="fold", no_wrap=key not in _WRAPPED)
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    console.print(table)


def _cell(value: object) -> str:
    value = " ".join(map(str, value)) if isinstance(value, list) else value
    return "" if value is None else visible_line(str(value), 300)


def _local(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime("%b %d %H:%M")


def selected(value: Any, path: str | None) -> Any:
    if path is None:
        return value
    from formatters.paths import PathError, select

    try:
        return select(value, path, bounded=False)
    except PathError as error:
        fail(str(error))


def print_text(text: str, language: str) -> None:
    """`language` is a format's name, or `text`."""
    text = visible_text(text)
    if sys.stdout.isatty() and len(text) <= _LONGEST_COLOURED:
        from rich.console import Console
        from rich.syntax import Syntax

        syntax = Syntax("", language, theme="ansi_dark", background_color="default")
        Console(soft_wrap=True).print(syntax.highlight(text), end="")
    else:
        # As bytes: a pipe's encoding follows the locale, and all our formats are UTF-8.
        typer.echo(text.encode(), nl=False)


def format_command(
    file: Annotated[
        Path | None, typer.Argument(help="The file to read. Without one, or with -, stdin.")
    ] = None,
    path: Annotated[
        str | None, typer.Option(help="The part to show: .a.b[0], or JSONPath such as $..name.")
    ] = None,
    format: FormatOption = None,
    cap: Annotated[
        int | None,
        typer.Option(min=200, max=4000, help="Preview a chat's block of this many characters."),
    ] = None,
    lines: LinesOption = 100,
) -> None:
    """Convert JSON, JSON Lines, YAML or TOML. The output is YAML, or TOML for TOML input."""
    from bot.cli.inspect.parsing import ReadError, read_value

    if cap is not None and format is not None:
        fail("--cap previews a chat's block, which has a format of its own: leave out --as.")
    source = None if file == Path("-") else file
    if source is None and sys.stdin.isatty() and file is None:
        fail("There is nothing to read: name a file, or pipe one in.")
    try:
        data = source.read_bytes() if source else sys.stdin.buffer.read()
        parsed = read_value(data, source.suffix if source else "")
    except OSError as error:
        fail(f"Can't read {source or 'stdin'}: {error.strerror}.")
    except ReadError as error:
        fail(f"Can't read {source or 'stdin'}: {error}.")
    if parsed.repeated_keys:
        keys = ", ".join(repr(key[:40]) for key in [*dict.fromkeys(parsed.repeated_keys)][:5])
        warn(f"Only the last value is kept of each repeated key: {keys}.")
    if cap is not None:
        _preview(selected(parsed.value, path), cap)
    else:
        default = "toml" if parsed.syntax == "TOML" else "yaml"
        print_value(parsed.value, path=path, format=format, lines=lines, default=default)


def _preview(value: Any, cap: int) -> None:
    from calldebug._masking.masker import Masker
    from formatters.yaml_view.readable import readable_view

    masked, secrets = Masker().mask(value)
    view = readable_view(masked, cap)
    print_text(view.text.removesuffix("\n") + "\n", view.language or "text")
    notes = [*view.notes, f"{secrets} masked"] if secrets else view.notes
    if notes:
        warn(" · ".join(notes))
