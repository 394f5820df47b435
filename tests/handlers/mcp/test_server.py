"""Through the real MCP client: in this process, and once over stdio."""

import contextlib
import functools
import os
import re

import pytest
from mcp import Client, StdioServerParameters

from bot.cli.inspect.queries import open_reader
from handlers.mcp.tools import build_server
from tests.support.bot_process import COMMAND
from tests.support.chatting import call, turn
from tests.support.nights import good_and_bad, night
from tests.support.running_bot import environment, running_bot


@contextlib.asynccontextmanager
async def serving(*events, projects=None):
    async with running_bot(started=False) as bot:
        for start in range(0, len(events), 1000):
            await bot.post(*events[start : start + 1000])
        opening = functools.partial(open_reader, environment()["CALL_DATABASE_URL"], projects)
        async with Client(build_server(opening, "1")) as client:

            async def ask(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                [block] = result.content
                assert len(block.text) <= 8000
                return f"refused: {block.text}" if result.is_error else block.text

            yield ask


def fenced(answer):
    return re.search(r"is data: [^\n]*\n(`{3,})\w*\n(.*)\n\1(\n|$)", answer, re.DOTALL)[2]


async def test_a_failed_run_is_explained_in_three_calls():
    async with serving(*good_and_bad()) as ask:
        run = await ask("get", number="last-failed")
        assert "KeyError: 'total'\n  at /srv/report.py:41 in add_up" in fenced(run)
        assert "site-packages" not in run and "diff(6)" in run
        assert ".rows[].total is gone" in fenced(await ask("diff", number=6))
        call = await ask("get", number=8)
        assert "amount: 17" in fenced(call) and "that asked for it is 7" in call
        assert "Read the table sales_v2" in await ask("get", number=7, path=".input[0].content")
        assert "system prompt" in await ask("find", text="sales_v2", run=6)
        assert "6 | default | nightly | error" in await ask("list_runs", failed=True)
        assert "add_up: KeyError" in await ask("list_issues")


async def test_a_subagents_task_is_not_taken_for_the_users_and_find_says_what_it_skips():
    helper = call("fx-desk", kind="agent_call", call_id="a", run_id="r")
    async with serving(helper, turn("m", "Zero.", told="USD to EUR", parent_id="a")) as ask:
        assert "\n(in fx-desk) user: USD to EUR" in await ask("get", number=1)
        assert "in its history is not listed" in await ask("find", text="usd", run=1)


@pytest.mark.parametrize("text", ["line of text\n" * 3000, "`" * 9000, "\x1b\x00" * 4000], ids=len)
async def test_pages_stay_within_the_limit_and_their_fence_and_give_all(text):
    call = {"kind": "tool_call", "run_id": "r", "name": text, "input": text, "output": text}
    digest = {"kind": "digest", "run_id": "r", "name": text, "error": text, "output": text}
    async with serving(*[call | {"error": text}] * 40, digest) as ask:
        for number in (1, 2):
            assert fenced(await ask("get", number=number))
        for tool in ("list_runs", "list_issues"):
            assert fenced(await ask(tool))
        steps, before = [], [0]
        while before:
            answer = await ask("get", number=1, before=int(before[0]))
            steps[:0] = re.findall(r"^/(\d+) ", answer.partition("in order:")[2], re.MULTILINE)
            before = re.findall(r"before=(\d+)", answer)
        assert sorted(map(int, steps)) == list(range(2, 45))  # with the digest and two alerts
        read, page, answer = "", 0, "page=1"
        while f"page={page + 1}" in answer:
            answer = await ask("get", number=2, path=".output", page=(page := page + 1))
            read += fenced(answer)
    assert "\x1b" not in read
    assert "\x1b" in text or read.replace("\n", "") == text.replace("\n", "")


async def test_a_project_limits_all_five_tools():
    events = [*good_and_bad(project="bank"), *night("ours", project="shop")]
    async with serving(*events, projects=["shop"]) as ask:
        assert "bank" not in await ask("list_runs")
        assert "No runs" in await ask("list_runs", project="bank")
        assert "No issues" in await ask("list_issues")
        assert "No match." in await ask("find", text="sales_v2")
        for tool, arguments in [("get", {"number": 8}), ("diff", {"number": 11, "other": 1})]:
            assert re.match("refused: .*not shown here", await ask(tool, **arguments))


async def test_a_bad_path_or_word_is_explained():
    async with serving(*good_and_bad()) as ask:
        assert "rows" in await ask("get", number=8, path=".output.rws")
        assert "refused" in await ask("get", number=8, path="$..[?match(@, '(a+)+b')]")
        assert "last-failed" in await ask("get", number="yesterday")


@pytest.mark.slow
async def test_the_command_serves_five_read_only_tools_even_before_there_is_a_database():
    program, *arguments = COMMAND
    server = StdioServerParameters(
        command=program, args=[*arguments, "mcp"], env=os.environ | environment()
    )
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["list_runs", "list_issues", "get", "find", "diff"]
        assert all(tool.annotations.read_only_hint and tool.description for tool in tools)
        assert "doesn't exist" in (await client.call_tool("list_runs", {})).content[0].text
        async with running_bot(started=False) as bot:
            await bot.post(*good_and_bad())
            assert "KeyError" in (await client.call_tool("get", {"number": 6})).content[0].text


async def test_runs_are_listed_by_user_session_or_release():
    first = {"kind": "run", "run_id": "a", "session_id": "s", "user_id": "ann", "release": "v1"}
    async with serving(first, first | {"run_id": "b", "user_id": "bob"}) as ask:
        assert fenced(await ask("list_runs", user="ann")).count("s | ann | v1") == 1
        assert "bob" not in await ask("list_runs", user="ann", session="s")
        assert await ask("list_runs", release="v2") == "No runs were found."
        assert "before it in its session is /1" in await ask("get", number=2)
