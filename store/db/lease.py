"""Let one bot poll and send: by a file lock on SQLite, and by a lease on PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, delete, extract, func

from store.db.errors import StoreUnavailable
from store.db.state import LEASE
from store.db.statements import upsert
from store.db.tables import state

LEASE_SECONDS = 10


class InUse(StoreUnavailable):
    """Another bot has this SQLite file."""


def claim(connection: Connection, holder: str) -> bool:
    """Take or renew the lease in one statement, on PostgreSQL's clock."""
    now = extract("epoch", func.clock_timestamp())
    mine = {"value": holder, "expires_at": now + LEASE_SECONDS}
    query = (
        upsert("postgresql", state)
        .values(name=LEASE, **mine)
        .on_conflict_do_update(
            index_elements=[state.c.name],
            set_=mine,
            where=(state.c.value == holder) | (state.c.expires_at < now),
        )
        .returning(state.c.value)
    )
    return connection.scalar(query) is not None


def release(connection: Connection, holder: str) -> None:
    connection.execute(delete(state).where(state.c.name == LEASE, state.c.value == holder))


@contextmanager
def sole_use(database_file: Path) -> Iterator[None]:
    """Hold a lock that ends with the process. SQLite's own locking works on every system."""
    try:
        lock = sqlite3.connect(f"{database_file.resolve()}.lock", timeout=0, isolation_level=None)
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise StoreUnavailable(f"can't lock {database_file}: {error}") from None
        raise InUse(
            f"another calldebug-bot is using {database_file}. If that is a `calldebug-bot run`, "
            "try again when its command has ended. Otherwise stop it, or use another database"
        ) from None
    try:
        yield
    finally:
        lock.close()
