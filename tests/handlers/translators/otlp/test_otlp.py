import json
import random
from pathlib import Path

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from calldebug._event import ABSENT
from handlers.translators.otlp.assembler import PARENT_SECONDS
from handlers.translators.otlp.limits import OtlpError
from handlers.translators.otlp.spans import otlp_response, otlp_status
from tests.handlers.translators.otlp.feed import AGENT, CHAT, MCP, TOOL, TRACE, Feed, request, span

SAMPLES = Path(__file__).parents[3] / "samples"


def events_of(body, is_json=True, project=None):
    feed = Feed()
    return feed.post(body, is_json=is_json, project=project) + feed.wait(PARENT_SECONDS)


def sample(name):
    return events_of((SAMPLES / f"otlp-{name}").read_bytes(), name.endswith(".json"))


def translated(*spans):
    return events_of(request(*spans))


def outline(events):
    return [(e.kind, e.name, e.agent, e.status) for e in events if e.kind != "model_call"]


def test_a_pydantic_ai_trace_is_one_run_with_one_mcp_call():
    events = sample("pydantic-ai.pb")
    assert outline(events) == [
        ("run", "triage", "triage", "running"),
        ("mcp_call", "get_order", "clerk", "ok"),
        ("agent_call", "clerk", "triage", "ok"),
        ("digest", "triage", "triage", "ok"),
    ]
    run, order, clerk, digest = (event for event in events if event.kind != "model_call")
    assert (run.input, digest.output) == ("Where is order A1?", "Your order is on its way.")
    assert (order.input, order.output["items"]) == ({"order_id": "a"}, ["kettle", "чашка"])
    assert (order.parent_id, clerk.parent_id) == (clerk.call_id, None)
    assert digest.time - run.time == pytest.approx(digest.duration_ms / 1000, abs=1e-5)
    assert {(event.project, event.run_id) for event in events} == {("support-bot", run.run_id)}
    assert sum(event.usage.get("input_tokens", 0) for event in events) == 115 + 113


def test_an_openinference_trace_shows_its_calls_and_none_of_its_scaffolding():
    assert outline(sample("openinference.pb")) == [
        ("run", "Triage", "Triage", "running"),
        ("tool_call", "get_order", "Clerk", "ok"),
        ("tool_call", "refund", "Clerk", "ok"),
        ("tool_call", "sync_stock", "Clerk", "error"),
        ("agent_call", "Clerk", "Triage", "ok"),
        ("digest", "Triage", "Triage", "ok"),
    ]


@pytest.mark.parametrize("name", ["pydantic-ai", "openinference"])
def test_json_and_protobuf_give_the_same_events_and_ids(name):
    events = sample(f"{name}.json")
    assert events == sample(f"{name}.pb")
    assert len({event.event_id for event in events}) == len(events)


def test_the_project_is_the_one_asked_for_else_the_service_else_the_default():
    body = (SAMPLES / "otlp-pydantic-ai.json").read_bytes()
    assert events_of(body, project="mine")[0].project == "mine"
    assert events_of(body.replace(b"support-bot", b"unknown_service"))[0].project == "default"


def test_spans_that_are_not_about_agents_are_ignored():
    listing = {"mcp.method.name": "tools/list"}
    assert translated(span(1, 0, {"http.route": "/"}), span(2, 1, listing)) == []


@pytest.mark.parametrize(
    ("spans", "kind"),
    [
        ([span(2, 1, AGENT), span(1, 0, {"http.route": "/"})], "digest"),
        ([span(2, 1, AGENT, flags=0x301)], "digest"),
        ([span(2, 1, AGENT, flags=0x101)], "agent_call"),
    ],
    ids=["under a web request", "under another process", "under something unknown"],
)
def test_only_an_agent_known_to_be_outermost_ends_the_run(spans, kind):
    assert translated(*spans)[-1].kind == kind


@pytest.mark.parametrize("second_start", [20, 12], ids=["after", "beside"])
def test_a_second_agent_has_its_own_run(second_start):
    def timed(number, parent, attributes, start, end):
        return span(number, parent, attributes, startTimeUnixNano=start, endTimeUnixNano=end)

    events = translated(
        timed(1, 0, {"http.route": "/"}, 1, 99),
        *(timed(2, 1, AGENT, 10, 19), timed(3, 2, TOOL, 13, 14)),
        *(timed(4, 1, AGENT, second_start, 29), timed(5, 4, TOOL, 23, 24)),
    )
    calls, digests = ([e.run_id for e in events if e.kind == k] for k in ("tool_call", "digest"))
    assert (calls, digests[0], len(set(digests))) == (digests, TRACE, 2)


def test_a_call_that_is_a_whole_trace_opens_no_run():
    assert [event.run_id for event in translated(span(1, 0, TOOL))] == [None]


def test_an_mcp_error_in_an_inner_layer_fails_the_one_call():
    failing = MCP | {"error.type": "tool_error", "server.address": "docs"}
    [call] = translated(span(1, 0, TOOL), span(2, 1, failing), span(3, 2, MCP, kind=2))
    assert (call.kind, call.label, call.status) == ("mcp_call", "docs:search", "error")


def test_an_mcp_call_made_by_another_tool_is_a_call_of_its_own():
    inner, outer = translated(span(1, 0, TOOL | {"gen_ai.tool.name": "plan"}), span(2, 1, MCP))
    assert (inner.kind, inner.parent_id, outer.kind) == ("mcp_call", outer.call_id, "tool_call")


