"""One card per run at level `runs`, edited in place."""

from itertools import pairwise

from store.chats import destinations
from store.rows import Address
from tests.support.agent_events import agent, calls, digest, end, note, start
from tests.support.stepped_bot import GROUP, PRIVATE, stepped_bot

RUN = {"kind": "run", "name": "release-bot", "run_id": "r"}


def at_runs(chat=PRIVATE, **settings):
    return stepped_bot(chat, CALL_LEVEL="runs", **settings)


async def card_of(*events, **settings):
    async with at_runs(**settings) as bot:
        await bot.post(*events)
        await bot.pass_time(4)
        [card] = bot.texts()
    return card


async def test_a_card_shows_the_tree_what_is_open_and_what_failed():
    card = await card_of(
        RUN,
        agent("researcher"),
        *calls(8, parent_id="researcher"),
        agent("researcher", output="found", duration_ms=123_000),
        agent("coder"),
        *calls(3, first=10, parent_id="coder"),
        {"kind": "tool_call", "name": "Bash", "run_id": "r", "call_id": "b", "parent_id": "coder"}
        | {"input": {"command": "pytest -q"}},
        agent("reviewer"),
        end("pr", "create_pr", server="github", parent_id="reviewer", error="422"),
        {"kind": "model_call", "run_id": "r", "usage": {"input_tokens": 900, "cost_usd": 0.84}},
    )
    assert card.splitlines() == [
        "⏳ release-bot /1 · 2m06s",
        "16 calls · 1 failed · 3 running",
        "900 tokens · $0.84",
        "├ ✅ researcher  8 calls  2m03s",
        "├ ⏳ coder  4 calls",
        "│   Bash pytest -q  3s…",
        "└ ⏳ reviewer  1 call  1 ❌",
        "❌ /17 github:create_pr",
        "      422",
    ]


async def test_tokens_and_cost_appear_only_if_reported():
    card = await card_of(RUN, *calls(1))
    assert "$" not in card
    assert "tokens" not in card


async def test_the_tree_is_the_same_in_any_order_of_events():
    events = [
        agent("outer", time=10),
        agent("inner", parent_id="outer", time=11),
        start(1, parent_id="inner", time=12),
        end(1, time=13),
        agent("inner", output="done", time=14),
    ]
    forwards = await card_of(*events)
    backwards = await card_of(*reversed(events), CALL_DATABASE_URL="sqlite:///other.db")
    assert forwards == backwards
    assert forwards.splitlines()[1:] == [
        "3 calls · 1 running",
        "└ ⏳ outer  2 calls",
        "     └ ✅ inner  1 call  3.0s",
    ]


async def test_loops_missing_parents_and_twins_all_get_a_line():
    card = await card_of(
        agent("a", parent_id="b"),
        agent("b", parent_id="a"),
        agent("self", parent_id="self"),
        agent("orphan", parent_id="never"),
        agent("twin", call="t1"),
        agent("twin", call="t2"),
    )
    names = [line.split("⏳ ")[1].split()[0] for line in card.splitlines()[2:]]
    assert sorted(names) == ["a", "b", "orphan", "self", "twin", "twin"]


async def test_a_large_tree_folds_and_keeps_what_is_running():
    done = [agent(f"worker{n}", output=n) for n in range(500)]
    card = await card_of(agent("boss"), *done)
    assert "⏳ boss" in card
    assert "more agents" in card
    assert len(card.splitlines()) < 16


async def test_a_run_of_300_calls_costs_two_messages_and_one_sound():
    async with at_runs(GROUP) as bot:
        await bot.post(RUN)
        for second in range(60):
            failure = {"error": "no"} if second % 12 == 9 else {}
            await bot.post(*calls(4, first=second * 5), *calls(1, second * 5 + 4, **failure))
            await bot.pass_time(1)
        await bot.post(digest())
        await bot.pass_time(600)
        card, last = bot.telegram.messages()
    assert card.text.startswith("⚠️ release-bot /1 · 1m00s\n300 calls · 5 failed\n")
    assert (card.silent, last.silent) == (True, False)
    assert min(later - edit for edit, later in pairwise(card.edits)) >= 4
    assert "Mute run" not in [button["text"] for button in card.buttons]


async def test_a_run_that_ends_within_seconds_has_no_card():
    async with at_runs() as bot:
        await bot.post(RUN, *calls(3))
        await bot.pass_time(2)
        await bot.post(digest())
        await bot.pass_time(60)
        [text] = bot.texts()
    assert text.startswith("📰")


async def test_a_deleted_card_is_posted_anew():
    async with at_runs() as bot:
        await bot.post(RUN, *calls(1))
        await bot.pass_time(5)
        bot.telegram.delete_message(bot.telegram.messages()[0])
        await bot.post(*calls(1, first=1))
        await bot.pass_time(5)
        [text] = bot.texts()
    assert "2 calls" in text


