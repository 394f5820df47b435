from typing import Any, Literal

import pytest
from mcp import Client, types
from mcp.client.extension import ClientExtension, ResultClaim
from mcp.server.mcpserver import MCPServer
from mcp.shared.exceptions import MCPError

import calldebug
from tests.support.recorder import MODES
from tests.support.reporting import outline

server = MCPServer("shop", log_level="CRITICAL")


@server.tool()
def stock(item: str) -> dict[str, int]:
    return {item: 3}


@server.tool()
def sync() -> str:
    raise MCPError(-32603, "The database is away")


@server.tool()
async def relay() -> str:
    async with Client(server) as inner:
        return (await inner.call_tool("stock", {"item": "cup"})).content[0].text


@pytest.fixture(autouse=True)
def instrumented(bot):
    calldebug.instrument()


@pytest.mark.parametrize("era", ["auto", "legacy"])
@pytest.mark.parametrize("through_session", [False, True])
async def test_a_call_is_reported_once_with_its_whole_result(bot, era, through_session):
    async with Client(server, mode=era) as client:
        caller = client.session if through_session else client
        await caller.call_tool("stock", arguments={"item": "cup"})
    start, end = bot.flushed()
    assert (start.label, start.input, end.status) == ("shop:stock", {"item": "cup"}, "ok")
    assert end.output["structuredContent"] == {"cup": 3}


async def test_both_kinds_of_failure_are_errors(bot):
    async with Client(server) as client:
        assert (await client.call_tool("stock", {})).is_error
        with pytest.raises(MCPError):
            await client.call_tool("sync")
    _, refused, _, raised = bot.flushed()
    assert (refused.status, refused.output["isError"]) == ("error", True)
    assert (raised.status, raised.error["message"]) == ("error", "The database is away")


async def test_a_call_that_is_also_reported_by_hand_is_reported_once(bot):
    async with Client(server) as client, calldebug.call("stock", server="mine"):
        await client.call_tool("stock", {"item": "cup"})
    _, end = bot.flushed()
    assert (end.server, end.output["structuredContent"]) == ("mine", {"cup": 3})


async def test_a_different_call_inside_it_is_reported_too(bot):
    async with Client(server) as client:
        await client.call_tool("relay")
    assert [line.partition(" in ")[0] for line in outline(bot.flushed())] == [
        "mcp_call shop:relay running",
        "mcp_call shop:stock running",
        "mcp_call shop:stock ok",
        "mcp_call shop:relay ok",
    ]


@pytest.mark.parametrize("mode", MODES)
async def test_the_result_is_the_same_whatever_the_bot_does(bot, mode):
    bot.set_mode(mode)
    async with Client(server) as client:
        await client.call_tool("stock", {"item": "cup"})
        assert calldebug.flush(timeout=20 if mode == "up" else 0.05) is (mode == "up")
        observed = await client.call_tool("stock", {"item": "cup"})
        bot.set_mode("up")
        assert len(bot.flushed()) == 4
        calldebug.configure()
        assert await client.call_tool("stock", {"item": "cup"}) == observed


class Task(types.Result, extra="allow"):
    result_type: Literal["task"]


class TaskState(types.Result, extra="allow"):
    pass


class Tasks(ClientExtension):
    identifier = "io.modelcontextprotocol/tasks"

    def claims(self):
        return [ResultClaim(result_type="task", model=Task, resolve=self.resolve)]

    async def resolve(self, task, context):
        while "result" not in (state := await poll(context.session)):
            pass
        return types.CallToolResult.model_validate(state["result"])


async def poll(session):
    request = types.Request[dict[str, Any], str](method="tasks/get", params={"taskId": "t1"})
    return (await session.send_request(request, TaskState)).model_dump()


def slow_server(outcome):
    states = iter([{"status": "working"}, outcome])

    async def as_a_task(context, call_next):
        if context.method == "tools/call":
            return {"resultType": "task", "taskId": "t1", "status": "working"}
        if context.method == "tasks/get":
            return {"resultType": "complete", "taskId": "t1", **next(states)}
        return await call_next(context)

    return MCPServer("shop", log_level="CRITICAL", middleware=[as_a_task])


DONE = {"status": "completed", "result": {"content": []}}


@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        (DONE, "ok"),
        ({"status": "completed", "result": {"content": [], "isError": True}}, "error"),
        ({"status": "failed", "error": {"code": -32603, "message": "No disk"}}, "error"),
        ({"status": "cancelled"}, "cancelled"),
    ],
)
async def test_a_call_that_becomes_a_task_ends_when_the_task_does(bot, outcome, status):
    async with Client(slow_server(outcome), extensions=[Tasks()]) as client:
        await client.session.call_tool("export", allow_claimed=True)
        await poll(client.session)
        assert outline(bot.flushed()) == [
            "mcp_call shop:export running",
            "note handed to a task ok in shop:export",
        ]
        await poll(client.session)
    assert outline(bot.flushed())[2:] == [f"mcp_call shop:export {status}"]


async def test_a_task_that_the_client_awaits_itself_is_one_plain_call(bot):
    async with Client(slow_server(DONE), extensions=[Tasks()]) as client:
        await client.call_tool("export")
    assert [event.status for event in bot.flushed()] == ["running", "ok"]
