"""The fake is only worth having if it refuses what Telegram refuses."""

import asyncio
import io
import json
import urllib.request

import pytest
from aiogram import Bot
from aiogram import exceptions as errors
from aiogram.client.default import DefaultBotProperties
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.types import BotCommand, BufferedInputFile
from PIL import Image

from tests.support.proxy import Proxy
from tests.support.tdlib import Refused, parse_html
from tests.support.telegram import TOKEN, FakeTelegram


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def connect(telegram, token=TOKEN, proxy=None):
    session = AiohttpSession(api=TelegramAPIServer.from_base(telegram.url), proxy=proxy)
    return Bot(token, session, DefaultBotProperties(parse_mode="HTML"))


def keyboard(*buttons):
    return {"inline_keyboard": [[{"text": "Go", **button}] for button in buttons]}


@pytest.fixture
async def telegram():
    async with FakeTelegram(Clock(), prefix="/api", flood_limits=False) as telegram:
        yield telegram


@pytest.fixture
async def bot(telegram):
    async with connect(telegram) as bot:
        yield bot


def test_html_is_cleaned_and_trimmed_and_markdown_is_left_alone():
    text, entities = parse_html(' **😀**\r<pre><code class="language-yaml">a:\tb\n</code></pre>')
    assert text == "**😀**a: b"
    assert entities == [{"type": "pre", "offset": 6, "length": 4, "language": "yaml"}]


@pytest.mark.parametrize(
    ("fits", "refused", "reason"),
    [
        ("<b>a</b>", "<b>a", "can't parse entities"),
        ("a &lt; b", "a < b", "can't parse entities"),
        ("<b>.</b>", "<b> \u200b</b>", "must be non-empty"),
        ("😀" * 4096, "😀" * 4097, "message is too long"),
        ("<b></b>" * 4681 + "a", "<b></b>" * 4681 + "aa", "text is too long"),
        ("<code>a</code> " * 100, "<code>a</code> " * 101, "ENTITIES_TOO_LONG"),
    ],
    ids=["unclosed", "bare sign", "blank", "length", "raw size", "entities"],
)
def test_html_is_refused_just_past_each_limit(fits, refused, reason):
    assert parse_html(fits)[0]
    with pytest.raises(Refused, match=reason):
        parse_html(refused)


async def test_a_message_shows_its_latest_edit(telegram, bot):
    await bot.send_message(-5, "<b>a</b>", message_thread_id=7, disable_notification=True)
    await bot.edit_message_text("<i>b</i>", chat_id=-5, message_id=1)
    [message] = telegram.messages(-5)
    assert (message.text, message.thread_id, message.silent, message.edits) == ("b", 7, True, [0])
    for text, number, reason in [
        ("<em>b</em>", 1, "not modified"),
        ("c", 2, "message to edit not found"),
        ("c" * 4097, 1, "MESSAGE_TOO_LONG"),
    ]:
        with pytest.raises(errors.TelegramBadRequest, match=reason):
            await bot.edit_message_text(text, chat_id=-5, message_id=number)


@pytest.mark.parametrize(
    ("fits", "refused", "reason"),
    [
        ([{"callback_data": "я" * 32}], [{"callback_data": "я" * 33}], "BUTTON_DATA_INVALID"),
        ([{"url": "http://127.0.0.1:3000/a"}], [{"url": "http://grafana/a"}], "BUTTON_URL_INVALID"),
        ([{"url": "https://example.com"}], [{"url": "javascript:a.b"}], "BUTTON_URL_INVALID"),
        ([{"callback_data": "a"}] * 100, [{"callback_data": "a"}] * 101, "markup is too long"),
    ],
)
async def test_bad_buttons_are_refused(telegram, bot, fits, refused, reason):
    await bot.send_message(1, "a", reply_markup=keyboard(*fits))
    with pytest.raises(errors.TelegramBadRequest, match=reason):
        await bot.send_message(1, "a", reply_markup=keyboard(*refused))
    assert [len(message.buttons) for message in telegram.messages()] == [len(fits)]


