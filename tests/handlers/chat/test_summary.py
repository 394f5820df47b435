"""/summary, on request and on a schedule."""

from formatters.telegram.failures import SCREEN_LINES, screen_lines
from store.chats import destinations
from store.rows import Address
from store.write.retention import Retention, prune
from tests.support.chatting import OWNER, chatting, listed
from tests.support.postgres import postgres_database
from tests.support.stepped_bot import GROUP, PRIVATE, stepped_bot

DAY = 86400
QUIET = "?deliver=0"


def owned():
    return stepped_bot(PRIVATE, CALL_LEVEL="errors", ALLOWED_USERS=PRIVATE)


def run(run_id, name="support", cost=1, **fields):
    spent = {"usage": {"cost_usd": cost}, "duration_ms": 4000}
    return {"kind": "digest", "run_id": run_id, "name": name, **spent, **fields}


def summaries(bot, chat=PRIVATE):
    return [text for text in bot.texts(chat) if text.startswith("📊 Summary")]


async def later(bot, seconds):
    bot.clock.now += seconds - 5
    await bot.pass_time(5)


async def test_it_sets_each_name_beside_the_period_before_and_lists_issues():
    async with owned() as bot:
        assert "\n0 runs\nbefore: 0 runs" in (await bot.ask("/summary")).text
        await bot.post(run("too old"), query=QUIET)
        await later(bot, 2 * DAY)
        await bot.post(run("a", error="No stock"), run("b", "nightly", 5), query=QUIET)
        await later(bot, 1.5 * DAY)
        unpriced = run("e", error="Timed out", usage={"input_tokens": 9}, duration_ms=10_000)
        await bot.post(run("c", cost=2), run("d", error="No stock"), unpriced, query=QUIET)
        assert (await bot.ask("/summary 1d")).text.split("\n") == [
            "📊 Summary · last 1d",
            "3 runs · 2 ❌ · $3.00+ · avg 6.0s",
            "before: 2 runs · 1 ❌ · $6.00 · avg 4.0s",
            "",
            "support",
            "3 runs · 2 ❌ · $3.00+ · avg 6.0s",
            "before: 1 run · 1 ❌ · $1.00 · avg 4.0s",
            "nightly",
            "0 runs",
            "before: 1 run · $5.00 · avg 4.0s",
            "",
            "New issues",
            "❌ support: Timed out · 1 run · /12",
            "",
            "Top older issues",
            "❌ support: No stock · 1 run · /10",
        ]
        assert "Can't sum up" in (await bot.ask("/summary soon")).text


async def test_a_period_is_not_compared_with_one_that_has_partly_expired():
    async with owned() as bot:
        await bot.post(run("a"), query=QUIET)
        await later(bot, 3 * DAY)
        await bot.post(run("b"), query=QUIET)
        assert await bot.database.write(prune, Retention(days=2), bot.clock())
        assert "before: 0 runs" in (await bot.ask("/summary 1d")).text
        text = (await bot.ask("/summary 2d")).text
        assert "have expired" in text and "was" not in text


async def test_many_long_names_and_issues_fit_one_screen():
    async with owned() as bot:
        for day, letters in enumerate(("abcdefg", "abcdefghijklmn")):
            await later(bot, 1.5 * DAY)
            for one in letters:
                own = {"project": one * 90, "error": one * 300, "duration_ms": 9e6}
                await bot.post(run(f"{day}{one}", one * 90, 123456, **own), query=QUIET)
        text = (await bot.ask("/summary 1d")).text
        assert screen_lines(text) <= SCREEN_LINES
        assert "more names" in text and text.count("of 7 · /issues") == 2


async def test_a_scheduled_one_is_silent_comes_once_and_keeps_to_the_chats_projects():
    async with owned() as bot:
        await bot.database.write(destinations.subscribe, Address(str(GROUP)), "shop", PRIVATE)
        assert "Only owners" in (await bot.ask("/summary daily", user=9, chat=GROUP)).text
        await bot.ask("/summary weekly", chat=GROUP)
        await bot.ask("/summary Daily", chat=GROUP)
        await later(bot, DAY - 60)
        secret = run("b", "loans", project="bank", error="Overdrawn")
        await bot.post(run("a", project="shop"), secret, query=QUIET)
        await bot.restart()
        assert summaries(bot, GROUP) == []
        await later(bot, 120)
        await bot.restart()
        await later(bot, 120)
        [text] = summaries(bot, GROUP)
        assert "support\n1 run" in text and "loans" not in text
        await later(bot, 3.5 * DAY)  # as after an outage
        assert len(summaries(bot, GROUP)) == 2
        await later(bot, DAY / 2)
        assert len(summaries(bot, GROUP)) == 3
        await bot.ask("/summary off", chat=GROUP)
        await later(bot, 8 * DAY)
        assert (len(summaries(bot, GROUP)), summaries(bot), bot.sounds()) == (3, [], [])


async def test_it_is_added_up_on_postgresql_too(telegram):
    with postgres_database() as url:
        async with chatting(telegram, ALLOWED_USERS=OWNER, CALL_DATABASE_URL=url) as chat:
            await chat.store(run("a"), run("b", error="No stock", user_id="ann", release="v1"))
            text = (await chat.ask("/summary")).text
            assert "support\n2 runs · 1 ❌ · $2.00 · avg 4.0s\nbefore: 0 runs" in text
            assert "No stock · 1 run · /4" in text
            assert "1 run of 1 user" in (await chat.ask("/issues")).text
            assert listed(await chat.ask("/runs release:v1")) == [3]
