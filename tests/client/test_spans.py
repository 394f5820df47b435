import asyncio
import inspect

import pytest

import calldebug
from calldebug._event import ABSENT
from tests.support.reporting import outline

pytestmark = pytest.mark.usefixtures("fresh_client")


def test_runs_and_calls_form_a_tree(bot):
    with calldebug.run("Triage", input="why?", project="shop") as run:
        with calldebug.run("Clerk"), calldebug.call("read", server="fs", input={"n": 1}) as call:
            calldebug.emit("note", name="inside")
            call.output = None
        run.output = "because"
    calldebug.emit("note", name="outside")
    *events, outside = bot.flushed()
    assert outline(events) == [
        "run Triage running by Triage",
        "agent_call Clerk running by Triage",
        "mcp_call fs:read running by Clerk in Clerk",
        "note inside ok by Clerk in fs:read",
        "mcp_call fs:read ok by Clerk in Clerk",
        "agent_call Clerk ok by Triage",
        "digest Triage ok by Triage",
    ]
    assert {(event.run_id, event.project) for event in events} == {(events[0].run_id, "shop")}
    assert (events[0].input, events[-1].output) == ("why?", "because")
    assert (events[4].input, events[4].output, events[5].output) == (None, None, ABSENT)
    assert events[4].duration_ms >= 0
    assert (outside.run_id, outside.agent, outside.project) == (None, None, "default")


def test_an_exception_is_reported_and_passes_through(bot):
    error = KeyError("order")
    with pytest.raises(KeyError) as caught, calldebug.run("Triage"), calldebug.call("find"):
        raise error
    assert caught.value is error
    for event in bot.flushed()[2:]:
        assert (event.status, event.error["type"]) == ("error", "KeyError")
        assert "raise error" in event.error["traceback"]


@pytest.mark.parametrize(
    ("raised", "status"),
    [
        (asyncio.CancelledError(), "cancelled"),
        (KeyboardInterrupt(), "cancelled"),
        (SystemExit(0), "ok"),
        (SystemExit(2), "error"),
    ],
)
def test_an_interruption_is_not_a_failure(bot, raised, status):
    with pytest.raises(type(raised)), calldebug.run("Triage"):
        raise raised
    assert bot.flushed()[-1].status == status


def test_a_failure_needs_no_exception(bot):
    with calldebug.call("read", server="fs") as call:
        call.output = {"isError": True}
    with calldebug.call("find") as call:
        call.error = "no such order"
    assert [event.status for event in bot.flushed()] == ["running", "error"] * 2


def test_usage_is_reported_once_so_that_sums_are_right(bot):
    with calldebug.call("rank", usage={"input_tokens": 5}, call_id="c1", run_id="r1"):
        pass
    start, end = bot.flushed()
    assert (start.usage, end.usage) == ({}, {"input_tokens": 5})
    assert (start.call_id, start.run_id) == (end.call_id, end.run_id) == ("c1", "r1")


async def test_parallel_runs_stay_apart(bot):
    async def agent(name):
        async with calldebug.run(name):
            await asyncio.sleep(0)
            calldebug.emit("note", input=name)

    await asyncio.gather(agent("A"), agent("B"))
    runs = {event.run_id: event.name for event in bot.flushed() if event.kind == "run"}
    notes = [(runs[event.run_id], event.input) for event in bot.events if event.kind == "note"]
    assert notes == [("A", "A"), ("B", "B")]


def test_a_suspended_generator_does_not_keep_its_run_open(bot):
    def stream():
        with calldebug.call("stream"):
            yield 1

    with calldebug.run("First"):
        chunks = stream()
        next(chunks)
    chunks.close()
    with calldebug.run("Second"):
        pass
    assert outline(bot.flushed())[-1] == "digest Second ok by Second"


async def test_tool_reports_arguments_and_results_and_keeps_the_signature(bot):
    class Shop:
        @calldebug.tool
        def find(self, query: str, limit: int = 3) -> list:
            """Find things."""
            return [query]

    @calldebug.tool
    async def count(*items):
        return len(items)

    assert (Shop().find("cup", limit=1), await count(7, 8)) == (["cup"], 2)
    assert list(inspect.signature(Shop().find).parameters) == ["query", "limit"]
    assert Shop.find.__doc__ == "Find things." and inspect.iscoroutinefunction(count)
    events = bot.flushed()
    assert [event.input for event in events[::2]] == [
        {"query": "cup", "limit": 1},
        {"items": [7, 8]},
    ]
    assert [event.output for event in events[1::2]] == [["cup"], 2]


def test_a_recursive_tool_is_reported_at_each_level(bot):
    @calldebug.tool
    def down(n):
        return n and down(n - 1)

    down(2)
    assert len(bot.flushed()) == 6


def test_a_wrong_call_raises_the_functions_own_error(bot):
    with pytest.raises(TypeError, match="takes 0 positional"):
        calldebug.tool(lambda: None)(1)
    assert bot.flushed()[-1].status == "error"


def test_a_traceback_is_the_agents_own_and_a_lone_task_failure_is_named(bot):
    @calldebug.tool
    def lookup(fields):
        return len(fields) + fields["pr_url"]

    with pytest.raises(ExceptionGroup), calldebug.run("Triage"):
        try:
            lookup({})
        except KeyError as error:
            raise ExceptionGroup("unhandled errors in a TaskGroup", [error]) from None
    call, run = (event.error for event in bot.flushed() if event.error)
    assert (run["type"], run["message"]) == ("KeyError", "'pr_url'")
    assert 'fields["pr_url"]' in call["traceback"]
    assert "^" not in call["traceback"]
    assert call["traceback"].count("File ") == 1


def test_a_result_that_opens_as_an_error_is_not_ticked_unless_the_program_says_so(bot):
    refund = calldebug.tool(lambda: "Error: order A7 not found")
    refund()
    with calldebug.call("read_log") as call:
        call.output, call.status = "Error: the first line of the log", "ok"
    assert [event.status for event in bot.flushed()[1::2]] == ["error", "ok"]
