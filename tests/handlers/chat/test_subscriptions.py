import asyncio
import time

import pytest

from store.chats import destinations, states
from store.rows import Address
from tests.support.chatting import GROUP, OWNER, call, chatting, labels


async def refusal_noted(chat):
    async with asyncio.timeout(10):
        while not (await chat.bot.database.read(states.load, str(OWNER))).paused:
            await asyncio.sleep(0.01)


async def test_a_subscription_brings_its_project_alone_and_outlives_a_restart(telegram):
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        assert "gets shop" in (await chat.ask("/subscribe shop")).text
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        events = call("other", project="bank"), call("ours", project="shop")
        assert "ours" in (await chat.delivered(OWNER, *events)).text
        assert "Unsubscribed" in (await chat.ask("/unsubscribe")).text
        assert await chat.bot.database.read(destinations.active) == []
    assert not any("other" in message.text for message in telegram.messages())


async def test_a_mistyped_project_is_pointed_out_but_a_group_learns_no_names(chat):
    await chat.store(call(project="shop"))
    assert "Projects so far: shop" in (await chat.ask("/subscribe shpo")).text
    in_group = await chat.ask("/subscribe shpo", chat=GROUP)
    assert "No event has come" in in_group.text
    assert "shop" not in in_group.text
    assert "No event has come" not in (await chat.ask("/subscribe shop")).text


async def test_a_topic_is_subscribed_by_itself(chat, telegram):
    telegram.add_chat(GROUP, topics={7, 8})
    assert (await chat.ask("/subscribe", chat=GROUP, thread=7)).thread_id == 7
    assert (await chat.delivered(GROUP, call())).thread_id == 7
    assert "topic is not subscribed" in (await chat.ask("/mute", chat=GROUP, thread=8)).text


async def test_a_command_in_a_lost_topic_brings_its_messages_back(chat, telegram):
    telegram.add_chat(GROUP, topics={7})
    await chat.ask("/subscribe", chat=GROUP, thread=7)
    await chat.bot.database.write(destinations.lose_topic, Address(str(GROUP), 7), time.time() + 99)
    assert (await chat.delivered(GROUP, call())).thread_id is None
    await chat.ask("/status", chat=GROUP, thread=7)
    assert (await chat.delivered(GROUP, call())).thread_id == 7


async def test_the_level_of_a_configured_chat_is_changed_by_a_button(telegram):
    async with chatting(telegram, ALLOWED_USERS=OWNER, TELEGRAM_DEBUG_CHAT_ID=OWNER) as chat:
        menu = await chat.ask("/level")
        assert labels(menu) == ["✓ calls", "runs", "errors"]
        assert labels(await chat.turn(menu, "errors")) == ["calls", "runs", "✓ errors"]
        first = await chat.delivered(OWNER, call("fine"), call("broken", error="boom"))
        assert "broken" in first.text
        assert "no level" in (await chat.ask("/level loud")).text
        assert "TELEGRAM_DEBUG_CHAT_ID" in (await chat.ask("/unsubscribe")).text


async def test_unmute_counts_what_the_mute_kept_away(chat):
    await chat.ask("/subscribe")
    assert "not muted" in (await chat.ask("/unmute")).text
    await chat.ask("/mute 30m")
    await chat.bot.post(call(), call(), call())
    assert "Muted until" in (await chat.ask("/status")).text
    assert "You missed 3 events" in (await chat.ask("/unmute")).text
    assert "later" in (await chat.delivered(OWNER, call("later"))).text


async def test_mute_reads_times_as_people_type_them_and_refuses_the_rest(chat):
    await chat.ask("/subscribe")
    typed = {"": 3600, "45": 2700, "1h30m": 5400, "2 Hours": 7200, "1,5h": 5400, "1d": 86400}
    for text, seconds in typed.items():
        await chat.ask(f"/mute {text}")
        [destination] = await chat.bot.database.read(destinations.active)
        assert destination.muted_until == pytest.approx(time.time() + seconds, abs=20)
    for text in ("soon", "0m", "-5m", "2 months", "9999d", "<b>"):
        assert "Can't mute" in (await chat.ask(f"/mute {text}")).text


async def test_status_gives_the_backlog_the_last_event_and_the_last_error(chat, telegram):
    await chat.ask("/subscribe")
    quiet = (await chat.ask("/status")).text
    assert "Backlog: none\nLast event: none yet\nLast delivery error: none" in quiet
    telegram.fail(403, "Forbidden: bot was blocked by the user", containing="search", times=None)
    await chat.bot.post(call())
    await refusal_noted(chat)
    troubled = (await chat.ask("/status")).text
    assert "Backlog: 1 event, the oldest from" in troubled
    assert "bot was blocked" in troubled
    assert "none yet" not in troubled


async def test_status_names_only_the_formatters_that_matched_nothing(telegram, tmp_path):
    file = tmp_path / "looks.py"
    file.write_text("def setup(r):\n    r.register('sea*', str).register('fs:raed_*', str)\n")
    async with chatting(telegram, TELEGRAM_DEBUG_CHAT_ID=OWNER, CALL_FORMATTERS=file) as chat:
        await chat.bot.post(call("search"), query="?deliver=0")  # as if folded: never drawn
        status = (await chat.ask("/status")).text
    assert "fs:raed_*" in status
    assert "sea*" not in status


async def test_a_burst_of_commands_takes_effect_in_order(chat, telegram):
    for text in ("/subscribe", "/level runs", "/level errors"):
        telegram.say(text)
    await telegram.until(lambda: len(telegram.messages()) == 3)
    [destination] = await chat.bot.database.read(destinations.active)
    assert destination.level == "errors"


async def test_a_subscription_follows_its_group_to_a_new_id(chat, telegram):
    await chat.ask("/subscribe", chat=-55)
    moved = {"message_id": 9, "date": 1, "migrate_to_chat_id": GROUP}
    telegram.push_update({"message": {**moved, "chat": {"id": -55, "type": "group"}}})
    await chat.ask("/help", chat=-55, user=OWNER)
    assert "search" in (await chat.delivered(GROUP, call())).text


async def test_a_channel_configured_by_name_can_ask_before_its_first_delivery(telegram):
    telegram.add_chat(GROUP, "channel", username="DebugFeed")
    async with chatting(telegram, TELEGRAM_DEBUG_CHAT_ID="@debugfeed") as chat:
        assert "Gets all projects" in (await chat.ask("/status", chat=GROUP)).text


async def test_unblocking_the_bot_resumes_delivery(chat, telegram):
    await chat.ask("/subscribe")
    telegram.block(OWNER)
    await chat.bot.post(call("kept"))
    await refusal_noted(chat)
    telegram.unblock(OWNER)
    bot = {"id": 5, "is_bot": True, "first_name": "calldebug"}
    change = {
        "chat": {"id": OWNER, "type": "private"},
        "from": {"id": OWNER, "is_bot": False, "first_name": "Ann"},
        "date": 1,
        "old_chat_member": {"status": "kicked", "user": bot, "until_date": 0},
        "new_chat_member": {"status": "member", "user": bot},
    }
    telegram.push_update({"my_chat_member": change})
    await telegram.until(lambda: len(telegram.messages()) == 2)
    assert "kept" in telegram.messages()[-1].text
