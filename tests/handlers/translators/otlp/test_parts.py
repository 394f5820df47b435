"""A trace that comes in parts."""

import itertools
import json

import pytest

from handlers.translators.otlp import trace
from handlers.translators.otlp.assembler import CHILD_SECONDS, PARENT_SECONDS, ROOT_SECONDS
from tests.handlers.translators.otlp.feed import (
    AGENT,
    ANSWERING,
    CHAT,
    MCP,
    TOOL,
    WEB,
    Feed,
    span,
    spans_in,
)
from tests.handlers.translators.otlp.test_otlp import SAMPLES

FAILED = {"code": 2, "message": "no"}
KEY = "sk-proj-" + "a1B2" * 12


def kinds(events):
    return [event.kind for event in events]


@pytest.fixture
def feed():
    return Feed()


def test_calls_show_at_once_and_the_digest_when_the_root_has_come(feed):
    assert kinds(feed.send(span(4, 2, CHAT), span(3, 2, TOOL))) == ["model_call", "tool_call"]
    assert feed.send(span(2, 1, ANSWERING)) == []
    run, digest = feed.send(span(1, 0, WEB))
    assert (run.kind, digest.kind, digest.output) == ("run", "digest", "Done.")
    assert len({event.run_id for event in feed.events}) == 1
    assert feed.wait(ROOT_SECONDS) == []


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_parts_may_come_in_any_order_and_twice(feed, order):
    parts = [[span(4, 2, CHAT), span(3, 2, TOOL)], [span(2, 1, ANSWERING)], [span(1, 0, WEB)]]
    for index in order * 2:
        feed.send(*parts[index])
    assert sorted(kinds(feed.events)) == ["digest", "model_call", "run", "tool_call"]
    assert len({event.run_id for event in feed.events}) == 1


def test_an_agent_under_a_span_that_stays_open_shows_as_a_call_and_rings_later(feed):
    feed.send(span(2, 1, ANSWERING))
    [call] = feed.wait(PARENT_SECONDS)
    assert (call.kind, call.output) == ("agent_call", "Done.")
    _, digest = feed.send(span(1, 0, WEB))
    assert (digest.output, digest.extra, digest.run_id) == ("Done.", {}, call.run_id)
    assert digest.event_id != call.event_id


def test_a_root_that_never_comes_delays_the_digest_which_says_so(feed):
    feed.send(span(2, 1, ANSWERING))
    assert kinds(feed.wait(ROOT_SECONDS - 1)) == ["agent_call"]
    _, digest = feed.wait(1)
    assert (digest.output, "never arrived" in digest.extra["note"]) == ("Done.", True)
    assert feed.send(span(1, 0, WEB)) == []


def test_a_subagent_after_which_work_went_on_never_ends_the_run(feed):
    feed.send(span(3, 1, ANSWERING), span(2, 1, TOOL))
    feed.wait(PARENT_SECONDS)
    feed.wait(ROOT_SECONDS)
    assert kinds(feed.events) == ["tool_call", "agent_call"]


def test_calls_that_went_ahead_of_their_subagent_end_up_under_it(feed):
    [inner] = feed.send(span(4, 3, TOOL))
    wrapper = TOOL | {"gen_ai.tool.call.id": "t1", "gen_ai.tool.call.result": "Done."}
    [agent] = feed.send(span(3, 2, ANSWERING), span(2, 1, wrapper))
    assert (agent.kind, agent.call_id) == ("agent_call", inner.parent_id)
    assert agent.extra["tool_call_id"] == "t1"


def test_an_agent_that_overtook_its_model_waits_a_moment_for_its_answer(feed):
    reply = {"openinference.span.kind": "LLM", "llm.output_messages.0.message.content": "Done."}
    assert feed.send(span(1, 0, AGENT)) == []
    assert feed.send(span(2, 1, reply))[-1].output == "Done."
    alone = Feed()
    alone.send(span(1, 0, AGENT))
    assert kinds(alone.wait(CHILD_SECONDS)) == ["run", "digest"]


