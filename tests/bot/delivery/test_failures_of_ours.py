"""A message that can't be made costs only itself, and is reported."""

import time

import pytest

from bot.delivery import blocks, cards, composer
from store.db import state
from store.db.database import StoreUnavailable
from tests.support.agent_events import calls, digest, note, start
from tests.support.stepped_bot import PRIVATE, stepped_bot


def poison(monkeypatch, owner, name, sign="", error=KeyError):
    real = getattr(owner, name)

    def poisoned(*arguments, **options):
        if sign in repr((arguments, options)):
            raise error("poisoned")
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, poisoned)


async def reported(bot):
    await bot.database.write(lambda _: None)  # which follows the report's own write
    return [one.text for one in await bot.database.read(state.recent_errors, None, time.time())]


@pytest.mark.parametrize("where", [(blocks, "render_block"), (composer, "block_keyboard")])
async def test_a_line_with_its_number_takes_the_place_of_a_block(where, monkeypatch, caplog):
    poison(monkeypatch, *where, "number=2,")
    async with stepped_bot(PRIVATE) as bot:
        await bot.post(note("before"), note("poison"), note("after"))
        await bot.pass_time(10)
        shown = "\n".join(bot.texts())
        line = "⚠️ /2 could not be shown (KeyError)"
        assert shown.index("before") < shown.index(line) < shown.index("after")
        assert "poison" not in shown
        assert await reported(bot) == ["/2 could not be shown (KeyError)"]
    assert "poisoned" in caplog.text


async def test_a_failed_digest_that_cannot_be_shown_still_rings_as_a_failure(monkeypatch):
    poison(monkeypatch, composer, "block_keyboard")
    async with stepped_bot(PRIVATE) as bot:
        await bot.post(digest(error="no"))
        await bot.pass_time(10)
        assert bot.texts()[0].startswith("❌ /")
        assert bot.telegram.requests[0].params["disable_notification"] == "false"


@pytest.mark.parametrize(
    ("where", "events", "what"),
    [
        ((composer, "text_file"), [digest("word " * 2000)], "The file of /"),
        ((composer, "fold_html"), calls(200), "A summary"),
        ((cards, "card_message"), [start("c")], "The card of /1"),
    ],
    ids=["file", "fold", "card"],
)
async def test_the_chat_goes_on_after_whatever_else_raises(where, events, what, monkeypatch):
    poison(monkeypatch, *where, error=MemoryError)
    level = "runs" if "card" in what else "calls"
    async with stepped_bot(PRIVATE, CALL_LEVEL=level) as bot:
        await bot.post(*events)
        await bot.pass_time(10)
        await bot.post(digest("Still here.", run="next"))
        await bot.pass_time(10)
        assert "Still here." in bot.texts()[-1]
        assert "card" in what or what in bot.texts()[-2]
        assert (await reported(bot))[0].startswith(what)
        assert await bot.backlog() == 0


async def test_an_outage_of_the_store_passes_nothing_over(monkeypatch):
    async with stepped_bot(PRIVATE) as bot:
        await bot.post(note("kept"))
        with monkeypatch.context() as patch:
            poison(patch, blocks, "render_block", error=StoreUnavailable)
            await bot.pass_time(10)
        await bot.pass_time(30)
        [text] = bot.texts()
        assert ("kept" in text, await reported(bot)) == (True, [])
