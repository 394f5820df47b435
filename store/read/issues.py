"""Read issues, and the totals of busy names."""

import json
from typing import Any

from sqlalchemy import Row, Select, select

from domain.alerting.issues import Issue, remark
from domain.alerting.sounds import Workload
from store.db.issue_tables import issues, occurrences, workloads
from store.db.tables import calls
from store.read.scoped import Scoped


class IssueReading(Scoped):
    def recent_issues(
        self, limit: int | None = None, *, since: float = 0, offset: int = 0
    ) -> list[Issue]:
        """The last seen first. For one project, ask `within(project)`."""
        query = select(issues).where(issues.c.kind != "alert", issues.c.last >= since)
        newest = query.order_by(issues.c.last.desc(), issues.c.last_event.desc())
        return self._load_issues(newest.offset(offset).limit(limit))

    def find_issue(self, issue_id: int) -> Issue | None:
        return next(iter(self._load_issues(select(issues).where(issues.c.id == issue_id))), None)

    def issue_id_of(self, number: int) -> int | None:
        found = self._occurrence(number)
        return found.issue if found else None

    def issue_remark(self, number: int) -> str:
        """`new`, `7th time` or `back, 8th time`; empty for what is no failure or alert."""
        found = self._occurrence(number)
        return remark(found.nth, is_back=found.is_back) if found else ""

    def find_workload(self, workload_id: int) -> Workload | None:
        query = select(workloads).where(workloads.c.id == workload_id, self._sees(workloads))
        row = self._connection.execute(query).first()
        return workload_of(row) if row else None

    def _occurrence(self, number: int) -> Row[*tuple[Any, ...]] | None:
        query = select(occurrences).join(calls, calls.c.end_event == occurrences.c.event)
        own = query.where(calls.c.number == number, self._sees(calls))
        return self._connection.execute(own).first()

    def _load_issues(self, query: Select[*tuple[Any, ...]]) -> list[Issue]:
        return [Issue(*row) for row in self._connection.execute(query.where(self._sees(issues)))]


def workload_of(row: Row[*tuple[Any, ...]]) -> Workload:
    return Workload(**row._asdict() | {"recent": json.loads(row.recent)})
