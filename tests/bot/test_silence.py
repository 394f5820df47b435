"""Lost contact, and the silences that are no deaths."""

import asyncio
import os
import signal
import subprocess
import sys
import time

import pytest

from bot.tasks import cancel_all
from tests.support.agent_events import calls, digest, note, start
from tests.support.bot_process import BotProcess, wait_for
from tests.support.postgres import postgres_database
from tests.support.reading import exported
from tests.support.running_bot import environment
from tests.support.stepped_bot import PRIVATE, stepped_bot
from tests.support.telegram import FakeTelegram


def watching(**settings):
    return stepped_bot(PRIVATE, CALL_LEVEL="errors", **settings)


def run(run_id="r"):
    return {"kind": "run", "name": "nightly", "run_id": run_id}


async def promised(bot, *events, run_id="r"):
    await bot.post(run(run_id), *events)
    await bot.alive(run_id)


async def test_a_run_that_stops_giving_signs_rings_once_with_its_last_steps():
    async with watching() as bot:
        await promised(bot, *calls(1), start(1, "write"))
        await bot.pass_time(59, maintenance=True)
        assert bot.texts() == []
        await bot.pass_time(2, maintenance=True)
        await bot.restart()
        await bot.pass_time(3600, maintenance=True)
        [text] = bot.texts()
        assert bot.sounds() == [text]
        assert len(exported(bot.database)) == 4
    assert text.splitlines()[:2] == ["📵 Lost contact: nightly /1", "no heartbeat for 1m01s"]
    assert "/2 fs:read" in text
    assert "/3 fs:write" in text


async def test_a_long_model_call_a_finished_run_and_a_run_that_promised_nothing_are_no_deaths():
    async with watching() as bot:
        await bot.post(run("released client"))
        await promised(bot, run_id="done")
        await bot.post(digest(run="done"))
        await promised(bot)
        for _ in range(20):
            await bot.pass_time(15, maintenance=True)
            await bot.alive("r", "done", "unknown")
            await bot.alive("released client", project="another")
        assert bot.texts() == []


async def test_events_are_signs_too():
    async with watching() as bot:
        await promised(bot)
        for step in range(5):
            await bot.pass_time(45, maintenance=True)
            await bot.post(note(step, run_id="r"))
        assert bot.texts() == []


@pytest.mark.parametrize(
    ("event", "query", "is_back"),
    [
        (None, "", True),
        (note(1, run_id="r"), "", True),
        (digest(), "", True),
        (digest(None, error="killed"), "", False),
        (note(1, run_id="r"), "?late=1", False),
    ],
)
async def test_a_later_sign_or_event_takes_it_back_without_a_sound(event, query, is_back):
    async with watching() as bot:
        await promised(bot)
        await bot.pass_time(90, maintenance=True)
        await (bot.post(event, query=query) if event else bot.alive("r"))
        await bot.pass_time(30, maintenance=True)
        back = [one.silent for one in bot.telegram.messages() if "Contact is back" in one.text]
    assert back == [True] * is_back


async def test_a_lost_runs_card_says_so_until_it_is_back():
    async with stepped_bot(PRIVATE, CALL_LEVEL="runs") as bot:
        await promised(bot)
        await bot.pass_time(100, maintenance=True)
        assert bot.texts()[0].startswith("📵 nightly") and "lost contact" in bot.texts()[0]
        assert "📵 nightly" in (await bot.ask("/runs")).text
        assert "lost contact" in (await bot.ask("/get last-failed")).text
        await bot.alive("r")
        await bot.pass_time(10, maintenance=True)
        assert "lost" not in bot.texts()[0]


async def test_after_a_restart_a_run_has_its_minute_afresh_and_a_dead_one_is_still_found():
    async with watching() as bot:
        await promised(bot, start(1))
        await promised(bot, run_id="dead")
        bot.clock.now += 3600
        await bot.restart()
        await bot.pass_time(50, maintenance=True)
        assert bot.texts() == []
        await bot.post(*calls(1, first=1)[1:], query="?late=1")
        await bot.alive("r")
        await bot.pass_time(15, maintenance=True)
        [text] = bot.texts()
    assert text.startswith("📵 Lost contact: nightly /3")


