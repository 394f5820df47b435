"""Read runs and their calls."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Executable, func, literal_column, select

from calldebug._event import Event
from store.db import tables
from store.db.tables import branches, calls, runs
from store.read import events
from store.rows import Branch, Call, Run

# Literals, since a partial index is only used when the planner can see its condition.
IS_FAILED: ColumnElement[bool] = calls.c.status == literal_column("'error'")
_IS_RUNNING: ColumnElement[bool] = calls.c.status == literal_column("'running'")
_IS_AGENT: ColumnElement[bool] = calls.c.kind == literal_column("'agent_call'")

_CARD_AGENTS = 60
_CARD_OPEN_CALLS = 30


@dataclass(frozen=True)
class Overview:
    """What a card shows. Its size doesn't grow with the run."""

    run: Run
    agents: list[Call]
    has_more_agents: bool
    branches: list[Branch]
    open_calls: list[Call]
    last_failure: Call | None


def find_run(connection: Connection, number: int) -> Run | None:
    return find_runs(connection, [number]).get(number)


def find_runs(connection: Connection, numbers: Collection[int]) -> dict[int, Run]:
    rows = connection.execute(select(runs).where(runs.c.number.in_(numbers)))
    return {row.number: Run(*row) for row in rows}


def open_runs(connection: Connection, id_prefix: str) -> list[Run]:
    query = select(runs).where(runs.c.ended.is_(None), runs.c.run_id.startswith(id_prefix))
    return [Run(*row) for row in connection.execute(query)]


def find_call(connection: Connection, number: int) -> Call | None:
    return find_calls(connection, [number]).get(number)


def find_calls(connection: Connection, numbers: Collection[int]) -> dict[int, Call]:
    found = load_calls(connection, select(calls).where(calls.c.number.in_(numbers)))
    return {call.number: call for call in found}


def load_calls(connection: Connection, query: Executable) -> list[Call]:
    return [Call(*row) for row in connection.execute(query)]


def last_number(connection: Connection) -> int:
    """A number up to this one that can't be found has expired."""
    return int(connection.scalar(select(tables.sequence.c.last_number)) or 0)


def overview(connection: Connection, number: int) -> Overview | None:
    run = find_run(connection, number)
    if run is None:
        return None
    of_run = select(calls).where(calls.c.run == number)
    newest = of_run.where(_IS_AGENT).order_by(calls.c.number.desc()).limit(_CARD_AGENTS + 1)
    agents = load_calls(connection, newest)
    oldest_open = of_run.where(_IS_RUNNING, calls.c.call_id.is_not(None)).order_by(calls.c.number)
    open_calls = load_calls(connection, oldest_open.limit(_CARD_OPEN_CALLS))
    shown = agents[:_CARD_AGENTS] + [call for call in open_calls if call.kind == "agent_call"]
    shown = sorted({call.number: call for call in shown}.values(), key=lambda call: call.number)
    parents = [call.call_id for call in shown if call.call_id]
    under = select(branches).where(branches.c.run == number, branches.c.parent_id.in_(parents))
    return Overview(
        run,
        shown,
        len(agents) > _CARD_AGENTS,
        [Branch(*row) for row in connection.execute(under)],
        [call for call in open_calls if call.kind != "agent_call"],
        find_call(connection, run.last_failure) if run.last_failure else None,
    )


def with_events(
    connection: Connection, numbers: list[int], budget: float = float("inf")
) -> Iterator[tuple[int, list[Event]]]:
    """The calls in the order given, leaving out each that would take the bytes past the budget."""
    size = func.sum(tables.events.c.size)
    number = tables.events.c.number
    for start in range(0, len(numbers), 200):
        page = numbers[start : start + 200]
        query = select(number, size).where(number.in_(page)).group_by(number)
        sizes = {row[0]: int(row[1]) for row in connection.execute(query)}
        taken = []
        for one in page:
            if one in sizes and sizes[one] <= budget:
                budget -= sizes[one]
                taken.append(one)
        found = events.of_calls(connection, taken)
        yield from ((one, found[one]) for one in taken if one in found)
