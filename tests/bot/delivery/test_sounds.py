"""A sound means news: each rule, with the twin that it must leave alone."""

import pytest

from benchmarks.sounds import service
from tests.support.agent_events import calls, digest, note, start
from tests.support.chatting import labels
from tests.support.stepped_bot import GROUP, PRIVATE, stepped_bot

DAY = 86400
LEVELS = ("calls", "runs", "errors")


def at(level, chat=PRIVATE, **settings):
    return stepped_bot(chat, CALL_LEVEL=level, ALLOWED_USERS=PRIVATE, **settings)


def failed(run, error=None, **fields):
    return digest(None, run, error=error or f"no order {run}", **fields)


def word(number):
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


async def each(bot, events, gap=5, **how):
    for event in events:
        await bot.post(event, **how)
        await bot.pass_time(gap)


@pytest.mark.parametrize("level", LEVELS)
async def test_a_new_issue_rings_and_its_repeats_do_not_until_the_tenth(level):
    async with at(level) as bot:
        await each(bot, map(failed, range(1, 5)))
        await bot.restart()
        await each(bot, map(failed, range(5, 8)))
        failures = [text for text in bot.texts() if text.startswith("❌")]
        assert len(failures) == (7 if level == "calls" else 1)
        assert "no order 7" in failures[-1]
        assert "7th time" in failures[-1]
        assert len(bot.sounds()) == 1
        await each(bot, [failed(8), failed(9, "disk full"), failed(10)])
        assert len(bot.sounds()) == 2
        await each(bot, [failed(11)])
        assert "10th time" in bot.sounds()[2]


async def test_the_hundredth_and_the_thousandth_ring_and_stored_events_count():
    async with at("errors") as bot:
        await bot.post(*map(failed, range(1, 99)), query="?deliver=0")
        await each(bot, [failed(99)])
        assert (len(bot.texts()), bot.sounds()) == (1, [])
        await each(bot, [failed(100)])
        await bot.post(*map(failed, range(101, 1000)), query="?deliver=0")
        await each(bot, [failed(1000)])
        assert ["100th time" in text for text in bot.sounds()] == [True, False]
        assert "1,000th time" in bot.sounds()[1]


@pytest.mark.parametrize(("pause", "sounds"), [(DAY - 3600, 1), (DAY - 60, 2), (DAY + 60, 2)])
async def test_an_issue_not_seen_for_a_day_rings_again(pause, sounds):
    async with at("errors") as bot:
        await each(bot, [failed(1), failed(2)], gap=pause)
        assert len(bot.sounds()) == sounds


async def test_a_run_that_fails_twice_over_is_counted_once_but_not_one_that_is_tried_again():
    ending = {"kind": "run", "name": "release-bot", "run_id": "r", "error": "boom"}
    async with at("errors") as bot:
        await bot.post(ending, failed("r", "boom"))
        await bot.pass_time(60)
        assert len(bot.sounds()) == 1
        assert "1 time in 1 run" in (await bot.ask("/issues")).text
        await bot.post(ending)
        assert "2 times in 1 run" in (await bot.ask("/issues")).text


async def test_a_deleted_message_of_repeats_is_posted_anew_without_a_sound():
    async with at("errors") as bot:
        await each(bot, [failed(1)])
        bot.telegram.delete_message(bot.telegram.messages()[0])
        await each(bot, [failed(2), failed(3)])
        [message] = bot.telegram.messages()
    assert message.silent
    assert "3 times in 3 runs" in message.text
    assert (len(message.keyboard), labels(message)[0]) == (1, "Issue")


async def test_failures_that_are_all_different_ring_within_a_limit_and_leave_others_theirs():
    async with at("errors") as bot:
        await each(bot, (failed(n, f"bad {word(n)}") for n in range(15)))
        assert (len(bot.sounds()), len(bot.texts())) == (10, 15)
        await each(bot, (failed(f"o{n}", agent=word(n)) for n in range(25)))
        assert len(bot.sounds()) == 30
        assert "10 new, but over the hourly limit" in (await bot.ask("/status")).text
        await bot.pass_time(3600)
        await each(bot, [failed("later", "something else")])
        assert len(bot.sounds()) == 31


async def test_good_digests_ring_three_times_a_minute():
    async with at("runs") as bot:
        await each(bot, (digest(run=n, agent=word(n)) for n in range(14)))
        assert [not one.silent for one in bot.telegram.messages()] == [
            n % 12 < 3 for n in range(14)
        ]