async def test_a_throttled_edit_stays_an_edit_and_a_restart_keeps_the_card():
    async with at_runs() as bot:
        await bot.post(RUN, *calls(1))
        await bot.pass_time(5)
        bot.telegram.fail(429, "Too Many Requests", method="editMessageText", retry_after=40)
        for second in range(1, 50):
            await bot.post(*calls(1, first=second))
            await bot.pass_time(1)
        await bot.restart()
        await bot.pass_time(5)
        [text] = bot.texts()
    assert "50 calls" in text
    assert bot.telegram.early_requests == 0


async def test_concurrent_runs_share_the_budget_fairly():
    async with at_runs(GROUP) as bot:
        for step in range(45):
            quiet = [event for run in "abc" for event in calls(1, first=step, run=run)]
            await bot.post(*calls(20, first=step * 20, run="noisy"), *quiet)
            await bot.pass_time(2)
        edits = [len(card.edits) for card in bot.telegram.messages()]
    assert len(edits) == 4
    assert 0 < max(edits) <= min(edits) + 1


async def test_a_silent_run_says_since_when_and_stops_being_edited():
    async with at_runs() as bot:
        await bot.post(RUN, agent("coder"), start(1, parent_id="coder"))
        await bot.pass_time(400)
        requests = len(bot.telegram.requests)
        await bot.pass_time(5000)
        assert len(bot.telegram.requests) == requests
        [text] = bot.texts()
        assert text.startswith("💤")
        assert "silent since Jan 15 08:00 UTC" in text
        assert "⏳" not in text
        await bot.post(end(1))
        await bot.pass_time(5)
        assert bot.texts()[0].startswith("⏳")


async def test_a_failed_run_ends_on_its_true_state():
    async with at_runs() as bot:
        await bot.post(RUN, start(1))
        await bot.pass_time(5)
        await bot.post(digest(None, error="boom"))
        await bot.pass_time(5)
        card, _ = bot.texts()
    assert card.startswith("❌ release-bot /1 · 5s\n1 call · 1 unfinished")


async def test_events_with_no_run_share_a_rolling_card_per_project():
    async with at_runs() as bot:
        await bot.post(*calls(2, run=None), end(1, run=None, project="shop"))
        await bot.pass_time(100)
        await bot.post(*calls(1, first=2, run=None))
        await bot.pass_time(4000)
        await bot.post(*calls(1, run=None))
        await bot.pass_time(10)
        assert sorted(bot.texts()) == [
            "📋 Outside any run\n1 call",
            "📋 Outside any run\n3 calls",
            "📋 shop\n1 call",
        ]


async def test_a_muted_run_keeps_its_card_and_ends_without_a_sound():
    async with at_runs() as bot:
        await bot.post(RUN)
        await bot.pass_time(5)
        await bot.database.write(destinations.mute_run, Address(str(PRIVATE)), 1)
        await bot.post(*calls(12, input=1), {"kind": "attention", "run_id": "r"}, digest())
        await bot.post(note("for the rolling card"), digest(run="other"))
        await bot.pass_time(10)
        messages = bot.telegram.messages()
    assert [message.text[0] for message in messages] == ["✅", "📰", "📰", "📋"]
    assert [message.silent for message in messages] == [True, False, True, True]


async def test_a_failed_run_stays_failed_when_a_digest_follows_but_not_a_later_turn():
    async with at_runs() as bot:
        await bot.post(RUN)
        await bot.pass_time(5)
        await bot.post(RUN | {"error": "boom"}, digest())
        await bot.pass_time(60)
        assert bot.texts()[0].startswith("❌")
        await bot.post(digest())
        await bot.pass_time(5)
        assert bot.texts()[0].startswith("✅")


async def test_work_after_an_early_digest_gets_a_card_and_a_stall_alert():
    async with at_runs() as bot:
        await bot.post(digest(), *calls(1))
        await bot.pass_time(60)
        assert len(bot.texts()) == 1
        await bot.post(start(9))
        await bot.pass_time(700, maintenance=True)
        _, card, alert = bot.texts()
    assert "events arrived after it ended" in card
    assert alert.startswith("⏱")


async def test_runs_that_went_silent_during_a_mute_are_counted_and_hold_up_no_live_card():
    async with at_runs(GROUP) as bot:
        await bot.database.write(destinations.mute, Address(str(GROUP)), bot.clock() + 600)
        await bot.post(*(start(1, run=run) for run in range(40)))
        await bot.pass_time(600)
        await bot.post(RUN)
        await bot.pass_time(25)
        card, notice = bot.texts()
    assert card.startswith("⏳ release-bot")
    assert notice.startswith("💤 40 runs")
