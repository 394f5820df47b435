"""How messages change as a chat falls behind, and change back."""

import re

import pytest
import yaml

from store.chats import destinations
from store.rows import Address
from store.write.retention import Retention, prune
from tests.support.agent_events import agent, calls, digest, end, note, start
from tests.support.stepped_bot import GROUP, PRIVATE, stepped_bot


def audible(bot):
    return [message.text for message in bot.telegram.messages() if not message.silent]


def labels(message):
    return [button["text"] for button in message.buttons]


async def test_a_quiet_chat_gets_one_full_block_at_once():
    async with stepped_bot() as bot:
        await bot.post(agent("Planner", agent="Triage", input={"input": "день"}))
        await bot.pass_time(0)
        [message] = bot.telegram.messages()
    assert message.html == (
        "🛠️ <code>Planner</code> /2\nfrom <code>Triage</code>\n\n"
        '<pre><code class="language-yaml">input: день</code></pre>'
    )
    assert message.silent


async def test_a_start_and_its_end_share_a_block_when_both_wait():
    async with stepped_bot() as bot:
        await bot.post(start(1), start(2), end(1), end(2))
        await bot.pass_time(30)
        [text] = bot.texts()
    assert text.count("✅ fs:read") == 2
    assert "🛠️" not in text
    assert "path: /src/1.py" in text


@pytest.mark.parametrize("is_resumed", [False, True])
async def test_a_pause_is_not_announced_once_the_run_has_gone_on(is_resumed):
    run = {"kind": "run", "run_id": "r", "name": "Shop", "resume_key": "thread"}
    resumed = [run | {"run_id": "next"}, run | {"run_id": "next", "kind": "digest"}]
    async with stepped_bot() as bot:
        await bot.post(run, run | {"status": "paused"}, *(resumed if is_resumed else []))
        await bot.pass_time(30)
        text = "\n".join(bot.texts())
    assert ("paused" in text, "finished" in text) == (not is_resumed, is_resumed)


async def test_an_agents_answer_comes_after_the_calls_that_it_made():
    async with stepped_bot() as bot:
        await bot.post(agent("coder", input="go"), *calls(1), agent("coder", output="gone"))
        await bot.pass_time(30)
        [text] = bot.texts()
    assert text.index("go") < text.index("fs:read") < text.index("gone")


@pytest.mark.parametrize("own", [{}, {"server": "db", "name": "other", "duration_ms": 3000}])
async def test_an_end_on_its_own_is_named_and_timed_from_its_start(own):
    async with stepped_bot() as bot:
        await bot.post(start(1, time=100))
        await bot.pass_time(10)
        await bot.post(
            {"kind": "mcp_call", "run_id": "r", "call_id": "1", "output": 1, "time": 103} | own
        )
        await bot.pass_time(10)
        assert bot.texts()[1].startswith("✅ fs:read /2 · 3")


@pytest.mark.parametrize(("chat", "limit"), [(GROUP, 4), (PRIVATE, 2)])
async def test_a_short_run_shows_every_call_in_order_with_its_digest_last(chat, limit):
    async with stepped_bot(chat) as bot:
        await bot.post(note("before"))
        await bot.pass_time(0)
        await bot.post(*calls(6, output="word " * 200), digest())
        await bot.pass_time(limit)
        texts = bot.texts()
    assert len(texts) == 4
    assert "All done." in texts[-1]
    assert all(f"path: /src/{call}.py" in "".join(texts) for call in range(6))


async def test_a_digest_overtakes_a_backlog_then_failures_then_one_summary():
    async with stepped_bot() as bot:
        failure = [start("x", "write"), end("x", "write", error="Traceback\nOSError: disk full")]
        await bot.post(*calls(150), *failure, *calls(149, first=150), digest())
        await bot.pass_time(10)
        first, second, third = bot.telegram.messages()
        assert await bot.backlog() == 0
        assert await bot.unaccounted(GROUP) == []
    assert first.text.startswith(
        "📰 release-bot finished /302 · 1 call failed\nrun /1 · 300 calls · 1 failed"
    )
    assert labels(first)[:2] == ["Steps", "Errors 1"]
    assert "path: /src/x.py" in second.text
    assert "OSError: disk full" in second.text
    assert third.text == "📦 release-bot /1 · 299 calls\n299 × fs:read"
    assert audible(bot) == [first.text]


