"""From a run to its cause, as a person would tap their way there."""

import re

import pytest

from tests.support.chatting import OWNER, conversation, labels, listed, tool, turn
from tests.support.telegram import USERNAME

FAILED = {"kind": "digest", "run_id": "r", "error": "KeyError: 'total'"}
SHORT = conversation(("I'll look.", "ann", {"orders": []}), ("Found it.", "ORD-77", "Error: gone"))


def long_run(count):
    return conversation(*((f"Turn {n}.", f"q{n}", f"result {n}") for n in range(count)))


async def steps_of(chat, run=1):
    return await chat.open(await chat.ask(f"/{run}"), "Steps")


async def test_a_failure_leads_to_the_story_in_one_tap(chat):
    await chat.store(*SHORT)
    await chat.ask("/subscribe")
    message = await chat.delivered(OWNER, FAILED)
    assert labels(message) == ["Steps", "Compare", "Full", "More"]
    assert (await chat.open(message, "Steps")).text.splitlines()[2:] == [
        "⚙️ Be brief.",
        "👤 Find my order",
        "🤖 /2 I'll look.",
        "✅ /3 search ann → orders: []",
        "🤖 /4 Found it.",
        "❌ /5 search q: ORD-77 → Error: gone",
        "❌ /6 KeyError: 'total'",
    ]
    assert (await chat.ask("/1")).text.splitlines()[1] == "❌ /6 KeyError: 'total'"


@pytest.mark.parametrize(("status", "first"), [("error", 53), ("ok", 2)])
async def test_steps_open_at_the_end_of_a_failed_run_and_miss_no_step(chat, status, first):
    await chat.store(*long_run(30), {"kind": "digest", "run_id": "r", "status": status})
    page = await steps_of(chat)
    assert listed(page)[0] == first
    seen = set(listed(page))
    onwards = "‹ Earlier" if status == "error" else "Later ›"
    while onwards in labels(page):
        seen |= set(listed(await chat.turn(page, onwards)))
        assert len(page.buttons) <= 4
    assert seen == set(range(2, 63))


async def test_a_calls_button_of_the_release_opens_the_steps(chat):
    await chat.store(*long_run(20))
    anchor = await chat.ask("/help")
    assert (await chat.open(anchor, data="l:1:0")).text.startswith("Steps")
    assert listed(await chat.open(anchor, data="L:1:15"))[0] == 17


async def test_an_opened_step_leads_to_its_neighbours_in_place(chat):
    await chat.store(*SHORT, FAILED)
    step = await chat.ask(f"/3@{USERNAME}")
    assert labels(step) == ["‹ Previous", "Next ›", "Why", "More"]
    assert "Found it." in (await chat.turn(step, "Next")).text
    assert labels(step) == ["‹ Previous", "Next ›", "Prompt", "More"]
    assert "Full" in labels(await chat.open(step, "More"))
    assert "orders: []" in (await chat.turn(step, "Previous")).text
    assert "‹ Previous" in labels(await chat.turn(await chat.ask("/5"), "Next"))


async def test_a_failed_call_leads_to_its_turn_and_a_failed_turn_to_its_prompt(chat):
    await chat.store(*SHORT[:-1])
    await chat.ask("/subscribe")
    assert "Found it." in (await chat.open(await chat.delivered(OWNER, SHORT[-1]), "Why")).text
    refused = turn("m9", told="log " * 2000, error="context_length_exceeded")
    message = await chat.delivered(OWNER, refused)
    assert listed(await chat.open(message, "Steps")) == [2, 3, 4, 5, 6]
    assert "context_length_exceeded" in (await chat.ask("/6")).text
    assert "The largest has 8,000" in (await chat.open(message, "Prompt")).text


async def test_why_is_the_turn_with_only_what_it_had_just_been_told(chat):
    await chat.store(*SHORT)
    why = await chat.open(await chat.ask("/5"), "Why")
    for part in ("/4", "1,000 tokens in · 50 out", "search /3\norders: []", "Found it.", "ORD-77"):
        assert part in why.text
    assert "Find my order" not in why.text
    prompt = (await chat.open(why, "Prompt")).text
    assert prompt.index("Be brief.") < prompt.index("Find my order") < prompt.index("orders: []")
    assert "/4 written by the model" in (await chat.open(why, "Origins")).text


