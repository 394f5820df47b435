"""`calldebug-bot show`, `diff`, `export` and `mcp`."""

import functools
import sys
from typing import Annotated

import typer

from bot.cli.desk.opening import ProjectOption, SinceOption, open_reader, reading
from bot.cli.desk.output import FormatOption, LinesOption, print_text, print_value
from bot.cli.errors import explained, fail

_NUMBER = "A number such as 187, or last or last-failed."


def show_command(
    number: Annotated[str, typer.Argument(help=_NUMBER)],
    path: Annotated[
        str | None, typer.Argument(help="The part to show, such as .output.items[0].")
    ] = None,
    format: FormatOption = None,
    lines: LinesOption = 100,
    project: ProjectOption = None,
) -> None:
    """Print a stored call, or a whole run. A run --as markdown is for pasting to a model."""
    from formatters.export.documents import call_document

    with reading(project) as reader:
        wanted = reader.lists.number_of(number)
        if run := reader.runs.find(wanted):
            from handlers.views.runs import run_report, whole_run

            if path is None and (format or "").lower() in ("markdown", "md"):
                print_text(run_report(reader, run, bounded=False)[0], "markdown")
                return
            value, _ = whole_run(reader, run, bounded=False)
        elif parts := reader.events.of_call(wanted):
            value = call_document(parts)
        else:
            fail(reader.why_missing(wanted))
    print_value(value, path=path, format=format, lines=lines)


def diff_command(
    number: Annotated[str, typer.Argument(help=_NUMBER)],
    other: Annotated[str | None, typer.Argument(help="The run to set it beside.")] = None,
    project: ProjectOption = None,
) -> None:
    """Print how a run differs from the last good one of its name, or from another."""
    from bot.terminal.drawing import draw
    from formatters.telegram.comparison import comparison_html
    from handlers.views.records import run_named
    from handlers.views.runs import NothingToCompare, comparison_of

    with reading(project) as reader:
        run, other_run = run_named(reader, number), run_named(reader, other) if other else None
        try:
            comparison, note = comparison_of(reader, run, other_run)
        except NothingToCompare as refusal:
            fail(str(refusal))
    draw(comparison_html(comparison, note, most=200, fits_a_message=False), sys.stdout)


def export_command(
    run: Annotated[str | None, typer.Option(help=f"Only this run. {_NUMBER}")] = None,
    project: ProjectOption = None,
    since: SinceOption = None,
) -> None:
    """Print the stored events as JSON Lines, which the webhook takes back."""
    from formatters.text import visible_text
    from handlers.views.records import run_named, time_since

    with reading(project) as reader:
        number = run_named(reader, run).number if run else None
        for body in reader.events.export(run=number, since=time_since(since)):
            line = visible_text(body) if sys.stdout.isatty() else body
            sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.buffer.flush()


def mcp_command(project: ProjectOption = None) -> None:
    """Serve the stored runs to a coding agent, as a read-only MCP server on stdio."""
    from importlib.metadata import version

    from bot.settings import load_settings
    from handlers.mcp.server import build_server

    with explained():
        opening = functools.partial(open_reader, load_settings().database_url, project)
    build_server(opening, version("calldebug-bot")).run()
