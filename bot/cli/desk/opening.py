"""Open the store for a command that only reads, beside a running bot or without one."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.errors import explained, fail

if TYPE_CHECKING:
    from store.read.reader import Reader

ProjectOption = Annotated[
    list[str] | None, typer.Option("--project", help="Only this project. It may be repeated.")
]
SinceOption = Annotated[str | None, typer.Option(help="Only this far back, such as 2h or 7d.")]


@contextmanager
def open_reader(url: str, projects: Sequence[str] | None) -> Iterator["Reader"]:
    from domain.text import storable
    from store.db.database import Database
    from store.read.reader import Reader

    with closing(Database.open(url, read_only=True)) as database, database.reading() as connection:
        yield Reader(connection, frozenset(map(storable, projects)) if projects else None)


@contextmanager
def reading(projects: Sequence[str] | None = None) -> Iterator["Reader"]:
    """What can go wrong ends the command with one line."""
    with explained():
        from bot.settings import load_settings
        from store.read.lists import NoNumber

        try:
            with open_reader(load_settings().database_url, projects) as reader:
                yield reader
        except NoNumber as error:
            fail(str(error))
