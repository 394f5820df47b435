import asyncio
import contextvars
import inspect

import pytest

import calldebug
from calldebug import _scope, _tool
from tests.support.reporting import outline

pytestmark = pytest.mark.usefixtures("fresh_client")


@calldebug.tool
def pages(count, error=None):
    for number in range(count):
        calldebug.emit("note", name="inside")
        yield f"page {number}"
    if error:
        raise error


@calldebug.tool
async def async_pages(count, error=None):
    for page in pages.__wrapped__(count, error):
        await asyncio.sleep(0)
        yield page


async def step(stream):
    """The next item or None, asked for from a context of its own, as web frameworks do."""
    if inspect.isgenerator(stream):
        return contextvars.Context().run(next, stream, None)
    return await asyncio.create_task(first(stream), context=contextvars.Context())


async def first(stream):
    return next(stream, None) if inspect.isgenerator(stream) else await anext(stream, None)


either = pytest.mark.parametrize("function", [pages, async_pages])


def test_the_wrapper_is_a_generator_too():
    assert inspect.isgeneratorfunction(pages) and inspect.isasyncgenfunction(async_pages)


@either
async def test_a_generator_that_raises_is_a_failure_with_what_it_had_yielded(bot, function):
    stream = function(1, TimeoutError("page 1"))
    assert await first(stream) == "page 0"
    assert [event.status for event in bot.flushed()] == ["running", "ok"]  # and the note
    with pytest.raises(TimeoutError):
        await first(stream)
    end = bot.flushed()[-1]
    assert (end.status, end.error["message"], end.output) == ("error", "page 1", ["page 0"])
    assert "_tool.py" not in end.error["traceback"]


@either
async def test_a_generator_keeps_its_run_between_items_and_its_reader_keeps_its_own(bot, function):
    with calldebug.run("R"):
        stream = function(2)
        await first(stream)
        calldebug.emit("note", name="between")
    assert [await step(stream), await step(stream)] == ["page 1", None]
    name = function.__name__
    assert outline(bot.flushed())[1:] == [
        f"tool_call {name} running by R",
        f"note inside ok by R in {name}",
        "note between ok by R",
        "digest R ok by R",
        f"note inside ok by R in {name}",
        f"tool_call {name} ok by R",
    ]
    assert bot.events[-1].output == ["page 0", "page 1"]


async def test_a_block_inside_a_generator_stays_open_across_its_items(bot):
    @calldebug.tool
    def chat():
        with calldebug.call("read"):
            yield 1
            calldebug.emit("note", name="later")

    stream = chat()
    assert [await step(stream), await step(stream)] == [1, None]
    assert outline(bot.flushed())[2:] == [
        "note later ok in read",
        "tool_call read ok in chat",
        "tool_call chat ok",
    ]


def answer(name):
    with calldebug.run(name):
        yield 1
        with calldebug.call("look"):
            yield 2
            calldebug.emit("note", name="deep")
        calldebug.emit("note", name="last")


async def async_answer(name):
    async with calldebug.run(name):
        yield 1
        async with calldebug.call("look"):
            yield 2
            calldebug.emit("note", name="deep")
        calldebug.emit("note", name="last")


@pytest.mark.parametrize("function", [answer, async_answer])
async def test_streamed_runs_keep_their_own_events_without_the_decorator(bot, function):
    streams = function("A"), function("B")
    assert [await step(stream) for _ in range(3) for stream in streams] == [1, 1, 2, 2, None, None]
    assert outline(bot.flushed())[-4:] == [
        "note deep ok by B in look",
        "tool_call look ok by B",
        "note last ok by B",
        "digest B ok by B",
    ]
    assert len({(event.run_id, event.agent) for event in bot.events}) == 2
    assert not _scope.in_generators


@either
async def test_a_generator_that_is_closed_early_is_cancelled(bot, function):
    stream = function(5)
    await first(stream)
    stream.close() if function is pages else await stream.aclose()
    assert (bot.flushed()[-1].status, bot.events[-1].output) == ("cancelled", ["page 0"])


@pytest.mark.parametrize("is_on", [True, False])
async def test_send_throw_and_return_pass_through(bot, is_on):
    @calldebug.tool
    def echo():
        try:
            yield (yield [0])
        except KeyError:
            yield "caught"
        return "done"

    @calldebug.tool
    async def async_echo():
        try:
            yield (yield 0)
        except KeyError:
            yield "caught"

    if not is_on:
        calldebug.configure()
    one, other = echo(), async_echo()
    next(one).append("a later change")
    assert (one.send(7), one.throw(KeyError())) == (7, "caught")
    with pytest.raises(StopIteration, match="done"):
        next(one)
    got = [await anext(other), await other.asend(7), await other.athrow(KeyError())]
    assert [*got, await first(other)] == [0, 7, "caught", None]
    outputs = [{"yielded": [[0], 7, "caught"], "returned": "done"}, got]
    assert [event.output for event in bot.flushed()[1::2]] == (outputs if is_on else [])


def test_a_generator_that_a_function_returns_is_followed_even_if_it_is_never_read(bot):
    @calldebug.tool
    def inverses(numbers):
        return (1 / number for number in numbers)

    with pytest.raises(ZeroDivisionError):
        list(inverses([1, 0]))
    inverses([1])
    assert [event.status for event in bot.flushed()[1::2]] == ["error", "cancelled"]


def test_a_loop_that_ends_closes_an_unfinished_generator_once(bot, caplog):
    closed = []

    @calldebug.tool
    async def rows():
        try:
            yield 1
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    stream = rows()
    asyncio.run(first(stream))
    assert (closed, caplog.records, bot.flushed()[-1].status) == ([True], [], "cancelled")


def test_a_long_stream_keeps_its_start_and_counts_the_rest(bot, monkeypatch):
    monkeypatch.setattr(_tool, "_ITEMS_ROOM", 100)
    assert sum(calldebug.tool(lambda: (n for n in range(1000)))()) == sum(range(1000))
    *kept, mark = bot.flushed()[-1].output
    assert mark == f"... {1000 - len(kept)} items trimmed by the client ..."
