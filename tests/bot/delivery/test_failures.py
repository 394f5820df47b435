"""Whatever Telegram answers, the events still arrive."""

import asyncio

import pytest

from bot.delivery.chat_sender import PAUSE_SECONDS
from bot.telegram import BadToken
from handlers.views.messages import Outgoing
from store.chats import states
from store.rows import Address
from tests.support.agent_events import calls, digest, note
from tests.support.proxy import Proxy
from tests.support.running_bot import running_bot
from tests.support.stepped_bot import GROUP, PRIVATE, stepped_bot
from tests.support.telegram import TOKEN, FakeTelegram


def sends(bot):
    return [request for request in bot.telegram.requests if request.method != "sendChatAction"]


async def test_a_429_silences_the_chat_for_all_of_its_wait_even_across_a_restart():
    async with stepped_bot(f"{GROUP},{PRIVATE}") as bot:
        bot.telegram.fail(429, "Too Many Requests: retry after 40", chat_id=GROUP, retry_after=40)
        await bot.post(note("first"))
        await bot.pass_time(5)
        await bot.restart()
        await bot.post(digest())
        bot.dispatcher.reply(Address(str(GROUP)), Outgoing("a reply"))
        await bot.pass_time(34)
        assert (len(bot.texts(GROUP)), len(bot.texts(PRIVATE))) == (0, 2)
        await bot.pass_time(5)
        assert len(bot.texts(GROUP)) == 3
        assert bot.telegram.early_requests == 0


async def test_a_429_without_parameters_is_obeyed_by_its_words():
    async with stepped_bot() as bot:
        bot.telegram.fail(429, "Too Many Requests: retry after 20")
        await bot.post(note("first"))
        await bot.pass_time(60)
        first, second = sends(bot)
    assert second.at - first.at == 20


async def test_a_restart_does_not_reset_the_flood_budget():
    async with stepped_bot() as bot:
        for run in range(30):
            await bot.post(digest(run=run))
            await bot.pass_time(1)
            if run % 8 == 7:
                await bot.restart()
        assert bot.telegram.floods == 0


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 502, "description": "Bad Gateway"},
        {"status": 500, "description": "Internal Server Error: restart"},
        {"status": 502, "description": "", "raw_body": f"<h1>No route to /bot{TOKEN}/</h1>"},
        {"status": 404, "description": "Not Found"},
        {"status": 403, "description": "Forbidden: a reason that nobody has seen yet"},
    ],
)
async def test_an_outage_backs_off_and_then_catches_up(fault, caplog):
    async with stepped_bot() as bot:
        bot.telegram.fail(**fault, times=None)
        await bot.post(note("first"), digest())
        await bot.pass_time(600)
        attempts = len(sends(bot))
        state = await bot.database.read(states.load, str(GROUP))
        bot.telegram.heal()
        await bot.pass_time(35)
        first, second = bot.texts()
    assert 10 < attempts < 30
    assert not state.paused
    assert "first" in first
    assert "All done." in second
    assert caplog.text.count("retrying") == 1
    assert TOKEN not in caplog.text + state.last_error


async def test_a_send_whose_answer_is_lost_is_repeated_rather_than_lost():
    async with stepped_bot() as bot:
        bot.telegram.hang_up(after_recording=True)
        await bot.post(note("once"))
        await bot.pass_time(60)
        first, second = bot.texts()
    assert first == second


async def test_a_success_that_aiogram_cannot_read_is_not_repeated():
    async with stepped_bot() as bot:
        bot.telegram.fail(200, "", raw_body='{"ok": true, "result": {"novel": 1}}')
        await bot.post(note("once"))
        await bot.pass_time(60)
        assert (len(sends(bot)), await bot.backlog()) == (1, 0)


@pytest.mark.parametrize(
    ("status", "description"),
    [
        (403, "Forbidden: bot was blocked by the user"),
        (403, "Forbidden: USER_IS_BOT"),
        (400, "Bad Request: chat not found"),
    ],
)
async def test_a_chat_that_refuses_us_is_paused_and_keeps_its_events(status, description, caplog):
    async with stepped_bot() as bot:
        bot.telegram.fail(status, description)
        await bot.post(note("kept"))
        await bot.pass_time(PAUSE_SECONDS - 1)
        assert len(sends(bot)) == 1
        await bot.pass_time(2)
        assert "kept" in bot.texts()[0]
    assert f"chat {GROUP} is paused ({description})" in caplog.text


