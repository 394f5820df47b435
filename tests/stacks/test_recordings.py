"""Every stack tells the script's story, however its spans are batched."""

import random
from pathlib import Path

import pytest

from calldebug._event import CALL_KINDS
from domain.usage import read_usage
from handlers.translators.otlp.assembler import FAILED_ROOT_SECONDS, PARENT_SECONDS
from tests.handlers.translators.otlp.feed import WEB, Feed, request, span, spans_in
from tests.stacks.record import RECORDINGS
from tests.stacks.scripted_model import ANSWER, CLERKS_ANSWER, REFUSAL, THOUGHT

ALONE = [("reserve", "error"), ("stock", "ok")]
WITH_CLERK = [("clerk", "ok"), ("price", "ok"), *ALONE]
# The calls, and the tokens: in all, cached, and of reasoning.
TRUTH = {
    "openai": (ALONE, (280, 40, 5)),
    "anthropic": (ALONE, (280, 40, 0)),
    "anthropic-openllmetry": (ALONE, (280, 40, 0)),
    "langgraph": (WITH_CLERK, (560, 80, 10)),
    "strands": (WITH_CLERK, (560, 80, 0)),
    "smolagents": (WITH_CLERK, (560, 0, 0)),
    "vercel-ai-5": (WITH_CLERK, (560, 0, 0)),
    "vercel-ai-7": (WITH_CLERK, (560, 80, 0)),
    "crewai": (sorted([*WITH_CLERK, ("seller", "ok")]), (560, 80, 10)),
    # ADK itself adds an OpenAI model's reasoning to an output count that already holds it.
    "google-adk": (WITH_CLERK, (570, 80, 10)),
    "google-adk-schema-1": (WITH_CLERK, (570, 80, 10)),
}
each_stack = pytest.mark.parametrize("stack", RECORDINGS)


def recorded(stack, index):
    """The spans of one of the program's runs."""
    spans = spans_in(Path(__file__).with_name("recordings") / f"{stack}.json")
    wanted = list(dict.fromkeys(each["traceId"] for each in spans))[index]
    return [each for each in spans if each["traceId"] == wanted]


def in_a_web_request(spans):
    root = span(1, 0, WEB, traceId=spans[0]["traceId"])
    return [
        each | {"parentSpanId": each.get("parentSpanId") or root["spanId"]} for each in spans
    ] + [root]


def batchings(spans):
    yield "whole", [spans]
    yield "one by one", [[each] for each in spans]
    yield "backwards", [[each] for each in reversed(spans)]
    for seed in range(3):
        shuffled = random.Random(seed).sample(spans, len(spans))
        yield f"shuffled {seed}", [shuffled[start::3] for start in range(3)]


def told(batches):
    feed = Feed()
    for batch in batches:
        feed.send(*batch)
    for batch in batches[-2:]:  # as after an answer that was lost
        feed.send(*batch)
    feed.wait(PARENT_SECONDS)
    feed.wait(FAILED_ROOT_SECONDS)
    return feed.events


def of_kind(events, *kinds):
    return [event for event in events if event.kind in kinds]


@each_stack
def test_each_call_shows_once_with_one_digest_and_the_right_tokens(stack):
    calls, tokens = TRUTH[stack]
    for how, batches in batchings(in_a_web_request(recorded(stack, 0))):
        events = told(batches)
        usages = [read_usage(event.usage) for event in events]
        counted = [
            (usage.tokens, usage.cached_input_tokens, usage.reasoning_tokens) for usage in usages
        ]
        assert sorted((e.name, e.status) for e in of_kind(events, *CALL_KINDS)) == calls, how
        assert tuple(map(sum, zip(*counted, strict=True))) == tokens, how
        [digest] = of_kind(events, "digest")
        assert (digest.name, digest.status, digest.output.strip()) == ("shop", "ok", ANSWER), how
        assert {event.run_id for event in events} == {digest.run_id}, how
        assert len({event.event_id for event in events}) == len(events), how


