"""Read what agents sent. The chat, delivery, the command line and MCP all read through this."""

import logging
import math
from typing import Self

from sqlalchemy import Connection, select

from domain.summary import Summary
from store.db import state
from store.db.tables import sequence
from store.read.events import EventQueries, Report
from store.read.issues import IssueQueries
from store.read.lists import ListQueries, load_summary
from store.read.runs import CallQueries, RunQueries
from store.read.scoped import ScopedConnection
from store.read.search import Search
from store.read.steps import StepQueries
from store.rows import Scope

log = logging.getLogger(__name__)


class Reader:
    """Read-only queries, limited to the projects in `scope`.

    `report` is called for each damaged event. Reading an event of over `max_event_bytes` raises
    `LargeEvent`.
    """

    def __init__(
        self,
        connection: Connection,
        scope: Scope,
        report: Report = lambda text, _project: log.error("%s", text),
        max_event_bytes: float = math.inf,
    ) -> None:
        self.connection = connection
        self.scope = scope
        self.report = report
        self._max_event_bytes = max_event_bytes
        db = ScopedConnection(connection, scope)
        self.calls = CallQueries(db)
        self.runs = RunQueries(db)
        self.events = EventQueries(db, report, max_event_bytes)
        self.issues = IssueQueries(db)
        self.lists = ListQueries(db)
        self.steps = StepQueries(db, self.events)
        self.search = Search(db, self.events, self.steps)

    def with_scope(self, scope: Scope) -> Self:
        return type(self)(self.connection, scope, self.report, self._max_event_bytes)

    def within(self, project: str) -> Self:
        """Narrow the scope to one project."""
        is_visible = self.scope is None or project in self.scope
        return self.with_scope(frozenset([project] if is_visible else []))

    def without_size_limit(self) -> Self:
        return type(self)(self.connection, self.scope, self.report)

    def summary(self, seconds: float, now: float) -> Summary:
        return load_summary(ScopedConnection(self.connection, self.scope), seconds, now)

    def recent_errors(self, now: float) -> list[state.LoggedError]:
        return state.recent_errors(self.connection, self.scope, now)

    def why_missing(self, number: int) -> str:
        """Explain why a number was not found, without revealing other projects' numbers."""
        if number < 0:
            return "Those calls have expired, or are of a project that is not shown here."
        if self.scope is not None:
            return f"/{number} has expired, or is of a project that is not shown here."
        last = int(self.connection.scalar(select(sequence.c.last_number)) or 0)
        if 0 < number <= last:
            return f"/{number} has expired: see CALL_RETENTION_DAYS and CALL_RETENTION_MB."
        if not last:
            return f"There is no /{number}: nothing has come."
        return f"There is no /{number}: the last number is {last}."
