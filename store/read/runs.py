"""Read runs and their calls."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, literal_column, select

from domain.calls import Call
from domain.runs import Branch, Overview, Run
from store.db.tables import branches, calls, runs
from store.read.scoped import ScopedConnection

# Literals, since a partial index is only used when the planner can see its condition.
IS_FAILED: ColumnElement[bool] = calls.c.status == literal_column("'error'")
_IS_RUNNING: ColumnElement[bool] = calls.c.status == literal_column("'running'")
_IS_AGENT: ColumnElement[bool] = calls.c.kind == literal_column("'agent_call'")

_CARD_AGENTS = 60
_CARD_OPEN_CALLS = 30


class CallQueries:
    def __init__(self, db: ScopedConnection) -> None:
        self._db = db

    def find(self, number: int) -> Call | None:
        return self.find_many([number]).get(number)

    def find_many(self, numbers: Collection[int]) -> dict[int, Call]:
        found = self._db.load_calls(select(calls).where(calls.c.number.in_(numbers)))
        return {call.number: call for call in found}


class RunQueries:
    def __init__(self, db: ScopedConnection) -> None:
        self._db = db

    def find(self, number: int) -> Run | None:
        return self.find_many([number]).get(number)

    def find_many(self, numbers: Collection[int]) -> dict[int, Run]:
        found = self._db.load_runs(select(runs).where(runs.c.number.in_(numbers)))
        return {run.number: run for run in found}

    def open_with_prefix(self, id_prefix: str) -> list[Run]:
        is_open = runs.c.ended.is_(None)
        return self._db.load_runs(select(runs).where(is_open, runs.c.run_id.startswith(id_prefix)))

    def good_run_like(self, run: Run) -> Run | None:
        """Return the last good run with the same project and name, or else the next one."""
        number = runs.c.number
        alike = select(runs).where(runs.c.project == run.project, runs.c.name == run.name)
        good = alike.where(runs.c.status == "ok", number > 0).limit(1)
        found = self._db.load_runs(good.where(number < run.number).order_by(number.desc()))
        found = found or self._db.load_runs(good.where(number > run.number).order_by(number))
        return found[0] if found else None

    def previous_in_session(self, run: Run) -> int | None:
        if run.session_id is None:
            return None
        same = select(runs).filter_by(project=run.project, session_id=run.session_id)
        earlier = same.where(runs.c.number < run.number).order_by(runs.c.number.desc())
        return next((one.number for one in self._db.load_runs(earlier.limit(1))), None)

    def overview(self, number: int) -> Overview | None:
        run = self.find(number)
        if run is None:
            return None
        of_run = select(calls).where(calls.c.run == number)
        newest = of_run.where(_IS_AGENT).order_by(calls.c.number.desc()).limit(_CARD_AGENTS + 1)
        agents = self._db.load_calls(newest)
        is_open = of_run.where(_IS_RUNNING, calls.c.call_id.is_not(None))
        open_calls = self._db.load_calls(is_open.order_by(calls.c.number).limit(_CARD_OPEN_CALLS))
        shown = agents[:_CARD_AGENTS] + [call for call in open_calls if call.kind == "agent_call"]
        shown = sorted({call.number: call for call in shown}.values(), key=lambda call: call.number)
        parents = [call.call_id for call in shown if call.call_id]
        under = select(branches).where(branches.c.run == number, branches.c.parent_id.in_(parents))
        return Overview(
            run,
            shown,
            len(agents) > _CARD_AGENTS,
            [Branch(*row) for row in self._db.connection.execute(under)],
            [call for call in open_calls if call.kind != "agent_call"],
            CallQueries(self._db).find(run.last_failure) if run.last_failure else None,
        )
