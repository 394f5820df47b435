import asyncio
import json
import re
import time
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from bot.cli.setup import telegram_checks
from bot.cli.setup.commands import doctor_command
from calldebug._sending import own_bot
from calldebug._sending.transport import Transport
from store.db import state
from tests.support.chatting import GROUP, OWNER, call, chatting
from tests.support.proxy import Proxy
from tests.support.running_bot import environment, free_port, running_bot
from tests.support.telegram import TOKEN, FakeTelegram


@pytest.fixture
async def telegram(monkeypatch):
    monkeypatch.setattr(telegram_checks, "LISTEN_SECONDS", 0)
    async with FakeTelegram(flood_limits=False) as fake:
        yield fake


async def doctor(telegram, **stated):
    """Its output. Every failure must be followed by a hint."""
    app = typer.Typer()
    app.command()(doctor_command)
    settings = environment(telegram, **{"TELEGRAM_DEBUG_CHAT_ID": OWNER, **stated})
    result = await asyncio.to_thread(CliRunner().invoke, app, env=settings, catch_exceptions=False)
    assert result.output.count("FAIL") + result.output.count("warn ") == result.output.count(
        "Hint: "
    )
    assert bool(result.exit_code) == ("FAIL" in result.output)
    assert TOKEN not in result.output
    return result.output


def polls(telegram):
    return [request for request in telegram.requests if request.method == "getUpdates"]


async def test_a_healthy_bot_passes_and_is_not_disturbed(telegram):
    telegram.add_chat(GROUP, topics={7})
    telegram.add_chat(-1009, "channel", username="feed")
    settings = {"CALL_PORT": free_port(), "TELEGRAM_DEBUG_CHAT_ID": f"{GROUP}:7,@feed"}
    async with chatting(telegram, ALLOWED_USERS=OWNER, **settings) as chat:
        await chat.store(call())
        await chat.ask("/subscribe")
        output = await doctor(telegram, **settings)
        assert len(polls(telegram)) == 2
    assert "FAIL" not in output
    for subject in (
        "bot is running",
        "ok   agents: CALL_DEBUG=1 reaches",
        f"chat {GROUP}, topic 7",
        "chat @feed",
        "chat 1:",
    ):
        assert subject in output
    assert len(telegram.messages()) == 1


async def test_with_no_bot_running_doctor_listens_but_takes_no_update(telegram):
    telegram.say("/help")
    output = await doctor(telegram)
    assert output.count("FAIL") == 1
    assert "FAIL events: none is stored" in output
    assert [poll.params.get("offset") for poll in polls(telegram)] == [None]


async def test_each_bad_chat_is_named_with_a_hint(telegram):
    telegram.block(5)
    telegram.remove_chat(-6)
    telegram.migrate(-7, -1007)
    telegram.add_chat(-1008, topics={2})
    telegram.add_chat(-1009)
    output = await doctor(telegram, TELEGRAM_DEBUG_CHAT_ID="5,-6,-7,-1008:3,-1009:3,-1008:2")
    assert output.count("FAIL chat") == 5
    for hint in ("press Start", "add the bot", "now -1007", "reopen the topic", "turn topics on"):
        assert hint in output


@pytest.mark.parametrize(
    ("stated", "line"),
    [
        ({"CALL_LEVEL": "loud"}, "FAIL settings: CALL_LEVEL"),
        ({"CALL_FORMATTERS": "empty.py"}, "FAIL settings: CALL_FORMATTERS"),
        ({"TELEGRAM_TOKEN": None}, "FAIL token: none is set"),
        ({"TELEGRAM_TOKEN": "42:revoked"}, "FAIL token: Telegram refuses it"),
        ({"TELEGRAM_DEBUG_CHAT_ID": None}, "FAIL chats"),
        ({"TELEGRAM_DEBUG_CHAT_ID": TOKEN.partition(":")[0]}, "this is the bot's own id"),
        ({"CALL_DATABASE_URL": "sqlite:///empty.py/bot.db"}, "FAIL database"),
    ],
)
async def test_a_bad_setting_fails_its_check(telegram, stated, line):
    Path("empty.py").touch()
    assert line in await doctor(telegram, **stated)


async def test_a_rival_is_a_failure_unless_polling_is_off(telegram):
    telegram.fail(409, "Conflict: terminated by other getUpdates request", method="getUpdates")
    assert "FAIL polling: another program is polling" in await doctor(telegram)
    telegram.set_webhook("https://example.com/secret-path")
    output = await doctor(telegram)
    assert "FAIL polling: another program has set a webhook" in output
    assert "secret-path" not in output
    assert "FAIL polling" not in await doctor(telegram, TELEGRAM_POLLING=0)


