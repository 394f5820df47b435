"""Read a run's steps. Each query starts at a step, so that its cost doesn't grow with the run."""

from itertools import takewhile

from sqlalchemy import ColumnElement, literal_column, select, tuple_

from calldebug._event import CALL_KINDS
from domain.calls import Call, joined
from domain.runs import Run
from domain.steps import Step, StepPage
from store.db.tables import branches, calls, events
from store.read.events import EventQueries
from store.read.runs import CallQueries
from store.read.scoped import ScopedConnection

# A literal, since a partial index is only used when the planner can see its condition.
_IS_TURN: ColumnElement[bool] = calls.c.kind == literal_column("'model_call'")
_PAGE_BYTES = 4 * 1024 * 1024
# Subagents that work side by side put their turns between a call and the one that asked for it.
_TURNS_BEFORE, _TURNS_AFTER = 40, 10
_CALLS_AROUND = 30
_SIZED_STEPS = 2000


class StepQueries:
    def __init__(self, db: ScopedConnection, events: EventQueries) -> None:
        self._db = db
        self._events = events

    def adjacent(
        self, run: int, call: Call | None, count: int, *, back: bool, turns: bool = False
    ) -> list[Call]:
        """Return the steps after or before a call, nearest first, or from an end of the run."""
        order = calls.c.place, calls.c.number
        query = select(calls).where(calls.c.run == run, calls.c.number != run).limit(count)
        query = query.order_by(*(column.desc() if back else column for column in order))
        if call is not None:
            place, here = tuple_(*order), (call.place, call.number)
            query = query.where(place < here if back else place > here)
        return self._db.load_calls(query.where(_IS_TURN) if turns else query)

    def page(self, run: Run, call: Call | None, count: int, *, back: bool) -> StepPage:
        found = self.adjacent(run.number, call, count + 1, back=back)
        beyond = found.pop() if len(found) > count else None
        if back:
            return StepPage(self.of_calls(run, found[::-1]), beyond, call)
        return StepPage(self.of_calls(run, found), call, beyond)

    def jump_targets(self, run: Run, count: int) -> list[Call]:
        """Return steps that are spread evenly over the run's time."""
        order = calls.c.place, calls.c.number
        query = select(calls).where(calls.c.run == run.number).order_by(*order).limit(1)
        pace = (run.latest - run.started) / (count + 1)
        moments = (run.started + pace * place for place in range(1, count + 1))
        found = (self._db.load_calls(query.where(order[0] > moment)) for moment in moments)
        return list({call.number: call for some in found for call in some}.values())

    def of_calls(self, run: Run, wanted: list[Call]) -> list[Step]:
        numbers = [call.number for call in wanted]
        stored = dict(self._events.of_calls(numbers, _PAGE_BYTES, history=False))
        # An adapter may report the run's own agent as a call, with all others under it.
        subagents = {
            parent.call_id: parent.label or "subagent"
            for parent in self._calls_by_id(run.number, [call.parent_id for call in wanted])
            if parent.parent_id or parent.label != run.name
        }
        turns = [call.number for call in wanted if call.kind == "model_call"]
        sizes = self._events.history_sizes(turns) if turns else {}
        failed: dict[str | None, int] = {}
        if agents := [call.call_id for call in wanted if call.kind == "agent_call"]:
            query = select(branches).where(branches.c.run == run.number)
            rows = self._db.connection.execute(query.where(branches.c.parent_id.in_(agents)))
            failed = {row.parent_id: row.failed for row in rows}
        return [
            Step(
                call,
                joined(stored[call.number]) if call.number in stored else None,
                subagents.get(call.parent_id, ""),
                failed.get(call.call_id, 0) if call.kind == "agent_call" else 0,
                *sizes.get(call.number, ()),
            )
            for call in wanted
        ]

    def _calls_by_id(self, run: int, call_ids: list[str]) -> list[Call]:
        if not (wanted := sorted(filter(None, set(call_ids)))):
            return []
        query = select(calls).where(calls.c.run == run, calls.c.call_id.in_(wanted))
        return [call for call in self._db.load_calls(query) if call.kind != "model_call"]

    def requesting_turn(self, call: Call) -> tuple[Call, bool] | None:
        """Return the turn that asked for a call and True, or else the last turn and False."""
        before = self.adjacent(call.run, call, _TURNS_BEFORE, back=True, turns=True)
        before.sort(key=lambda turn: (turn.parent_id != call.parent_id, turn.agent != call.agent))
        step, nearest = self._step(call), self._step(before[0]) if before else None
        if nearest and nearest.asks_for(step):
            return nearest.call, True
        # A turn may be timed after its call, and so be nearer than an older one with the same id.
        after = self.adjacent(call.run, call, _TURNS_AFTER, back=False, turns=True)
        for turn in [*after[:1], *before[1:], *after[1:]] if step.model_id else []:
            if self._step(turn).asks_for(step):
                return turn, True
        return (nearest.call, nearest.asks_for(step, by_name=True)) if nearest else None

    def largest_result(self, run: Run) -> Step | None:
        """Return the step with the largest result among the run's latest calls."""
        latest = select(calls.c.number, calls.c.kind, calls.c.end_event)
        latest = latest.where(calls.c.run == run.number).order_by(calls.c.place.desc())
        some = latest.limit(_SIZED_STEPS).subquery()
        size = select(events.c.size).where(events.c.id == some.c.end_event).scalar_subquery()
        query = select(some.c.number).where(some.c.kind.in_(sorted(CALL_KINDS)), size > 0)
        number = self._db.connection.scalar(query.order_by(size.desc()).limit(1))
        call = CallQueries(self._db).find(number or 0)
        return self._step(call) if call else None

    def calls_around(self, run: Run, turn: Call, *, back: bool) -> dict[str, Call]:
        """Return the calls between a turn and its agent's next or previous one, by model's id."""
        own = turn.kind, turn.parent_id, turn.agent
        near = self.adjacent(run.number, turn, _CALLS_AROUND, back=back)
        between = takewhile(lambda call: (call.kind, call.parent_id, call.agent) != own, near)
        steps = self.of_calls(run, [call for call in between if call.kind in CALL_KINDS])
        return {step.model_id: step.call for step in reversed(steps) if step.model_id}

    def _step(self, call: Call) -> Step:
        stored = self._events.of_call(call.number, history=False)
        return Step(call, joined(stored) if stored else None)
