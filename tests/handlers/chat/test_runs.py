import io
import time

import yaml
from PIL import Image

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


async def card_of_latest_run(chat):
    runs = await chat.ask("/runs")
    return await chat.open(runs, labels(runs)[0])


async def test_runs_pages_newest_first(chat):
    assert "No runs" in (await chat.ask("/runs")).text
    for number in range(12):
        await chat.store(START | {"run_id": number})
    page = await chat.ask("/runs")
    assert listed(page) == list(range(12, 2, -1))
    assert listed(await chat.turn(page, "Older")) == [2, 1]


async def test_a_card_is_a_snapshot_that_refreshes_in_place(chat):
    await chat.store(START, *steps(3))
    card = await card_of_latest_run(chat)
    assert "3 calls" in card.text
    await chat.store(*steps(2))
    assert "5 calls" in (await chat.turn(card, "Refresh")).text


async def test_errors_calls_and_slowest_open_beside_the_card(chat):
    await chat.store(START, *steps(300))
    card = await card_of_latest_run(chat)
    assert listed(await chat.open(card, "Errors")) == [6]
    assert listed(await chat.open(card, "Slowest"))[:2] == [8, 15]
    page = await chat.open(card, "Calls")
    assert page.text.startswith("Calls") and "of 300" in page.text
    assert listed(page)[0] == 2
    assert listed(await chat.turn(page, "166…"))[0] == 167
    assert listed(await chat.turn(page, "Last"))[-1] == 301
    assert card.edits == []


async def test_events_with_no_run_can_be_browsed_too(chat):
    await chat.store(call(), call())
    card = await card_of_latest_run(chat)
    assert listed(await chat.open(card, "Calls")) == [1, 2]
    assert "has a duration" in await chat.toast(card, "Slowest")


async def test_a_run_comes_as_a_trace_as_markdown_and_as_a_picture(chat):
    await chat.store(START, *steps(8))
    card = await card_of_latest_run(chat)
    trace = yaml.safe_load((await chat.open(card, "Trace")).file)
    assert [one["number"] for one in trace["calls"]] == list(range(1, 10))
    assert "incomplete" not in trace
    report = (await chat.open(card, "Markdown")).file.decode()
    assert report.index("boom") < report.index("step0")
    timeline = await chat.open(card, "Timeline")
    assert timeline.is_photo
    assert Image.open(io.BytesIO(timeline.file)).format == "PNG"


async def test_a_runs_number_gives_the_whole_run(chat):
    await chat.store(START, *steps(2))
    card, trace = await chat.ask("/get 1", replies=2)
    assert "2 calls" in card.text
    assert len(yaml.safe_load(trace.file)["calls"]) == 3
    assert "- step0\n- step1" in (await chat.ask("/get 1 .calls[].name")).text
    assert (await chat.ask("/get 1 as markdown")).file_name == "run-1.md"


async def test_a_run_over_the_budget_keeps_its_failures_and_names_what_it_lacks(chat, monkeypatch):
    monkeypatch.setattr(runs, "BUDGET_MB", 1)
    large = call(run_id="r", output="word " * 120_000)
    await chat.store(START, large | {"error": "boom"}, large, call(run_id="r"))
    card = await card_of_latest_run(chat)
    file = await chat.open(card, "Trace")
    trace = yaml.load(file.file, yaml.CSafeLoader)
    assert [one["number"] for one in trace["calls"]] == [1, 2, 4]
    assert "1 call (#3)" in file.text
    assert "1 call (#3)" in trace["incomplete"]
    assert b"1 call (#3)" in (await chat.open(card, "Markdown")).file


async def test_a_partly_pruned_run_says_how_many_calls_expired(chat):
    await chat.store(call(run_id="r", output="word " * 400_000), call(run_id="r"))
    await chat.bot.database.write(prune, Retention(megabytes=1), time.time())
    card = await card_of_latest_run(chat)
    for label in ("Trace", "Timeline"):
        assert "1 older call expired" in (await chat.open(card, label)).text


async def test_a_muted_run_sends_only_a_silent_digest_and_other_runs_go_on(chat):
    await chat.store(START)
    await chat.ask("/subscribe")
    card = await card_of_latest_run(chat)
    assert "Unmute run" in labels(await chat.turn(card, "Mute run"))
    assert "other" in (await chat.delivered(OWNER, *steps(1), call("other", run_id="s"))).text
    digest = await chat.delivered(OWNER, {"kind": "digest", "run_id": "r", "output": "shipped"})
    assert "shipped" in digest.text
    assert digest.silent
    await chat.toast(digest, data="u:1:0")
    assert "step0" in (await chat.delivered(OWNER, *steps(1))).text
    assert digest.edits == []
