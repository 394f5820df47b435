"""Add up the runs and issues of a period."""

from sqlalchemy import ColumnElement, func, select

from domain.alerting.issues import Issue
from domain.summary import RunTotals, Summary, SummaryRow
from store.db import state
from store.db.tables import hits, issues, runs
from store.read.lists import HAS_FAILED
from store.read.scoped import ScopedConnection

_IS_UNPRICED = runs.c.cost_is_partial | (runs.c.cost_usd.is_(None) & (runs.c.tokens > 0))
# In the order of `RunTotals`.
_TOTALS = (
    func.count(),
    func.count().filter(HAS_FAILED),
    func.avg(runs.c.ended - runs.c.started),
    func.sum(runs.c.cost_usd),
    func.count().filter(runs.c.cost_is_estimate) > 0,
    func.count().filter(_IS_UNPRICED) > 0,
)


def load_summary(db: ScopedConnection, seconds: float, now: float) -> Summary:
    start, none = now - seconds, RunTotals()
    total, names = _totals(db, runs.c.started >= start)
    earlier = (runs.c.started >= start - seconds) & (runs.c.started < start)
    total_before, names_before = _totals(db, earlier)
    rows = [
        SummaryRow(*key, names.get(key, none), names_before.get(key, none))
        for key in sorted(names | names_before)
    ]
    rows.sort(key=lambda row: (-row.now.failed, -max(row.now.runs, row.before.runs)))
    found = _issues(db, start)
    expired_until = float(state.get(db.connection, state.EXPIRED_UNTIL, now) or "-inf")
    return Summary(
        seconds,
        SummaryRow("", "", total, total_before),
        rows,
        [one for one in found if one[0].first >= start],
        [one for one in found if one[0].first < start],
        expired_until if expired_until > start - seconds else None,
    )


def _totals(
    db: ScopedConnection, period: ColumnElement[bool]
) -> tuple[RunTotals, dict[tuple[str, str], RunTotals]]:
    """Return the totals of all runs, and those of each project and name."""
    query = select(*_TOTALS).where(db.sees(runs), runs.c.number > 0, period)
    key = runs.c.project, runs.c.name
    rows = db.connection.execute(query.add_columns(*key).group_by(*key))
    names = {(project, name): RunTotals(*totals) for *totals, project, name in rows}
    return RunTotals(*db.connection.execute(query).one()), names


def _issues(db: ScopedConnection, start: float) -> list[tuple[Issue, int]]:
    count = select(func.count()).where(hits.c.issue == issues.c.id, hits.c.at >= start)
    query = select(issues, count.scalar_subquery()).where(db.sees(issues), issues.c.last >= start)
    rows = db.connection.execute(query.where(issues.c.kind != "alert", issues.c.state != "ignored"))
    found = [(Issue(*fields), runs_hit) for *fields, runs_hit in rows]
    return sorted(found, key=lambda one: (-one[1], -one[0].last))
