"""Bring a database to this release's schema, and refuse one that is ahead of it."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

# Oldest first. Listed here so that an up-to-date database opens without importing Alembic.
REVISIONS = ("0001", "0002", "0003", "0004")


class NewerDatabase(Exception):
    """The database was migrated by a later release."""


def is_current(connection: Connection) -> bool:
    if not inspect(connection).has_table("alembic_version"):
        return False
    revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in REVISIONS:
        raise NewerDatabase(revision)
    return bool(revision == REVISIONS[-1])


def migrate(connection: Connection) -> None:
    """Call with the write lock held: of replicas that start together, only the first has work."""
    if is_current(connection):
        return
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    scripts = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    command.upgrade(config, REVISIONS[-1])
