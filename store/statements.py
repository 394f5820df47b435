"""Writing many rows at once, and the one statement that the two databases spell differently."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Table

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

_ROWS_A_STATEMENT = 250


def upsert(dialect: str, table: Table) -> "sqlite.Insert | postgresql.Insert":
    """An INSERT that takes `on_conflict_do_update`."""
    if dialect == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


def put_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that have the same keys in the same order, or overwrite those columns.

    This is the webhook's hot path. `executemany` gives up the GIL and waits for it again on every
    row, and SQLAlchemy compiles a statement of many rows afresh each time, so we write the SQL.
    """
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        values: list[Any] = []
        for row in some:
            values += row.values()
        sql = _put(connection.dialect.name, table, tuple(some[0]), len(some))
        connection.exec_driver_sql(sql, tuple(values))


@lru_cache(maxsize=256)
def _put(dialect: str, table: Table, names: tuple[str, ...], rows: int) -> str:
    key = [f'"{column.name}"' for column in table.primary_key]
    columns = [f'"{table.c[name].name}"' for name in names]
    row = f"({', '.join(['?' if dialect == 'sqlite' else '%s'] * len(columns))})"
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in key)
    return (
        f'INSERT INTO "{table.name}" ({", ".join(columns)}) VALUES {", ".join([row] * rows)} '
        f"ON CONFLICT ({', '.join(key)}) DO {f'UPDATE SET {changes}' if changes else 'NOTHING'}"
    )