async def test_a_long_prompt_names_its_largest_message_and_comes_whole_as_a_file(chat, telegram):
    await chat.store(*conversation(("", "log", "line\n" * 9000 + "the end"), ("", "x", "y")))
    assert "45 kB: line" in (await steps_of(chat)).text
    prompt = await chat.open(await chat.ask("/4"), "Prompt")
    assert "The largest has 45,007" in prompt.text and "Be brief." in prompt.text
    await telegram.until(lambda: telegram.messages()[-1].file)
    assert telegram.messages()[-1].file.count(b"line\n") == 9000


async def test_a_turn_that_only_asks_has_no_line_unless_its_call_never_ran(chat):
    await chat.store(*conversation(*[("", "q", "r")] * 12)[:-1], FAILED)
    page = await steps_of(chat)
    assert listed(page) == [*range(9, 24, 2), 24, 25]
    assert listed(await chat.turn(page, "Earlier"))[:4] == [3, 5, 7, 9]


async def test_an_overflow_names_the_large_result_long_before_it(chat):
    await chat.store(*conversation(("", "log", ["line"] * 5000), *[("", "q", "r")] * 9))
    await chat.store(turn("m", error=FAILED["error"]))
    await chat.ask("/subscribe")
    message = await chat.delivered(OWNER, FAILED)
    assert "largest result: /3 search, 40 kB" in message.text
    assert (await chat.open(message, "Steps")).text.count("KeyError") == 1


async def test_full_and_origins_are_one_tap_from_a_step_whose_row_is_taken(chat):
    await chat.store(*conversation(("", "log", "line\n" * 2000)), *SHORT[3:], FAILED)
    assert (await chat.ask("/3")).text.endswith("/full3")
    assert (await chat.ask("/full3")).file_name == "call-3.yaml.txt"
    assert (await chat.ask("/5")).text.endswith("/origins5")
    assert "/4 written by the model" in (await chat.ask("/origins5")).text
    errors = await chat.open(await chat.open(await chat.ask("/1"), "More"), "Errors")
    assert 5 in listed(await chat.open(errors, "Steps"))


async def test_a_subagents_steps_are_set_in_and_a_failure_that_it_hid_is_counted(chat):
    agent = {"kind": "agent_call", "run_id": "r", "call_id": "a", "name": "researcher"}
    inside = tool("c", parent_id="a", error="denied")
    await chat.store(agent, inside, agent | {"output": "No sales."}, tool("d", parent_id="gone"))
    assert (await steps_of(chat)).text.splitlines()[2:7] == [
        "✅ /2 researcher · 1 failed inside",
        "      → No sales.",
        "┆ in researcher",
        "┆ ❌ /3 search → denied",
        "✅ /4 search → done",
    ]


async def test_a_trimmed_history_is_marked_but_an_edited_prompt_is_not(chat):
    *_, last, _ = events = long_run(4)
    system, *history = last["input"]
    edited = [system | {"content": "Be kind."}, *history, last["output"]]
    trimmed = turn("m9", told=[edited[0], *history[3:]], extra={"finish_reason": "length"})
    await chat.store(*events, turn("m8", told=edited), trimmed)
    text = (await steps_of(chat)).text
    assert "⚙️ Be kind." in text
    assert [line for line in text.splitlines() if "✂️" in line] == [
        "✂️ 4 messages dropped from the history",
        "✂️ Reply cut off by the token limit",
    ]


async def test_with_no_calls_reported_the_results_come_from_the_models_input(chat):
    await chat.store(*(event for event in SHORT if event["kind"] != "tool_call"))
    assert "↩️ orders: []" in (await steps_of(chat)).text


async def test_what_is_missing_of_the_models_side_is_said_plainly(chat):
    bare = {"kind": "model_call", "run_id": "bare", "model": "gpt-4o"}
    odd = bare | {"run_id": "odd", "input": {"prompt": "2+2"}, "output": {"answer": 4}}
    await chat.store(tool("c"), bare, odd)
    assert "No model calls were reported" in (await steps_of(chat)).text
    assert "No model calls were reported" in await chat.toast(await chat.ask("/2"), "Why")
    assert "not recorded" in (await steps_of(chat, 3)).text
    assert "not recorded" in (await chat.ask("/4")).text
    assert (
        "unknown message format, so it is shown as YAML\nanswer: 4" in (await chat.ask("/6")).text
    )