def test_a_tool_that_changes_its_agents_answer_stays_a_call_of_its_own():
    _, agent, tool, _ = translated(
        span(1, 0, AGENT),
        span(2, 1, TOOL | {"gen_ai.tool.call.result": "YES"}),
        span(3, 2, AGENT | {"final_result": "yes"}),
    )
    assert (agent.output, tool.output, agent.parent_id) == ("yes", "YES", tool.call_id)


def test_a_request_instrumented_twice_counts_its_tokens_once():
    assert [e.usage for e in translated(span(1, 0, CHAT), span(2, 1, CHAT))] == [
        {"input_tokens": 7}
    ]


def test_an_agent_with_no_answer_of_its_own_takes_its_models_last_words():
    model = {"openinference.span.kind": "LLM", "llm.output_messages.0.message.content": "Done."}
    agent = span(1, 0, {"openinference.span.kind": "AGENT"})
    assert translated(agent, span(2, 1, model))[-1].output == "Done."
    assert translated(agent)[-1].output is ABSENT


@pytest.mark.parametrize(
    "text", ['{"a": 1, "a": 2}', "[NaN]", "[1e999]", "{oops", "007", "[" * 300 + "]" * 300]
)
def test_a_result_that_would_not_survive_decoding_stays_text(text):
    assert translated(span(1, 0, TOOL | {"gen_ai.tool.call.result": text}))[0].output == text


def test_spans_with_looping_parents_or_no_ids_are_kept():
    nameless = span(0, 0, TOOL, traceId=None, endTimeUnixNano=None)
    events = translated(span(1, 2, TOOL), span(2, 1, TOOL), nameless)
    assert len({event.event_id for event in events}) == 3
    assert translated(nameless)[0].event_id in {event.event_id for event in events}


def test_a_very_deep_trace_is_read():
    assert len(translated(*(span(number + 1, number, TOOL) for number in range(2000)))) == 2000


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_saved_file_reads_the_same_in_any_encoding(encoding):
    text = (SAMPLES / "otlp-pydantic-ai.json").read_text(encoding="utf-8")
    assert events_of(text.replace("\n", "\r\n").encode(encoding)) == sample("pydantic-ai.json")


@pytest.mark.parametrize(
    ("body", "is_json", "hint"),
    [
        (b'{"resourceSpans": []}', False, "Content-Type: application/json"),
        (b"\n\x02\x12\x00", True, "Content-Type: application/x-protobuf"),
        (b'{"resourceLogs": []}', True, "send OTLP traces"),
        (b'{"resourceSpans": [1]}', True, "resourceSpans is not a list of objects"),
        (b"[" * 100_000, True, "not readable JSON"),
    ],
    ids=["json as protobuf", "protobuf as json", "logs", "wrong shape", "too deep"],
)
def test_an_unreadable_body_names_its_hint(body, is_json, hint):
    with pytest.raises(OtlpError, match=hint):
        events_of(body, is_json)


def test_an_empty_request_is_no_error():
    assert events_of(b"{}") == events_of(b"", is_json=False) == []


def test_answers_are_what_an_exporter_expects():
    assert (otlp_response(is_json=True), otlp_response(is_json=False)) == (b"{}", b"")
    body = otlp_response(is_json=False, rejected=2, message="why")
    partial = ExportTraceServiceResponse.FromString(body).partial_success
    assert (partial.rejected_spans, partial.error_message) == (2, "why")
    assert json.loads(otlp_response(is_json=True, rejected=2, message="why")) == {
        "partialSuccess": {"rejectedSpans": "2", "errorMessage": "why"}
    }
    assert Status.FromString(otlp_status(is_json=False, message="нет\ud800")).message == "нет?"
    assert json.loads(otlp_status(is_json=True, message="нет")) == {"message": "нет"}


def damaged_protobuf(chance, body):
    damaged = bytearray(body)
    for _ in range(chance.randint(1, 4)):
        damaged[chance.randrange(len(body))] = chance.randrange(256)
    return bytes(damaged)


def damaged_json(chance, body):
    oddities = [None, True, -1, 10**30, float("nan"), "", "\ud800", "9" * 5000, [], [[]], {"a": {}}]
    oddities += ["AGENT", "chat", "tools/call", '[{"role": "user", "parts": 1}]']

    def damage(fields):
        if fields and chance.random() < 0.03:
            fields[chance.choice(list(fields))] = chance.choice(oddities)
        return fields

    return json.dumps(json.loads(body, object_hook=damage)).encode()


@pytest.mark.parametrize(
    "name", ["pydantic-ai.pb", "pydantic-ai.json", "openinference.pb", "openinference.json"]
)
def test_a_damaged_body_gives_valid_events_or_a_refusal(name):
    chance, body, is_json = (
        random.Random(name),
        (SAMPLES / f"otlp-{name}").read_bytes(),
        "json" in name,
    )
    outcomes = set()
    for _ in range(60):
        damaged = (damaged_json if is_json else damaged_protobuf)(chance, body)
        try:
            events_of(damaged, is_json)
            outcomes.add("read")
        except OtlpError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("name", ["cache_write.input_tokens", "cache_creation.input_tokens"])
def test_cache_writes_are_read_under_their_old_and_new_names(name):
    events = translated(span(1, 0, CHAT | {f"gen_ai.usage.{name}": 5}))
    assert [e.usage["cache_write_tokens"] for e in events if e.kind == "model_call"] == [5]
