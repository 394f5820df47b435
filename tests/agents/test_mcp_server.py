"""Real Claude Code, with our hooks installed, asks our MCP server why a run failed."""

import asyncio
import json

import pytest

from tests.agents.model import Call, Reply, ScriptedModel
from tests.agents.programs import ClaudeCode
from tests.agents.test_real_agents import bot_and_chat, installed, settled
from tests.support.bot_process import COMMAND
from tests.support.nights import good_and_bad
from tests.support.reading import exported
from tests.support.running_bot import environment

pytestmark = pytest.mark.agents
QUESTION = "Why did last night's run fail?"


async def test_claude_code_reads_the_cause_and_its_reading_is_not_stored():
    script = [
        Reply(calls=[Call("toolu_1", "mcp__calldebug__get", {"number": "last-failed"})]),
        Reply(calls=[Call("toolu_2", "mcp__calldebug__diff", {"number": 6})]),
        Reply("A column was renamed."),
    ]
    async with bot_and_chat() as (bot, telegram):
        await bot.post(*good_and_bad(project="shop"), query="?deliver=0")
        with ScriptedModel({QUESTION: script}) as model:
            claude = await installed(ClaudeCode, model, "--url", bot.url)
            database = {"CALL_DATABASE_URL": environment()["CALL_DATABASE_URL"]}
            flags = claude.add_mcp_server("calldebug", [*COMMAND, "mcp"], database)
            code, printed = await asyncio.to_thread(claude.run, QUESTION, *flags)
        await settled(bot, telegram)
        reported = json.dumps(exported(bot.database)[10:])
    assert code == 0, printed
    told = json.dumps(model.requests[-1]["messages"])
    assert "/srv/report.py:41 in add_up" in told and ".rows[].total is gone" in told
    assert "A column was renamed." in reported
    assert "report.py" not in reported and "mcp_call" not in reported
