"""Connections and transactions. Queries are plain functions of a connection, run in threads."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import Connection, Engine, exc

from store.db import schema, state
from store.db.engines import enable_wal, engine_for
from store.db.errors import NoDatabase, StoreDamaged, cause_of, is_damage, is_outage
from store.db.errors import StoreUnavailable as StoreUnavailable
from store.db.lease import sole_use
from store.db.statements import run_text

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_CHECKPOINT_SECONDS = 0.5
_REPEAT_SECONDS = 60
_REPORTS_A_MINUTE = 20
_OUTAGE_SECONDS = 10
_LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'calldbug')})"
# An upgrade may take minutes, and the other replicas wait for it.
_NO_LOCK_TIMEOUT = (
    "SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '60s';"
)
_INSUFFICIENT_PRIVILEGE = "42501"


class Database:
    """A SQLite or PostgreSQL database. Writes take one lock, so event ids commit in order."""

    def __init__(self, url: str, read_only: bool) -> None:
        self._read_only = read_only
        self._is_open = False
        self._engine = engine_for(url, read_only=read_only)
        # Its own, as SQLite drops a connection's page cache whenever another has written.
        self._write_engine = engine_for(url, read_only=read_only)
        is_sqlite = self._engine.dialect.name == "sqlite"
        self.sqlite_file = Path(self._engine.url.database or "") if is_sqlite else None
        self._inodes: dict[Path, int] = {}
        self._failing_since: float | None = None
        self._writer = ThreadPoolExecutor(1, "store-write")
        self._readers = ThreadPoolExecutor(4, "store-read")
        self._checkpoint_at = 0.0
        self._reported: dict[str, float] = {}

    @classmethod
    def open(cls, url: str, *, read_only: bool = False) -> Self:
        """Connect, and create or migrate it. A read-only open refuses an older schema."""
        database = cls(url, read_only)
        try:
            database._prepare()
        except BaseException as error:
            database.close()
            if isinstance(error, exc.ProgrammingError):  # psycopg's class for a bad set-up too
                raise StoreUnavailable(_setup_error_text(error)) from None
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
        """Open a connection in autocommit mode, so that a slow reader holds no lock."""
        return self._connection(self._engine)

    @contextmanager
    def writing(self, *, is_upgrade: bool = False) -> Iterator[Connection]:
        """Open a transaction that holds the write lock. Its commit is durable."""
        if self._read_only:
            raise StoreUnavailable("it was opened only to be read")
        try:
            if self._failing_since is not None:
                self._check_files()
            with self._connection(self._write_engine) as connection:
                # The drivers are in autocommit mode; closing the connection rolls back a failure.
                begin = f"BEGIN; {_NO_LOCK_TIMEOUT if is_upgrade else ''} {_LOCK}"
                run_text(connection, "BEGIN IMMEDIATE" if self.sqlite_file else begin)
                yield connection
                run_text(connection, "COMMIT")
            self._check_files()
        except StoreUnavailable as error:
            self._failing_since = self._failing_since or time.monotonic()
            is_lasting = time.monotonic() - self._failing_since >= _OUTAGE_SECONDS
            if is_lasting and self._should_log(str(error)):
                log.error("Writes to the database keep failing: %s", error)
            raise
        self._failing_since = None

    def report(self, text: str, project: str | None = None) -> None:
        """Record what could not be stored, read or shown, for the log, `/status` and `doctor`.

        For any thread. It never waits or raises.
        """

        def keep() -> None:
            with suppress(StoreUnavailable), self.writing() as connection:
                state.log_error(connection, state.LoggedError(text[:300], project, time.time()))

        if self._should_log(text):
            log.error("%s", text)
            with suppress(RuntimeError):  # it is closed
                self._writer.submit(keep)

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._engine.dispose()
        self._write_engine.dispose()

    def _should_log(self, text: str) -> bool:
        now = time.monotonic()
        recent = {one: at for one, at in self._reported.items() if at > now - _REPEAT_SECONDS}
        if text in recent or len(recent) >= _REPORTS_A_MINUTE:
            return False
        self._reported = recent | {text: now}
        return True

    @contextmanager
    def _connection(self, engine: Engine) -> Iterator[Connection]:
        try:
            with engine.connect() as connection:
                yield connection
        except exc.DBAPIError as error:
            if is_damage(error):
                text = f"it is damaged ({cause_of(error)}): restore a backup, or export the rest"
                if self._is_open and not self._read_only:
                    self.report(f"The database can't all be read, as {text}")
                raise StoreDamaged(text) from error
            if not is_outage(error):
                raise
            raise StoreUnavailable(cause_of(error)) from error
        except exc.TimeoutError as error:
            raise StoreUnavailable("every database connection is busy") from error

    def _check_files(self) -> None:
        """Raise if the file was deleted or replaced, as SQLite would go on writing to it."""
        for path, inode in self._inodes.items():
            if _inode(path) != inode:
                text = f"{path} was deleted or replaced: restart the bot"
                if self._should_log(text):
                    log.error("Nothing can be stored, as %s", text)
                raise StoreUnavailable(text)

    def _checkpoint(self) -> None:
        """Checkpoint the log, which SQLite would otherwise do in a commit while requests wait."""
        try:
            with suppress(StoreUnavailable), self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
        finally:
            self._checkpoint_at = time.monotonic() + _CHECKPOINT_SECONDS

    def _prepare(self) -> None:
        with self._connection(self._engine) as connection:
            revision = schema.revision_of(connection)
            if self._read_only:
                if revision is None:
                    raise NoDatabase("it has no tables of calldebug's, so no bot has used it yet")
                if revision != schema.REVISIONS[-1]:
                    raise StoreUnavailable(
                        "it is from an older release: run `calldebug-bot serve` once to upgrade it"
                    )
                return
            if self.sqlite_file:
                enable_wal(connection)
        if revision != schema.REVISIONS[-1]:
            with ExitStack() as stack:
                if revision and self.sqlite_file:
                    stack.enter_context(sole_use(self.sqlite_file))  # not under an older bot
                if revision:
                    stack.enter_context(schema.logging_progress())
                schema.migrate(stack.enter_context(self.writing(is_upgrade=True)))
        if self.sqlite_file:
            paths = self.sqlite_file, Path(f"{self.sqlite_file.resolve()}-wal")
            self._inodes = {path: inode for path in paths if (inode := _inode(path))}
        self._is_open = True


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def _setup_error_text(error: exc.ProgrammingError) -> str:
    code = getattr(error.orig, "sqlstate", None)
    if code == _INSUFFICIENT_PRIVILEGE:
        return f"{cause_of(error)}: make this role the owner of the database and its tables"
    return f"{cause_of(error)}: " + ("name a database of its own" if code else "correct the URL")
