"""`POST /v1/traces`, with the real webhook and database."""

import asyncio
import gzip
import json
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from sqlalchemy import text

from handlers.translators.otlp import limits, reading, receiver
from handlers.translators.otlp.assembler import PARENT_SECONDS
from handlers.translators.otlp.spans import read_spans
from tests.handlers.translators.otlp.feed import ANSWERING, CHAT, TOOL, WEB, request, span
from tests.handlers.webhook.rig import running_webhook
from tests.support.postgres import postgres_database
from tests.support.reading import exported
from tests.support.running_bot import running_bot
from tests.support.stepped_bot import Clock, stepped_bot

PARTS = [
    request(span(4, 2, CHAT), span(3, 2, TOOL)),
    request(span(2, 1, ANSWERING)),
    request(span(1, 0, WEB)),
]
WHOLE = ["model_call", "tool_call", "run", "digest"]
PROTOBUF = {"Content-Type": "application/x-protobuf"}
KEY = "sk-proj-" + "a1B2" * 12


async def post(bot, body, query=""):
    async with bot.http.post(f"{bot.url}/v1/traces{query}", data=body) as response:
        return response.status


def kinds(bot):
    return [event["kind"] for event in exported(bot.database)]


@pytest.mark.slow
async def test_a_trace_that_is_split_by_a_restart_rings_once():
    async with stepped_bot() as bot:
        for part in PARTS:
            assert await post(bot.bot, part) == 200
            await bot.pass_time(4)
            await bot.restart()
        await bot.pass_time(60)
        [rung] = [message for message in bot.telegram.messages() if not message.silent]
        assert kinds(bot.bot) == WHOLE
    assert "Done." in rung.text
    assert "7 tokens" in rung.text


async def test_two_replicas_that_race_for_one_trace_tell_each_span_once():
    bodies = [*PARTS, *(request(span(number, 2, TOOL)) for number in range(10, 20))]
    with postgres_database() as url:
        async with (
            running_bot(started=False, CALL_DATABASE_URL=url) as one,
            running_bot(started=False, CALL_DATABASE_URL=url) as other,
        ):
            posts = [post((one, other)[index % 2], body) for index, body in enumerate(bodies * 2)]
            assert set(await asyncio.gather(*posts)) == {200}
            events = exported(one.database)
    assert sorted(event["kind"] for event in events) == sorted(WHOLE + ["tool_call"] * 10)
    assert len({event["run_id"] for event in events}) == 1


@pytest.mark.parametrize("table", ["traces", "events"])
async def test_a_commit_that_fails_halfway_loses_and_doubles_nothing(table):
    fail = f"CREATE TRIGGER fail BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'no'); END"
    async with running_bot(started=False) as bot:
        assert [await post(bot, part) for part in PARTS[:2]] == [200, 200]
        await bot.database.write(lambda connection: connection.execute(text(fail)))
        assert (await post(bot, PARTS[2]), kinds(bot)) == (503, WHOLE[:2])
        await bot.database.write(lambda connection: connection.execute(text("DROP TRIGGER fail")))
        assert [await post(bot, PARTS[2]) for _ in range(2)] == [200, 200]
        assert kinds(bot) == WHOLE


async def test_what_waited_in_vain_is_told_by_the_timer_as_quietly_as_it_was_posted(monkeypatch):
    monkeypatch.setattr(receiver, "_ROUND_SECONDS", 0.01)
    async with stepped_bot() as bot:
        await post(bot.bot, PARTS[1], "?deliver=0")
        assert kinds(bot.bot) == []
        bot.clock.now += PARENT_SECONDS
        async with asyncio.timeout(20):
            while not kinds(bot.bot):
                await asyncio.sleep(0.01)
        assert (kinds(bot.bot), await bot.backlog()) == (["agent_call"], 0)


async def test_without_model_content_no_prompt_is_stored():
    prompt = CHAT | {"gen_ai.system_instructions": "Be brief about tea."}
    async with running_bot(started=False, clock=Clock(), CALL_MODEL_CONTENT=0) as bot:
        await post(bot, request(span(3, 2, prompt)))
        [turn] = exported(bot.database)
    assert turn["usage"] == {"input_tokens": 7}
    assert not any(b"brief about" in file.read_bytes() for file in Path().glob("bot.db*"))


