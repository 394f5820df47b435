"""What every part of the Reader stands on: a connection, and the projects that it may see."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, true

from domain.calls import Call
from domain.runs import Run
from store.db.tables import calls, runs
from store.rows import Scope


class Scoped:
    def __init__(self, connection: Connection, scope: Scope) -> None:
        self._connection = connection
        self._scope = scope

    @property
    def sees_all(self) -> bool:
        return self._scope is None

    def load_calls(self, query: Select[*tuple[Any, ...]]) -> list[Call]:
        return [Call(*row) for row in self._connection.execute(query.where(self._sees(calls)))]

    def _load_runs(self, query: Select[*tuple[Any, ...]]) -> list[Run]:
        return [Run(*row) for row in self._connection.execute(query.where(self._sees(runs)))]

    def _sees(self, table: Table) -> ColumnElement[bool]:
        if self._scope is None:
            return true()
        # With `|| ''`, no planner prefers an index on the project to one that narrows far more.
        return (table.c.project + "").in_(sorted(self._scope))
