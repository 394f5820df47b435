import contextlib
import sqlite3
from pathlib import Path

import pytest
from sqlalchemy import func, update

from store.db import tables
from tests.support.agent_events import digest, note
from tests.support.chatting import GROUP, OWNER, call, chatting
from tests.support.stepped_bot import stepped_bot
from tests.support.telegram import FakeTelegram


def copy_database(source, target):
    with (
        contextlib.closing(sqlite3.connect(source)) as old,
        contextlib.closing(sqlite3.connect(target)) as new,
    ):
        old.backup(new)


async def test_after_a_restored_backup_each_chat_gets_its_own_event():
    async with (
        FakeTelegram(flood_limits=False) as telegram,
        chatting(telegram, ALLOWED_USERS=OWNER) as chat,
    ):
        await chat.ask("/subscribe a")
        await chat.ask("/subscribe b", chat=GROUP)
        copy_database("bot.db", "backup.db")
        assert "/1" in (await chat.delivered(OWNER, note("for a", project="a"))).text
        await chat.bot.service.drain(10)
        copy_database("backup.db", "bot.db")
        shown = (await chat.delivered(GROUP, note("for b", project="b"))).text
    assert "/1" in shown and "for b" in shown


async def test_what_was_stored_under_other_rules_is_shown_or_costs_one_line():
    def rewrite(connection):
        body = func.replace(tables.events.c.body, '"duration_ms":5', '"duration_ms":-1')
        connection.execute(update(tables.events).values(body=func.replace(body, "run_id", "odd")))

    async with stepped_bot() as bot:
        await bot.post(note("lenient", duration_ms=5), note("unreadable", run_id="r"))
        await bot.database.write(rewrite)
        await bot.post(digest(error="after them"))
        await bot.pass_time(30)
        shown = "\n".join(bot.texts())
    assert "lenient" in shown and "/3" in shown and "after them" in shown
    assert "unreadable" not in shown


@pytest.mark.slow
async def test_five_chats_get_the_default_view_while_a_formatter_hangs():
    Path("hangs.py").write_text(
        "import time\ndef setup(renderer): renderer.register('*', lambda _: time.sleep(60))"
    )
    settings = {"TELEGRAM_DEBUG_CHAT_ID": "1,2,3,4,5", "CALL_FORMATTERS": "hangs.py"}
    async with FakeTelegram(flood_limits=False) as telegram, chatting(telegram, **settings) as chat:
        await chat.bot.post(call(output="as it came"))
        await telegram.until(lambda: len(telegram.messages()) == 5, timeout=30)
        assert all("as it came" in message.text for message in telegram.messages())
        assert "as it came" in (await chat.ask("/1")).text
        assert "TimeoutError" in (await chat.ask("/status")).text
