import asyncio
import re

import pytest

from bot import polling
from bot.telegram import BadToken
from store.db import state
from tests.support.chatting import GUEST, OWNER, call, chatting
from tests.support.telegram import TOKEN, FakeTelegram


@pytest.fixture
async def telegram(monkeypatch):
    monkeypatch.setattr(polling, "OUTAGE_WAITS", (0.01,))
    async with FakeTelegram(flood_limits=False) as fake:
        yield fake


def polls(telegram):
    return [request for request in telegram.requests if request.method == "getUpdates"]


async def test_every_command_in_the_menu_is_answered(telegram):
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        menu = await telegram.until(lambda: telegram.commands)
        for entry in menu:
            assert "don't know" not in (await chat.ask(f"/{entry['command']}")).text
    assert len(menu) == 18


async def test_polling_outlives_outages_without_logging_the_token(telegram, caplog):
    telegram.fail(502, "Bad Gateway", method="getMe", times=2, raw_body=f"<html>{TOKEN}")
    telegram.fail(500, "Internal Server Error", method="setMyCommands")
    telegram.fail(500, f"no route to /bot{TOKEN}", method="getUpdates", times=3)
    telegram.hang_up(False, method="getUpdates", times=2)
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        assert "/runs" in (await chat.ask("/help")).text
    assert caplog.text.count("will retry") == 2
    assert TOKEN not in caplog.text


async def test_an_unreadable_update_is_skipped_and_its_neighbours_are_not(telegram, caplog):
    telegram.say("/help")
    telegram.push_update({"message": {"chat": "of a kind from the future"}})
    telegram.say("/status")
    async with chatting(telegram, ALLOWED_USERS=OWNER):
        await telegram.until(lambda: len(telegram.messages()) == 2 and len(polls(telegram)) == 2)
    assert polls(telegram)[1].params["offset"] == "4"
    assert "update 2 from Telegram can't be read" in caplog.text


async def test_a_command_is_not_repeated_after_a_restart(telegram):
    telegram.fail(500, "down", method="getUpdates", containing="2", times=None)
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        await chat.ask("/invite")
    telegram.heal()
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        assert (await chat.ask("/invite list")).text.count("Link") == 1


async def test_the_offset_is_dropped_once_telegram_has_confirmed_it(telegram, monkeypatch):
    monkeypatch.setattr(polling, "_POLL_SECONDS", 0)
    telegram.say("/help")
    async with chatting(telegram, ALLOWED_USERS=OWNER):
        await telegram.until(lambda: len(polls(telegram)) >= 3)
    assert [poll.params.get("offset") for poll in polls(telegram)[:3]] == [None, "2", None]


async def test_a_conflict_stops_polling_for_a_time_and_sending_goes_on(telegram, caplog):
    telegram.set_webhook("https://example.com/hook")
    async with chatting(telegram, TELEGRAM_DEBUG_CHAT_ID=OWNER) as chat:
        await telegram.until(lambda: "has set a webhook" in caplog.text)
        for _ in range(5):
            await chat.delivered(OWNER, call())
        assert "webhook" in await chat.bot.database.read(state.get, state.POLLING_CONFLICT, 0)
    assert len(polls(telegram)) == 1
    assert min(polling.CONFLICT_WAITS) >= 120


async def test_a_conflict_is_diagnosed_once_and_polling_comes_back(telegram, caplog, monkeypatch):
    monkeypatch.setattr(polling, "CONFLICT_WAITS", (0.01,))
    telegram.fail(409, "Conflict: terminated by other getUpdates", method="getUpdates", times=4)
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        await chat.ask("/help")
    assert caplog.text.count("another program is polling") == 1


async def test_a_refused_token_ends_the_bot(telegram):
    telegram.fail(401, "Unauthorized", method="getUpdates")
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        with pytest.raises(BadToken):
            await asyncio.wait_for(chat.bot.task, 10)


async def test_a_bot_with_no_owner_prints_a_link_that_makes_one(telegram, capsys):
    async def printed_start():
        found = await telegram.until(lambda: re.search(r"start=(\w+)", capsys.readouterr().err))
        return f"/start {found[1]}"

    async with chatting(telegram):
        earlier = await printed_start()
    async with chatting(telegram) as chat:
        start = await printed_start()
        assert "has expired" in (await chat.ask(earlier)).text
        assert "You are this bot's owner" in (await chat.ask(start)).text
        assert "has been used" in (await chat.ask(start, user=GUEST)).text
        await chat.delivered(OWNER, call())
        await chat.ask("/unsubscribe")
    async with chatting(telegram) as chat:
        assert "works once" in (await chat.ask("/invite")).text
    assert "start=" not in capsys.readouterr().err


@pytest.mark.parametrize("setting", ["ALLOWED_USERS", "TELEGRAM_DEBUG_CHAT_ID"])
async def test_a_bot_with_an_owner_or_a_chat_prints_no_link(telegram, capsys, setting):
    async with chatting(telegram, **{setting: OWNER}) as chat:
        await chat.ask("/help")
    assert "start=" not in capsys.readouterr().err
