"""The manual's chat commands work, and its messages are what the bot sends."""

import json
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from formatters.telegram.failures import SCREEN_LINES, screen_lines
from handlers.chat.wording import MENU
from tests.support.agent_events import agent, calls, digest, end, start
from tests.support.chatting import conversation, labels, tool, turn
from tests.support.running_bot import environment
from tests.support.stepped_bot import PRIVATE, stepped_bot

DOCS = Path(__file__).parents[3] / "docs"
CHAT, ISSUES, PAYLOADS, COMMAND_LINE, RECIPES, DELIVERY = (
    DOCS / f"{name}.md"
    for name in (
        "reference/chat",
        "reference/issues",
        "reference/payloads",
        "reference/command-line",
        "how-to/recipes",
        "design/delivery",
    )
)
# Each command that the manual names, and a part of its answer.
ANSWERS = {
    "/get last-failed": "RefundError",
    "/get 3 .output.orders as table": "ORD-17",
    "/get N": "RefundError",
    "/9": "no such order",
    "/runs": "Recent runs",
    "/runs user:ann": "support /5",
    "/errors": "no such order",
    "/issues": "1 time in 1 run",
    "/summary 7d": "2 runs",
    "/summary 1d": "2 runs",
    "/summary daily": "will come daily",
    "/find text": "No match",
    "/find in:N text": "Searched the whole run",
    "/find in:last ORD-48213": "/9",
    "/diff N": ".orders is empty",
    "/stop N": "has ended",
    "/expect NAME every 1d": "Expecting NAME",
    "/expect nightly every 1d": "Expecting nightly",
    "/expect": "nightly",
    "/expect nightly off": "not expected any more",
    "/level": "Level: errors",
    "/level runs": "Level: runs",
    "/level errors": "Level: errors",
    "/status": "Backlog: none",
    "/mute 30m": "Muted until",
    "/mute 2h": "Muted until",
    "/unmute": "Unmuted",
    "/subscribe": "gets all projects",
    "/subscribe shop": "gets all projects",
    "/subscribe@your_bot": "gets all projects",
    "/unsubscribe": "TELEGRAM_DEBUG_CHAT_ID",
    "/invite": "subscribe to all projects",
    "/invite shop": "subscribe to shop",
    "/invite list": "Link",
    "/chats": "TELEGRAM_DEBUG_CHAT_ID",
    "/help": "Tap a number",
}


def assert_shown(page, text):
    assert f"```\n{text.strip()}\n```" in page.read_text(encoding="utf-8"), text


def owned(level="errors"):
    return stepped_bot(PRIVATE, ALLOWED_USERS=PRIVATE, CALL_LEVEL=level)


def support_run(run_id, release, orders, *ending):
    opening, *steps = conversation(
        ("", "ann", {"orders": orders}),
        system="You are a support agent.",
        told="Refund my last order.",
    )
    opening |= {"user_id": "ann", "session_id": "chat-81", "release": release}
    return [event | {"run_id": run_id} for event in (opening, *steps, *ending)]


@pytest.fixture
async def bot():
    """The good run is /1 and the failed one is /5."""
    ending = {"kind": "digest", "name": "support"}
    refund = {"name": "refund", "input": {"order_id": "ORD-48213"}, "error": "no such order"}
    asked = {"id": "c1", "name": "refund", "arguments": refund["input"]}
    reply = {"role": "assistant", "content": "I'll refund it now.", "tool_calls": [asked]}
    async with owned() as bot:
        await bot.post(
            *support_run("good", "9f2c1ab", [{"id": "ORD-17"}], ending | {"output": "Refunded."}),
            *support_run(
                "bad",
                "4e07d5c",
                [],
                turn("m1", told=[], output=reply),
                tool("c1", output=None, **refund),
                ending | {"error": "RefundError: nothing refunded"},
            ),
        )
        await bot.pass_time(5)
        yield bot


async def test_the_messages_about_a_failed_run(bot):
    assert_shown(ISSUES, (await bot.ask("/issues")).text)
    run = await bot.ask("/get last-failed")
    assert_shown(CHAT, run.text)
    await bot.press(run, "Compare")
    assert_shown(CHAT, bot.texts()[-1])
    await bot.press(run, "Steps")
    assert_shown(RECIPES, bot.texts()[-1])
    assert "written by the model" in (await bot.ask("/origins9")).text


