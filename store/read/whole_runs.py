"""All of a run with its payloads, or as much as is stored and fits."""

import math
from dataclasses import dataclass

from sqlalchemy import select

from calldebug._event import Event
from domain.calls import is_counted
from domain.runs import Run
from store.db.tables import calls
from store.read.events import EventReading


@dataclass(frozen=True)
class WholeRun:
    calls: list[tuple[int, list[Event]]]  # by number
    expired: int
    left_out: list[int]  # for the budget


class WholeRuns(EventReading):
    def whole_run(self, run: Run, budget: float = math.inf, *, history: bool = True) -> WholeRun:
        """If not all fit, failures come first, then the run's input and result, then the latest."""
        query = select(calls.c.number, calls.c.kind, calls.c.status).where(self._sees(calls))
        rows = self._connection.execute(query.where(calls.c.run == run.number)).all()
        rows = sorted(
            (row for row in rows if row.kind != "alert"),
            key=lambda row: (
                row.status != "error",
                row.kind not in ("run", "digest"),
                history and row.kind == "model_call",  # or repeated histories crowd out the tools
                -row.number,
            ),
        )
        found = dict(self.with_events([row.number for row in rows], budget, history=history))
        missing = [row.number for row in rows if row.number not in found]
        # An open call's row outlives its events.
        left_out = self.stored_of(missing)
        kept = (row for row in rows if row.number in found or row.number in left_out)
        expired = run.calls - sum(is_counted(row.kind, row.status) for row in kept)
        return WholeRun(sorted(found.items()), max(expired, 0), sorted(left_out))
