"""Connections and transactions. Queries are plain functions of a connection, run in threads."""

import asyncio
import math
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from store.db import schema

P = ParamSpec("P")
T = TypeVar("T")

_LOCK_WAIT_SECONDS = 3
_CHECKPOINT_SECONDS = 0.5
_LOG_BYTES = 64 * 1024 * 1024
_WRITE_LOCK = int.from_bytes(b"calldbug")
# A replica that is paused inside a transaction must not keep the write lock from the others.
_POSTGRES_OPTIONS = (
    f"-c lock_timeout={_LOCK_WAIT_SECONDS * 2}s -c idle_in_transaction_session_timeout=5s"
)


class StoreUnavailable(Exception):
    """The database can't be used now. The text names the cause."""


class Database:
    """Writes take one lock, on either database, so event ids commit in order."""

    def __init__(self, engine: Engine, write_engine: Engine) -> None:
        self._engine = engine
        # Its own, as SQLite drops a connection's page cache whenever another has written.
        self._write_engine = write_engine
        is_sqlite = engine.dialect.name == "sqlite"
        self.sqlite_file = Path(engine.url.database or "") if is_sqlite else None
        self._writer = ThreadPoolExecutor(1, "store-write")
        self._readers = ThreadPoolExecutor(4, "store-read")
        self._checkpoint_at = 0.0

    @classmethod
    def open(cls, url: str, *, create: bool = True) -> Self:
        """Connect and migrate. `create` says whether a missing SQLite file is made."""
        address = _address(url)
        is_sqlite = address.get_backend_name() == "sqlite"
        if is_sqlite and not create and not Path(address.database or "").exists():
            raise StoreUnavailable(f"{address.database} doesn't exist, so no bot has used it yet")
        connect = _sqlite_engine if is_sqlite else _postgres_engine
        database = cls(connect(address), connect(address))
        try:
            database._prepare()
        except BaseException:
            database.close()
            raise
        return database

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def work() -> T:
            with self.reading() as connection:
                return query(connection, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def work() -> T:
            with self.writing() as connection:
                result = change(connection, *args, **kwargs)
            if self.sqlite_file and time.monotonic() > self._checkpoint_at:
                self._checkpoint_at = math.inf
                self._readers.submit(self._checkpoint)
            return result

        return await asyncio.get_running_loop().run_in_executor(self._writer, work)

    def reading(self) -> AbstractContextManager[Connection]:
        """A connection on which each statement stands alone, so a slow reader holds nothing."""
        return _connection(self._engine)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that holds the write lock."""
        with _connection(self._write_engine) as connection:
            # The drivers are in autocommit mode; closing the connection rolls back a failure.
            if self.sqlite_file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"BEGIN; SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
            yield connection
            connection.exec_driver_sql("COMMIT")

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._engine.dispose()
        self._write_engine.dispose()

    def _checkpoint(self) -> None:
        """Left to itself, SQLite does this inside a commit, while requests wait."""
        try:
            with suppress(StoreUnavailable), self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
        finally:
            self._checkpoint_at = time.monotonic() + _CHECKPOINT_SECONDS

    def _prepare(self) -> None:
        try:
            with self.reading() as connection:
                if schema.is_current(connection):
                    return
                if self.sqlite_file:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            with self.writing() as connection:
                schema.migrate(connection)
        except schema.NewerDatabase as error:
            raise StoreUnavailable(
                f"the database is from a newer release (schema {error}): upgrade calldebug-bot"
            ) from None


@contextmanager
def _connection(engine: Engine) -> Iterator[Connection]:
    try:
        with engine.connect() as connection:
            yield connection
    except exc.DBAPIError as error:
        if isinstance(error, exc.IntegrityError | exc.ProgrammingError | exc.DataError):
            raise
        raise StoreUnavailable(" ".join(str(error.orig).split())) from error
    except exc.TimeoutError as error:
        raise StoreUnavailable("every database connection is busy") from error


def _address(url: str) -> URL:
    try:
        address = make_url(url)
    except (exc.ArgumentError, ValueError):
        address = None
    if address is not None and address.get_backend_name() in ("postgres", "postgresql"):
        return address.set(drivername="postgresql+psycopg")
    if address is None or address.get_backend_name() != "sqlite" or not address.database:
        raise StoreUnavailable("the URL must be sqlite:///path or postgresql://user@host/name")
    return URL.create("sqlite", database=str(Path(address.database).expanduser().absolute()))


def _sqlite_engine(address: URL) -> Engine:
    file = Path(address.database or "")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists():
            os.close(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600))  # payloads are private
    except OSError as error:
        raise StoreUnavailable(f"can't create {file}: {error.strerror}") from error
    engine = create_engine(
        address,
        connect_args={
            "timeout": _LOCK_WAIT_SECONDS,
            "isolation_level": None,
            "cached_statements": 256,
        },
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def tune(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA synchronous = FULL")  # 202 must outlive a power cut
        connection.execute("PRAGMA temp_store = MEMORY")
        # Under a steady flood the log restarts only when a commit itself finishes the checkpoint.
        connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_BYTES // 4096}")
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")

    return engine


def _postgres_engine(address: URL) -> Engine:
    options = f"{_POSTGRES_OPTIONS} {address.query.get('options', '')}"
    return create_engine(
        address,
        connect_args={
            "autocommit": True,
            "connect_timeout": 3,
            "tcp_user_timeout": 10_000,
            "options": options,
        },
        pool_pre_ping=True,
        hide_parameters=True,
    )
