"""`calldebug-bot show` and `export`, which read the database and work beside a running bot."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.desk.output import FormatOption, LinesOption, print_text, print_value
from bot.cli.errors import explained, fail

if TYPE_CHECKING:
    from store.read.reader import Reader


def show_command(
    number: Annotated[str, typer.Argument(help="The number of a call or a run, such as 187.")],
    path: Annotated[
        str | None, typer.Argument(help="The part to show, such as .output.items[0].")
    ] = None,
    format: FormatOption = None,
    lines: LinesOption = 100,
) -> None:
    """Print a stored call, or a whole run. A run --as markdown is for pasting to a model."""
    from formatters.export.documents import call_document
    from handlers.views.runs import run_report, whole_run

    digits = number.strip().removeprefix("#")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
        fail(f"{number[:40]!r} is not a number: use the one after # in a message, such as 187.")
    wanted = int(digits)
    with _reader() as reader:
        if run := reader.find_run(wanted):
            if path is None and (format or "").lower() in ("markdown", "md"):
                print_text(run_report(reader, run, bounded=False)[0], "markdown")
                return
            value, _ = whole_run(reader, run, bounded=False)
        elif parts := reader.events_of(wanted):
            value = call_document(parts)
        else:
            fail(reader.why_missing(wanted))
    print_value(value, path=path, format=format, lines=lines)


def export_command() -> None:
    """Print every stored event as JSON Lines, which the webhook takes back."""
    from formatters.text.visible import visible_text

    with _reader() as reader:
        for body in reader.export():
            line = visible_text(body) if sys.stdout.isatty() else body
            sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.buffer.flush()


@contextmanager
def _reader() -> Iterator["Reader"]:
    with explained():
        from bot.settings import load_settings
        from store.db.database import Database
        from store.read.reader import Reader

        database = Database.open(load_settings().database_url, create=False)
        with closing(database), database.reading() as connection:
            yield Reader(connection, None)