async def test_a_conversation_cannot_mention_command_or_outgrow_a_message(chat):
    noise = "@all /stop <b> https://a.example/x 😀 " * 400
    exchanges = [(noise, noise, {noise: [noise]})] * 6
    await chat.store(*conversation(*exchanges, system=noise, told=noise))
    why = await chat.open(await chat.ask("/5"), "Why")
    for message in (await chat.ask("/1"), await steps_of(chat), await chat.ask("/2"), why):
        assert "@all" in message.text
        assert "@all" not in re.sub(r"<(code|pre)\b.*?</\1>", "", message.html, flags=re.S)


async def test_find_in_a_run_shows_first_where_a_value_first_appeared(chat):
    await chat.store(*SHORT, tool("x", run_id="other", output="ORD-77"))
    found = await chat.ask("/find in:1 ord-77")
    assert listed(found) == [4, 5]
    assert "/4 written by the model" in found.text
    assert "/2 in the system prompt" in (await chat.ask("/find in:/3 brief")).text
    assert listed(await chat.ask("/find in:1 orders")) == [3]
    assert listed(await chat.ask("/find found it")) == [4]
    assert "No match." in (await chat.ask("/find in:last brief")).text
    assert "There is no" in (await chat.ask("/find in:99 x")).text


async def test_find_in_a_run_goes_on_in_the_same_run(chat):
    await chat.store(*long_run(12))
    page = await chat.ask("/find in:last result")
    await chat.store(tool("x", run_id="newer"))
    assert listed(page) + listed(await chat.turn(page, "Later")) == list(range(3, 26, 2))


async def test_last_and_last_failed_stand_for_a_run(chat):
    assert "No run is stored" in (await chat.ask("/get last")).text
    await chat.store(*SHORT, FAILED, tool("x", run_id="newer"))
    assert "Run /7" in (await chat.ask("/get last")).text
    assert (await chat.ask("/get LAST-failed .name")).text.endswith("support")


async def test_the_report_has_the_conversation_once_and_the_runs_totals(chat):
    await chat.store(*SHORT, FAILED)
    report = (await chat.ask("/get 1 as markdown")).file.decode()
    assert "2,100 tokens (2,000 in, 100 out) · ≈$0.00" in report
    talk = report[report.index("## Conversation") : report.index("## Other calls")]
    parts = ["Be brief.", "Find my order", "I'll look.", "orders: []", "Found it.", "ORD-77"]
    assert [talk.count(part) for part in parts] == [1] * len(parts)
    assert sorted(parts, key=talk.index) == parts


@pytest.mark.slow
async def test_a_long_report_keeps_the_prompt_the_last_turns_and_the_results(chat):
    meta = {"io.modelcontextprotocol/serverInfo": {"name": "orders", "version": "1" * 60}}
    result = {"_meta": meta, "content": [{"type": "text", "text": "shipped " * 99}]}
    await chat.store(*conversation(*((f"Turn {n}.", "q", result) for n in range(130))))
    report = (await chat.ask("/get 1 as markdown")).file.decode()
    assert len(report) <= 60_000 and "serverInfo" not in report
    for part in ("Be brief.", "Turn 129.", "left out to fit", "· output: shipped shipped"):
        assert part in report


async def test_origins_lead_with_what_the_model_wrote_and_show_its_look_alike(chat):
    arguments = {"order": "A-771", "card": "card_88312", "code": "ZZ9-PLURAL"}
    wallet = {"order": "A-771", "cards": ["card_88213"]}
    await chat.store(*conversation(("", "wallet", wallet), ("", arguments, "Error: declined")))
    assert "Where its input came from: /origins5" in (await chat.ask("/5")).text
    _, card, code, order = (await chat.ask("/origins5")).text.split("🔎 ")
    assert card.startswith("card_88312\n🤖 /4 written by the model")
    assert "Its first part, card_, appeared earlier:\n✅ /3" in card and "card_88213" in card
    assert "written by the model" in code and "Its start" not in code
    assert order.startswith("A-771\n✅ /3") and "Its start" not in order
