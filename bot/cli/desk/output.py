"""Writes a value to stdout: coloured on a terminal, plain in a pipe."""

import sys
from typing import Annotated, Any, Final

import typer

from bot.cli.errors import fail, warn
from formatters.text.visible import visible_text

_LONGEST_COLOURED: Final = 200_000  # colouring more would take seconds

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


def selected(value: Any, path: str | None) -> Any:
    if path is None:
        return value
    from formatters.paths.selection import PathError, select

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