@pytest.mark.parametrize("order", [1, -1], ids=["inner first", "outer first"])
def test_a_request_instrumented_twice_counts_once_across_batches(feed, order):
    for each in [span(3, 2, CHAT), span(2, 1, CHAT)][::order]:
        feed.send(each)
    assert [event.usage for event in feed.events] == [{"input_tokens": 7}]


def test_a_layers_failure_is_told_even_if_the_call_has_gone_as_a_success(feed):
    feed.send(span(2, 1, TOOL))
    assert [event.status for event in feed.send(span(3, 2, MCP, status=FAILED))] == ["error"]


def test_pydantic_ai_one_span_at_a_time_is_the_same_run_as_in_one_batch(feed):
    for each in spans_in(SAMPLES / "otlp-pydantic-ai.json"):
        feed.send(each)
    assert [(event.kind, event.name) for event in feed.events if event.kind != "model_call"] == [
        ("mcp_call", "get_order"),
        ("agent_call", "clerk"),
        ("run", "triage"),
        ("digest", "triage"),
    ]
    assert len({event.run_id for event in feed.events}) == 1


@pytest.mark.parametrize(("status", "outcome"), [({}, "ok"), (FAILED, "error")])
def test_calls_with_no_agent_are_a_run_that_the_root_ends(feed, status, outcome):
    [call] = feed.send(span(2, 1, CHAT))
    [end] = feed.send(span(1, 0, WEB, name="nightly", status=status))
    assert (end.kind, end.name, end.status, end.run_id) == ("run", "nightly", outcome, call.run_id)


def test_each_request_that_a_server_gets_in_one_trace_is_a_run(feed):
    for agent, start in ((2, 10), (4, 30)):
        times = {"startTimeUnixNano": start, "endTimeUnixNano": start + 9}
        feed.send(span(agent + 1, agent, TOOL, **times))
        feed.send(span(agent, 1, ANSWERING, flags=0x301, **times))
    runs = [event.run_id for event in feed.events]
    assert kinds(feed.events) == ["tool_call", "run", "digest"] * 2
    assert runs == [runs[0]] * 3 + [runs[3]] * 3
    assert runs[0] != runs[3]


def test_what_is_kept_is_masked_and_loses_its_payloads_once_told(feed):
    secret = TOOL | {"gen_ai.tool.call.result": "a result"}
    feed.send(span(3, 2, secret), span(2, 1, AGENT | {"final_result": f"Use {KEY}"}, name=KEY))
    [state] = feed.states.values()
    assert ("Use " in state, KEY in state, "a result" in state) == (True, False, False)
    feed.send(span(1, 0, WEB, name=KEY))
    [state] = feed.states.values()
    assert ("Use " in state, KEY in state) == (False, False)


def test_a_long_run_keeps_a_bounded_state_and_still_its_question_and_answer(feed, monkeypatch):
    monkeypatch.setattr(trace, "MAX_OPERATIONS", 10)
    for turn in range(40):
        said = [
            {"role": "user", "content": f"Q{turn}"},
            {"role": "assistant", "content": f"A{turn}"},
        ]
        content = {"gen_ai.input.messages": said[:1], "gen_ai.output.messages": said[1:]}
        chat = CHAT | {key: json.dumps(value) for key, value in content.items()}
        number = 500 - 2 * turn
        feed.send(span(number + 1, number, chat), span(number, 1, {}))
        assert all(len(json.loads(state)["steps"]) <= 10 for state in feed.states.values())
    run, digest = feed.send(span(1, 0, AGENT))
    assert (run.input, digest.output, len(feed.events)) == ("Q0", "A39", 42)


def test_what_is_too_much_to_keep_is_told_at_once(feed, monkeypatch):
    monkeypatch.setattr(trace, "MAX_STATE_BYTES", 2000)
    agents = [span(number, 1, AGENT | {"final_result": "x" * 500}) for number in range(2, 8)]
    assert kinds(feed.send(*agents)) == ["agent_call"] * 6
    assert max(map(len, feed.states.values())) <= 2000
