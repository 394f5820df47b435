"""`calldebug-bot format`, which needs no bot and no database."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.cli.errors import fail, warn
from bot.cli.inspect.output import FormatOption, LinesOption, print_text, print_value, selected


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
