"""The real coding agents add our MCP server by the manual's line, and ask why a run failed."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents.model import Call, Reply, ScriptedModel
from tests.agents.programs import FOLDER_VARIABLE, ClaudeCode, Codex
from tests.agents.test_real_agents import bot_and_chat, installed, settled
from tests.support.nights import good_and_bad
from tests.support.reading import exported
from tests.support.running_bot import environment

pytestmark = pytest.mark.agents
PAGE = Path(__file__).parents[2] / "docs/reference/command-line.md"
QUESTION = "Why did last night's run fail?"


def add_as_documented(program):
    [line] = re.findall(f"`({program.tool.removesuffix('-code')} mcp add .*?)`", PAGE.read_text())
    name, *arguments = line.split()
    (program.project / ".env").write_text(f"CALL_DATABASE_URL={environment()['CALL_DATABASE_URL']}")
    program.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{program.env['PATH']}"
    command = [Path(os.environ[FOLDER_VARIABLE], "node_modules", ".bin", name), *arguments]
    subprocess.run(command, cwd=program.project, env=program.env, check=True, timeout=60)


async def test_codex_reads_the_cause():
    asked = Call("call_1", "get", {"number": "last-failed"}, namespace="mcp__calldebug")
    async with bot_and_chat() as (bot, _):
        await bot.post(*good_and_bad(), query="?deliver=0")
        with ScriptedModel({QUESTION: [Reply(calls=[asked]), Reply("Found.")]}) as model:
            codex = Codex(Path("agent").absolute(), model)
            await asyncio.to_thread(add_as_documented, codex)
            waits = ("-c", "mcp_servers.calldebug.required=true")  # for the server to start
            code, printed = await asyncio.to_thread(codex.run, QUESTION, *waits)
    assert code == 0, printed
    assert "/srv/report.py:41 in add_up" in json.dumps(model.requests[-1]["input"])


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
            await asyncio.to_thread(add_as_documented, claude)
            claude.allowed_tools += ",mcp__calldebug"
            code, printed = await asyncio.to_thread(claude.run, QUESTION)
        await settled(bot, telegram)
        reported = json.dumps(exported(bot.database)[10:])
    assert code == 0, printed
    told = json.dumps(model.requests[-1]["messages"])
    assert "/srv/report.py:41 in add_up" in told and ".rows[].total is gone" in told
    assert "A column was renamed." in reported
    assert "report.py" not in reported and "mcp_call" not in reported
