import json
import threading

import pytest

from handlers.views.messages import DeliveryButton, Folded, button
from store.read import search
from tests.support.chatting import GROUP, OWNER, call, chatting, labels, listed, turn


async def test_errors_lists_failures_newest_first_and_pages_in_place(chat, telegram):
    assert "No failures" in (await chat.ask("/errors")).text
    await chat.store(*(call(error=f"cause {n}" if n % 2 else None) for n in range(1, 26)))
    page = await chat.ask("/errors")
    assert listed(page) == list(range(25, 5, -2))
    assert listed(await chat.turn(page, "Older")) == [5, 3, 1]
    assert "Older ›" not in labels(page)
    assert "cause 3" in (await chat.open(page, data="g:3")).text
    assert listed(await chat.turn(page, "Newest"))[0] == 25


async def test_errors_of_several_projects_come_in_one_order(chat):
    await chat.store(*(call(project="abc"[n % 3], error="x") for n in range(6)))
    await chat.ask("/subscribe a")
    await chat.ask("/subscribe b")
    assert listed(await chat.ask("/errors")) == [5, 4, 2, 1]


async def test_a_fold_pages_through_its_calls_and_is_never_overwritten(chat, telegram):
    await chat.ask("/subscribe")
    fold = await chat.delivered(OWNER, *(call(f"tool{n}") for n in range(200)))
    text = fold.text
    page = await chat.open(fold, data=fold.buttons[0]["callback_data"])
    assert "1–15 of 200" in page.text
    seen = listed(page)
    while "Next ›" in labels(page):
        seen += listed(await chat.turn(page, "Next"))
    assert seen == list(range(1, 201))
    await chat.open(fold, data="F:1:200:0:0")
    assert (fold.text, fold.edits) == (text, [])


async def test_a_fold_lists_only_its_range_and_its_kind(chat):
    await chat.store(call(error="x"), call(), call(error="x"), {"kind": "digest"}, call(error="x"))
    anchor = await chat.ask("/help")
    expected = {Folded.EVERYTHING: [2, 3, 4], Folded.FAILURES: [3], Folded.DIGESTS_AND_ALERTS: [4]}
    for which, numbers in expected.items():
        data = button("", DeliveryButton.FOLD, 2, 4, which, 0).data
        assert listed(await chat.open(anchor, data=data)) == numbers


async def test_find_looks_in_names_and_payloads_however_json_spells_them(chat):
    await chat.store(
        call("read_file", server="fs"),
        call(input={"city": "МОСКВА"}),
        call(output=json.dumps({"city": "Москва"})),
        call(error='said "no" in C:\\temp at 100%'),
        call(output={"order_id": 48213}),
    )
    wanted = {
        "FS:read": [1],
        "москва": [3, 2],
        '"no" in c:\\temp': [4],
        "%": [4],
        "48213": [5],
        "order_id": [5],
        "tool_call": [],
        "<b>": [],
        "👩‍💻": [],
    }
    for text, numbers in wanted.items():
        reply = await chat.ask(f"/find {text}")
        assert listed(reply) == numbers, text
        assert "the oldest stored event" in reply.text
    assert "/find timeout" in (await chat.ask("/find")).text


async def test_find_offers_older_matches_also_after_a_restart(telegram):
    text = "длинный текст " * 8 + "конец"
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        await chat.store(*[call(output=text)] * 12)
        page = await chat.ask(f"/find {text}")
        assert listed(page) == list(range(12, 2, -1))
    async with chatting(telegram, ALLOWED_USERS=OWNER) as chat:
        elsewhere = await chat.ask("/subscribe", chat=GROUP)
        assert "expired" in await chat.toast(elsewhere, data=page.buttons[-1]["callback_data"])
        assert listed(await chat.turn(page, "Older")) == [2, 1]


async def test_find_stops_when_its_time_is_up_and_says_how_far_it_got(chat, monkeypatch):
    await chat.store(call(output="needle"), call())
    monkeypatch.setattr(search, "SCAN_SECONDS", 0)
    page = await chat.ask("/find needle")
    assert "more to search.\nSearched back to" in page.text and "No match" not in page.text
    assert listed(await chat.turn(page, "Older")) == [1]


@pytest.mark.slow
async def test_find_reaches_the_oldest_of_ten_thousand_events(chat):
    await chat.store(call(output="needle"))
    for batch in range(10):
        turns = [turn(f"m{batch}-{n}", "ok " * 50, told=f"ask {n}") for n in range(500)]
        await chat.store(*turns, *[call(output="hay " * 200)] * 500)
    page = await chat.ask("/find needle")
    assert listed(page) == [1] and "Searched back to the oldest stored event." in page.text


async def test_slow_searches_hold_up_nothing_else_and_are_bounded(chat, telegram, monkeypatch):
    release, scan = threading.Event(), search.Search.everywhere
    monkeypatch.setattr(search.Search, "everywhere", lambda *args: release.wait(20) and scan(*args))
    try:
        for _ in range(6):
            telegram.say("/find x")
        assert "still working" in (await chat.ask("/find x")).text
        await chat.store(call("quick"))
        assert "quick" in (await chat.ask("/get 1")).text
    finally:
        release.set()
    await telegram.until(lambda: len(telegram.messages()) == 8)


async def test_runs_and_errors_take_a_project_or_a_name_and_keep_it_when_paged(chat):
    for place in range(12):
        await chat.store(call(project="shop", run_id=place, agent="nightly", error="x"))
    await chat.store(call("pay", project="bank", run_id="b", agent="audit", error="x"))
    for word in ("shop", "nightly"):
        assert listed(await chat.turn(await chat.ask(f"/runs {word}"), "Older")) == [3, 1]
        assert listed(await chat.turn(await chat.ask(f"/errors {word}"), "Older")) == [4, 2]
    assert listed(await chat.ask("/errors pay")) == [26]
    assert "No project or run is called" in (await chat.ask("/runs pay")).text
    await chat.ask("/subscribe shop")
    for text in ("/runs bank", "/runs audit", "/errors bank", "/errors pay", "/errors audit"):
        assert (await chat.ask(text)).text.startswith("No "), text
