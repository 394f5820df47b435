"""Classify database errors as outages, damage or bugs."""

import sqlite3

from sqlalchemy import exc


class StoreUnavailable(Exception):
    """The database can't be used now. The text names the cause."""


class NoDatabase(StoreUnavailable):
    """No bot has created the database yet."""


class StoreDamaged(StoreUnavailable):
    """A page that the statement needed is damaged, so waiting won't help."""


def is_outage(error: BaseException) -> bool:
    """Whether to wait and try again. Any other error is damage or a bug."""
    if isinstance(error, exc.DBAPIError):
        is_ours = isinstance(error, exc.IntegrityError | exc.ProgrammingError | exc.DataError)
        return not is_ours and not is_damage(error)
    return isinstance(error, StoreUnavailable | exc.TimeoutError) and not isinstance(
        error, StoreDamaged
    )


def is_damage(error: exc.DBAPIError) -> bool:
    return (
        sqlite_code(error) == sqlite3.SQLITE_CORRUPT
        or getattr(error.orig, "sqlstate", None) in ("XX001", "XX002")
        or str(error.orig).startswith("Could not decode to UTF-8")  # it has no code
    )


def sqlite_code(error: exc.DBAPIError) -> int:
    """Return SQLite's primary result code."""
    return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF


def cause_of(error: exc.DBAPIError) -> str:
    # What follows these quotes an agent's payload, or our statement.
    return " ".join(str(error.orig).partition(" with text ")[0].partition("\nLINE ")[0].split())
