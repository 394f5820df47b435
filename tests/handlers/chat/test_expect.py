"""/expect: a job that should have run."""

import pytest

from store.chats import destinations, states
from store.rows import Address
from tests.support.agent_events import digest, start
from tests.support.postgres import postgres_database
from tests.support.stepped_bot import GROUP, PRIVATE, SteppedBot, stepped_bot

HOUR = 3600
RUN = {"kind": "run", "name": "nightly report", "run_id": "r"}


def owned(chats=PRIVATE, **settings):
    return stepped_bot(chats, CALL_LEVEL="errors", ALLOWED_USERS=PRIVATE, **settings)


async def later(bot, seconds):
    bot.clock.now += seconds - 5
    await bot.pass_time(5, maintenance=True)


async def test_a_job_that_does_not_start_rings_once_and_is_back_without_a_sound():
    async with owned() as bot:
        await bot.ask("/expect nightly report every 10h")
        await later(bot, 5 * HOUR)
        await bot.post(RUN)
        await bot.restart()
        await later(bot, 11 * HOUR - 10)
        assert bot.sounds() == []
        await later(bot, 20)
        await bot.restart()
        await later(bot, 50 * HOUR)
        [alert] = bot.sounds()
        assert alert.startswith("⏰ nightly report has not run\nexpected every 10h, last started")
        assert "overdue" in (await bot.ask("/expect")).text
        await bot.post(RUN)
        await later(bot, 10)
        assert bot.texts()[-1].startswith("▶️ nightly report is back")
        assert len(bot.sounds()) == 1
        await later(bot, 12 * HOUR)
        assert len(bot.sounds()) == 2


async def test_a_short_period_has_a_minute_of_grace():
    async with owned() as bot:
        await bot.ask("/expect job every 1m")
        await later(bot, 115)
        assert bot.sounds() == []
        await later(bot, 10)
        assert "not started since /expect" in bot.sounds()[0]


@pytest.mark.parametrize(
    ("event", "query", "counts"),
    [
        (start(1, agent="job"), "", True),
        (digest(agent="job"), "", True),
        (digest(run=None, agent="job"), "", True),
        (digest(agent="job"), "?late=1", True),
        (digest(agent="job", time=1_700_000_000), "?late=1", False),
        (digest(agent="another"), "", False),
        (digest(agent="job", project="bank"), "", False),
    ],
)
async def test_any_new_run_of_the_name_counts_if_it_is_recent_and_of_the_chats_projects(
    event, query, counts
):
    async with owned(None, CALL_ALERT_STALL_SECONDS=0) as bot:
        await bot.database.write(destinations.subscribe, Address(str(PRIVATE)), "default", PRIVATE)
        await bot.ask("/expect job every hour")
        await later(bot, HOUR / 2)
        await bot.post(event, query=query)
        await later(bot, HOUR)
        assert any("has not run" in text for text in bot.sounds()) != counts


async def test_a_job_that_ran_while_the_bot_was_down_has_time_to_arrive():
    async with owned() as bot:
        await bot.ask("/expect job every 1h")
        bot.clock.now += 2 * HOUR
        await bot.restart()
        await later(bot, 20)
        await bot.post(digest(agent="job", time=bot.clock() - 600), query="?late=1")
        await later(bot, 120)
        assert len(bot.texts()) == 1


async def test_it_is_listed_turned_off_and_told_of_mistakes():
    async with owned() as bot:
        await bot.post(RUN)
        assert "The latest: nightly report" in (await bot.ask("/expect nighty every 1d")).text
        assert "every 1d, not started since /expect" in (await bot.ask("/expect")).text
        assert "NAME every 1d" in (await bot.ask("/expect nighty")).text
        assert "give a time such as" in (await bot.ask("/expect x every blue moon")).text
        assert "is not expected here" in (await bot.ask("/expect other off")).text
        await bot.ask("/expect nighty off")
        await later(bot, 100 * HOUR)
        assert bot.sounds() == []


async def test_only_members_expect_and_it_follows_a_group_that_moves():
    async with owned(GROUP) as bot:
        assert "Only owners" in (await bot.ask("/expect a every 1h", chat=GROUP, user=999)).text
        await bot.ask("/expect b every 1h", chat=GROUP)
        await bot.database.write(states.move, str(GROUP), "-100777")
        await later(bot, 2 * HOUR)
        assert [text[:3] for text in bot.sounds(-100777)] == ["⏰ b"]


@pytest.mark.slow
async def test_a_start_or_a_sign_that_another_replica_took_counts(monkeypatch):
    monkeypatch.setattr("bot.leadership.Leadership.is_held", lambda _: True)
    with postgres_database() as url:
        async with owned(CALL_DATABASE_URL=url) as bot:
            other = SteppedBot(bot.telegram, bot.clock)
            await other.restart(
                TELEGRAM_DEBUG_CHAT_ID=PRIVATE, CALL_DATABASE_URL=url, CALL_LEVEL="errors"
            )
            await bot.ask("/expect nightly report every 1m")
            await later(bot, 100)
            await other.post(RUN)
            await other.alive("r")
            await other.stop()
            await later(bot, 50)
            assert bot.sounds() == []
            await later(bot, 80)
            assert sorted(text[0] for text in bot.sounds()) == ["⏰", "📵"]
