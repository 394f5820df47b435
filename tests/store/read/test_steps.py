"""A run's story and the turn behind a call, on both databases."""

import pytest

from formatters.html import plain_text
from handlers.views.steps import last_steps
from store.read.reader import Reader
from tests.store.conftest import NOW
from tests.support.chatting import tool, turn


@pytest.fixture
def reader(database, add):
    with database.reading() as connection:
        yield Reader(connection, None)


def behind(reader, number):
    found = reader.steps.requesting_turn(reader.calls.find(number))
    return found and (found[0].number, found[1])


def test_a_story_pages_both_ways_through_steps_of_one_instant(add, reader):
    numbers = add(*(tool(f"c{place}") for place in range(7)))
    run = reader.runs.find(1)
    last = reader.steps.page(run, None, 3, back=True)
    middle = reader.steps.page(run, last.steps[0].call, 3, back=True)
    again = reader.steps.page(run, middle.steps[-1].call, 3, back=False)
    assert [step.call.number for step in middle.steps + again.steps] == numbers[1:]
    assert (middle.earlier.number, again.later) == (numbers[0], None)


def test_a_turn_reported_after_its_call_comes_first_and_is_found(add, reader):
    _, call, asking = add(
        turn("m0", time=1), tool("c1", time=5), turn("m1", asks=["c1"], time=4, duration_ms=900)
    )
    story = reader.steps.page(reader.runs.find(1), None, 2, back=True)
    assert [step.call.number for step in story.steps] == [asking, call]
    assert behind(reader, call) == (asking, True)


def test_the_turn_is_found_by_id_among_those_of_other_agents(add, reader):
    asking, *_, call = add(turn("m0", asks=["c1"]), turn("m1", asks=["c2"]), turn("m2"), tool("c1"))
    assert behind(reader, call) == (asking, True)


def test_an_id_that_a_model_repeats_leads_to_the_nearest_turn(add, reader):
    *_, asking, call = add(
        turn("m0", asks=["0"]),
        tool("0"),
        turn("m1", asks=["0"]),
        tool("fresh", name="renamed", extra={"tool_call_id": "0"}),
    )
    assert behind(reader, call) == (asking, True)
    later = reader.steps.calls_around(reader.runs.find(1), reader.calls.find(asking), back=False)
    assert later["0"].number == call


def test_with_no_id_to_go_by_the_name_or_else_the_order_tells(add, reader):
    first, asking, named, other = add(
        tool("a"), turn("m0", asks=["c1"]), tool("b"), tool("c", name="write")
    )
    assert [behind(reader, one) for one in (first, named, other)] == [
        None,
        (asking, True),
        (asking, False),
    ]


def test_the_largest_result_is_a_calls_and_not_a_turns(add, reader):
    add(tool("a"), tool("b", output="x" * 500), turn("m", "y" * 900), tool("c", status="running"))
    assert reader.steps.largest_result(reader.runs.find(1)).result_size == 500


def test_last_steps_fit_a_phone_and_leave_out_turns_that_say_nothing(add, reader):
    *_, failed = add(
        turn("m0", "I'll add up the totals now, one region after another.", told="Sum it"),
        turn("m1", asks=["c1"]),
        tool("c1", name="query", server="db", output={"sql": "x" * 99, "rows": []}),
        tool("c2", name="n" * 99, output="KeyError: " + "t" * 99),
    )
    run = reader.runs.find(1)
    assert [plain_text(line) for line in last_steps(reader, run, 3, before=failed)] == [
        "👤 Sum it",
        "🤖 /2 I'll add up the totals now, one re…",
        "✅ /4 db:query → rows: [], sql: xxxxxxxx…",
    ]
    [line] = last_steps(reader, run, 1)
    assert "→ KeyError: t" in line
    assert len(plain_text(line)) <= 40


@pytest.mark.slow
@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_no_step_or_list_costs_more_as_the_store_grows(add, reader):
    """Counted in SQLite's own steps, which no load can blur."""

    def costs(first, count):
        for place in range(first, first + count):
            add(
                turn(f"m{place}", asks=[f"c{place}"], told=f"go {place}", time=place + 1),
                tool(f"c{place}", time=place + 1, error="x" * (place % 2)),
                {"kind": "run", "run_id": place, "name": "busy", "status": "ok"},
            )
        run, call = reader.runs.find(1), reader.calls.find(60)
        works = {
            "the end": lambda: reader.steps.page(run, None, 10, back=True),
            "the start": lambda: reader.steps.page(run, call, 10, back=False),
            "jump_targets": lambda: reader.steps.jump_targets(run, 3),
            "why": lambda: reader.steps.requesting_turn(call),
            "runs of a name": lambda: reader.lists.recent_runs(10, name="none"),
            "failed runs": lambda: reader.lists.recent_runs(10, name="busy", failed=True),
            "a project's": lambda: reader.within("default").lists.recent_runs(10, failed=True),
            "another's": lambda: reader.within("none").lists.recent_runs(10),
            "runs since": lambda: reader.lists.recent_runs(10, since=NOW + 1),
            "failures of a name": lambda: reader.lists.recent_failures(10, name="busy"),
            "failures since": lambda: reader.lists.recent_failures(10, since=NOW),
        }
        counted, sqlite = {}, reader.connection.connection.driver_connection
        for name, work in works.items():
            ticks = []
            sqlite.set_progress_handler(lambda ticks=ticks: ticks.append(1), 10)
            work()
            sqlite.set_progress_handler(None, 0)
            counted[name] = len(ticks)
        return counted

    small, large = costs(0, 70), costs(70, 400)
    assert {name: count for name, count in large.items() if count > 1.3 * small[name] + 10} == {}
