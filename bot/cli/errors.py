"""Report an error that the user can fix as one line and a failing exit code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from formatters.text import visible_text


def warn(message: str) -> None:
    typer.echo(visible_text(message), err=True)


def fail(message: str) -> NoReturn:
    warn(message)
    raise typer.Exit(1)


@contextmanager
def explained() -> Iterator[None]:
    from bot.settings import SettingsError
    from store.db.database import StoreUnavailable
    from store.db.errors import NoDatabase

    try:
        yield
    except SettingsError as error:
        fail(str(error))
    except NoDatabase as error:
        fail(f"Nothing is stored yet: {error}. Start the bot with `calldebug-bot serve`.")
    except StoreUnavailable as error:
        fail(f"The database of CALL_DATABASE_URL can't be used: {error}")
