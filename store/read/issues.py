"""Read issues, and the totals of busy names."""

import json
from typing import Any

from sqlalchemy import Row, Select, func, select

from domain.alerting.issues import Issue, occurrence_text
from domain.alerting.sounds import Workload
from store.db.tables import calls, hits, issues, occurrences, runs, workloads
from store.read.scoped import ScopedConnection


class IssueQueries:
    def __init__(self, db: ScopedConnection) -> None:
        self._db = db

    def recent(self, limit: int | None = None, *, since: float = 0, offset: int = 0) -> list[Issue]:
        """Return issues, the most recently seen first."""
        query = select(issues).where(issues.c.kind != "alert", issues.c.last >= since)
        newest = query.order_by(issues.c.last.desc(), issues.c.last_event.desc())
        return self._load_issues(newest.offset(offset).limit(limit))

    def find(self, issue_id: int) -> Issue | None:
        return next(iter(self._load_issues(select(issues).where(issues.c.id == issue_id))), None)

    def users_hit(self, issue: Issue) -> int:
        """Count the different users of the stored runs that have this issue."""
        query = select(func.count(runs.c.user_id.distinct())).join(
            hits, hits.c.run == runs.c.number
        )
        own = query.where(hits.c.issue == issue.id, self._db.sees(runs))
        return int(self._db.connection.scalar(own) or 0)

    def id_for_call(self, number: int) -> int | None:
        found = self._occurrence(number)
        return found.issue if found else None

    def remark(self, number: int) -> str:
        """Return `new`, `7th time` or `back, 8th time` for a failure or an alert."""
        found = self._occurrence(number)
        return occurrence_text(found.nth, is_back=found.is_back) if found else ""

    def find_workload(self, workload_id: int) -> Workload | None:
        query = select(workloads).where(workloads.c.id == workload_id, self._db.sees(workloads))
        row = self._db.connection.execute(query).first()
        return workload_of(row) if row else None

    def _occurrence(self, number: int) -> Row[*tuple[Any, ...]] | None:
        query = select(occurrences).join(calls, calls.c.end_event == occurrences.c.event)
        own = query.where(calls.c.number == number, self._db.sees(calls))
        return self._db.connection.execute(own).first()

    def _load_issues(self, query: Select[*tuple[Any, ...]]) -> list[Issue]:
        return [
            Issue(*row) for row in self._db.connection.execute(query.where(self._db.sees(issues)))
        ]


def workload_of(row: Row[*tuple[Any, ...]]) -> Workload:
    return Workload(**row._asdict() | {"recent": json.loads(row.recent)})
