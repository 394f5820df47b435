"""Create the engine for SQLite or PostgreSQL."""

import os
import sqlite3
import time
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from store.db.errors import NoDatabase, StoreUnavailable, sqlite_code

_LOCK_WAIT_SECONDS = 3
_LOG_BYTES = 64 * 1024 * 1024
_OLDEST_SQLITE = (3, 35)  # for RETURNING
# A replica that is paused inside a transaction must not keep the write lock from the others.
_POSTGRES_TIMEOUTS = {
    "lock_timeout": _LOCK_WAIT_SECONDS * 2,
    "idle_in_transaction_session_timeout": 5,
}


def engine_for(url: str, *, read_only: bool) -> Engine:
    try:
        address = make_url(url)
    except (exc.ArgumentError, ValueError):
        address = None
    if address is not None and address.get_backend_name() in ("postgres", "postgresql"):
        return _postgres_engine(address.set(drivername="postgresql+psycopg"))
    if address is None or address.get_backend_name() != "sqlite" or not address.database:
        raise StoreUnavailable("the URL must be sqlite:///path or postgresql://user@host/name")
    return _sqlite_engine(Path(address.database).expanduser().absolute(), read_only)


def enable_wal(connection: Connection) -> None:
    """Switch to WAL mode, with retries: SQLite's busy timeout doesn't cover this change."""
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            break
        except exc.OperationalError as error:
            if sqlite_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)
    connection.exec_driver_sql("PRAGMA schema_version")  # a read opens the log


def _sqlite_engine(file: Path, read_only: bool) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreUnavailable(
            f"this Python has SQLite {sqlite3.sqlite_version}, and 3.35 is needed: "
            "use a newer Python, or PostgreSQL"
        )
    try:
        if not file.exists():
            if read_only:
                raise NoDatabase(f"{file} doesn't exist, so no bot has used it yet")
            file.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600))  # payloads are private
    except OSError as error:
        raise StoreUnavailable(f"can't create {file}: {error.strerror}") from error

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            # Neither mode makes an empty file in the place of one that was deleted.
            f"{file.as_uri()}?mode={'ro' if read_only else 'rw'}",
            uri=True,
            timeout=_LOCK_WAIT_SECONDS,
            isolation_level=None,
            cached_statements=256,
            check_same_thread=False,
        )
        connection.execute("PRAGMA synchronous = FULL")  # 202 must outlive a power cut
        connection.execute("PRAGMA temp_store = MEMORY")
        # Under a steady flood the log restarts only when a commit itself finishes the checkpoint.
        connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_BYTES // 4096}")
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
        return connection

    address = URL.create("sqlite", database=str(file))
    return create_engine(address, creator=connect, hide_parameters=True)


def _postgres_engine(address: URL) -> Engine:
    engine = create_engine(
        address,
        connect_args={"autocommit": True, "connect_timeout": 3, "tcp_user_timeout": 10_000},
        pool_pre_ping=True,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def set_timeouts(connection: Any, _record: object) -> None:
        # Not as start-up options, which PgBouncer refuses.
        for name, seconds in _POSTGRES_TIMEOUTS.items():
            if name not in address.query.get("options", ""):
                connection.execute(f"SET {name} = '{seconds}s'")

    return engine
