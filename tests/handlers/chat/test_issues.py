"""/issues, with Resolve and Ignore."""

import pytest

from store.chats import destinations
from store.rows import Address
from tests.support.agent_events import digest, end
from tests.support.chatting import labels
from tests.support.stepped_bot import GROUP, PRIVATE, stepped_bot


def owned(chats=PRIVATE, level="errors"):
    return stepped_bot(chats, CALL_LEVEL=level, ALLOWED_USERS=PRIVATE)


async def fail(bot, run, **fields):
    await bot.post(digest(None, run, error=f"no order {run}", **fields))
    await bot.pass_time(5)


async def opened(bot, **where):
    message = await bot.ask("/issues", **where)
    await bot.press(message, "1")
    return message


async def test_issues_are_listed_newest_first_and_open_their_latest_examples():
    async with owned() as bot:
        assert "nothing has failed" in (await bot.ask("/issues")).text
        reads = [end(n, run=n // 4, error=f"<b>no</b> file {n}") for n in range(8)]
        await bot.post(digest(None, "d", error="boom"), *reads, query="?deliver=0")
        message = await bot.ask("/issues")
        assert message.text.splitlines()[1:5] == [
            "1. ❌ fs:read",
            "      <b>no</b> file 7",
            "      8 times in 2 runs · 0s ago",
            "2. ❌ release-bot · run",
        ]
        await bot.press(message, "1")
    examples = [line.split()[1] for line in message.text.splitlines() if " fs:read 12ms" in line]
    assert examples == ["/12", "/11", "/10", "/9", "/7"]
    assert labels(message) == ["Resolve", "Ignore", "‹ Issues"]


async def test_a_long_list_has_pages():
    async with owned() as bot:
        await bot.post(*(end(1, name, name, error="no") for name in "abcdefg"), query="?deliver=0")
        message = await bot.ask("/issues")
        await bot.press(message, "Older ›")
    assert labels(message) == ["6", "7", "‹ Newer"]


async def test_a_resolved_issue_rings_once_when_it_comes_back():
    async with owned() as bot:
        await fail(bot, 1)
        await bot.press(await opened(bot), "Resolve")
        await bot.restart()
        await fail(bot, 2)
        assert "back, 2nd time" in bot.sounds()[1]
        await fail(bot, 3)
        assert len(bot.sounds()) == 2


@pytest.mark.parametrize(("level", "blocks"), [("errors", 0), ("runs", 0), ("calls", 8)])
async def test_an_ignored_issue_is_only_counted_until_it_is_reopened(level, blocks):
    async with owned(level=level) as bot:
        await fail(bot, 1)
        await bot.press(await opened(bot), "Ignore")
        before = bot.texts()
        for run in range(2, 10):
            await fail(bot, run)
            await bot.pass_time(86400)
        assert bot.texts()[: len(before)] == before
        assert (len(bot.texts()) - len(before), len(bot.sounds())) == (blocks, 1)
        message = await opened(bot)
        assert "9 times in 9 runs" in message.text
        await bot.press(message, "Reopen")
        await fail(bot, 10)
        assert len(bot.sounds()) == 2


async def test_an_ignored_failure_of_a_tool_sends_nothing_and_is_no_lack_of_progress():
    async with owned() as bot:
        await bot.post(end("first", error="no"), query="?deliver=0")
        await bot.press(await opened(bot), "Ignore")
        await bot.post(*(end(n, input=n, error="no") for n in range(9)), end("x", error="other"))
        await bot.pass_time(5)
        _, text = bot.texts()
    assert "other" in text


async def test_a_chat_sees_its_own_projects_and_only_members_judge():
    async with owned(chats=None) as bot:
        await bot.database.write(destinations.subscribe, Address(str(GROUP)), "shop", PRIVATE)
        await bot.post(end(1, project="shop", error="no"), query="?deliver=0")
        await bot.post(end(1, project="bank", error="secret"), query="?deliver=0")
        assert "secret" not in (await bot.ask("/issues", chat=GROUP)).text
        message = await opened(bot, chat=GROUP)
        assert "Only owners" in await bot.press(message, "Ignore", user=999)
        assert "Open" in message.text
        message.set_keyboard((await opened(bot)).keyboard)
        assert "this chat can't see" in await bot.press(message, "Ignore")
