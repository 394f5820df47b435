"""The faults that a user can cure, each as one line and a failing exit code."""

from collections.abc import Iterator
from contextlib import contextmanager

from bot.cli.desk.output import fail


@contextmanager
def explained() -> Iterator[None]:
    from bot.settings import SettingsError
    from store.db.database import StoreUnavailable

    try:
        yield
    except SettingsError as error:
        fail(str(error))
    except StoreUnavailable as error:
        fail(f"The database of CALL_DATABASE_URL can't be used: {error}")