async def test_files_need_content_and_a_short_caption(telegram, bot):
    file, picture = BufferedInputFile(b"a: 1", "день.yaml"), io.BytesIO()
    Image.new("RGB", (2, 2)).save(picture, "PNG")
    await bot.send_document(1, file, caption="c" * 1024)
    await bot.send_photo(1, BufferedInputFile(picture.getvalue(), "a.png"))
    for request, reason in [
        (bot.send_document(1, file, caption="c" * 1025), "caption is too long"),
        (bot.send_document(1, BufferedInputFile(b"", "a")), "file must be non-empty"),
        (bot.send_photo(1, file), "IMAGE_PROCESS_FAILED"),
    ]:
        with pytest.raises(errors.TelegramBadRequest, match=reason):
            await request
    document, photo = telegram.messages()
    assert (document.file_name, document.file, photo.is_photo) == ("день.yaml", b"a: 1", True)


@pytest.mark.parametrize(
    ("chats", "gap", "wait"),
    [([1] * 4, 0, 1), ([-1] * 21, 1, 40), (range(1, 32), 0, 1)],
    ids=["burst", "group", "overall"],
)
async def test_one_message_too_many_must_wait(telegram, bot, chats, gap, wait):
    telegram.flood_limits = True
    *allowed, last = chats
    for chat in allowed:
        await bot.send_message(chat, "a")
        telegram.clock.now += gap
    for _ in range(2):
        with pytest.raises(errors.TelegramRetryAfter) as refusal:
            await bot.send_message(last, "a")
    telegram.clock.now += wait
    await bot.send_message(last, "a")
    assert (refusal.value.retry_after, telegram.floods, telegram.early_requests) == (wait, 2, 1)


async def test_edits_share_the_sending_budget(telegram, bot):
    telegram.flood_limits = True
    for _ in range(3):
        await bot.send_message(1, "a")
    with pytest.raises(errors.TelegramRetryAfter):
        await bot.edit_message_text("b", chat_id=1, message_id=1)


async def test_lost_chats_raise_what_they_do_on_telegram(telegram, bot):
    telegram.block(1)
    telegram.remove_chat(2)
    telegram.migrate(-3, -1003)
    telegram.add_chat(-1004, topics={7, 8})
    telegram.delete_topic(-1004, 8)
    for chat, thread, error, reason in [
        (1, None, errors.TelegramForbiddenError, "blocked"),
        (2, None, errors.TelegramBadRequest, "chat not found"),
        ("@nobody", None, errors.TelegramBadRequest, "chat not found"),
        (-3, None, errors.TelegramMigrateToChat, "-1003"),
        (-1004, 8, errors.TelegramBadRequest, "thread not found"),
        (-1004, 9, errors.TelegramBadRequest, "thread not found"),
    ]:
        with pytest.raises(error, match=reason):
            await bot.send_message(chat, "a", message_thread_id=thread)
    telegram.unblock(1)
    await bot.send_message(1, "a")
    await bot.send_message(-1004, "a", message_thread_id=7)
    assert [message.chat_id for message in telegram.messages()] == [1, -1004]


async def test_aiogram_reads_every_answer(telegram, bot):
    telegram.add_chat(-1009, type="channel", username="news")
    assert (await bot.get_me()).username == "calldebug_test_bot"
    assert (await bot.get_chat("@news")).id == -1009
    assert (await bot.get_chat_member(-1009, bot.id)).can_post_messages
    assert (await bot.get_chat_member(-5, 1)).status == "member"
    assert (await bot.get_webhook_info()).url == ""
    assert await bot.send_chat_action(1, "typing")
    await bot.set_my_commands([BotCommand(command="help", description="Help")])
    assert telegram.commands == [{"command": "help", "description": "Help"}]


