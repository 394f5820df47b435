"""What the chat shows of a run that ends badly with no exception, pauses, or is stopped."""

import json

import pytest

from formatters.telegram.failures import SCREEN_LINES, screen_lines
from store import tokens
from tests.handlers.translators.otlp import feed
from tests.support.chatting import conversation, labels, tool, turn
from tests.support.stepped_bot import PRIVATE, stepped_bot

START = {"kind": "run", "run_id": "r", "name": "shop", "input": "Refund 7"}
DIGEST = {"kind": "digest", "run_id": "r", "output": "The ord"}
PAUSE = {"kind": "run", "run_id": "r", "status": "paused", "resume_key": "thread 1"}
PAID = turn("m", "Hm.", usage={"cost_usd": 0.25})
NO_TEXT = {"gen_ai.output.messages": '[{"role":"assistant","parts":[{"type":"text"}]}]'}
COSTLY = turn("m", "Hm.", usage={"cost_usd": 11})


def owned(level="errors", **settings):
    return stepped_bot(PRIVATE, ALLOWED_USERS=PRIVATE, CALL_LEVEL=level, **settings)


@pytest.mark.parametrize(
    ("reason", "said", "words"),
    [
        ("length", "The ord" + "er is late, " * 300, "Reply cut off by the token limit"),
        ("refusal", None, "The model refused to answer"),
        ("SAFETY", None, "Reply blocked by a content filter"),
    ],
    ids=["cut", "refused", "filtered"],
)
async def test_a_bad_last_reply_is_an_issue_that_rings_at_level_errors(reason, said, words):
    async with owned() as bot:
        steps = conversation(*[("Looking.", n, "found") for n in range(9)])
        await bot.post(*steps, turn("z", said, finish_reason=reason), DIGEST | {"output": said})
        await bot.pass_time(5)
        [message] = bot.telegram.messages()
        assert message.text.startswith(f"❌ support: {words}\n") and not message.silent
        assert screen_lines(message.html) <= SCREEN_LINES and len(labels(message)) <= 4
        assert words in (await bot.ask("/issues")).text
        assert "❌ support /1" in (await bot.ask("/runs")).text


@pytest.mark.parametrize(("level", "messages"), [("runs", 1), ("errors", 0)])
async def test_an_empty_answer_says_so_and_is_neither_good_nor_an_issue(level, messages):
    async with owned(level) as bot:
        await bot.post(START, turn("z", ""), DIGEST | {"output": None})
        await bot.pass_time(5)
        first_lines = [text.split("\n")[0] for text in bot.texts()]
        assert first_lines == ["⚪ shop ended /3 · empty answer"] * messages
        assert "⚪ shop /1" in (await bot.ask("/runs")).text
        assert "shop" not in (await bot.ask("/issues")).text


@pytest.mark.parametrize(
    "turns",
    [[turn("a", "The", finish_reason="length"), turn("b", "The order")], [turn("a", "")]],
    ids=["a good reply follows", "the program has an answer of its own"],
)
async def test_a_run_that_gets_over_a_bad_reply_is_good(turns):
    async with owned() as bot:
        await bot.post(START, *turns, DIGEST)
        await bot.pass_time(5)
        assert bot.texts() == []
        assert "✅ shop /1" in (await bot.ask("/runs")).text


@pytest.mark.parametrize(
    ("stated", "words"),
    [
        ({"gen_ai.response.finish_reasons": '["length"]'}, "cut off"),
        ({"llm.finish_reason": "content_filter"}, "content filter"),
        ({"gen_ai.output.messages": '[{"role":"assistant","finish_reason":"refusal"}]'}, "refused"),
        (NO_TEXT | {"gen_ai.input.messages": '[{"role":"user","content":"Hi"}]'}, "empty"),
        (NO_TEXT | {"gen_ai.input.messages": '[{"role":"user","parts":[{"type":"text"}]}]'}, "📰"),
        ({"llm.finish_reason": "stop"}, "📰"),
    ],
)
async def test_spans_say_how_a_reply_ended(stated, words):
    async with owned("runs") as bot:
        body = feed.request(feed.span(2, 1, feed.CHAT | stated), feed.span(1, 0, feed.AGENT))
        await bot.bot.http.post(f"{bot.bot.url}/v1/traces", json=json.loads(body))
        await bot.pass_time(5)
        assert words in bot.sounds()[0].split("\n")[0]


async def test_a_finished_run_with_failed_calls_says_so_in_its_first_line():
    async with owned("runs") as bot:
        await bot.post(START, tool("a", error="no"), tool("b", error="no"), DIGEST)
        await bot.pass_time(5)
        assert bot.sounds()[0].startswith("📰 shop finished /4 · 2 calls failed\n")
        assert "⚠️ shop /1" in (await bot.ask("/runs")).text