@each_stack
@pytest.mark.parametrize("size", [1, 1000], ids=["one by one", "whole"])
def test_each_turn_has_its_messages_and_comes_with_the_ids_of_its_calls(stack, size):
    spans = recorded(stack, 0)
    events = told([spans[start : start + size] for start in range(0, len(spans), size)])
    turns = [e for e in of_kind(events, "model_call") if "6.50" not in str(e.output)]
    first, last = [turn for turn in turns if "call_price" not in str(turn.output)]
    assert [message["role"] for message in first.input] == ["system", "user"]
    assert "You run a tea shop." in first.input[0]["content"]
    assert "Reserve TEA-1" in first.input[1]["content"]
    asked = {"id": "call_stock", "name": "stock", "arguments": {"sku": "TEA-1"}}
    assert (first.output["role"], first.output["tool_calls"][0]) == ("assistant", asked)
    assert stack == "strands" or first.extra["tools"][:2] == ["stock", "reserve"]
    assert "warehouse is closed" in str([m["content"] for m in last.input if m["role"] == "tool"])
    assert ANSWER in str(last.output)
    assert last.output.get("reasoning") == (THOUGHT if "anthropic" in stack else None)

    calls = {event.name: event for event in of_kind(events, "tool_call")}
    assert "TEA-1" in str(calls["stock"].input)
    assert calls["stock"].output in ("14 units", {"result": "14 units"})
    assert calls["reserve"].error["message"] == "warehouse is closed"
    assert (calls["stock"].call_id, calls["reserve"].call_id) == ("call_stock", "call_reserve")
    assert size == 1 or events.index(first) < events.index(calls["stock"])
    assert "Reserve TEA-1" in of_kind(events, "run")[0].input


@pytest.mark.parametrize("stack", [name for name in TRUTH if TRUTH[name][0] != ALONE])
def test_a_subagent_is_one_call_with_its_own_under_it(stack):
    calls = {event.name: event for event in of_kind(told([recorded(stack, 0)]), *CALL_KINDS)}
    clerk, price = calls["clerk"], calls["price"]
    assert (clerk.kind, clerk.agent, clerk.parent_id) == ("agent_call", "shop", None)
    assert (price.agent, price.parent_id) == ("clerk", clerk.call_id)
    assert CLERKS_ANSWER in str(clerk.output)


@each_stack
@pytest.mark.parametrize("size", [1, 1000], ids=["one by one", "whole"])
def test_a_model_that_refuses_is_a_failed_call_in_a_failed_run(stack, size):
    spans = recorded(stack, 1)
    events = told([spans[start : start + size] for start in range(0, len(spans), size)])
    refused, [digest] = of_kind(events, "model_call"), of_kind(events, "digest")
    assert len(refused) == (2 if stack == "crewai" else 1)  # it tries to summarise, too
    assert all(e.status == "error" and REFUSAL in e.error["message"] for e in refused)
    assert (digest.status, digest.run_id) == ("error", refused[0].run_id)


def test_a_conversation_that_overfills_its_span_is_whole_and_marked():
    _, turn, digest = told([recorded("openai", 2)])
    assert (len(turn.input), turn.output["content"], digest.output) == (80, ANSWER, ANSWER)
    assert read_usage(turn.usage) == (150, 20, 40, 0, 5, None, 0)
    assert turn.extra["dropped_attributes"] > 0


def test_a_crews_task_is_never_taken_for_the_end_of_the_run():
    events = told([recorded("crewai", 1)[:-1]])
    assert [event.kind for event in events] == ["model_call", "model_call", "agent_call"]


def test_a_smolagents_step_that_fails_in_no_tool_is_a_failed_call():
    text = request(*recorded("smolagents", 0)).replace(b"Error executing", b"Code failed in")
    assert [e.name for e in Feed().post(text) if e.status == "error"] == ["reserve", "step"]


def test_an_interrupt_pauses_the_run_and_nothing_fails_or_finishes():
    for how, batches in batchings(recorded("langgraph", 2)):
        events = [event for event in told(batches) if event.kind != "model_call"]
        assert sorted((event.kind, event.name, event.status) for event in events) == [
            ("attention", "question", "ok"),
            ("run", "shop", "paused"),
            ("run", "shop", "running"),
            ("tool_call", "refund", "cancelled"),
        ], how
        assert of_kind(events, "attention")[0].input == {"waiting_for_input": ["Refund TEA-1?"]}


@each_stack
def test_a_run_that_dies_has_shown_its_calls_and_gets_no_digest(stack):
    spans = recorded(stack, 0)
    failure = next(i for i, each in enumerate(spans) if each.get("status", {}).get("code") == 2)
    feed = Feed()
    assert "reserve" in [event.name for event in feed.send(*spans[: failure + 1])]
    feed.wait(PARENT_SECONDS)
    feed.wait(3600)
    assert of_kind(feed.events, "digest") == []


@each_stack
def test_odd_values_in_any_attribute_cost_no_span(stack):
    oddities = ["", "[]", "{}", "[1]", "[{}]", '[{"role": 1}]', '{"messages": [1]}', '"', 7, None]
    oddities += ['[{"role": "user", "parts": [1, {"type": []}, {"toolUse": 1}], "tool_calls": 1}]']
    chance, spans = random.Random(stack), recorded(stack, 0)

    def damaged(pair):
        is_hit = chance.random() < 0.2
        return pair | {"value": {"stringValue": chance.choice(oddities)}} if is_hit else pair

    for _ in range(10):
        odd = [each | {"attributes": [*map(damaged, each.get("attributes", ()))]} for each in spans]
        assert Feed().post(request(*odd))
