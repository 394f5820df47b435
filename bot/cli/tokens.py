"""`calldebug-bot token`: add, list and revoke the tokens that each write to one project."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import typer

from bot.cli.errors import explained, fail, warn
from bot.cli.inspect.output import FormatOption, print_records
from bot.cli.inspect.queries import reading

if TYPE_CHECKING:
    from sqlalchemy import Connection

token_app = typer.Typer(help="Give each project a token of its own.", no_args_is_help=True)


@contextmanager
def _changing(project: str) -> Iterator["Connection"]:
    from bot.settings import load_settings
    from domain.text import storable
    from store.db.database import Database

    if not project or project != storable(project.strip()):
        fail("A project's name is 1 to 200 printable characters, with no space at either end.")
    with explained():
        database = Database.open(load_settings().database_url)
        with closing(database), database.writing() as connection:
            yield connection


@token_app.command("add")
def add_command(project: str) -> None:
    """Print a new token, once. The project's agents use it as their CALL_WEBHOOK_TOKEN."""
    from bot.settings import load_settings
    from store import tokens

    with _changing(project) as connection:
        token = tokens.add(connection, project, time.time())
    typer.echo(token)
    if load_settings().webhook_token is None:
        warn(
            "Until the bot has a CALL_WEBHOOK_TOKEN, programs on its machine need no token at all."
        )


@token_app.command("list")
def list_command(format: FormatOption = None) -> None:
    """List the tokens, by project and date."""
    from formatters.export.documents import iso_time
    from store import tokens

    with reading() as reader:
        found = tokens.listed(reader.connection)
    records = [{"project": one.project, "created": iso_time(one.created_at)} for one in found]
    print_records(records, format, "token", dict)


@token_app.command("revoke")
def revoke_command(project: str) -> None:
    """Revoke every token of a project."""
    from formatters.text import plural
    from store import tokens

    with _changing(project) as connection:
        count = tokens.revoke(connection, project)
    if not count:
        fail(f"{project} has no token: see `calldebug-bot token list`.")
    warn(f"Revoked {plural(count, 'token')} of {project}.")