async def test_a_sign_of_life_ends_a_pause_early():
    async with stepped_bot(PRIVATE) as bot:
        bot.telegram.block(PRIVATE)
        await bot.post(note("kept"))
        await bot.pass_time(10)
        bot.telegram.unblock(PRIVATE)
        bot.dispatcher.resume(str(PRIVATE))
        await bot.pass_time(0)
        assert len(bot.texts()) == 1


async def test_an_upgraded_groups_new_id_outlives_the_old_one_in_the_settings():
    async with stepped_bot(-55) as bot:
        bot.telegram.migrate(-55, -100955)
        await bot.post(note("first"))
        await bot.pass_time(10)
        await bot.restart()
        await bot.post(note("second"))
        await bot.pass_time(10)
        assert [request.chat_id for request in sends(bot)] == [-55, -100955, -100955]
        assert len(bot.texts(-100955)) == 2


async def test_a_channel_named_twice_settles_on_one_copy():
    async with stepped_bot(f"@builds,{GROUP}") as bot:
        bot.telegram.add_chat(GROUP, type="channel", username="builds")
        await bot.post(note("first"))
        await bot.pass_time(10)
        await bot.restart()
        await bot.post(note("second"))
        await bot.pass_time(10)
        assert sum("second" in text for text in bot.texts()) == 1


async def test_a_missing_topic_falls_back_to_the_chat_and_says_so_once():
    async with stepped_bot(f"{GROUP}:77") as bot:
        for number in range(5):
            if number == 2:
                bot.telegram.delete_topic(GROUP, 77)
            if number == 4:
                await bot.restart()
            await bot.post(note(f"note {number}"))
            await bot.pass_time(20)
        messages = bot.telegram.messages()
    assert [message.thread_id for message in messages] == [77, 77, None, None, None, None]
    assert sum("Topic 77" in message.text for message in messages) == 1


@pytest.mark.parametrize(
    "description", ['can\'t parse entities: Unsupported start tag "br"', "message is too long"]
)
async def test_a_refused_message_is_resent_as_plain_text(description):
    async with stepped_bot() as bot:
        bot.telegram.fail(400, f"Bad Request: {description}")
        await bot.post(note("ask @someone if a < b"))
        await bot.pass_time(10)
        [message] = bot.telegram.messages()
    assert "ask @someone if a < b" in message.text
    assert "parse_mode" not in sends(bot)[-1].params
    assert '"type": "pre"' in sends(bot)[-1].params["entities"]


async def test_a_refused_link_costs_only_its_button():
    async with stepped_bot() as bot:
        bot.telegram.fail(400, "Bad Request: BUTTON_URL_INVALID")
        await bot.post(note({"a": 1}, links=["https://example.invalid"]))
        await bot.pass_time(10)
        [message] = bot.telegram.messages()
    assert "language-yaml" in message.html
    assert message.buttons == []


@pytest.mark.parametrize("status", [400, 413, 500])
async def test_an_event_that_cannot_be_sent_blocks_nothing_behind_it(status):
    async with stepped_bot() as bot:
        bot.telegram.fail(status, "Something is wrong", containing="poison", times=None)
        await bot.post(note("before"), note("poison"), note("after"))
        await bot.pass_time(300)
        before, stub, after = bot.texts()
    assert ("before" in before, "after" in after) == (True, True)
    assert "Telegram refused /2" in stub


async def test_a_chat_that_refuses_everything_loses_nothing():
    async with stepped_bot() as bot:
        bot.telegram.fail(400, "Bad Request: NOVEL_REASON", times=None)
        await bot.post(note("kept"))
        await bot.pass_time(60)
        bot.telegram.heal()
        await bot.pass_time(PAUSE_SECONDS)
        assert "kept" in bot.texts()[0]


async def test_a_chat_that_forbids_files_still_gets_its_fold():
    async with stepped_bot(TELEGRAM_POLLING=0) as bot:
        refusal = "Bad Request: not enough rights to send documents to the chat"
        bot.telegram.fail(400, refusal, method="sendDocument", times=None)
        await bot.post(*calls(200))
        await bot.pass_time(30)
        [text] = bot.texts()
    assert "200 × fs:read" in text
    assert "refused the file" in text


