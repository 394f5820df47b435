"""An agent with no address finds its user's bot, and the bot takes what waited for it."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import calldebug
from bot.discovery import announced
from bot.settings import Settings
from calldebug._cli import main
from calldebug._sending import own_bot, private_files
from calldebug._sending.own_bot import OWN_BOT, locate, own_bots
from calldebug._sending.spool import Spool
from tests.support.bot_process import BotProcess, run_bot_command, wait_for
from tests.support.recorder import Recorder
from tests.support.reporting import fresh_client
from tests.support.running_bot import environment, free_port, running_bot

__all__ = ["fresh_client"]

FILES = Path("state/calldebug/bots")


@pytest.fixture
def default(monkeypatch, fresh_client):
    """Whatever listens at the default address."""
    with Recorder() as recorder:
        monkeypatch.setattr(own_bot, "DEFAULT_URL", recorder.url)
        monkeypatch.setenv("CALL_DEBUG", "1")
        yield recorder


def announce(port, token="t0ken", *, is_lasting=True, host="127.0.0.1"):
    settings = Settings(CALL_PORT=port, CALL_WEBHOOK_TOKEN=token, CALL_HOST=host)
    return announced(settings, is_lasting=is_lasting)


def test_the_client_and_send_reach_the_running_bot_with_its_token(default):
    Path("event.json").write_text('{"kind": "digest"}')
    with Recorder(token="t0ken") as bot, announce(bot.port):
        assert [file.stat().st_mode & 0o777 for file in FILES.iterdir()] == [0o600]
        calldebug.emit("note")
        bot.flushed()
        assert main(["send", "event.json"]) == 0
    assert [event.kind for event in bot.events] == ["note", "digest"]
    assert (default.requests, list(FILES.iterdir())) == ([], [])


def test_a_given_address_never_gets_the_running_bots_token(default, monkeypatch):
    monkeypatch.setenv("CALL_URL", default.url)
    with Recorder() as bot, announce(bot.port):
        calldebug.emit("note")
        default.flushed()
    assert ("authorization" in default.requests[0].headers, bot.requests) == (False, [])


def test_with_no_bot_the_default_address_is_used(default):
    calldebug.emit("note")
    assert len(default.flushed()) == 1


def test_a_client_follows_its_bot_through_a_restart_and_sends_nowhere_meanwhile(default):
    with Recorder(token="old") as old, Recorder(token="new") as new:
        with announce(old.port, "old"):
            calldebug.emit("note", input=1)
            old.flushed()
        calldebug.emit("note", input=2)
        assert not calldebug.flush(0.2)
        with announce(new.port, "new"):
            assert [event.input for event in new.flushed()] == [2]
    assert (len(old.requests), default.requests) == (1, [])


def test_the_oldest_lasting_bot_is_found_and_then_the_next():
    with announce(1, is_lasting=False):
        with announce(2), announce(3):
            assert locate(OWN_BOT, "")[0] == "http://127.0.0.1:2"
        assert locate(OWN_BOT, "")[0] == "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("host", "found"),
    [("0.0.0.0", ["http://127.0.0.1:1"]), ("::", ["http://[::1]:1"]), ("192.0.2.1", [])],
)
def test_only_a_loopback_address_is_announced(host, found):
    with announce(1, host=host):
        assert [url for url, _ in own_bots()] == found


@pytest.mark.parametrize(
    "content", ["http://bot.test:1\nt\n", "http://127.0.0.1:1@bot.test\nt\n", "http://127.0.", ""]
)
def test_a_file_that_names_no_loopback_address_is_ignored(content):
    with announce(1):
        next(FILES.iterdir()).write_text(content)
        assert locate(OWN_BOT, "mine") == (own_bot.DEFAULT_URL, "mine")


@pytest.mark.skipif(os.name == "nt", reason="needs owners and modes")
@pytest.mark.parametrize("fault", [0o620, 0o602, "another owner"])
def test_a_file_that_another_user_could_have_written_is_ignored_aloud(monkeypatch, fault):
    said = []
    with announce(1):
        if isinstance(fault, int):
            next(FILES.iterdir()).chmod(fault)
        else:
            monkeypatch.setattr(private_files.os, "geteuid", lambda: os.getuid() + 1)
        assert list(own_bots(said.append)) == []
    assert "another user owns it or can write to it" in said[0]


def test_a_bot_with_no_state_folder_runs_and_says_what_agents_need(caplog):
    Path("state").touch()
    with announce(1):
        assert "agents need CALL_URL" in caplog.text


async def test_a_bot_that_starts_takes_what_was_spooled_for_it_and_nothing_else():
    port = free_port()
    for address in (f"http://localhost:{port}", OWN_BOT, "http://127.0.0.1:1"):
        Spool(address, print).keep("/v1/events", b'{"kind": "note"}')
    async with running_bot(started=False, CALL_PORT=port, CALL_WEBHOOK_TOKEN="t0ken") as bot:
        async with asyncio.timeout(20):
            while len(list(Path("state/calldebug/spool").glob("*.request"))) > 1:
                await asyncio.sleep(0.01)
        assert b"events_accepted_total 2.0" in bot.service.metrics.render()


@pytest.mark.slow
def test_an_agent_in_another_folder_reaches_a_real_bot_and_outlives_its_death():
    env = environment(CALL_WEBHOOK_TOKEN="a-long-webhook-token")
    program = """
import calldebug, sys
for line in sys.stdin:
    calldebug.emit("note", input=line.strip())
    print(calldebug.flush(20 if line == "first\\n" else 0), flush=True)
"""
    Path("elsewhere").mkdir()
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": "elsewhere"}
    with BotProcess(env) as bot:
        wait_for(lambda: list(own_bots()), seconds=60)
        command, debug = [sys.executable, "-c", program], os.environ | {"CALL_DEBUG": "1"}
        with subprocess.Popen(command, env=debug, bufsize=0, **options) as agent:
            agent.stdin.write(b"first\n")
            assert agent.stdout.readline() == b"True\n"
            bot.kill()
            assert (len(list(FILES.iterdir())), list(own_bots())) == (1, [])
            agent.communicate(b"second\n")
        bot.start().ready()
        wait_for(lambda: "second" in bot.log)
        assert len(list(FILES.iterdir())) == 1
    exported = run_bot_command("export", env=env).stdout.splitlines()
    assert [json.loads(line)["input"] for line in exported] == ["first", "second"]
