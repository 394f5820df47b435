"""The one way to read what agents sent, for the chat, delivery, the command line and MCP."""

from typing import Self

from store.db.troubles import Trouble, recent
from store.read.comparisons import GoodRuns
from store.read.issues import IssueReading
from store.read.lists import ListReading
from store.read.search import Searching
from store.read.whole_runs import WholeRuns


class Reader(IssueReading, ListReading, Searching, WholeRuns, GoodRuns):
    """It sees only the projects of its scope, and never writes."""

    def troubles(self, now: float) -> list[Trouble]:
        """What could not be stored, read or shown in the last day, newest first."""
        return recent(self._connection, self._scope, now)

    def within(self, project: str) -> Self:
        """The same, narrowed to one project."""
        is_seen = self._scope is None or project in self._scope
        return type(self)(self._connection, frozenset([project] * is_seen))
