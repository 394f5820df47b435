"""Rows by their key, in a statement that needs no compiling: the write path is hot."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, Table

from store.db.statements import pages


def rows_by_key(
    connection: Connection, table: Table, keys: Collection[int]
) -> list[Row[*tuple[Any, ...]]]:
    [key] = table.primary_key
    marker = "?" if connection.dialect.name == "sqlite" else "%s"
    found: list[Row[*tuple[Any, ...]]] = []
    for some in pages(list(keys)):
        markers = ", ".join([marker] * len(some))
        sql = f'SELECT * FROM "{table.name}" WHERE "{key.name}" IN ({markers})'
        found += connection.exec_driver_sql(sql, tuple(some)).all()
    return found
