"""A file that is slow, or never gets through, holds up nothing urgent."""

import asyncio

import pytest

from bot import telegram as api
from bot.delivery import chat_sender
from handlers.views.messages import Attachment, Outgoing
from store.rows import Address
from tests.support.agent_events import calls, digest, note
from tests.support.running_bot import running_bot
from tests.support.stepped_bot import PRIVATE, stepped_bot
from tests.support.telegram import FakeTelegram

CHAT = Address(str(PRIVATE))
FILE = Outgoing("The whole of /7", attachment=Attachment("call-7.yaml", b"a: 1"))


def uploads(telegram):
    return [request for request in telegram.requests if request.method == "sendDocument"]


@pytest.mark.parametrize("source", ["reply", "fold"])
async def test_digests_and_replies_pass_a_slow_upload_and_nothing_goes_twice(source, monkeypatch):
    monkeypatch.setattr(chat_sender, "_SLOW_UPLOAD_SECONDS", 0)
    async with (
        FakeTelegram(flood_limits=False) as telegram,
        running_bot(telegram, TELEGRAM_DEBUG_CHAT_ID=PRIVATE, TELEGRAM_POLLING=0) as bot,
    ):
        dispatcher = bot.service.dispatcher
        telegram.hold(PRIVATE, "sendDocument")
        if source == "reply":
            dispatcher.reply(CHAT, FILE)
        else:
            await bot.post(*calls(200))
        await telegram.until(lambda: uploads(telegram))
        dispatcher.reply(CHAT, FILE)
        dispatcher.reply(CHAT, Outgoing("a reply"))
        await bot.post(note("routine"), digest())
        await telegram.until(lambda: len(telegram.messages()) == 2)
        reply, urgent = telegram.messages()
        assert (reply.text, "All done." in urgent.text) == ("a reply", True)
        assert len(uploads(telegram)) == 1
        telegram.release(PRIVATE, "sendDocument")
        await telegram.until(lambda: "routine" in telegram.messages()[-1].text)
        assert (len(uploads(telegram)), len(telegram.messages())) == (2, 5)


@pytest.mark.parametrize("source", ["reply", "long digest"])
async def test_a_digest_passes_the_retries_and_the_chat_hears_of_a_file_given_up(source):
    async with stepped_bot(PRIVATE) as bot:
        bot.telegram.hang_up(after_recording=False, method="sendDocument", times=None)
        if source == "reply":
            bot.dispatcher.reply(CHAT, FILE)
        else:
            await bot.post(digest("word " * 2000, run="long"))
        await bot.pass_time(15)
        await bot.post(digest())
        await bot.pass_time(1)
        assert "All done." in bot.texts()[-1]
        await bot.pass_time(60)
        assert "The whole of /" in bot.texts()[-1]
        assert "could not be uploaded" in bot.texts()[-1]
        assert (len(uploads(bot.telegram)), await bot.backlog()) == (4, 0)


async def test_an_outage_costs_no_file():
    async with stepped_bot(PRIVATE) as bot:
        await bot.post(digest("word " * 2000))
        await bot.pass_time(0)
        bot.telegram.fail(502, "Bad Gateway", times=None)
        await bot.pass_time(300)
        bot.telegram.heal()
        await bot.pass_time(60)
        assert bot.telegram.messages()[-1].file.startswith(b"word word")


async def test_a_files_timeout_follows_its_size(monkeypatch):
    assert api.upload_seconds(50_000_000) > 5 * api.upload_seconds(1000) > 5 * 60
    monkeypatch.setattr(api, "upload_seconds", lambda size: size / 100)
    async with FakeTelegram() as fake:
        fake.hold(PRIVATE)
        telegram = api.Telegram(fake.token, fake.url)
        with pytest.raises(Exception, match="Request timeout"):
            await asyncio.wait_for(telegram.send(CHAT, FILE), 10)
        await telegram.close()