async def test_doctor_reports_what_is_wrong_with_the_running_bot(telegram):
    telegram.fail(409, "Conflict: terminated by other getUpdates request", method="getUpdates")
    port = free_port()
    async with chatting(
        telegram, ALLOWED_USERS=OWNER, CALL_PORT=port, CALL_WEBHOOK_TOKEN="old"
    ) as chat:
        async with asyncio.timeout(10):
            while not await chat.bot.database.read(state.get, state.POLLING_CONFLICT, 0):
                await asyncio.sleep(0.01)
        output = await doctor(telegram, CALL_PORT=port, CALL_WEBHOOK_TOKEN="a-newer-token")
    assert "FAIL polling: another program is polling" in output
    assert "with another CALL_WEBHOOK_TOKEN" in output


async def test_doctor_fails_where_an_agent_would(monkeypatch):
    stated = {"CALL_PORT": free_port(), "CALL_WEBHOOK_TOKEN": "the-bots-token"}
    url = f"http://127.0.0.1:{stated['CALL_PORT']}"
    monkeypatch.setattr(own_bot, "DEFAULT_URL", url)
    async with running_bot(started=False, **stated):
        Path(".env").write_text("CALL_WEBHOOK_TOKEN=the-bots-token")
        del stated["CALL_WEBHOOK_TOKEN"]
        assert "ok   agents" in await doctor(None, **stated)
        assert "FAIL agents: CALL_URL leads to" in await doctor(None, CALL_URL=url, **stated)
        [file] = Path("state/calldebug/bots").iterdir()
        file.chmod(0o666)
        assert "can write to it" in await doctor(None, **stated)
        file.unlink()
        assert "which refuses events (401)" in await doctor(None, **stated)


async def test_doctor_says_when_agents_would_reach_another_bot():
    port = free_port()
    async with (
        running_bot(started=False, CALL_DATABASE_URL="sqlite:///first.db") as first,
        running_bot(started=False, CALL_PORT=port),
    ):
        output = await doctor(None, CALL_PORT=port)
    assert f"FAIL agents: CALL_DEBUG=1 leads to another bot, at {first.url}" in output


async def test_doctor_makes_no_database_and_shows_the_troubles_of_one():
    assert "ok   database" in await doctor(None)
    assert not Path("bot.db").exists()
    async with running_bot(started=False) as bot:
        await bot.database.write(
            state.log_error, state.LoggedError("#7 is damaged", None, time.time())
        )
    assert re.search("FAIL database: .*#7 is damaged", await doctor(None))


async def test_hooks_from_an_older_release_are_a_warning():
    handler = {"type": "command", "command": "calldebug hook claude-code"}
    Path(".claude").mkdir()
    hooks = {"hooks": {"Stop": [{"hooks": [handler]}]}}
    Path(".claude/settings.local.json").write_text(json.dumps(hooks))
    assert re.search("warn hooks: .*\n.*`calldebug install claude-code`", await doctor(None))


async def test_a_port_that_another_program_has_is_a_failure(telegram):
    assert "FAIL port: another program has" in await doctor(telegram, CALL_PORT=telegram.port)


async def test_the_proxy_is_used_and_a_dead_one_is_named_without_its_password(telegram):
    with Proxy(telegram.url) as proxy:
        assert "ok   token" in await doctor(telegram, TELEGRAM_PROXY=proxy.socks_url)
        assert proxy.connections
    output = await doctor(telegram, TELEGRAM_PROXY=f"http://me:hunter22@127.0.0.1:{proxy.port}")
    assert "FAIL proxy: nothing answers" in output
    assert "hunter22" not in output


async def test_an_unreachable_telegram_suggests_a_proxy(telegram):
    telegram.fail(502, "Bad Gateway", raw_body=f"<html>/bot{TOKEN}")
    assert "set TELEGRAM_PROXY" in await doctor(telegram)


async def test_requests_with_a_wrong_token_are_counted_here_and_in_the_status(telegram):
    settings = {"CALL_PORT": free_port(), "CALL_WEBHOOK_TOKEN": "the-right-token"}
    url = f"http://127.0.0.1:{settings['CALL_PORT']}"
    counted = "2 requests refused for a wrong token"
    async with chatting(telegram, ALLOWED_USERS=OWNER, **settings) as chat:
        await chat.ask("/subscribe")
        assert "wrong token" not in (await chat.ask("/status")).text
        for token in ("wrong", "the-right-token", "wrong"):
            await asyncio.to_thread(Transport(url, token).post, "/v1/events", b'{"kind": "note"}')
        async with asyncio.timeout(30):
            while counted not in await doctor(telegram, **settings):
                await asyncio.sleep(0.2)
        assert counted in (await chat.ask("/status")).text


async def test_an_environment_shared_with_an_agents_sdk_is_only_a_warning(telegram, monkeypatch):
    assert "warn installation: the bot shares its Python environment with" in await doctor(telegram)
    monkeypatch.setattr("bot.cli.setup.checks._AGENT_SDKS", {"not-installed"})
    assert "installation" not in await doctor(telegram)
