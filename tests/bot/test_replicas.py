"""Replicas on one PostgreSQL database."""

import re
import signal
import subprocess
import sys
import time
from collections import Counter

import psycopg
import pytest

from tests.support.agent_events import calls, digest, note
from tests.support.bot_process import BotProcess, run_bot_command, wait_for
from tests.support.postgres import postgres_database
from tests.support.running_bot import environment
from tests.support.telegram import FakeTelegram

CHAT = 42
LEADS = "holds the lease"


@pytest.fixture
def url():
    with postgres_database() as address:
        yield address


def notes_seen(telegram):
    text = "".join(message.text for message in telegram.messages())
    return Counter(map(int, re.findall(r"<(\d+)>", text)))


@pytest.mark.slow
def test_a_paused_or_killed_holder_is_replaced_and_nothing_is_lost(url):
    with FakeTelegram().in_thread() as telegram:
        settings = {"TELEGRAM_DEBUG_CHAT_ID": CHAT, "CALL_DATABASE_URL": url}
        one, two = (BotProcess(environment(telegram, **settings)) for _ in range(2))
        with one, two:
            one.ready().post(note("<0>"))
            two.ready().post(note("<1>"))
            telegram.wait_until(lambda: len(notes_seen(telegram)) == 2)
            [first] = [bot for bot in (one, two) if LEADS in bot.log]
            second = two if first is one else one

            first.post(note("<2>"))
            first.process.send_signal(signal.SIGSTOP)
            wait_for(lambda: second.http.post("/v1/events", json=note("<3>")).status_code == 202)
            telegram.wait_until(lambda: 3 in notes_seen(telegram), timeout=30)
            telegram.hold(CHAT)
            requests = sum(request.chat_id == CHAT for request in telegram.requests)
            second.post(note("<4>"))
            first.process.send_signal(signal.SIGCONT)
            wait_for(lambda: "stops sending" in first.log)
            first.post(note("<5>"))
            wait_for(lambda: sum(one.chat_id == CHAT for one in telegram.requests) > requests)
            while_held = sum(request.chat_id == CHAT for request in telegram.requests) - requests

            second.kill()
            telegram.release(CHAT)
            first.post(note("<6>"))
            telegram.wait_until(lambda: 6 in notes_seen(telegram), timeout=30)
    seen = notes_seen(telegram)
    assert set(seen) == set(range(7))
    assert max(seen.values()) <= 2
    assert (seen[0], seen[6], while_held) == (1, 1, 1)


@pytest.mark.slow
def test_a_database_that_goes_away_gives_503s_and_then_recovers(url):
    server, _, name = url.rpartition("/")
    with (
        BotProcess(environment(CALL_DATABASE_URL=url)) as bot,
        psycopg.connect(f"{server}/postgres", autocommit=True) as admin,
    ):
        bot.ready().post(note("before"))
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s",
            [name],
        )
        assert bot.http.post("/v1/events", json=note("during")).status_code == bot.health() == 503
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        bot.post(note("after"))
        wait_for(lambda: "\nafter\n" in bot.log)
        assert "Traceback" not in bot.log


@pytest.mark.slow
def test_export_piped_to_send_moves_the_events_without_a_message(url):
    old, new = environment(), environment(CALL_DATABASE_URL=url)
    with BotProcess(old) as source, BotProcess(new) as target:
        source.ready().post(*calls(3), note({"z": "a\0b", "a": None}), digest())
        exported = run_bot_command("export", env=old).stdout
        send = [
            sys.executable,
            "-m",
            "calldebug",
            "send",
            "--store-only",
            "--url",
            target.ready().url,
        ]
        subprocess.run(send, input=exported, text=True, check=True)
        moved = run_bot_command("export", env=new).stdout
        assert re.sub(r'"event_id":"\w+",', "", moved) == exported  # `send` gives each an id
        assert "fs:read" not in target.log


@pytest.mark.slow
def test_a_scheduled_summary_is_sent_by_one_replica(url):
    with FakeTelegram().in_thread() as telegram:
        settings = {"TELEGRAM_DEBUG_CHAT_ID": CHAT, "CALL_DATABASE_URL": url}
        one, two = (BotProcess(environment(telegram, **settings)) for _ in range(2))
        with one, two, psycopg.connect(url, autocommit=True) as database:
            one.ready(), two.ready()
            due = f"INSERT INTO notices VALUES ('{CHAT}', 0, 'summary', 86400, {time.time()})"
            database.execute(due)
            telegram.wait_until(telegram.messages)
            for number, bot in enumerate((one, two)):
                bot.post(note(f"<{number}>"))
                telegram.wait_until(lambda number=number: number in notes_seen(telegram))
            assert sum("Summary" in message.text for message in telegram.messages()) == 1
