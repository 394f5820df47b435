"""Read an older release's database as if it were migrated, without writing to it.

Each query opens with `WITH runs AS (…)` for the tables that lack something. Temporary views would
do the same, but PostgreSQL refuses them to a read-only role and on a standby.
"""

import re
from typing import Any

from sqlalchemy import Column, Connection, DefaultClause, Table, event, inspect

from store.db.tables import metadata

_QUERY = re.compile(r"\s*(?:(WITH(?: RECURSIVE)?) |(?=SELECT\b))")


def stand_in(connection: Connection) -> None:
    """For as long as the connection is held."""
    found = inspect(connection)
    columns = found.get_multi_columns()
    present = {table: {one["name"] for one in some} for (_, table), some in columns.items()}
    home = connection.dialect.identifier_preparer.quote(found.default_schema_name or "main")

    def shown_as(table: Table) -> str:
        has = present.get(table.name, set())
        values = (
            f'"{one.name}"' if one.name in has else f'{_value(connection, one)} AS "{one.name}"'
            for one in table.c
        )
        rows = f'FROM {home}."{table.name}"' if has else "WHERE 1 = 0"
        return f'"{table.name}" AS NOT MATERIALIZED (SELECT {", ".join(values)} {rows})'

    @event.listens_for(connection, "before_cursor_execute", retval=True)
    def rewrite(_connection: Any, _cursor: Any, sql: str, values: Any, *_: Any) -> tuple[str, Any]:
        lacking = [
            shown_as(table)
            for name, table in metadata.tables.items()
            if name in sql and not present.get(name, set()).issuperset(table.c.keys())
        ]
        if not lacking or not (opening := _QUERY.match(sql)):
            return sql, values
        rest = "," * bool(opening[1]) + " " + sql[opening.end() :]
        return f"{opening[1] or 'WITH'} {', '.join(lacking)}{rest}", values


def _value(connection: Connection, column: Column[Any]) -> str:
    default = column.server_default
    value = column.info.get("until_migrated") or (
        default.arg if isinstance(default, DefaultClause) else "NULL"
    )
    text = value if isinstance(value, str) else value.compile(connection)
    return f"CAST({text} AS {column.type.compile(connection.dialect)})"
