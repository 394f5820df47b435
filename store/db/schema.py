"""Bring a database to this release's schema, and refuse one that is ahead of it or not ours."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from store.db.errors import StoreUnavailable

log = logging.getLogger(__name__)

# Oldest first. Listed here so that an up-to-date database opens without importing Alembic.
REVISIONS = ("0001", "0002", "0003", "0004", "0005")
_CORE_TABLES = {"alembic_version", "sequence", "events", "calls", "runs", "outbox"}
_PROGRESS_SECONDS = 5


def revision_of(connection: Connection) -> str | None:
    """Return the revision, or None if it is empty. Raises if it is newer or not ours."""
    names = set(inspect(connection).get_table_names())
    if not names >= _CORE_TABLES:
        # A PostgreSQL database may be shared, so long as no name clashes.
        if names if connection.dialect.name == "sqlite" else names & _CORE_TABLES:
            raise StoreUnavailable("it holds another program's tables: name a database of its own")
        return None
    revision: str = connection.execute(text("SELECT version_num FROM alembic_version")).scalar_one()
    if revision not in REVISIONS:
        raise StoreUnavailable(
            f"the database is from a newer release (schema {revision}): upgrade calldebug-bot"
        )
    return revision


def migrate(connection: Connection) -> None:
    """Upgrade the schema. Hold the write lock, as replicas may start together."""
    if revision_of(connection) == REVISIONS[-1]:
        return
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    scripts = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    command.upgrade(config, REVISIONS[-1])


@contextmanager
def logging_progress() -> Iterator[None]:
    """Log an upgrade's progress from a thread, as one statement can take long."""
    began, done = time.monotonic(), threading.Event()

    def tell() -> None:
        while not done.wait(_PROGRESS_SECONDS):
            log.warning("Still upgrading the database, after %.0f s", time.monotonic() - began)

    log.warning("Upgrading the database. If this is stopped, nothing changes")
    threading.Thread(target=tell, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    log.warning("The database is upgraded, after %.1f s", time.monotonic() - began)