@pytest.mark.parametrize("level", ["calls", "runs"])
async def test_an_agent_that_runs_now_and_then_rings_every_time(level):
    async with at(level) as bot:
        await each(bot, (digest(run=n) for n in range(15)), gap=70)
        assert len(bot.sounds()) == len(bot.texts()) == 15


async def test_the_turns_of_one_conversation_are_one_run_and_never_busy():
    async with at("runs") as bot:
        await each(bot, [digest()] * 15, gap=25)
        assert len(bot.sounds()) == 15


async def test_a_busy_name_keeps_its_blocks_at_level_calls_but_not_its_sounds():
    async with at("calls") as bot:
        await each(bot, (digest(run=n) for n in range(15)), gap=25)
        assert (len(bot.sounds()), len(bot.texts())) == (9, 15)
        await each(bot, [digest(run="x", agent="rare")], gap=700)
        await each(bot, [digest(run="calm again")])
        assert len(bot.sounds()) == 11


async def test_a_busy_name_has_one_rolling_card_in_place_of_cards_and_digests():
    async with at("runs") as bot:
        await each(bot, (digest(run=n) for n in range(10)))
        before = len(bot.texts())
        for run in range(10, 14):
            await each(bot, [start(1, run=run, agent="release-bot"), digest(run=run)])
        await bot.restart()
        await each(bot, [failed("bad", "boom")])
        card, failure = bot.texts()[before - 1 :]
        assert card.splitlines()[:2] == ["📊 release-bot", "15 runs · 1 failed"]
        assert failure == bot.sounds()[-1]
        assert "5 from agents that run often" in (await bot.ask("/status")).text


@pytest.mark.slow
@pytest.mark.parametrize("chat", [PRIVATE, GROUP])
@pytest.mark.parametrize(("level", "sounds", "messages"), [("runs", 5, 16), ("errors", 2, 2)])
async def test_a_service_of_200_runs_in_40_seconds(chat, level, sounds, messages):
    figures = await service(chat, level)
    assert 2 <= figures.sounds <= sounds
    assert figures.messages <= messages
    assert figures.longest_wait <= 4


async def test_a_backlog_of_late_events_rings_once_for_its_bad_news():
    async with at("runs") as bot:
        old = bot.clock() - 3600
        await bot.post(digest(run=0, time=old), failed(1, "boom", time=old), query="?late=1")
        later = [failed(2, "bang"), {"kind": "attention"}, digest(run=3), start(1, run="dead")]
        await each(bot, later, query="?late=1")
        await bot.pass_time(900, maintenance=True)
        [sound] = bot.sounds()
        assert "boom" in sound
        assert any("bang" in text for text in bot.texts())
        await each(bot, [failed(4, "of another outage")], query="?late=1")
        await each(bot, [failed(5, "live")])
        assert len(bot.sounds()) == 3


async def test_an_agent_that_waits_for_a_person_rings_in_every_run():
    async with at("errors") as bot:
        await each(bot, ({"kind": "attention", "name": "approve", "run_id": n} for n in range(5)))
        assert len(bot.sounds()) == 5


async def test_steady_digests_starve_neither_a_card_nor_a_reply():
    async with at("runs", GROUP) as bot:
        for step in range(45):
            await bot.post(digest(run=step, agent=word(step)), *calls(1, first=step, run="long"))
            await bot.pass_time(2)
        [card] = [one for one in bot.telegram.messages() if one.text.startswith("⏳")]
        assert len(card.edits) >= 5
        assert bot.clock() - card.edits[-1] < 20
        await bot.post(digest(run="one more"))
        asked = bot.clock()
        assert (await bot.ask("/status", chat=GROUP, holding="Backlog")).at - asked <= 8
    assert bot.telegram.floods == 0


async def test_the_thirtieth_message_of_a_run_offers_level_runs():
    offer = "Too many? Switch to level runs"
    async with at("calls") as bot:
        await each(bot, (note(n, run_id="r") for n in range(20)), gap=1)
        await bot.restart()
        await each(bot, (note(n, run_id="r" if n % 2 else "other") for n in range(24)), gap=1)
        messages = bot.telegram.messages()
        assert [place for place, one in enumerate(messages) if offer in labels(one)] == [39]
        assert await bot.press(messages[39], offer) == "Level: runs"
        assert messages[39].edits == []
        await each(bot, calls(1))
        assert bot.texts()[-1].startswith("⏳")
