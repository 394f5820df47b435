"""Delivery goes on, at its own pace, whatever is done to the wall clock."""

import asyncio
import time

import pytest

from bot.delivery import chat_sender
from handlers.views.messages import Outgoing
from store.chats import outbox
from store.db.database import StoreUnavailable
from store.rows import Address
from tests.support.agent_events import digest, note
from tests.support.running_bot import running_bot
from tests.support.stepped_bot import PRIVATE, stepped_bot
from tests.support.telegram import FakeTelegram

HOUR = 3600


@pytest.fixture
def jumps(monkeypatch):
    real, jumps = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(jumps))
    return jumps


def bot_on_the_wall_clock(telegram):
    return running_bot(
        telegram, clock=time.time, TELEGRAM_DEBUG_CHAT_ID=PRIVATE, TELEGRAM_POLLING=0
    )


async def test_a_clock_set_back_silences_nothing(jumps):
    async with FakeTelegram(flood_limits=False) as telegram, bot_on_the_wall_clock(telegram) as bot:
        await bot.post(note("before"))
        await telegram.until(lambda: bot.service.dispatcher.is_idle and telegram.messages())
        jumps.append(-HOUR)
        bot.service.dispatcher.reply(Address(str(PRIVATE)), Outgoing("a reply"))
        await bot.post(digest(error="failed"), note("after"))
        await telegram.until(lambda: len(telegram.messages()) == 4)


async def test_a_clock_set_forward_does_not_cut_a_flood_wait_short(jumps):
    async with FakeTelegram(flood_limits=False) as telegram, bot_on_the_wall_clock(telegram) as bot:
        dispatcher = bot.service.dispatcher
        telegram.fail(429, "Too Many Requests", chat_id=PRIVATE, retry_after=40)
        await bot.post(note("kept"))
        await telegram.until(lambda: dispatcher.is_idle and telegram.requests)
        jumps.append(HOUR)
        await dispatcher.tick()
        await dispatcher.finish()
        assert 30 < dispatcher.held_until(str(PRIVATE)) - time.time() <= 40
        assert len(telegram.requests) == 1


async def test_a_wait_stored_before_the_clock_was_set_back_keeps_its_length():
    async with stepped_bot(PRIVATE) as bot:
        bot.telegram.fail(429, "Too Many Requests", retry_after=40)
        await bot.post(note("kept"))
        await bot.pass_time(0)
        bot.clock.now -= HOUR
        await bot.restart()
        await bot.pass_time(39)
        assert bot.texts() == []
        await bot.pass_time(2)
        assert "kept" in bot.texts()[0]


@pytest.mark.parametrize("error", [StoreUnavailable("disk I/O error"), KeyError("disk I/O error")])
async def test_a_write_that_keeps_failing_is_logged_and_sends_nothing_twice(
    error, monkeypatch, caplog
):
    def fail(*_):
        raise error

    monkeypatch.setattr(chat_sender, "_QUIET_WRITE_SECONDS", 0)
    async with stepped_bot(PRIVATE) as bot:
        await bot.post(note("once"))
        with monkeypatch.context() as patch:
            patch.setattr(outbox, "remove", fail)
            await bot.dispatcher.tick()
            async with asyncio.timeout(10):
                while "disk I/O error" not in caplog.text:
                    await asyncio.sleep(0.01)
        await bot.pass_time(60)
        assert (len(bot.texts()), await bot.backlog()) == (1, 0)
