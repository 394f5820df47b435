"""The main jobs, end to end, on real processes."""

import re
import sys
import threading
from contextlib import closing
from pathlib import Path

import httpx
import pytest
import yaml

from store.chats import outbox
from store.db.database import Database
from tests.support.agent_events import agent, calls, digest, end, note, start
from tests.support.bot_process import BotProcess, run_bot_command
from tests.support.running_bot import environment
from tests.support.telegram import TOKEN, FakeTelegram

EXAMPLE = Path(__file__).parents[2] / "examples" / "agents_sdk.py"
CHAT = 42
KEY = "sk-ant-api03-" + "Zx9" * 30


@pytest.mark.slow
def test_an_agents_sdk_run_reaches_the_chat_in_order():
    with FakeTelegram().in_thread() as telegram:
        env = environment(telegram, TELEGRAM_DEBUG_CHAT_ID=CHAT)
        result = run_bot_command("run", "--", sys.executable, EXAMPLE, env=env)
    assert (result.returncode, result.stderr) == (0, "")
    *routine, last = telegram.messages(CHAT)
    text = "\n\n".join(message.text for message in routine)
    # A call's start has a block of its own only if its end wasn't waiting too.
    assert re.findall(r"^(?:▶️|✅|❌) \S+", text, re.MULTILINE) == [
        "▶️ Triage",
        "✅ orders:get_order",
        "❌ orders:refund:",
        "✅ Clerk",
    ]
    for shown in ("input: Refund order A-1042", "amount: 42.5", "closed 3 days ago"):
        assert shown in text
    assert "📦" not in text
    assert last.text.startswith("📰 ")
    assert [message.silent for message in (*routine, last)] == [True] * len(routine) + [False]
    assert {request.method for request in telegram.requests} == {"sendMessage"}
    assert telegram.floods == 0


@pytest.mark.slow
def test_a_long_run_with_a_429_and_a_kill_leaves_one_true_card_and_every_call():
    failure = "collected 900 items\n" + "tests/test_x.py ....\n" * 1500 + "KeyError: 'the cause'"
    workers = ("researcher", "coder", "reviewer")

    def work(first, count):
        return [
            event
            for call in range(first, first + count)
            for event in calls(1, first=call, parent_id=workers[call % 3])
        ]

    with FakeTelegram().in_thread() as telegram:
        env = environment(telegram, TELEGRAM_DEBUG_CHAT_ID=CHAT, CALL_LEVEL="runs")
        with BotProcess(env) as bot:
            bot.ready().post({"kind": "run", "run_id": "r", "name": "release-bot"})
            bot.post(*map(agent, workers), *work(0, 150))
            [card] = telegram.wait_until(telegram.messages)
            telegram.fail(429, "Too Many Requests", chat_id=CHAT, retry_after=2)
            command = {"command": f"ANTHROPIC_API_KEY={KEY} pytest"}
            bot.post(start("x", "bash", parent_id="coder", input=command))
            bot.post(end("x", "bash", error=failure))
            telegram.wait_until(lambda: "rate limited by Telegram" in bot.log)
            bot.post(*work(150, 146))
            bot.kill()

            bot.start().ready().post(*(agent(name, output="done") for name in workers), digest())
            telegram.wait_until(lambda: card.text.startswith("⚠️") and telegram.messages()[1:])
            [_, last] = telegram.messages()
            telegram.say("/get 155", user=CHAT)
            [opened] = telegram.wait_until(lambda: telegram.messages()[2:])
            trace = run_bot_command("show", 1, env=env).stdout
            stored = b"".join(file.read_bytes() for file in Path.cwd().glob("bot.db*"))
            everything = bot.log + trace + repr(telegram.requests) + stored.decode("latin-1")

    assert card.text.splitlines()[1] == "300 calls · 1 failed"
    assert "coder  100 calls  1 ❌" in card.text
    assert card.text.endswith("KeyError: 'the cause'")
    assert "KeyError: 'the cause'" in opened.text
    assert (card.silent, last.silent, "All done." in last.text) == (True, False, True)
    shown = [call for call in yaml.safe_load(trace)["calls"] if call["kind"].endswith("_call")]
    assert [call["number"] for call in shown] == [*range(2, 302)]
    assert all("output" in call or call["error"] == failure for call in shown)
    assert KEY not in everything
    assert TOKEN not in everything
    assert telegram.floods == 0


@pytest.mark.slow
def test_after_a_kill_every_acknowledged_event_is_delivered_with_at_most_one_repeat():
    acknowledged = []

    def post_until_refused(bot):
        try:
            for number in range(10_000):
                bot.post(note(f"<{number}>"))
                acknowledged.append(number)
        except httpx.TransportError:
            return

    with FakeTelegram().in_thread() as telegram:
        env = environment(telegram, TELEGRAM_DEBUG_CHAT_ID=CHAT, TELEGRAM_POLLING=0)
        with BotProcess(env) as bot:
            telegram.hold(CHAT)
            poster = threading.Thread(target=post_until_refused, args=[bot.ready()])
            poster.start()
            telegram.wait_until(lambda: len(acknowledged) > 200 and telegram.requests)
            bot.kill()
            poster.join()
            telegram.release(CHAT)  # so the request in flight arrives, and the bot never knows

            bot.start().ready().post(note("the end"))
            telegram.wait_until(lambda: "the end" in str(list(map(content, telegram.messages()))))

            telegram.hold(CHAT)
            requests = len(telegram.requests)
            bot.post(digest("finished in flight"))
            telegram.wait_until(lambda: len(telegram.requests) > requests)
            bot.process.terminate()
            telegram.wait_until(lambda: bot.health() is None)
            telegram.release(CHAT)
            assert bot.process.wait(20) == 0

    seen = [set(map(int, re.findall(r"<(\d+)>", content(one)))) for one in telegram.messages()]
    assert set(acknowledged) <= set().union(*seen)
    assert sum(map(len, seen[1:])) == len(set().union(*seen[1:]))
    with closing(Database.open(env["CALL_DATABASE_URL"])) as store, store.reading() as connection:
        assert outbox.waiting(connection) == []  # so a restart would not send it again
    assert sum("finished in flight" in one.text for one in telegram.messages()) == 1


def content(message):
    return message.text + (message.file or b"").decode()


@pytest.mark.slow
def test_the_demo_tells_of_a_good_run_a_bad_one_and_the_cause():
    env = environment()
    drawn = run_bot_command("run", "--", sys.executable, EXAMPLE.with_name("demo.py"), env=env)
    assert drawn.returncode == 0, drawn.stderr
    assert "📰 nightly-report finished" in drawn.stderr
    assert "❌ nightly-report: KeyError: 'total'" in drawn.stderr
    assert 'total += row["total"]' in drawn.stderr and "library frames" in drawn.stderr
    compared = run_bot_command("diff", "last-failed", env=env).stdout
    assert "+Read the table sales_v2." in compared and ".rows[].total is gone" in compared