def empty_spans(count):
    body = ExportTraceServiceRequest()
    spans = body.resource_spans.add().scope_spans.add().spans
    for _ in range(count):
        spans.add()
    return body


def with_values(count):
    body = empty_spans(1)
    values = (
        body.resource_spans[0].scope_spans[0].spans[0].attributes.add().value.array_value.values
    )
    for _ in range(count):
        values.add()
    return body


def as_json(spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


@pytest.mark.parametrize(
    ("body", "headers", "what"),
    [
        (as_json([{}] * 11), None, "spans"),
        (as_json([{"attributes": [[]] * 101}]), None, "values"),
        (empty_spans(11).SerializeToString(), PROTOBUF, "spans"),
        (with_values(101).SerializeToString(), PROTOBUF, "values"),
    ],
    ids=["json spans", "json values", "protobuf spans", "protobuf values"],
)
async def test_too_many_are_refused_by_name_and_the_chat_hears_once(
    monkeypatch, body, headers, what
):
    monkeypatch.setattr(limits, "MAX_SPANS", 10)
    monkeypatch.setattr(limits, "MAX_VALUES", 100)
    monkeypatch.setattr("domain.json_values.MAX_VALUES", 100)
    async with running_webhook() as rig:
        assert (await rig.post(as_json([{}] * 10), "/v1/traces")).status == 200
        answers = [await rig.post(gzip.compress(body), "/v1/traces", headers) for _ in range(2)]
        [notice] = rig.stored()
    assert [answer.status for answer in answers] == [413, 413]
    assert f"too many {what}, as the limit is 10 spans and 100 values".encode() in answers[0].body
    assert (notice["status"], "OTEL_BSP_MAX_EXPORT_BATCH_SIZE" in notice["error"]) == (
        "error",
        True,
    )


async def test_once_a_request_has_decoded_its_values_later_json_stays_text(monkeypatch):
    monkeypatch.setattr(reading, "MAX_VALUES", 1000)
    result = TOOL | {"gen_ai.tool.call.result": json.dumps([0] * 400)}
    async with running_webhook() as rig:
        await rig.post(request(*(span(n, 1, result) for n in (4, 3, 2))), "/v1/traces")
        assert [type(event["output"]) for event in rig.stored()] == [list, list, str]


def test_json_text_past_the_limit_of_values_stays_text():
    text = json.dumps([0] * 60)
    [only] = read_spans(request(span(1, 0, {"a": text})), is_json=True)
    only.values_left = 100
    assert (only.decode(text), only.decode(text)) == ([0] * 60, text)


@pytest.mark.slow
async def test_a_batch_may_hold_more_than_other_routes_take():
    calls = [span(number, 1, TOOL) for number in range(2, 3002)]
    large = span(3002, 1, TOOL | {"gen_ai.tool.call.result": "word " * 4_000_000})
    async with running_webhook() as rig:
        assert (await rig.post(gzip.compress(request(*calls, large)), "/v1/traces")).status == 200
        stored = rig.stored()
        refused = await rig.post(gzip.compress(b" " * (64 * 2**20 + 1), 1), "/v1/traces")
        assert "64 MiB" in rig.stored()[-1]["error"]
    assert (len(stored), refused.status) == (3001, 413)
    assert stored[0]["output"].endswith("[trimmed from 20,000,000 characters]")


@pytest.mark.parametrize("offset", range(-40, 10, 10))
async def test_a_trimmed_conversation_keeps_its_shape_and_no_part_of_a_secret(monkeypatch, offset):
    monkeypatch.setattr(reading, "PAYLOAD_BYTES", 4096)
    long = "." * (2048 + offset) + f" {KEY} " + "." * 30_000
    messages = [{"role": "system", "content": "Hi."}, {"role": "user", "content": long}]
    async with running_webhook() as rig:
        chat = CHAT | {"gen_ai.input.messages": json.dumps(messages)}
        await rig.post(request(span(1, 0, chat)), "/v1/traces")
        [(system, user)] = [event["input"] for event in rig.stored()]
    assert (system, "a1B2" in user["content"]) == (messages[0], False)
    assert user["content"].endswith(f"[trimmed from {len(long):,} characters]")