async def test_a_bad_token_is_a_clear_error_and_the_event_is_kept():
    async with stepped_bot(TELEGRAM_TOKEN="123456:not-the-token") as bot:
        await bot.post(note("kept"))
        with pytest.raises(BadToken, match="@BotFather"):
            await bot.pass_time(1)
        await bot.restart(TELEGRAM_TOKEN=TOKEN)
        await bot.pass_time(10)
        assert "kept" in bot.texts()[0]


async def test_jammed_chats_never_delay_another():
    jammed = range(1, 4)
    listed = ",".join(map(str, [*jammed, PRIVATE]))
    async with (
        FakeTelegram(flood_limits=False) as telegram,
        running_bot(telegram, TELEGRAM_DEBUG_CHAT_ID=listed, TELEGRAM_POLLING=0) as bot,
    ):
        for chat in jammed:
            telegram.hold(chat)
        for count in (1, 2):
            await bot.post(note(count))
            await telegram.until(lambda count=count: len(telegram.messages(PRIVATE)) == count)
        assert sum(request.chat_id == 1 for request in telegram.requests) == 1
        for chat in jammed:
            telegram.release(chat)
        await telegram.until(lambda: len(telegram.messages(1)) == 2)


@pytest.mark.parametrize("kind", ["http_url", "socks_url"])
async def test_the_proxy_and_a_base_path_serve_sends_uploads_and_polls(kind):
    async with (
        FakeTelegram(prefix="/tg", flood_limits=False) as telegram,
        Proxy(telegram.url) as proxy,
    ):
        settings = {"TELEGRAM_PROXY": getattr(proxy, kind), "TELEGRAM_API_URL": f"{telegram.url}/"}
        async with running_bot(telegram, TELEGRAM_DEBUG_CHAT_ID=PRIVATE, **settings) as bot:
            await bot.post(digest("word " * 2000))
            wanted = {"sendMessage", "sendDocument", "getUpdates"}
            await telegram.until(lambda: wanted <= {one.method for one in telegram.requests})
        assert proxy.connections > 0


async def test_with_a_dead_proxy_nothing_goes_round_it_and_the_webhook_still_accepts():
    async with FakeTelegram() as telegram:
        async with Proxy(telegram.url) as proxy:
            dead = proxy.http_url
        async with running_bot(
            telegram, TELEGRAM_DEBUG_CHAT_ID=PRIVATE, TELEGRAM_PROXY=dead
        ) as bot:
            assert (await bot.post(note("kept")))["accepted"] == 1
            while not (await bot.database.read(states.load, str(PRIVATE))).last_error:
                assert not bot.task.done()
                await asyncio.sleep(0.02)
        assert telegram.requests == []


@pytest.mark.parametrize("failures", [5, 6, 12])
async def test_an_outage_that_ends_at_any_moment_costs_no_detail(failures):
    async with stepped_bot() as bot:
        bot.telegram.fail(502, "Bad Gateway", times=failures)
        await bot.post(*calls(300))
        await bot.pass_time(600)
        assert bot.texts() == ["📦 Run /1 · 300 calls\n300 × fs:read"]


async def test_a_refused_fold_still_counts_its_calls_and_leads_to_them():
    async with stepped_bot() as bot:
        bot.telegram.fail(400, "Bad Request: no", containing="fs:read", times=None)
        await bot.post(*calls(300))
        await bot.pass_time(30)
        assert "300 calls" in bot.texts()[0]
        assert await bot.unaccounted(GROUP) == []


async def test_a_429_to_a_paused_chat_also_outlives_a_restart():
    async with stepped_bot() as bot:
        bot.telegram.fail(403, "Forbidden: bot was kicked")
        bot.telegram.fail(429, "Too Many Requests", retry_after=900)
        await bot.post(note("kept"))
        await bot.pass_time(PAUSE_SECONDS + 10)
        await bot.restart()
        await bot.pass_time(900)
        assert (len(bot.texts()), bot.telegram.early_requests) == (1, 0)


async def test_replies_count_against_the_budget_after_a_restart():
    async with stepped_bot() as bot:
        for _ in range(25):
            bot.dispatcher.reply(Address(str(GROUP)), Outgoing("a reply"))
            await bot.pass_time(2.5)
        await bot.restart()
        for run in range(5):
            await bot.post(digest(run=run))
            await bot.pass_time(1)
        assert bot.telegram.floods == 0