async def test_a_modest_backlog_folds_to_a_line_per_call():
    async with stepped_bot() as bot:
        await bot.post(*calls(20, output="word " * 300))
        await bot.pass_time(1)
        [text] = bot.texts()
    assert text.splitlines()[:2] == ["📦 Run /1 · 20 calls", "✅ /2 fs:read 12ms · /src/0.py"]
    assert len(text.splitlines()) == 21


async def test_full_blocks_return_when_the_flood_is_over():
    async with stepped_bot() as bot:
        await bot.post(*calls(400))
        await bot.pass_time(10)
        await bot.post(*calls(1, first=400))
        await bot.pass_time(10)
        assert "path: /src/400.py" in bot.texts()[-1]


async def test_a_storm_of_failures_folds_and_never_rings():
    async with stepped_bot(CALL_ALERT_PROGRESS=0) as bot:
        await bot.post(*calls(300, error="no such file"))
        await bot.pass_time(30)
        [text] = bot.texts()
    assert "300 × fs:read  300 ❌" in text
    assert "❌ /301 fs:read 12ms\n      no such file" in text
    assert audible(bot) == []


async def test_a_storm_of_digests_rings_once_and_leads_to_each():
    async with stepped_bot() as bot:
        await bot.post(*(digest("word " * 600, run=f"r{n}") for n in range(200)))
        await bot.pass_time(30)
        assert (len(audible(bot)), len(bot.texts())) == (1, 2)
        assert await bot.unaccounted(GROUP) == []


async def test_a_noisy_run_leaves_a_quiet_one_its_lines():
    async with stepped_bot() as bot:
        await bot.post(*calls(2000, run="noisy"), *calls(2, name="rare", run="quiet"))
        await bot.pass_time(0)
        [text] = bot.texts()
    assert text.index("fs:rare 12ms · /src/1.py") < text.index("2,000 × fs:read")


async def test_without_polling_a_fold_carries_its_calls_as_a_file():
    async with stepped_bot(TELEGRAM_POLLING=0) as bot:
        await bot.post(*calls(200), digest())
        await bot.pass_time(10)
        first, fold = bot.telegram.messages()
    assert first.buttons == fold.buttons == []
    folded = yaml.safe_load(fold.file)["calls"]
    assert [call["input"]["path"] for call in folded] == [f"/src/{n}.py" for n in range(200)]


@pytest.mark.parametrize(
    ("settings", "has_button", "has_file"),
    [({}, True, False), ({"CALL_DEBUG": 1}, True, True), ({"TELEGRAM_POLLING": 0}, False, True)],
)
async def test_the_whole_of_a_cut_block_is_a_button_or_a_file(settings, has_button, has_file):
    rows = [{"id": n} for n in range(2000)]
    async with stepped_bot(**settings) as bot:
        await bot.post(*calls(1, output=rows))
        await bot.pass_time(30)
        messages = bot.telegram.messages()
    assert any("Full" in labels(message) for message in messages) == has_button
    files = [yaml.safe_load(message.file)["output"] for message in messages if message.file]
    assert files == [rows] * has_file


async def test_a_digest_that_does_not_fit_comes_whole_as_a_file():
    prose = "\n\n".join(f"Paragraph {n} of the answer." for n in range(600))
    async with stepped_bot() as bot:
        await bot.post(digest(prose))
        await bot.pass_time(10)
        _, whole = bot.telegram.messages()
    assert (whole.file_name, whole.file.decode(), whole.silent) == ("digest-2.md", prose, True)


async def test_links_are_buttons_and_a_bad_one_never_sinks_its_message():
    links = [
        {"label": "Trace", "url": "https://traces.example.com/1"},
        {"label": "Local", "url": "http://localhost:3000"},
        {"label": "Script", "url": "javascript:alert(1)"},
    ]
    async with stepped_bot() as bot:
        await bot.post(note("hello", links=links))
        await bot.pass_time(0)
        [message] = bot.telegram.messages()
    assert labels(message) == ["Full", "Trace"]


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        ("calls", ["✅", "❌ fs:read", "📰", "❌ release-bot", "🔔"]),
        ("runs", ["📰", "❌ release-bot", "🔔"]),
        ("errors", ["❌ fs:read", "❌ release-bot", "🔔"]),
    ],
)
async def test_each_level_gets_what_it_asks_for(level, expected):
    async with stepped_bot(CALL_LEVEL=level) as bot:
        for events in (
            [end(1)],
            [end(2, error="no")],
            [digest()],
            [digest(None, run="other", error="boom")],
            [{"kind": "attention", "input": "May I push?"}],
            [{"kind": "model_call", "run_id": "r", "usage": {"input_tokens": 5}}],
        ):
            await bot.post(*events)
            await bot.pass_time(1 if level == "runs" else 10)
        texts = bot.texts()
    assert [text[: len(opening)] for text, opening in zip(texts, expected, strict=True)] == expected
    assert audible(bot) == [text for text in texts if "fs:read" not in text]


