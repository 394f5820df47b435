"""202 means that a restart will find it, and a damaged page costs only its own event."""

import time
from pathlib import Path

import pytest

from store.db import database as database_module
from store.db.database import Database, StoreUnavailable
from store.read.reader import Reader
from store.write.retention import EventPruner, Retention
from tests.support.agent_events import digest, note
from tests.support.reading import exported
from tests.support.running_bot import running_bot
from tests.support.telegram import FakeTelegram

PAGE = 4096


def fill_a_page_of(marker, which):
    data = bytearray(Path("bot.db").read_bytes())
    pages = [at for at in range(0, len(data), PAGE) if marker in data[at + 4 : at + 100]]
    data[pages[which] : pages[which] + PAGE] = b"\xff" * PAGE
    Path("bot.db").write_bytes(data)


async def troubles(database, scope=None, later=0):
    await database.write(lambda _: None)  # after those that are being noted
    found = await database.read(lambda one: Reader(one, scope).recent_errors(time.time() + later))
    return [trouble.text for trouble in found]


@pytest.mark.parametrize("files", ["bot.db*", "bot.db", "bot.db-wal"])
async def test_nothing_is_accepted_once_the_file_is_deleted(files, caplog):
    async with running_bot(started=False) as bot:
        await bot.post(note("before"))
        for file in Path().glob(files):
            file.unlink()
        for _ in range(2):
            async with bot.http.post(f"{bot.url}/v1/events", json=note("after")) as answer:
                assert answer.status == 503
        async with bot.http.get(f"{bot.url}/healthz") as answer:
            assert answer.status == 503
    assert "was deleted or replaced" in caplog.text


@pytest.mark.parametrize("which", [2, -1])  # a page that points to the next, and the last
async def test_a_damaged_event_is_logged_reported_and_passed_over(which, caplog):
    async with FakeTelegram(flood_limits=False) as telegram:
        async with running_bot(telegram, started=False, TELEGRAM_DEBUG_CHAT_ID=1) as bot:
            await bot.post(note("before"), note("zebra " * 7000), note("after"))
        fill_a_page_of(b"zebra", which)
        async with running_bot(telegram, TELEGRAM_DEBUG_CHAT_ID=1, ALLOWED_USERS=1) as bot:
            await bot.post(digest(error="it failed"))

            def said():
                return "\n".join(message.text for message in telegram.messages(1))

            wanted = ("it failed", "before", "damaged in the database", "after")
            await telegram.until(lambda: all(text in said() for text in wanted))
            assert await troubles(bot.database) == [
                "/2 is damaged in the database, and can't be read"
            ]
            telegram.say("/status")
            await telegram.until(lambda: "/2 is damaged" in said())
            assert [event.get("input") for event in exported(bot.database)] == [
                "before",
                "after",
                None,
            ]
    assert "/2 is damaged" in caplog.text and "zebra" not in caplog.text


async def test_a_report_is_kept_once_for_a_day_and_within_its_project(caplog):
    database = Database.open("sqlite:///bot.db")
    for text, project in (("of a", "a"), ("of a", "a"), ("of b", "b"), ("of all", None)):
        database.report(text, project)
    assert await troubles(database) == ["of all", "of b", "of a"]
    assert await troubles(database, frozenset("a")) == ["of a"]
    assert await troubles(database, later=25 * 3600) == []
    assert caplog.messages == ["of a", "of b", "of all"]
    database.close()
    database.report("too late")


async def test_a_write_that_keeps_failing_is_logged(monkeypatch, caplog):
    database = Database.open("sqlite:///bot.db")
    for seconds, lines in ((10, 0), (0, 1), (0, 1)):
        monkeypatch.setattr(database_module, "_OUTAGE_SECONDS", seconds)
        with pytest.raises(StoreUnavailable):
            await database.write(lambda one: one.exec_driver_sql("DELETE FROM nowhere"))
        assert caplog.text.count("keep failing: no such table") == lines
    database.close()


@pytest.mark.parametrize("kind", ["note", "model_call"])
async def test_retention_steps_over_a_row_that_cannot_be_deleted(kind):
    async with running_bot(started=False) as bot:
        await bot.post(note("before"), {"kind": kind, "input": ["zebra " * 7000]}, note("after"))
    fill_a_page_of(b"zebra", 2)
    database = Database.open("sqlite:///bot.db")
    pruning = EventPruner(database, Retention(days=1))
    for _ in range(2):
        await pruning.prune_all(time.time() + 2 * 86400)
    assert exported(database) == []
    assert "restore a backup" in (await troubles(database))[-1]
    database.close()
