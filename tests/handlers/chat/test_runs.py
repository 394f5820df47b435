import io
import time

import pytest
import yaml
from PIL import Image

from formatters.telegram.failures import SCREEN_LINES, screen_lines
from handlers.views import runs
from store.write.retention import Retention, prune
from tests.support.chatting import OWNER, call, labels, listed

START = {"kind": "run", "run_id": "r", "name": "release", "input": "ship it"}


def steps(count):
    """Their numbers start at 2, and the fifth fails."""
    return [
        call(f"step{n}", run_id="r", duration_ms=n % 7 * 100, error="boom" if n == 4 else None)
        for n in range(count)
    ]


async def more_of_latest_run(chat):
    return await chat.open(await chat.ask("/get last"), "More")


async def test_runs_pages_newest_first(chat):
    assert "No runs" in (await chat.ask("/runs")).text
    for number in range(12):
        await chat.store(START | {"run_id": number})
    page = await chat.ask("/runs")
    assert listed(page) == list(range(12, 2, -1))
    assert listed(await chat.turn(page, "Older")) == [2, 1]


async def test_a_card_is_a_snapshot_that_refreshes_in_place(chat):
    await chat.store(START, *steps(3))
    card = await chat.ask("/1")
    assert "3 calls" in card.text
    await chat.store(*steps(2))
    assert "5 calls" in (await chat.turn(card, "Refresh")).text


async def test_errors_and_slowest_open_beside_the_card(chat):
    await chat.store(START, *steps(300))
    card = await more_of_latest_run(chat)
    assert listed(await chat.open(card, "Errors")) == [6]
    assert listed(await chat.open(card, "Slowest"))[:2] == [8, 15]
    assert card.edits == []


async def test_events_with_no_run_can_be_browsed_too(chat):
    await chat.store(call(), call())
    card = await chat.open(await chat.ask("/runs"), "📋")
    assert listed(await chat.open(card, "Steps")) == [1, 2]
    assert "has a duration" in await chat.toast(await chat.open(card, "More"), "Slowest")


async def test_a_run_comes_as_a_trace_as_markdown_and_as_a_picture(chat):
    await chat.store(START, *steps(8))
    card = await more_of_latest_run(chat)
    trace = yaml.safe_load((await chat.open(card, "Trace")).file)
    assert [one["number"] for one in trace["calls"]] == list(range(1, 10))
    assert "incomplete" not in trace
    report = (await chat.open(card, "Markdown")).file.decode()
    assert report.index("boom") < report.index("step0")
    timeline = await chat.open(card, "Timeline")
    assert timeline.is_photo
    assert Image.open(io.BytesIO(timeline.file)).format == "PNG"


async def test_a_failed_run_is_failed_in_its_good_digest_and_in_its_trace(chat):
    own = {"run_id": "r", "kind": "run"}
    spent = {"input_tokens": 1000, "output_tokens": 50, "cost_usd": 0.5}
    digest = own | {"kind": "digest", "output": "Half of it.", "usage": spent}
    await chat.store(own, own | {"error": "boom"}, digest)
    shown = (await chat.ask("/2")).text
    assert shown.startswith("❌ Run failed /2") and "Half of it." in shown
    trace = yaml.safe_load((await chat.ask("/get 1 as yaml")).text.partition("\n")[2])
    assert (trace["status"], trace["tokens"], trace["cost_usd"]) == ("error", 1050, 0.5)


async def test_a_good_digest_stays_good_when_a_later_turn_fails(chat):
    digest = {"run_id": "r", "kind": "digest", "output": "Done.", "time": time.time() - 600}
    await chat.store(digest, {"run_id": "r", "kind": "digest", "error": "boom"})
    assert (await chat.ask("/2")).text.startswith("📰 Run finished /2")


@pytest.mark.parametrize("padding", ["", "x" * 50_000], ids=["short", "long"])
async def test_a_failed_runs_message_has_the_failed_input_and_full_gives_the_run(chat, padding):
    await chat.ask("/subscribe")
    arguments = {"order_id": "ORD-48213", "note": padding}
    await chat.store(
        {"kind": "tool_call", "run_id": "r", "name": "look", "input": {"q": "ann"}, "output": 1},
        {"kind": "tool_call", "run_id": "r", "name": "refund", "input": arguments, "error": "no"},
    )
    failed = await chat.delivered(OWNER, {"kind": "digest", "run_id": "r", "error": "Gave up"})
    assert "Input of /3 refund\norder_id: ORD-48213" in failed.text
    assert screen_lines(failed.html) <= SCREEN_LINES
    whole = yaml.safe_load((await chat.open(failed, "Full")).file)
    look, refund, digest = whole["calls"]
    assert (look["name"], refund["input"], digest["error"]) == ("look", arguments, "Gave up")


async def test_a_runs_number_gives_one_screen_and_a_path_reaches_all_of_it(chat, telegram):
    await chat.store(START, *steps(2))
    card = await chat.ask("/1")
    for part in ("2 calls", "ship it", "/3 step1 → done"):
        assert part in card.text
    assert "- step0\n- step1" in (await chat.ask("/get 1 .calls[].name")).text
    assert (await chat.ask("/get 1 as markdown")).file_name == "run-1.md"
    assert len(telegram.messages()) == 3


async def test_a_run_over_the_budget_keeps_its_failures_and_names_what_it_lacks(chat, monkeypatch):
    monkeypatch.setattr(runs, "BUDGET_MB", 1)
    large = call(run_id="r", output="word " * 120_000)
    await chat.store(START, large | {"error": "boom"}, large, call(run_id="r"))
    card = await more_of_latest_run(chat)
    file = await chat.open(card, "Trace")
    trace = yaml.load(file.file, yaml.CSafeLoader)
    assert [one["number"] for one in trace["calls"]] == [1, 2, 4]
    assert "1 call (#3)" in file.text
    assert "1 call (#3)" in trace["incomplete"]
    assert b"1 call (#3)" in (await chat.open(card, "Markdown")).file


async def test_a_partly_pruned_run_says_how_many_calls_expired(chat):
    await chat.store(call(run_id="r", output="word " * 400_000), call(run_id="r"))
    await chat.bot.database.write(prune, Retention(megabytes=1), time.time())
    card = await more_of_latest_run(chat)
    for label in ("Trace", "Timeline"):
        assert "1 older call expired" in (await chat.open(card, label)).text


async def test_a_muted_run_sends_only_a_silent_digest_and_other_runs_go_on(chat):
    await chat.store(START)
    await chat.ask("/subscribe")
    card = await chat.ask("/1")
    assert "Unmute run" in labels(await chat.turn(card, "Mute run"))
    assert "other" in (await chat.delivered(OWNER, *steps(1), call("other", run_id="s"))).text
    digest = await chat.delivered(OWNER, {"kind": "digest", "run_id": "r", "output": "shipped"})
    assert "shipped" in digest.text
    assert digest.silent
    await chat.toast(digest, data="u:1:0")
    assert "step0" in (await chat.delivered(OWNER, *steps(1))).text
    assert digest.edits == []
