import time

from sqlalchemy import select

from handlers.chat.access import StrangerLimit
from store.chats import destinations, members
from store.db import tables
from store.write.retention import Retention, prune
from tests.support.chatting import GROUP, GUEST, OWNER, STRANGER, call, chatting, listed
from tests.support.telegram import ANONYMOUS_ADMIN, USERNAME


async def subscribed(chat):
    found = await chat.bot.database.read(destinations.active)
    return {int(one.address.chat): one.projects for one in found}


async def test_a_stranger_is_told_their_id_and_nothing_more(chat):
    await chat.store(call(output="private"))
    for text in ("/start", "/get 1", "/subscribe"):
        reply = await chat.ask(text, user=STRANGER)
        assert reply.text == "Your id is 999."
    assert await chat.toast(reply, data="g:1", user=STRANGER) == "Your id is 999."
    assert await subscribed(chat) == {}
    assert "private" in (await chat.ask("/get 1")).text


async def test_a_stranger_cannot_use_up_the_budget_but_an_owner_is_not_limited(chat, telegram):
    for _ in range(30):
        telegram.say("/start", user=STRANGER)
    for _ in range(6):
        await chat.ask("/help")
    assert len(telegram.messages(STRANGER)) == 3


def test_a_crowd_of_strangers_shares_one_allowance_that_comes_back():
    limit = StrangerLimit()
    assert sum(limit.allows(str(chat), now=0) for chat in range(500)) == 20
    assert limit.allows("501", now=61)


async def test_anyone_in_a_subscribed_group_reads_but_cannot_change(chat):
    await chat.store(call(output="visible", run_id="r"))
    await chat.ask("/subscribe", chat=GROUP)
    assert "visible" in (await chat.ask("/get 2", user=STRANGER, chat=GROUP)).text
    for text in ("/mute", "/unmute", "/level errors", "/unsubscribe", "/subscribe x", "/invite"):
        assert "Only owners" in (await chat.ask(text, user=STRANGER, chat=GROUP)).text
    menu = await chat.ask("/level", user=STRANGER, chat=GROUP)
    for data in ("V:2", "u:1:1", "D:1", "W:1", "P:0", "K:1"):
        assert "Only owners" in await chat.toast(menu, data=data, user=STRANGER)
    assert await chat.toast(menu, "errors", user=OWNER) == "Level: errors"
    assert (await chat.ask("/get 2", user=STRANGER)).text == "Your id is 999."


async def test_an_owner_cannot_show_payloads_to_a_group_that_is_not_subscribed(chat):
    await chat.store(call(output="private"))
    reply = await chat.ask("/get 1", chat=GROUP)
    assert "not subscribed" in reply.text
    assert "not subscribed" in await chat.toast(reply, data="y:1")


async def test_a_foreign_number_is_answered_like_one_that_expired_or_never_was(chat):
    await chat.store(call(project="bank"))
    await chat.bot.database.write(prune, Retention(days=1), time.time() + 2 * 86400)
    await chat.store(call(project="bank"), call("ours", project="shop"))
    await chat.ask("/subscribe shop", chat=GROUP)
    replies = [await chat.ask(f"/get {number}", chat=GROUP) for number in (1, 2, 9)]
    assert len({reply.text[2:] for reply in replies}) == 1
    assert "ours" in (await chat.ask("/get 3", chat=GROUP)).text
    assert "/1 has expired" in (await chat.ask("/get 1")).text
    assert (await chat.ask("/get 9")).text == "There is no /9: the last number is 3."


async def test_no_command_or_forged_button_reaches_another_project(chat, telegram):
    await chat.store(call("vault", project="bank", run_id="r", error="vault locked", duration_ms=5))
    anchor = await chat.ask("/subscribe shop", chat=GROUP)
    forged = "g:2 y:2 i:2 c:1 C:1 e:1:0 l:1:0 L:1:0 s:1:0 t:1 r:1 m:1 u:1:1 f:0:99:0:0 F:0:99:1:0"
    for data in forged.split():
        assert "not shown here" in await chat.toast(anchor, data=data), data
    for data in ("", "g", "g:x", "g:2:2", "z:1", "g:" + "9" * 40):
        assert await chat.toast(anchor, data=data) == "That button does nothing."
    for text in ("/runs", "/errors", "/find ault", "/get 1", "/get 1 as markdown", "/get 2 .error"):
        reply = await chat.ask(text, chat=GROUP)
        assert "vault" not in reply.text
        assert not reply.buttons
        assert reply.file is None
    assert "Last event: none yet" in (await chat.ask("/status", chat=GROUP)).text
    assert listed(await chat.ask("/errors")) == [2]


