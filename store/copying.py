"""Copy every table to another database, which may be of the other kind."""

from sqlalchemy import delete, insert, select

from store.db import state, tables
from store.db.database import Database, StoreUnavailable
from store.db.statements import run_text
from store.traces import traces

_ROWS_AT_ONCE = 50  # one may hold 16 MiB
_NEVER_EMPTY = ("sequence", "state")


def copy_database(source: Database, target: Database) -> None:
    """Copy the source as it is at one moment. The target must be empty."""
    with source.reading() as old, target.writing(is_upgrade=True) as new:
        run_text(old, "BEGIN" if source.sqlite_file else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        for table in {*tables.metadata.tables.values(), traces}:
            if table.name in _NEVER_EMPTY:
                new.execute(delete(table))
            elif new.execute(select(table).limit(1)).first():
                raise StoreUnavailable("the target is in use: name a new database")
            rows = old.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
            for some in rows.mappings().partitions():
                new.execute(insert(table), [dict(row) for row in some])
        new.execute(delete(tables.state).where(tables.state.c.name == state.LEASE))
        if not target.sqlite_file:
            last = "(SELECT max(id) FROM messages)"
            run_text(new, f"SELECT setval(pg_get_serial_sequence('messages', 'id'), {last})")
