"""`calldebug-bot show` and `export`, which read the database and work beside a running bot."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.desk.output import FormatOption, LinesOption, fail, print_text, print_value
from bot.cli.errors import explained

if TYPE_CHECKING:
    from store.db.database import Database


def show_command(
    number: Annotated[str, typer.Argument(help="The number of a call or a run, such as 187.")],
    path: Annotated[
        str | None, typer.Argument(help="The part to show, such as .output.items[0].")
    ] = None,
    format: FormatOption = None,
    lines: LinesOption = 100,
) -> None:
    """Print a stored call, or a whole run. A run --as markdown is for pasting to a model."""
    from formatters.export.documents import call_document, run_document
    from store.read import events, lists, runs

    digits = number.strip().removeprefix("#")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
        fail(f"{number[:40]!r} is not a number: use the one after # in a message, such as 187.")
    wanted = int(digits)
    with _database() as database, database.reading() as connection:
        if run := runs.find_run(connection, wanted):
            numbers = sorted(number for number, _, _ in lists.outline_of_run(connection, wanted))
            calls = runs.with_events(connection, numbers)
            if path is None and (format or "").lower() in ("markdown", "md"):
                from formatters.export.run_report import run_markdown

                print_text(run_markdown(f"{run.name or 'Run'} #{wanted}", calls), "markdown")
                return
            value = run_document(calls)
        elif parts := events.of_calls(connection, [wanted]).get(wanted):
            value = call_document(parts)
        elif 0 < wanted <= runs.last_number(connection):
            fail(f"#{wanted} has expired: see CALL_RETENTION_DAYS and CALL_RETENTION_MB.")
        else:
            fail(f"There is no #{wanted}: the last number is {runs.last_number(connection)}.")
    print_value(value, path=path, format=format, lines=lines)


def export_command() -> None:
    """Print every stored event as JSON Lines, which the webhook takes back."""
    from formatters.text.visible import visible_text
    from store.read.events import export_bodies

    with _database() as database:
        for body in export_bodies(database):
            line = visible_text(body) if sys.stdout.isatty() else body
            sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.buffer.flush()


@contextmanager
def _database() -> Iterator["Database"]:
    with explained():
        from bot.settings import load_settings
        from store.db.database import Database

        with closing(Database.open(load_settings().database_url, create=False)) as database:
            yield database
