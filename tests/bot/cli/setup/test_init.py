import asyncio
import io
import shutil
from pathlib import Path

import pytest
import segno
import typer
from typer.testing import CliRunner

from bot.cli.setup import first_owner
from bot.cli.setup.commands import init_command
from bot.polling import print_link
from bot.settings import load_settings, user_file
from tests.support.chatting import chatting
from tests.support.running_bot import free_port, running_bot
from tests.support.telegram import TOKEN, USERNAME, FakeTelegram

ENV = Path(".env")
OTHER_TOKEN = "42:" + "a-token-that-was-revoked"


@pytest.fixture
async def telegram(monkeypatch):
    """With someone who opens the link, after others have tried without it."""
    async with FakeTelegram(flood_limits=False) as fake:
        monkeypatch.setenv("TELEGRAM_API_URL", fake.url)
        monkeypatch.setenv("CALL_PORT", str(free_port()))

        def open_link(link, stream):
            print_link(link, stream)
            start = "/start " + link.partition("?start=")[2]
            fake.say("/start", user=666)
            fake.say("/start гuess", user=666)
            fake.say(start, user=666, chat=-55)
            fake.say(start, user=7)

        monkeypatch.setattr(first_owner, "print_link", open_link)
        yield fake


async def init(*arguments, typed=None):
    app = typer.Typer()
    app.command()(init_command)
    invoke = CliRunner().invoke
    return await asyncio.to_thread(invoke, app, arguments, input=typed, catch_exceptions=False)


async def test_whoever_opens_the_link_owns_a_bot_that_serves_from_any_folder(telegram):
    result = await init(typed=f" {TOKEN} \n")
    assert result.exit_code == 0, result.output
    settings = load_settings()
    assert (settings.telegram_token, settings.telegram_polling) == (TOKEN, True)
    assert (settings.owners, settings.chats) == ({7}, [("7", 0)])
    assert (user_file().stat().st_mode & 0o777, ENV.exists()) == (0o600, False)
    assert f"https://t.me/{USERNAME}?start=" in result.output
    assert "CALL_DEBUG=1 python agent.py" in result.output
    assert settings.webhook_token not in result.output
    assert TOKEN not in result.output
    assert [message.chat_id for message in telegram.messages()] == [7]
    async with chatting(telegram, ALLOWED_USERS=7, TELEGRAM_DEBUG_CHAT_ID=7) as chat:
        assert "Gets all projects" in (await chat.ask("/status", user=7)).text
    assert len(telegram.messages()) == 2


async def test_init_keeps_what_the_file_held_also_when_run_twice(telegram):
    ENV.write_text(
        f"MINE=1\nTELEGRAM_TOKEN={OTHER_TOKEN}\nALLOWED_USERS=3\nTELEGRAM_DEBUG_CHAT_ID=-1005\n"
        "TELEGRAM_DEBUG_THREAD_ID=9\nCALL_WEBHOOK_TOKEN=agents-know-this\n"
    )
    await init("--token", TOKEN)
    settings, once = load_settings(), ENV.read_text()
    assert (settings.owners, settings.chats) == ({3, 7}, [("-1005", 9), ("7", 0)])
    assert settings.webhook_token == "agents-know-this"
    assert once.startswith(f"MINE=1\n# TELEGRAM_TOKEN={OTHER_TOKEN}\n")
    assert (await init()).exit_code == 0
    assert ENV.read_text() == once


async def test_a_folders_bot_is_the_users_too_unless_they_have_one(telegram):
    await init("--token", TOKEN, "--here")
    assert ENV.read_text() == user_file().read_text()
    assert "CALL_WEBHOOK_TOKEN=" in ENV.read_text()
    user_file().write_text(f"TELEGRAM_TOKEN={OTHER_TOKEN}\n")
    assert (await init()).exit_code == 0
    assert user_file().read_text() == f"TELEGRAM_TOKEN={OTHER_TOKEN}\n"


async def test_beside_our_compose_file_it_writes_what_that_reads(telegram):
    shutil.copy(Path(__file__).parents[4] / "docker-compose.yml", ".")
    await init("--token", TOKEN)
    assert TOKEN in ENV.read_text()


async def test_another_programs_env_file_is_left_alone(telegram):
    ENV.write_text("OPENAI_API_KEY=x")
    await init("--token", TOKEN)
    assert (ENV.read_text(), load_settings().telegram_token) == ("OPENAI_API_KEY=x", TOKEN)


@pytest.mark.parametrize("stale", [OTHER_TOKEN, "paste-it-here"])
async def test_a_bad_token_in_the_file_is_asked_for_again(telegram, stale):
    ENV.write_text(f"TELEGRAM_TOKEN={stale}\n")
    assert (await init(typed=f"{TOKEN}\n")).exit_code == 0
    assert load_settings().telegram_token == TOKEN


async def test_the_environment_gives_the_token_and_is_named_when_it_wins(telegram, monkeypatch):
    monkeypatch.setenv("TELEGRAM_TOKEN", TOKEN)
    monkeypatch.setenv("ALLOWED_USERS", "3")
    result = await init()
    assert "ALLOWED_USERS is also set in the environment" in result.output
    assert "TELEGRAM_TOKEN is also" not in result.output


@pytest.mark.parametrize(
    ("token", "trouble", "words"),
    [
        ("hello", lambda fake: None, "not a bot token"),
        (OTHER_TOKEN, lambda fake: None, "refuses that token"),
        (TOKEN, lambda fake: fake.hang_up(times=None), "TELEGRAM_PROXY"),
        (TOKEN, lambda fake: fake.set_webhook("https://example.com"), "set a webhook"),
        (TOKEN, lambda fake: fake.fail(409, "Conflict", method="getUpdates"), "Stop it"),
    ],
    ids=["malformed", "refused", "offline", "webhook", "poller"],
)
async def test_init_fails_with_the_hint_and_writes_nothing(telegram, token, trouble, words):
    trouble(telegram)
    result = await init("--token", token)
    assert (result.exit_code, ENV.exists(), user_file().exists()) == (1, False, False)
    assert words in result.output


async def test_init_gives_up_on_a_link_that_nobody_opens(telegram, monkeypatch):
    monkeypatch.setattr(first_owner, "print_link", print_link)
    monkeypatch.setattr(first_owner, "TIMEOUT_SECONDS", 0.05)
    assert "Nobody opened" in (await init("--token", TOKEN)).output


async def test_init_asks_to_stop_a_running_bot(telegram):
    async with running_bot(CALL_PORT=load_settings().port):
        result = await init("--token", TOKEN)
    assert "Stop it" in result.output
    assert (result.exit_code, telegram.requests) == (1, [])


def test_a_terminal_gets_the_qr_code_of_the_link_and_a_pipe_only_the_link():
    link, terminal, pipe = "https://t.me/a_bot?start=abc", io.StringIO(), io.StringIO()
    terminal.isatty = lambda: True
    print_link(link, terminal)
    print_link(link, pipe)
    rows = [row[8:-4] for row in terminal.getvalue().splitlines()[2:]]
    dark = [[cell not in lit for cell in row] for row in rows for lit in ("█▀", "█▄")]
    expected = [list(map(bool, row)) for row in segno.make(link, error="l").matrix_iter(border=2)]
    assert dark[: len(expected)] == expected
    assert pipe.getvalue().endswith(f"\n{link}\n")
