"""The real programs and a scripted model, through the installed hooks to a real bot and a chat."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from bot.cli.run.environment import recording_variables
from calldebug._event import CALL_KINDS
from store.read.reader import Reader
from tests.agents.model import Reply, ScriptedModel
from tests.agents.programs import ClaudeCode, Codex, OpenCode
from tests.agents.scenarios import PROMPT, SCENARIOS, THOUGHT, check, check_calls, of_kind, play
from tests.support.reading import exported
from tests.support.running_bot import free_port, running_bot
from tests.support.telegram import FakeTelegram

pytestmark = pytest.mark.agents
CHAT = 42
API_ERRORS = [scenario for scenario in SCENARIOS if scenario.name == "api-error"]


@asynccontextmanager
async def bot_and_chat(**settings):
    async with (
        FakeTelegram(flood_limits=False) as telegram,
        running_bot(telegram, TELEGRAM_DEBUG_CHAT_ID=CHAT, **settings) as bot,
    ):
        yield bot, telegram


async def installed(kind, model, *flags, **variables):
    program = kind(Path("agent").absolute(), model)
    program.env |= {"XDG_STATE_HOME": os.environ["XDG_STATE_HOME"], **variables}
    await asyncio.to_thread(program.calldebug, "install", program.tool, *flags)
    return program


async def settled(bot, telegram):
    """What is stored, once the spool is empty and the chat has been told of all of it."""
    spool = Path(os.environ["XDG_STATE_HOME"], "calldebug", "spool")
    await telegram.until(lambda: not any(spool.glob("*.request")), timeout=30)
    await bot.post({"kind": "note", "name": "last-of-all"})
    await telegram.until(
        lambda: any("last-of-all" in message.text for message in telegram.messages()), timeout=30
    )
    return exported(bot.database)[:-1]


def assert_each_call_follows_its_turn(steps):
    asked = set()
    for step in steps:
        asked.update(call.id for call in (step.turn.tool_calls if step.turn else ()))
        assert step.call.kind not in CALL_KINDS or step.call.call_id in asked


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
async def test_what_is_stored_and_shown_is_what_the_script_did(scenario):
    async with bot_and_chat() as (bot, telegram):
        with ScriptedModel(scenario.scripts) as model:
            program = await installed(scenario.program, model, "--url", bot.url)
            # As under `calldebug-bot run`, where nothing may count twice.
            program.env |= recording_variables({}) | {"CALL_URL": bot.url, "CALL_COMMAND_ID": "c"}
            await asyncio.to_thread(play, scenario, program)
        check(scenario, await settled(bot, telegram), model.usages)
        with bot.database.reading() as connection:
            reader = Reader(connection, None)
            [run] = (run for run in reader.lists.recent_runs(5) if run.run_id)
            assert_each_call_follows_its_turn(reader.steps.page(run, None, 200, back=False).steps)
    statuses = [call[1] for call in scenario.calls.values()]
    assert (run.calls, run.failed, run.running) == (len(statuses), statuses.count("error"), 0)
    assert (run.status, run.tokens) == (scenario.end[0], sum(map(sum, model.usages)))
    [ringing] = (message for message in telegram.messages() if not message.silent)
    assert scenario.end[1] in ringing.text
    quiet = "\n".join(message.text for message in telegram.messages() if message.silent)
    marks = [line[0] for line in quiet.splitlines() if line.startswith(("✅", "❌"))]
    assert (marks.count("✅"), marks.count("❌")) == (statuses.count("ok"), run.failed)


@pytest.mark.parametrize("scenario", API_ERRORS, ids=str)
async def test_a_run_made_while_the_bot_was_down_arrives_later_with_no_model_content(scenario):
    port = free_port()
    with ScriptedModel(scenario.scripts) as model:
        flags = ("--user", "--url", f"http://127.0.0.1:{port}")
        program = await installed(scenario.program, model, *flags, CALL_MODEL_CONTENT="0")
        await asyncio.to_thread(play, scenario, program)
    kept = list(Path(os.environ["XDG_STATE_HOME"]).glob("calldebug/spool/*.request"))
    assert kept
    assert [file for file in kept if THOUGHT in file.read_text()] == []
    async with bot_and_chat(CALL_PORT=port) as (bot, telegram):
        events = await settled(bot, telegram)
    check_calls(scenario, events)
    assert [event["status"] for event in of_kind(events, "digest")] == ["error"]
    [turn] = of_kind(events, "model_call")
    assert turn["usage"]["input_tokens"] == model.usages[0][0]
    assert not turn.keys() & {"input", "output"}


@pytest.mark.parametrize(
    ("kind", "flags"),
    [(ClaudeCode, ["--continue"]), (Codex, ["resume", "--last"]), (OpenCode, ["--continue"])],
)
async def test_a_resumed_session_reports_only_its_new_turn_to_the_bot_that_it_finds(kind, flags):
    async with bot_and_chat(CALL_WEBHOOK_TOKEN="t0ken-" * 4) as (bot, telegram):
        bot.http.headers["Authorization"] = f"Bearer {'t0ken-' * 4}"
        with ScriptedModel({PROMPT: [Reply("First.")], "Go on.": [Reply("Second.")]}) as model:
            program = await installed(kind, model)
            await asyncio.to_thread(program.run, PROMPT)
            await asyncio.to_thread(program.run, "Go on.", *flags)
        events = await settled(bot, telegram)
    digests, turns = of_kind(events, "digest"), of_kind(events, "model_call")
    assert [digest["output"] for digest in digests] == ["First.", "Second."]
    assert [turn["output"]["content"] for turn in turns] == ["First.", "Second."]
    assert [turn["run_id"] for turn in turns] == [digest["run_id"] for digest in digests]
    assert digests[0]["run_id"] != digests[1]["run_id"]
    assert turns[1]["input"][0]["role"] == "system"
    assert "Go on." in json.dumps(turns[1]["input"])