async def test_events_stored_without_delivery_send_nothing():
    async with stepped_bot() as bot:
        await bot.post(*calls(20, output=1), digest(), query="?deliver=0")
        await bot.pass_time(2000, maintenance=True)
        assert bot.telegram.requests == []


async def test_topics_share_their_chats_budget_and_take_turns():
    async with stepped_bot(f"{GROUP}:7,{GROUP}:8") as bot:
        for second in range(60):
            await bot.post(*calls(5, first=second * 5))
            await bot.pass_time(1)
        threads = [message.thread_id for message in bot.telegram.messages()]
    assert len(threads) <= 15
    assert abs(threads.count(7) - threads.count(8)) <= 1
    assert bot.telegram.floods == 0


async def test_of_failures_that_overtake_the_latest_is_shown_whole_and_named_in_the_digest():
    async with stepped_bot(CALL_ALERT_PROGRESS=0) as bot:
        harmless = calls(30, error="not there\n" * 120)
        fatal = [start("pr", "create_pr"), end("pr", "create_pr", error="no commits\n" * 120)]
        await bot.post(*harmless, *calls(173, first=30), *fatal, digest(None, error="KeyError"))
        await bot.pass_time(10)
        first, failures, fold = bot.texts()
    assert "❌ /205 fs:create_pr" in first and "no commits" in first
    assert "path: /src/pr.py" in failures
    assert re.search(r"× fs:read  \d+ ❌", fold)


async def test_a_shared_ringing_message_opens_with_what_needs_a_person():
    async with stepped_bot() as bot:
        await bot.post(
            *(digest(run=n) for n in range(3)), digest(run="x", agent="sync", error="no")
        )
        await bot.pass_time(10)
        [message] = bot.telegram.messages()
    assert message.text.startswith("❌ sync: no")
    assert labels(message)[0] == "Steps /7"


async def test_without_polling_a_run_at_level_runs_ends_with_its_calls_as_a_file():
    async with stepped_bot(CALL_LEVEL="runs", TELEGRAM_POLLING=0) as bot:
        await bot.post(*calls(30), digest())
        await bot.pass_time(10)
        _, trace = bot.telegram.messages()
    assert (trace.file_name, trace.file.count(b"path: /src/")) == ("run-1.yaml.txt", 30)


async def test_a_folds_button_covers_what_waited_before_the_level_changed():
    async with stepped_bot() as bot:
        await bot.post(*calls(300))
        await bot.database.write(destinations.set_level, Address(str(GROUP)), "errors")
        await bot.pass_time(0)
        assert bot.telegram.messages()[0].buttons[0]["callback_data"] == "f:1:600:0:0"


async def test_an_event_pruned_while_it_is_sent_leaves_no_file_owed():
    async with stepped_bot() as bot:
        await bot.post(digest("word " * 2000))
        bot.telegram.hold(GROUP)
        await bot.dispatcher.tick()
        await bot.telegram.until(lambda: bot.telegram.requests)
        await bot.database.write(prune, Retention(days=1), bot.clock() + 2 * 86400)
        bot.telegram.release(GROUP)
        await bot.dispatcher.finish()
        assert await bot.backlog() == 0


async def test_muting_a_run_silences_what_was_already_waiting():
    async with stepped_bot() as bot:
        await bot.post(*calls(1), {"kind": "attention", "run_id": "r"}, digest())
        await bot.database.write(destinations.mute_run, Address(str(GROUP)), 1)
        await bot.pass_time(30)
        [message] = bot.telegram.messages()
    assert (message.text[0], message.silent) == ("📰", True)
