"""SQL that queries share. The statements for many rows, the webhook's hot path, are plain text.

SQLAlchemy compiles a list of rows or values afresh each time, and `executemany` gives up the GIL
and waits for it again on every row.
"""

import sqlite3
from collections import namedtuple
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Table, and_
from sqlalchemy.exc import DBAPIError

from store.rows import Address

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

T = TypeVar("T")

# Few lengths, since SQLite keeps each prepared statement, with the values last bound to it.
_LONG_STATEMENTS = (256, 128, 64, 32)
_FIRSTS_A_STATEMENT = 16
_VALUES_A_STATEMENT = 1000


def is_at(table: Table, address: Address) -> ColumnElement[bool]:
    return and_(table.c.chat == address.chat, table.c.thread == address.thread)


def upsert(dialect: str, table: Table) -> "sqlite.Insert | postgresql.Insert":
    """An INSERT that takes `on_conflict_do_update`."""
    if dialect == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


def pages(values: Sequence[T], size: int = _VALUES_A_STATEMENT) -> Iterator[Sequence[T]]:
    """Split values into lists that are short enough for one statement."""
    return (values[start : start + size] for start in range(0, len(values), size))


def run_text(connection: Connection, sql: str, values: Sequence[Any] = ()) -> list[Any]:
    """Run SQL in the driver's own form, and give its rows as named tuples."""
    driver = connection.connection.dbapi_connection
    if not isinstance(driver, sqlite3.Connection):
        result = connection.exec_driver_sql(sql, tuple(values))
        return list(result) if result.returns_rows else []
    # SQLAlchemy takes longer to describe a result than SQLite takes to find it.
    try:
        cursor = driver.execute(sql, values)
        rows = cursor.fetchall()
    except sqlite3.Error as error:
        raise DBAPIError.instance(sql, None, error, sqlite3.Error) from error
    return list(map(_row_type(cursor.description)._make, rows)) if rows else rows


def put_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that have the same keys in the same order, or overwrite those columns."""
    while rows:
        count = next((size for size in _LONG_STATEMENTS if size <= len(rows)), len(rows))
        some, rows = rows[:count], rows[count:]
        values: list[Any] = []
        for row in some:
            values += row.values()
        sql = _put(connection.dialect.name, table, tuple(some[0]), len(some))
        run_text(connection, sql, values)


def rows_by_key(
    connection: Connection, table: Table, keys: Collection[Any], columns: tuple[str, ...] = ()
) -> list[Any]:
    key = tuple(table.primary_key.columns.keys())
    found = []
    for some in pages(list(keys)):
        sql = _select(connection.dialect.name, table, columns, key, len(some))
        found += run_text(connection, sql, some)
    return found


def rows_by_pair(
    connection: Connection,
    table: Table,
    key: tuple[str, str],
    pairs: Iterable[tuple[Any, Any]],
    columns: tuple[str, ...] = (),
) -> list[Any]:
    """Select the rows whose two indexed columns hold one of the pairs, and perhaps a few more."""
    wanted: dict[Any, set[Any]] = {}
    for first, second in pairs:
        wanted.setdefault(first, set()).add(second)
    found: list[Any] = []
    # Two IN lists probe the index for every combination, so only a few of the first go together.
    for some in pages(list(wanted), _FIRSTS_A_STATEMENT):
        for others in pages(list(set().union(*(wanted[first] for first in some)))):
            sql = _select(connection.dialect.name, table, columns, key, len(some), len(others))
            found += run_text(connection, sql, (*some, *others))
    return found


@lru_cache(maxsize=256)
def _row_type(description: tuple[tuple[Any, ...], ...]) -> Any:
    return namedtuple("Row", [column[0] for column in description])


@lru_cache(maxsize=256)
def _select(
    dialect: str, table: Table, columns: tuple[str, ...], key: tuple[str, ...], *counts: int
) -> str:
    names = ", ".join(f'"{name}"' for name in columns or table.c.keys())
    tests = [f'"{name}" IN {_markers(dialect, n)}' for name, n in zip(key, counts, strict=True)]
    return f'SELECT {names} FROM "{table.name}" WHERE {" AND ".join(tests)}'


def marker(dialect: str) -> str:
    return "?" if dialect == "sqlite" else "%s"


def _markers(dialect: str, count: int) -> str:
    return f"({', '.join([marker(dialect)] * count)})"


@lru_cache(maxsize=256)
def _put(dialect: str, table: Table, names: tuple[str, ...], rows: int) -> str:
    key = [f'"{column.name}"' for column in table.primary_key]
    columns = [f'"{table.c[name].name}"' for name in names]
    row = _markers(dialect, len(columns))
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in key)
    return (
        f'INSERT INTO "{table.name}" ({", ".join(columns)}) VALUES {", ".join([row] * rows)} '
        f"ON CONFLICT ({', '.join(key)}) DO {f'UPDATE SET {changes}' if changes else 'NOTHING'}"
    )
