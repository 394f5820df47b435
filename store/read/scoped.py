"""A connection that is limited to some projects."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, true

from domain.calls import Call
from domain.runs import Run
from store.db.tables import calls, runs
from store.rows import Scope


class ScopedConnection:
    def __init__(self, connection: Connection, scope: Scope) -> None:
        self.connection = connection
        self.scope = scope

    def load_calls(self, query: Select[*tuple[Any, ...]]) -> list[Call]:
        return [Call(*row) for row in self.connection.execute(query.where(self.sees(calls)))]

    def load_runs(self, query: Select[*tuple[Any, ...]]) -> list[Run]:
        return [Run(*row) for row in self.connection.execute(query.where(self.sees(runs)))]

    def sees(self, table: Table) -> ColumnElement[bool]:
        if self.scope is None:
            return true()
        # With `|| ''`, no planner prefers an index on the project to one that narrows far more.
        return (table.c.project + "").in_(sorted(self.scope))