async def test_an_invite_works_once_and_for_its_project_only(chat):
    await chat.store(call("ours", project="shop"), call("theirs", project="bank"))
    start = await chat.invitation("shop")
    with chat.bot.database.reading() as connection:
        assert start.split()[1] not in str(connection.execute(select(tables.invites)).all())
    assert "this chat gets shop" in (await chat.ask(start, user=GUEST)).text
    assert "has been used" in (await chat.ask(start, user=STRANGER)).text
    assert "ours" in (await chat.ask("/get 1", user=GUEST)).text
    assert "theirs" not in (await chat.ask("/get 2", user=GUEST)).text
    assert "invited to shop only" in (await chat.ask("/subscribe bank", user=GUEST)).text
    assert "Only an owner" in (await chat.ask("/invite", user=GUEST)).text
    await chat.ask("/subscribe", user=GUEST, chat=GROUP)
    assert await subscribed(chat) == {GUEST: {"shop"}, GROUP: {"shop"}}


async def test_an_invite_expires(telegram):
    ahead = [0]
    async with chatting(
        telegram, ALLOWED_USERS=OWNER, clock=lambda: time.time() + ahead[0]
    ) as chat:
        first, second = await chat.invitation(), await chat.invitation()
        for hours, start, outcome in (
            (23, first, "You now have access"),
            (25, second, "has expired"),
        ):
            ahead[0] = hours * 3600
            assert outcome in (await chat.ask(start, user=hours, date=time.time() + ahead[0])).text


async def test_an_invite_is_neither_made_in_a_group_nor_used_up_by_its_owner(chat):
    assert "private chat" in (await chat.ask("/invite", chat=GROUP)).text
    start = await chat.invitation()
    assert "still good" in (await chat.ask(start)).text
    assert "You now have access" in (await chat.ask(start, user=GUEST)).text


async def test_a_guest_cannot_silence_projects_that_they_were_not_invited_to(chat):
    await chat.join("shop")
    await chat.ask("/subscribe bank", chat=GROUP)
    await chat.ask("/subscribe shop", user=GUEST, chat=GROUP)
    assert "weren't invited" in (await chat.ask("/mute", user=GUEST, chat=GROUP)).text
    assert "still gets bank" in (await chat.ask("/unsubscribe", user=GUEST, chat=GROUP)).text
    assert "Muted" in (await chat.ask("/mute", user=GUEST)).text


async def test_revoking_ends_the_guests_subscriptions_and_no_others(chat):
    await chat.join()
    await chat.ask("/subscribe shop", chat=GROUP)
    for project in ("shop", "bank"):
        await chat.ask(f"/subscribe {project}", user=GUEST, chat=GROUP)
    unused = await chat.invitation()
    people = await chat.ask("/invite list")
    assert "User 2" in people.text
    assert "ended their 2 subscriptions" in (await chat.turn(people, "Revoke 2")).text
    await chat.turn(people, "Revoke link")
    assert await subscribed(chat) == {GROUP: {"shop"}}
    assert (await chat.ask("/runs", user=GUEST)).text == "Your id is 2."
    assert "has expired" in (await chat.ask(unused, user=GUEST)).text
    assert "yourself" in (await chat.ask("/invite revoke 1")).text


async def test_an_anonymous_change_waits_for_a_known_presser(telegram):
    async with chatting(telegram, ALLOWED_USERS=f"{OWNER},{ANONYMOUS_ADMIN}") as chat:
        question = await chat.ask("/subscribe", chat=GROUP, anonymous=True)
        assert await chat.toast(question, "Confirm", user=STRANGER) == "Your id is 999."
        assert await subscribed(chat) == {}
        data = question.buttons[0]["callback_data"]
        assert "expired" in await chat.toast(await chat.ask("/help"), data=data)
        assert "gets all projects" in (await chat.turn(question, "Confirm")).text
        assert "expired" in await chat.toast(question, data=data)
        assert "Backlog" in (await chat.ask("/status", chat=GROUP, anonymous=True)).text


async def test_a_channel_subscribes_by_a_press(chat, telegram):
    telegram.add_chat(GROUP, "channel")
    await chat.turn(await chat.ask("/subscribe shop", chat=GROUP), "Confirm")
    assert "search" in (await chat.delivered(GROUP, call(project="shop"))).text


async def test_a_change_from_before_downtime_is_left_but_a_question_is_answered(chat):
    assert "offline" in (await chat.ask("/subscribe", date=time.time() - 330)).text
    assert "Last event" in (await chat.ask("/status", date=time.time() - 330)).text
    assert await subscribed(chat) == {}
    await chat.ask("/subscribe", date=time.time() - 270)
    assert await subscribed(chat) == {OWNER: {""}}


async def test_a_group_is_answered_only_for_our_own_commands(chat, telegram):
    for text in ("/subscribe@other_bot", "/weather", "12", "hello /subscribe"):
        telegram.say(text, chat=GROUP)
    forwarded = {
        "message_id": 77,
        "date": int(time.time()),
        "chat": {"id": GROUP, "type": "supergroup"},
        "from": {"id": OWNER, "is_bot": False, "first_name": "Ann"},
        "forward_origin": {"type": "hidden_user", "date": 1, "sender_user_name": "Eve"},
        "text": "/subscribe",
    }
    telegram.push_update({"message": forwarded})
    assert "not subscribed" in (await chat.ask(f"/Status@{USERNAME.upper()}", chat=GROUP)).text
    assert "/help" in (await chat.ask("/weather")).text
    assert len(telegram.messages(GROUP)) == 1