@pytest.mark.parametrize("waits", [True, False])
async def test_a_paused_run_is_neither_lost_nor_stuck_and_resumes_as_one_run(waits):
    resumed = [START | {"resume_key": "thread 1", "input": "yes"}, tool("b"), PAID, DIGEST]
    resumed = [event | {"run_id": "later"} for event in resumed]
    paused = [START, PAID, tool("a"), PAUSE]
    async with owned("runs") as bot:
        if waits:
            await bot.post(*paused[:-1])
            await bot.alive("r")
            await bot.post(PAUSE)
            await bot.pass_time(1800, maintenance=True)
            assert bot.sounds() == []
            assert "⏸ shop /1" in (await bot.ask("/runs")).text
        await bot.post(*([] if waits else paused), *resumed)
        await bot.pass_time(5)
        [digest] = bot.sounds()
        assert "run /1 · 2 calls" in digest and "$0.50" in digest
        assert (await bot.ask("/runs")).text.count("shop /") == 1
        assert "Refund 7" in (await bot.ask("/get 1 .input")).text


@pytest.mark.parametrize("other", [{"resume_key": "thread 2"}, {"project": "another"}])
async def test_another_key_or_project_resumes_nothing(other):
    async with owned() as bot:
        await bot.post(START, PAUSE, START | {"run_id": "b", "resume_key": "thread 1"} | other)
        assert (await bot.ask("/runs")).text.count("shop /") == 2


async def heartbeat(bot, *runs, token=None, **fields):
    """The answer's list of places. With no `can_stop`, it is what a released client sends."""
    body = {"runs": list(runs) or [{"run_id": "r"}], **fields}
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with bot.bot.http.post(f"{bot.bot.url}/v1/alive", json=body, headers=headers) as answer:
        return [] if answer.status == 204 else (await answer.json())["stop"]


async def alerted(bot, **fields):
    await bot.post(START)
    await heartbeat(bot, **fields)
    await bot.post(COSTLY)
    await bot.pass_time(5)
    return bot.telegram.messages()[0]


async def stop(bot):
    await bot.press(await alerted(bot, can_stop=True), "Stop")
    assert await heartbeat(bot, can_stop=True) == []
    await bot.press(bot.telegram.messages()[-1], "Confirm")


async def test_an_alerts_stop_button_works_after_confirm_and_the_end_is_sent():
    async with owned() as bot:
        await stop(bot)
        assert labels(bot.telegram.messages()[0]) == ["Stop", "Steps", "Mute run", "More"]
        assert await heartbeat(bot, {"run_id": "x"}, {"run_id": "r"}, can_stop=True) == [1]
        assert await heartbeat(bot) == []
        await bot.post({"kind": "digest", "run_id": "r", "status": "cancelled"})
        await bot.pass_time(120, maintenance=True)
        _, end = bot.sounds()
        assert end.startswith("🚫 shop cancelled") and f"Stopped by User {PRIVATE}." in end
        await bot.post(START)  # the same id, another time
        assert await heartbeat(bot, can_stop=True) == []


async def test_a_run_that_does_not_end_is_reported_once():
    async with owned() as bot:
        await stop(bot)
        for _ in range(10):
            await heartbeat(bot, can_stop=True)
            await bot.pass_time(15, maintenance=True)
        assert [text.split("\n")[0] for text in bot.sounds()[1:]] == ["⚠️ shop /1 has not stopped"]


@pytest.mark.parametrize("fields", [{}, {"can_stop": False}])
async def test_an_agent_that_has_not_allowed_it_gets_no_button(fields):
    async with owned() as bot:
        assert "Stop" not in labels(await alerted(bot, **fields))
        assert "CALL_ALLOW_STOP=1" in (await bot.ask("/stop 1")).text
        assert "Stop" not in labels(await bot.ask("/1"))


async def test_a_projects_token_gets_only_its_own_stops():
    async with owned() as bot:
        await bot.post(START | {"project": "shop"})
        run = {"project": "shop", "run_id": "r"}
        await heartbeat(bot, run, can_stop=True)
        await bot.press(await bot.ask("/stop 1"), "Confirm")
        own, other = [await bot.database.write(tokens.add, name, 0) for name in ("shop", "blog")]
        runs = {"project": "blog", "run_id": "r"}, run
        assert await heartbeat(bot, *runs, token=own, can_stop=True) == [1]
        assert await heartbeat(bot, *runs, token=other, can_stop=True) == []