async def test_many_deaths_of_one_name_follow_the_rule_of_a_known_issue():
    async with watching() as bot:
        for number in range(4):
            await promised(bot, run_id=f"r{number}")
            await bot.pass_time(120, maintenance=True)
        [text] = bot.texts()
    assert "4th time" in text


async def test_time_asleep_counts_neither_as_silence_nor_towards_a_stall(monkeypatch):
    monkeypatch.setattr("bot.maintenance._ROUND_SECONDS", 0.001)
    async with watching(CALL_ALERT_STALL_SECONDS=20) as bot:
        await promised(bot, start(1))
        maintenance = asyncio.create_task(bot.bot.service.maintenance.run())

        async def after(*steps):
            for seconds in steps:
                rounds = len(ticks)
                bot.clock.now += seconds
                while len(ticks) < rounds + 2:
                    await asyncio.sleep(0.001)
            await bot.pass_time(0)
            return bot.texts()

        ticks, tick = [], bot.bot.service.maintenance.tick
        monkeypatch.setattr(bot.bot.service.maintenance, "tick", lambda: ticks.append(1) or tick())
        assert await after(0, *[2] * 5, 8 * 3600, *[2] * 4) == []
        [stall] = await after(2, 2)
        await cancel_all([maintenance])
    assert stall.startswith("⏱ Stuck for 20s")


@pytest.mark.parametrize("body", ["[]", '{"runs": 1}', '{"runs": [1]}', '{"runs":[{"run_id":[]}]}'])
async def test_a_sign_of_the_wrong_shape_is_told_the_right_one(body):
    async with watching() as bot, bot.bot.http.post(f"{bot.bot.url}/v1/alive", data=body) as answer:
        assert answer.status == 400
        assert "run_id" in await answer.text()


async def test_a_sign_needs_the_token():
    async with (
        watching(CALL_WEBHOOK_TOKEN="t" * 32) as bot,
        bot.bot.http.post(f"{bot.bot.url}/v1/alive", json={"runs": []}) as answer,
    ):
        assert answer.status == 401


AGENT = """
import sys, time, calldebug
with calldebug.run(sys.argv[1]):
    with calldebug.call("lookup") as call:
        call.output = "found"
    time.sleep(600)
"""


@pytest.mark.slow
def test_of_real_agents_only_the_killed_one_is_lost_and_a_failover_is_no_death():
    with postgres_database() as url, FakeTelegram().in_thread() as telegram:
        settings = {"TELEGRAM_DEBUG_CHAT_ID": PRIVATE, "CALL_DATABASE_URL": url}
        with BotProcess(environment(telegram, **settings)) as leader:
            wait_for(lambda: "holds the lease" in leader.ready().log)
            with BotProcess(environment(telegram, **settings)) as standby:
                env = os.environ | {"CALL_DEBUG": "1", "CALL_URL": standby.ready().url}
                agents = [
                    subprocess.Popen([sys.executable, "-c", AGENT, name], env=env)
                    for name in ("doomed", "thinking")
                ]

                def texts():
                    return [message.text for message in telegram.messages()]

                try:
                    wait_for(lambda: "".join(texts()).count("found") == 2)
                    time.sleep(1)  # for the first sign, which follows the events
                    agents[0].send_signal(signal.SIGKILL)
                    leader.kill()
                    wait_for(lambda: any("Lost contact" in text for text in texts()), seconds=90)
                    time.sleep(3)
                finally:
                    for agent in agents:
                        agent.kill()
                        agent.wait()
        [lost] = [message for message in telegram.messages() if not message.silent]
    assert lost.text.startswith("📵 Lost contact: doomed")
    assert "lookup" in lost.text