async def test_access_ends_with_a_removed_owner_and_returns_with_them(telegram):
    leaver, other_group = 7, GROUP - 1
    async with chatting(telegram, ALLOWED_USERS=f"{OWNER},{leaver}") as chat:
        await chat.ask("/subscribe", user=leaver)
        await chat.ask("/subscribe", user=leaver, chat=GROUP)
        await chat.ask("/subscribe", chat=other_group)
        await chat.join("shop")
        before, kept_link = await subscribed(chat), await chat.invitation()
        link = (await chat.ask("/invite", user=leaver)).text.split("?start=")[1].split()[0]
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        assert await subscribed(chat) == {other_group: {""}, GUEST: {"shop"}}
        await chat.delivered(other_group, call(output="private"))
        for place in (leaver, GROUP):
            reply = await chat.ask("/find private", user=leaver, chat=place)
            assert reply.text == "Your id is 7."
            assert not any("private" in one.text for one in telegram.messages(place))
        assert "expired" in (await chat.ask(f"/start {link}", user=STRANGER)).text
        assert "You now have access" in (await chat.ask(kept_link, user=8)).text
    async with chatting(telegram, ALLOWED_USERS=f"{OWNER},{leaver}") as chat:
        assert await subscribed(chat) == before | {8: {""}}


async def test_a_removed_owner_loses_the_chat_that_init_configured(telegram):
    leaver, reader = 7, 8
    chats = {"TELEGRAM_DEBUG_CHAT_ID": f"{OWNER},{leaver},{reader}"}

    async def who_gets(text, owners):
        async with chatting(telegram, ALLOWED_USERS=owners, **chats) as chat:
            await chat.delivered(reader, call(output=text))
            found = await chat.ask(f"/find {text}", user=leaver)
            status = await chat.ask("/status")
        got = any(text in one.text for one in telegram.messages(leaver))
        return got, found.text == "Your id is 7.", "Chat 7 gets nothing" in status.text

    assert await who_gets("before", f"{OWNER},{leaver}") == (True, False, False)
    assert await who_gets("meanwhile", OWNER) == (False, True, True)
    assert (await who_gets("again", f"{OWNER},{leaver}"))[:2] == (True, False)


async def test_a_guest_keeps_only_the_projects_that_a_present_owner_gave(telegram):
    leaver = 7
    async with chatting(telegram, ALLOWED_USERS=f"{OWNER},{leaver}") as chat:
        await chat.join("shop")
        for guest in (GUEST, 8):
            link = await chat.ask("/invite bank", user=leaver)
            await chat.ask(f"/start {link.text.split('?start=')[1].split()[0]}", user=guest)
        await chat.ask("/subscribe bank", user=8, chat=GROUP)
        before = await subscribed(chat)
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        assert await subscribed(chat) == {GUEST: {"shop"}}
        assert (await chat.ask("/subscribe bank", user=8)).text == "Your id is 8."
        assert "invited to shop only" in (await chat.ask("/subscribe bank", user=GUEST)).text
    async with chatting(telegram, ALLOWED_USERS=f"{OWNER},{leaver}") as chat:
        assert await subscribed(chat) == before


async def test_revoking_an_owner_who_came_by_a_link_ends_their_guests_access(chat):
    await chat.ask("/help")  # a start withdraws such links
    code = await chat.bot.database.write(
        lambda connection: members.invite(connection, "", None, time.time() + 60, makes_owner=True)
    )
    await chat.ask(f"/start {code}", user=7)
    link = await chat.ask("/invite", user=7)
    await chat.ask(f"/start {link.text.split('?start=')[1].split()[0]}", user=GUEST)
    await chat.ask("/invite revoke 7")
    assert await subscribed(chat) == {}
    assert (await chat.ask("/runs", user=GUEST)).text == f"Your id is {GUEST}."


async def test_only_an_owner_lists_and_removes_any_chat(telegram):
    async with chatting(telegram, ALLOWED_USERS=OWNER, TELEGRAM_DEBUG_CHAT_ID=5) as chat:
        await chat.join("shop")
        await chat.ask("/subscribe shop", user=GUEST, chat=GROUP)
        refusal = await chat.ask("/chats", user=GUEST)
        assert "Only an owner" in refusal.text
        assert "Only an owner" in await chat.toast(refusal, data=f"Y:{GROUP}:0", user=GUEST)
        assert "private chat" in (await chat.ask("/chats", chat=GROUP)).text
        listing = await chat.ask("/chats")
        assert f"{GROUP} · shop · added by {GUEST}" in listing.text
        assert [one["text"] for one in listing.buttons] == [f"Remove {GROUP}", f"Remove {GUEST}"]
        await chat.turn(listing, f"Remove {GROUP}")
        assert await subscribed(chat) == {5: set(), GUEST: {"shop"}}
