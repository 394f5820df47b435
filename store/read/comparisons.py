"""Find the run to set another beside."""

from sqlalchemy import select

from domain.runs import Run
from store.db.tables import runs
from store.read.scoped import Scoped


class GoodRuns(Scoped):
    def good_run_like(self, run: Run) -> Run | None:
        """The last good one of that project and name before it, or else the first after it."""
        number = runs.c.number
        alike = select(runs).where(runs.c.project == run.project, runs.c.name == run.name)
        good = alike.where(runs.c.status == "ok", number > 0).limit(1)
        found = self._load_runs(good.where(number < run.number).order_by(number.desc()))
        found = found or self._load_runs(good.where(number > run.number).order_by(number))
        return found[0] if found else None
