"""Read runs and their calls."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, literal_column, select

from domain.calls import Call
from domain.runs import Branch, Overview, Run
from store.db.tables import branches, calls, runs, sequence
from store.read.scoped import Scoped

# Literals, since a partial index is only used when the planner can see its condition.
IS_FAILED: ColumnElement[bool] = calls.c.status == literal_column("'error'")
_IS_RUNNING: ColumnElement[bool] = calls.c.status == literal_column("'running'")
_IS_AGENT: ColumnElement[bool] = calls.c.kind == literal_column("'agent_call'")

_CARD_AGENTS = 60
_CARD_OPEN_CALLS = 30


class RunReading(Scoped):
    def find_run(self, number: int) -> Run | None:
        return self.find_runs([number]).get(number)

    def find_runs(self, numbers: Collection[int]) -> dict[int, Run]:
        found = self._load_runs(select(runs).where(runs.c.number.in_(numbers)))
        return {run.number: run for run in found}

    def open_runs(self, id_prefix: str) -> list[Run]:
        is_open = runs.c.ended.is_(None)
        return self._load_runs(select(runs).where(is_open, runs.c.run_id.startswith(id_prefix)))

    def find_call(self, number: int) -> Call | None:
        return self.find_calls([number]).get(number)

    def find_calls(self, numbers: Collection[int]) -> dict[int, Call]:
        found = self.load_calls(select(calls).where(calls.c.number.in_(numbers)))
        return {call.number: call for call in found}

    def why_missing(self, number: int) -> str:
        """A reader that sees only some projects must learn nothing of the others' numbers."""
        if number < 0:
            return "Those calls have expired, or are of a project that is not shown here."
        if not self.sees_all:
            return f"/{number} has expired, or is of a project that is not shown here."
        last = int(self._connection.scalar(select(sequence.c.last_number)) or 0)
        if 0 < number <= last:
            return f"/{number} has expired: see CALL_RETENTION_DAYS and CALL_RETENTION_MB."
        return f"There is no /{number}: " + (
            f"the last number is {last}." if last else "nothing has come."
        )

    def overview(self, number: int) -> Overview | None:
        run = self.find_run(number)
        if run is None:
            return None
        of_run = select(calls).where(calls.c.run == number)
        newest = of_run.where(_IS_AGENT).order_by(calls.c.number.desc()).limit(_CARD_AGENTS + 1)
        agents = self.load_calls(newest)
        is_open = of_run.where(_IS_RUNNING, calls.c.call_id.is_not(None))
        open_calls = self.load_calls(is_open.order_by(calls.c.number).limit(_CARD_OPEN_CALLS))
        shown = agents[:_CARD_AGENTS] + [call for call in open_calls if call.kind == "agent_call"]
        shown = sorted({call.number: call for call in shown}.values(), key=lambda call: call.number)
        parents = [call.call_id for call in shown if call.call_id]
        under = select(branches).where(branches.c.run == number, branches.c.parent_id.in_(parents))
        return Overview(
            run,
            shown,
            len(agents) > _CARD_AGENTS,
            [Branch(*row) for row in self._connection.execute(under)],
            [call for call in open_calls if call.kind != "agent_call"],
            self.find_call(run.last_failure) if run.last_failure else None,
        )