async def test_every_chat_command_in_the_manual_is_answered(bot):
    text = "\n".join(page.read_text() for page in (CHAT, ISSUES, PAYLOADS, RECIPES, DELIVERY))
    named = {*re.findall(r"(?<!\S)`(/.*?)`", text), *re.findall(r"```\n(/.*)\n```", text)}
    assert named == set(ANSWERS)
    username = re.search(r"t\.me/(\w+)", (await bot.ask("/invite")).text)[1]
    for command, answer in ANSWERS.items():
        typed = re.sub(r"\bN\b", "5", command).replace("your_bot", username)
        assert answer in (await bot.ask(typed)).text, command


def test_the_chat_page_names_every_command_of_the_menu():
    assert [name for name, *_ in MENU if f"`/{name}" not in CHAT.read_text()] == []


async def test_every_command_of_the_command_line_page_runs_and_has_its_flags(bot):
    def printed(line):
        result = CliRunner().invoke(app, shlex.split(line), env=environment())
        assert result.exit_code == 0, line
        return result.stdout

    assert_shown(COMMAND_LINE, printed("diff last-failed"))
    rows = re.findall(r"^\| `(.*?)` \|(.*)", COMMAND_LINE.read_text(), re.MULTILINE)
    assert len(rows) == 8
    for command, description in rows:
        assert printed(command.replace("N", "5").replace("TEXT", "refund"))
        usage = printed(f"{command.split()[0]} --help")
        assert all(flag in usage for flag in re.findall(r"--\w+", f"{description} --project"))
    lists = re.findall(r"^- `(\w+)`: (.*\n(?:  .*\n)?)", COMMAND_LINE.read_text(), re.MULTILINE)
    assert len(lists) == 4
    for command, keys in lists:
        first, *_ = json.loads(printed(f"{command.replace('find', 'find refund')} --as json"))
        assert set(first) == set(re.findall(r"\w+", keys))
    report, runs = re.findall(r"^calldebug-bot (.*)", RECIPES.read_text(), re.MULTILINE)
    assert "no such order" in printed(report)
    assert printed(runs).count('"cost_usd"') == 2


async def test_the_lost_contact_alert():
    async with owned() as bot:
        await bot.post({"kind": "run", "name": "nightly", "run_id": "r"}, *calls(1))
        await bot.post(start(1, "write"))
        await bot.alive("r")
        await bot.pass_time(61, maintenance=True)
        assert_shown(ISSUES, *bot.sounds())


async def test_the_summary_of_a_backlog():
    async with owned("calls") as bot:
        await bot.post(*calls(240), *calls(60, 240, "search"), digest())
        await bot.pass_time(30)
        result, summary = bot.texts()
    assert result.startswith("📰")
    assert_shown(DELIVERY, summary)


async def test_the_live_card():
    async with owned("runs") as bot:
        await bot.post(
            {"kind": "run", "name": "release-bot", "run_id": "r"},
            agent("researcher", output="Done.", duration_ms=2000),
            *calls(8, parent_id="researcher"),
            agent("coder", status="running"),
            start(8, "write", parent_id="coder"),
        )
        await bot.pass_time(4)
        assert_shown(DELIVERY, *bot.texts())


@pytest.mark.parametrize("level", ["calls", "runs", "errors"])
async def test_a_stoppable_run_with_long_tags_fits_one_screen_and_row_until_it_has_failed(level):
    tags = {"session_id": "s" * 200, "user_id": "u" * 200, "release": "r" * 200}
    run = {"kind": "run", "name": "n" * 64, "input": "Refund it. " * 99, **tags}
    error = "RefundError: " + "nothing was refunded " * 40
    async with owned(level) as bot:
        await bot.post(run | {"run_id": "earlier", "status": "ok"}, query="?deliver=0")
        await bot.post(run | {"run_id": "r"}, *calls(9), query="?deliver=0")
        heartbeat = {"runs": [{"run_id": "r"}], "can_stop": True}
        async with bot.bot.http.post(f"{bot.bot.url}/v1/alive", json=heartbeat):
            pass
        await bot.post(*(end(n, error=error, input={"q": "word " * 99}) for n in range(10, 15)))
        await bot.pass_time(10)
        assert "Stop" in labels(await bot.ask("/get last"))
        await bot.post(digest(None, error=error))
        await bot.pass_time(10)
        await bot.ask("/get last")
        for message in bot.telegram.messages():
            if not message.text.startswith("❌ fs:read"):  # these failed calls share a message
                assert screen_lines(message.html) <= SCREEN_LINES, message.text
                assert len(message.keyboard) == 1 and len(labels(message)) <= 4, message.text