async def test_a_wrong_token_and_an_unknown_method_are_refused(telegram, bot):
    async with connect(telegram, "1:wrong") as stranger:
        with pytest.raises(errors.TelegramUnauthorizedError):
            await stranger.get_me()
    with pytest.raises(errors.TelegramNotFound):
        await bot.send_dice(1)


async def test_people_reach_a_waiting_poll_until_it_confirms_them(telegram, bot):
    telegram.add_chat(-1009, type="channel")
    await bot.send_message(1, "a", reply_markup=keyboard({"callback_data": "go"}))
    poll = asyncio.ensure_future(bot.get_updates(timeout=30))
    await telegram.until(lambda: telegram.requests[-1].method == "getUpdates")
    telegram.say("/get 12")
    telegram.say("/help", chat=-1009)
    telegram.press(telegram.messages()[0], "Go")
    said, posted, pressed = await poll
    assert said.message.entities[0].length == 4
    assert (posted.channel_post.from_user, pressed.callback_query.data) == (None, "go")
    await bot.answer_callback_query(pressed.callback_query.id, "Done")
    assert telegram.answers[0]["text"] == "Done"
    assert len(await bot.get_updates(offset=pressed.update_id)) == 1


async def test_a_second_poll_or_a_webhook_is_a_conflict(telegram, bot):
    older = asyncio.ensure_future(bot.get_updates(timeout=30))
    await telegram.until(lambda: telegram.requests)
    assert await bot.get_updates() == []
    with pytest.raises(errors.TelegramConflictError, match="other getUpdates"):
        await older
    telegram.set_webhook("https://example.com/hook")
    with pytest.raises(errors.TelegramConflictError, match="webhook is active"):
        await bot.get_updates()


async def test_faults_strike_only_the_requests_they_name(telegram, bot):
    telegram.fail(502, "Bad Gateway", containing="page", raw_body="<html>", times=None)
    telegram.hang_up(containing="kept")
    telegram.hang_up(after_recording=False, containing="lost")
    await bot.send_message(1, "fine")
    for text, error in [
        ("page", errors.ClientDecodeError),
        ("page", errors.ClientDecodeError),
        ("kept", errors.TelegramNetworkError),
        ("lost", errors.TelegramNetworkError),
    ]:
        with pytest.raises(error):
            await bot.send_message(1, text)
    telegram.heal()
    await bot.send_message(1, "page")
    assert [message.text for message in telegram.messages()] == ["fine", "kept", "page"]
    assert [request.status for request in telegram.requests] == [200, 502, 502, None, None, 200]


async def test_a_held_chat_jams_no_other(telegram, bot):
    telegram.hold(1)
    held = asyncio.ensure_future(bot.send_message(1, "late"))
    await telegram.until(lambda: telegram.requests)
    await bot.send_message(2, "early")
    telegram.release(1)
    await held
    assert [message.text for message in telegram.messages()] == ["early", "late"]


def test_a_wait_in_vain_shows_the_messages_so_far():
    with FakeTelegram().in_thread() as telegram:
        url = f"{telegram.url}/bot{TOKEN}/sendMessage?chat_id=1&text=hello"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            assert json.load(answer)["ok"]
        with pytest.raises(AssertionError, match="hello"):
            telegram.wait_until(lambda: telegram.messages(2), timeout=0)


@pytest.mark.parametrize("kind", ["http_url", "socks_url"])
async def test_the_proxy_leads_to_its_one_server_only(telegram, kind):
    async with Proxy(telegram.url) as proxy, FakeTelegram() as other:
        async with connect(telegram, proxy=getattr(proxy, kind)) as bot:
            await bot.get_me()
        async with connect(other, proxy=getattr(proxy, kind)) as bot:
            with pytest.raises(Exception, match=r"403|not allowed"):
                await bot.get_me()
    assert (proxy.connections, proxy.refused, other.requests) == (1, 1, [])
