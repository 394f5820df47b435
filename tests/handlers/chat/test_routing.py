import pytest

from store.chats import destinations
from store.rows import Address
from tests.support.chatting import GROUP, OWNER, call


async def test_a_tapped_number_opens_as_get_does(chat):
    await chat.store(call(output={"rows": [7]}))
    await chat.ask("/subscribe", chat=GROUP)
    opened = (await chat.ask("/get 1")).text
    username = (await chat.bot.service._telegram.bot.me()).username
    assert (await chat.ask("/1")).text == opened
    assert (await chat.ask(f"/1@{username.upper()}", chat=GROUP)).text == opened
    assert "- 7" in (await chat.ask("/1 .output.rows")).text


@pytest.mark.parametrize("data", ["g", "g:x", "g:1:2", "g:" + "9" * 30, "?:1", "K:x", ":"])
async def test_made_up_data_does_nothing(chat, data):
    assert await chat.toast(await chat.ask("/help"), data=data) == "That button does nothing."


async def test_a_private_chat_with_topics_is_one_destination(chat):
    await chat.ask("/subscribe")
    assert (await chat.ask("/subscribe", thread=7)).thread_id == 7
    active = await chat.bot.database.read(destinations.active)
    assert [one.address for one in active] == [Address(str(OWNER))]
