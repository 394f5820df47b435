import os
import subprocess
import sys
from pathlib import Path

import pytest

from calldebug._warn import never_raises
from tests.support.reporting import outline

EXAMPLES = Path(__file__).parents[3] / "examples"
TINY_MCP = "class ClientSession:\n    async def call_tool(self, name): ..."


def run_python(bot, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, "CALL_URL": bot.url},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_a_framework_is_hooked_when_it_is_imported_and_not_before(bot):
    program = """
import sys, calldebug
calldebug.instrument()
assert not {"agents", "mcp", "langchain_core"} & set(sys.modules)
import asyncio, mcp
assert type(mcp.__loader__).__name__ == "SourceFileLoader"
asyncio.run(mcp.ClientSession().call_tool("stock"))
"""
    Path("mcp.py").write_text(TINY_MCP)
    assert run_python(bot, "-c", program).stderr == ""
    assert [event.status for event in bot.events] == ["running", "ok"]


@pytest.mark.slow
def test_the_agents_sdks_adapter_does_not_import_mcp_and_still_hooks_it_later(bot):
    program = """
import sys, calldebug
calldebug.instrument()
import agents
assert "mcp" not in sys.modules
import mcp
assert mcp.ClientSession.call_tool.__wrapped__
calldebug.emit("note")
"""
    assert run_python(bot, "-c", program).stderr == ""


def test_configure_may_come_after_instrument(bot):
    Path("mcp.py").write_text(TINY_MCP)
    program = """
import asyncio, os, calldebug, mcp
url = os.environ.pop("CALL_URL")
calldebug.instrument()
calldebug.configure(url=url)
asyncio.run(mcp.ClientSession().call_tool("stock"))
"""
    assert run_python(bot, "-c", program).stderr == ""
    assert outline(bot.events) == ["mcp_call stock running", "mcp_call stock ok"]


@pytest.mark.parametrize("before", ["instrument()", "emit('note', name='too early')"])
def test_a_url_from_a_dotenv_file_counts_whenever_it_is_loaded(bot, before):
    Path("mcp.py").write_text(TINY_MCP)
    Path(".env").write_text(f"CALL_URL={bot.url}\nCALL_PROJECT=shop\n")
    program = f"""
import asyncio, os, calldebug, dotenv, mcp
del os.environ["CALL_URL"]
calldebug.instrument()
calldebug.{before}
dotenv.load_dotenv(".env")
calldebug.emit("note")
asyncio.run(mcp.ClientSession().call_tool("stock"))
"""
    assert run_python(bot, "-c", program).stderr == ""
    assert outline(bot.events) == ["note  ok", "mcp_call stock running", "mcp_call stock ok"]
    assert {event.project for event in bot.events} == {"shop"}


@pytest.mark.parametrize(("setting", "sent"), [("0", None), ("1", "my prompt")])
def test_prompts_stay_out_if_a_late_dotenv_file_says_so(bot, setting, sent):
    Path(".env").write_text(f"CALL_MODEL_CONTENT={setting}\n")
    program = """
import calldebug, dotenv
calldebug.instrument()
with calldebug.run("R"):
    dotenv.load_dotenv(".env")
    calldebug.emit("model_call", input="my prompt")
"""
    run_python(bot, "-c", program)
    assert [event.input for event in bot.events if event.kind == "model_call"] == [sent]


@pytest.mark.slow
@pytest.mark.parametrize(("first_line", "agent"), [("calldebug.instrument()", "R"), ("", "mcp")])
def test_a_call_through_our_proxy_is_reported_once(bot, first_line, agent):
    arguments = ["-m", "calldebug", "mcp", "--url", bot.url, "--", sys.executable]
    program = f"""
import asyncio, sys, calldebug, mcp
{first_line}
async def main():
    arguments = {[*arguments, str(EXAMPLES / "orders_server.py")]}
    async with mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=arguments)) as c:
        with calldebug.run("R"):
            await c.call_tool("get_order", {{"order_id": "A-1"}})
asyncio.run(main())
"""
    run_python(bot, "-c", program)
    calls = [(event.status, event.agent) for event in bot.events if event.kind == "mcp_call"]
    assert calls == [("running", agent), ("ok", agent)]


@pytest.mark.parametrize(("source", "warnings"), [("RunContextWrapper = 1", 1), ("mine = 1", 0)])
def test_a_changed_sdk_is_one_warning_and_a_namesake_is_none(bot, source, warnings):
    Path("agents.py").write_text(source)
    program = "import calldebug; calldebug.instrument(); import agents; calldebug.instrument()"
    last, *lines = run_python(bot, "-c", program).stderr.splitlines()[::-1]
    assert last.startswith("calldebug: nothing was reported")
    assert len(lines) == warnings
    assert all("the OpenAI Agents SDK is not reported" in line for line in lines)


def test_a_moved_function_leaves_the_whole_sdk_untouched(monkeypatch):
    import agents.tool
    from agents.run import AgentRunner

    from calldebug._adapters import openai_agents

    run = AgentRunner.run
    name = "maybe_invoke_function_tool_failure_error_function"
    monkeypatch.setattr(agents.tool, name, lambda renamed: None)
    with pytest.raises(TypeError, match=name):
        openai_agents.install()
    assert AgentRunner.run is run


def test_a_surprise_in_an_adapter_is_one_warning_and_no_exception(fresh_client, capsys):
    @never_raises
    def read(value):
        return value.real

    assert [read(1), read(None), read(None)] == [1, None, None]
    assert capsys.readouterr().err.count("some events are missing") == 1


EXPECTED = {
    "agents_sdk.py": [
        "run Triage running by Triage",
        "agent_call Clerk running by Triage",
        "mcp_call orders:get_order running by Clerk in Clerk",
        "mcp_call orders:get_order ok by Clerk in Clerk",
        "mcp_call orders:refund running by Clerk in Clerk",
        "mcp_call orders:refund error by Clerk in Clerk",
        "agent_call Clerk ok by Triage",
        "digest Triage ok by Triage",
    ],
    "langchain_agent.py": [
        "run Triage running by Triage",
        "tool_call ask_clerk running by Triage",
        "agent_call Clerk running by Triage in ask_clerk",
        "mcp_call orders:get_order running by Clerk in Clerk",
        "mcp_call orders:get_order ok by Clerk in Clerk",
        "agent_call Clerk ok by Triage in ask_clerk",
        "tool_call ask_clerk ok by Triage",
        "digest Triage ok by Triage",
    ],
    "mcp_client.py": ["mcp_call orders:get_order running", "mcp_call orders:get_order ok"],
    "by_hand.py": [
        "run Support running by Support",
        "tool_call search running by Support",
        "tool_call search ok by Support",
        "mcp_call orders:get_order running by Support",
        "mcp_call orders:get_order ok by Support",
        "note ranking ok by Support",
        "digest Support ok by Support",
    ],
}


@pytest.mark.parametrize("example", EXPECTED)
@pytest.mark.slow
def test_each_example_reports_its_run(bot, example):
    assert run_python(bot, EXAMPLES / example).stderr.count("calldebug:") == 0
    assert outline(bot.events) == EXPECTED[example]
    [order] = (e.output for e in bot.events if (e.name, e.status) == ("get_order", "ok"))
    assert order.get("structuredContent", order)["status"] == "delivered"
