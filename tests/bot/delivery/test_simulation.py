"""Random traffic and faults on a fake clock, checked against the rules of delivery."""

import random
from itertools import pairwise

import pytest
from sqlalchemy import delete

from store.db.tables import outbox
from tests.support.agent_events import calls, digest, note
from tests.support.stepped_bot import GROUP, PRIVATE, stepped_bot

FAULTS = (
    lambda telegram, chat: telegram.fail(429, "Too Many Requests", chat_id=chat, retry_after=17),
    lambda telegram, chat: telegram.fail(502, "Bad Gateway", chat_id=chat, times=3),
    lambda telegram, chat: telegram.fail(400, "Bad Request: can't parse entities", chat_id=chat),
    lambda telegram, chat: telegram.fail(403, "Forbidden: bot was kicked", chat_id=chat),
    lambda telegram, chat: telegram.hang_up(True, chat_id=chat),
    lambda telegram, chat: telegram.hang_up(False, chat_id=chat),
)


def traffic(rng, step):
    run = f"run{rng.randrange(3)}-{step // 15}"
    outcome = rng.choice([{"output": "fine"}, {"output": "word " * 700}, {"error": "it broke"}])
    burst = calls(rng.choice([1, 1, 2, 8, 60]), first=step * 100, run=run, **outcome)
    return rng.choice([burst, burst, burst, [note(step)], [*burst, digest(f"digest {step}.", run)]])


def busiest_minute(times):
    return max(sum(first <= time < first + 60 for time in times) for first in times)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
async def test_whatever_happens_no_limit_is_broken_and_no_event_vanishes(seed):
    rng = random.Random(seed)
    async with stepped_bot(f"{GROUP},{PRIVATE}", TELEGRAM_POLLING=seed % 2) as bot:
        for step in range(40):
            await bot.post(*traffic(rng, step))
            if rng.random() < 0.15:
                rng.choice(FAULTS)(bot.telegram, rng.choice([GROUP, PRIVATE]))
            if rng.random() < 0.03:
                await bot.restart()
            await bot.pass_time(rng.choice([0, 0.3, 2, 9]))
        await bot.pass_time(1000)
        assert await bot.backlog() == 0
        assert await bot.unaccounted(GROUP) == await bot.unaccounted(PRIVATE) == []
    assert (bot.telegram.floods, bot.telegram.early_requests) == (0, 0)
    for message in bot.telegram.messages():
        assert message.silent or set("📰🌀🔔") & set(message.text)
    routine = [one for one in bot.telegram.messages(GROUP) if not set("📰🌀🔔") & set(one.text)]
    assert busiest_minute([one.at for one in routine]) <= 15


@pytest.mark.parametrize(("count", "polling"), [(3, 1), (200, 0)])
async def test_the_check_for_vanished_events_finds_one_that_was_dropped(count, polling):
    async with stepped_bot(TELEGRAM_POLLING=polling) as bot:
        await bot.post(*calls(count))
        with bot.database.writing() as connection:
            connection.execute(delete(outbox).where(outbox.c.number == 3))
        await bot.pass_time(60)
        assert await bot.backlog() == 0
        assert await bot.unaccounted(GROUP) == [3]


@pytest.mark.slow
@pytest.mark.parametrize(("chat", "limit"), [(GROUP, 4), (PRIVATE, 2)])
async def test_a_digest_is_on_time_at_any_moment_of_a_flood(chat, limit):
    rng = random.Random(chat)
    async with stepped_bot(chat) as bot:
        posted = {}
        for step in range(80):
            await bot.post(*calls(rng.choice([2, 25]), first=step * 100))
            if step % 13 == 12:
                posted[f"digest {step}."] = bot.clock()
                await bot.post(digest(f"digest {step}.", run=step))
            await bot.pass_time(rng.uniform(0.5, 2))
        await bot.pass_time(10)
        assert await bot.backlog() == 0
    for text, at in posted.items():
        [message] = [one for one in bot.telegram.messages() if text in one.text]
        assert message.at - at <= limit


async def test_routine_messages_in_a_group_are_evenly_spaced():
    async with stepped_bot() as bot:
        for step in range(70):
            await bot.post(note(step))
            await bot.pass_time(1)
    gaps = [later.at - one.at for one, later in pairwise(bot.telegram.messages())]
    assert 4 <= min(gaps) <= max(gaps) < 5


@pytest.mark.slow
async def test_many_chats_stay_under_the_limit_for_all_chats_together():
    chats = range(-100001, -100051, -1)
    async with stepped_bot(",".join(map(str, chats))) as bot:
        posted = bot.clock()
        await bot.post(*calls(160), digest())
        await bot.pass_time(10)
        assert await bot.backlog() == 0
    digests = [message for message in bot.telegram.messages() if not message.silent]
    assert {message.chat_id for message in digests} == set(chats)
    assert max(message.at for message in digests) - posted <= 4
    assert bot.telegram.floods == 0
