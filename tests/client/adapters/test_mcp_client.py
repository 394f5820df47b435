import pytest
from mcp import Client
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
