import asyncio
import gzip
import json
import random
import sqlite3
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from calldebug._masking.masker import Masker
from store.db import database, engines, state
from tests.handlers.webhook.rig import running_webhook

NOTE = {"kind": "note", "input": "день"}
HOOK = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash", "tool_use_id": "t"}
POST_ROUTES = ["/v1/events", "/v1/hooks/claude-code", "/v1/hooks/codex", "/v1/traces"]
SPAN = {
    "traceId": "0af7651916cd43dd8448eb211c80319c",
    "spanId": "b7ad6b7169203331",
    "name": "execute_tool search",
    "startTimeUnixNano": "1700000000000000000",
    "endTimeUnixNano": "1700000001000000000",
    "attributes": [
        {"key": "gen_ai.operation.name", "value": {"stringValue": "execute_tool"}},
        {"key": "gen_ai.tool.name", "value": {"stringValue": "search"}},
    ],
}
SERVICE = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
TRACES = {"resourceSpans": [{"resource": SERVICE, "scopeSpans": [{"spans": [SPAN]}]}]}


@pytest.fixture
async def webhook():
    async with running_webhook() as rig:
        yield rig


async def test_202_means_that_the_event_is_stored(webhook):
    answer = await webhook.post(NOTE)
    assert (answer.status, answer.json) == (202, {"accepted": 1, "duplicates": 0, "rejected": []})
    [event] = webhook.stored()
    assert (event["input"], event["project"], event["status"]) == ("день", "default", "ok")


async def test_a_retry_is_harmless_within_its_project(webhook):
    event = NOTE | {"event_id": 7}
    assert (await webhook.post([event, event])).json["duplicates"] == 1
    assert (await webhook.post(event)).json == {"accepted": 0, "duplicates": 1, "rejected": []}
    assert (await webhook.post(event, "/v1/events?project=other")).json["accepted"] == 1


async def test_one_bad_event_never_sinks_its_batch(webhook):
    answer = await webhook.post('{"kind":"note"}\n{"kind":"call"}\n{oops\n7\n{"kind":"RUN"}')
    assert (answer.status, answer.json["accepted"]) == (202, 2)
    assert [one["index"] for one in answer.json["rejected"]] == [1, 2, 3]
    assert "use one of agent_call" in answer.json["rejected"][0]["error"]
    assert [event["kind"] for event in webhook.stored()] == ["note", "run"]


@pytest.mark.parametrize(
    ("body", "status", "code", "words"),
    [
        ("{}", 422, "invalid_event", "kind is missing"),
        ("{oops\n{}", 422, "invalid_event", "line 1, column 2"),
        ("kind=note", 400, "unreadable", "send a JSON object"),
        ('{"kind":"note"', 400, "unreadable", "stops before it is closed"),
        ("", 400, "unreadable", "empty"),
        (
            '{"kind":"note","input":' + "[" * 5000 + "]" * 5000 + "}",
            413,
            "too_deep",
            "nested over 200",
        ),
    ],
    ids=lambda value: str(value)[:16],
)
async def test_a_body_with_no_good_event_is_refused_with_the_cause(
    webhook, body, status, code, words
):
    answer = await webhook.post(body)
    assert (answer.status, answer.json["error"]) == (status, code)
    assert words in answer.json["message"]
    assert webhook.stored() == []


async def test_an_empty_batch_is_not_an_error(webhook):
    assert (await webhook.post([])).status == 202


async def test_awkward_values_are_stored_as_they_came(webhook):
    body = r'{"kind":"note","name":"\u0000\ud83d","run_id":"\ud83d","input":[NaN,1e400,"\udc00"]}'
    assert (await webhook.post(body.encode("utf-16"))).status == 202
    [event] = webhook.stored()
    assert (event["name"], event["run_id"]) == ("\0\ud83d", "\ud83d")
    assert repr(event["input"]) == r"[nan, '1e400', '\udc00']"


@pytest.mark.parametrize("headers", [{"Content-Encoding": "gzip"}, {"Content-Type": "a/b"}])
async def test_gzip_is_taken_with_or_without_its_header(webhook, headers):
    answer = await webhook.post(gzip.compress(json.dumps(NOTE).encode()), headers=headers)
    assert answer.json["accepted"] == 1


async def test_an_unknown_compression_is_named(webhook):
    answer = await webhook.post(b"x", headers={"Content-Encoding": "br"})
    assert (answer.status, "use gzip" in answer.json["message"]) == (400, True)


async def test_a_stated_charset_is_used(webhook):
    body = json.dumps(NOTE, ensure_ascii=False).encode("cp1251")
    await webhook.post(body, headers={"Content-Type": "application/json; charset=windows-1251"})
    assert webhook.stored()[0]["input"] == "день"


async def test_the_query_sets_the_default_project_and_whether_to_deliver(webhook):
    await webhook.post([NOTE, NOTE | {"project": "own"}], "/v1/events?project=shop&deliver=0")
    await webhook.post(NOTE)
    taken = [(one.event.project, one.deliver) for one in webhook.taken]
    assert taken == [("shop", False), ("own", False), ("default", True)]
    assert (await webhook.post(NOTE, "/v1/events?deliver=later")).status == 400


@pytest.mark.parametrize(
    ("path", "body"), [("events", NOTE), ("hooks/codex", HOOK), ("traces", TRACES)]
)
async def test_the_query_marks_events_as_late(webhook, path, body):
    await webhook.post(body, f"/v1/{path}?late=1")
    await webhook.post(body, f"/v1/{path}?late=0&project=other")
    told = [event for event in webhook.stored() if event["kind"] in ("note", "tool_call")]
    assert [event.get("late") for event in told] == [True, None]


async def test_without_model_content_a_model_call_keeps_only_its_figures():
    said = {"input": [{"role": "user", "content": "private"}], "output": "private"}
    turn = {"kind": "model_call", "usage": {"input_tokens": 5}, "continues": {"call_id": "a"}}
    async with running_webhook(model_content=False) as webhook:
        await webhook.post([turn | said, NOTE])
        model_call, note = webhook.stored()
        assert "private" not in str(webhook.taken)
    assert not model_call.keys() & {"input", "output", "continues"}
    assert (model_call["usage"], note["input"]) == ({"input_tokens": 5}, "день")


async def test_secrets_are_masked_in_all_that_is_stored_and_answered():
    secret = "our-own-secret"
    event = {
        "kind": "tool_call",
        "name": secret,
        "input": {"command": f"echo {secret}", "password": "hunter2", "max_tokens": 5000},
        "error": f"bad {secret}",
        "links": [f"https://example.com/{secret}"],
        "api_key": "hunter2",
    }
    async with running_webhook(masker=Masker([secret])) as webhook:
        answer = await webhook.post([event, {"kind": secret}])
        everything = f"{answer.body} {webhook.stored()} {webhook.taken}"
        assert secret not in everything
        assert "hunter2" not in everything
        assert webhook.stored()[0]["input"]["max_tokens"] == 5000
        assert webhook.taken[0].hint.startswith("echo ")
        assert webhook.taken[0].cause.startswith("bad ")


async def test_a_pattern_that_matches_ids_does_not_merge_events():
    async with running_webhook(masker=Masker(patterns=[r"id\d", "note"])) as webhook:
        events = [NOTE | {"event_id": name} for name in ("id1", "id2", "id1")]
        assert (await webhook.post(events)).json == {"accepted": 2, "duplicates": 1, "rejected": []}
        assert "id1" not in str(webhook.stored())


async def test_a_masked_id_still_leads_to_the_history_that_it_continues():
    first = {"kind": "model_call", "run_id": "r", "call_id": "id1", "input": ["a"]}
    second = first | {"call_id": "id2", "input": ["b"], "continues": {"call_id": "id1"}}
    async with running_webhook(masker=Masker(patterns=[r"id\d"])) as webhook:
        await webhook.post([first, second])
        assert webhook.stored()[1]["input"] == ["a", "b"]


@pytest.mark.parametrize("path", POST_ROUTES)
async def test_with_a_token_set_every_post_needs_it(path):
    async with running_webhook(token="right") as webhook:
        for offered in ("", "Bearer wrong", "Basic right", "Bearer день"):
            answer = await webhook.post(NOTE, path, {"Authorization": offered})
            assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
            assert "CALL_WEBHOOK_TOKEN" in answer.json["message"]
        assert webhook.stored() == []
        headers = {"Authorization": "bearer right", "Host": "bot.example", "Origin": "null"}
        assert (await webhook.post(NOTE | TRACES, path, headers)).status < 300


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Host": "localhost.example.com"}, 403),
        ({"Host": "127.0.0.1.example.com:8787"}, 403),
        ({"Host": "LocalHost:8787"}, 202),
        ({"Host": "[::1]:8787"}, 202),
    ],
)
async def test_with_no_token_web_pages_are_kept_out(webhook, headers, status):
    assert (await webhook.post(NOTE, headers=headers)).status == status


@pytest.mark.parametrize("tool", ["claude-code", "codex"])
async def test_a_hook_is_stored_and_answered_with_nothing(webhook, tool):
    for payload in (HOOK, {"hook_event_name": "SomethingNew"}):
        answer = await webhook.post(payload, f"/v1/hooks/{tool}?project=shop")
        assert (answer.status, answer.body) == (204, b"")
    assert [(event["name"], event["project"]) for event in webhook.stored()] == [("Bash", "shop")]
    assert (await webhook.post("{oops", f"/v1/hooks/{tool}")).status == 400


async def test_spans_go_to_their_service_unless_the_query_names_a_project(webhook):
    for path in ("/v1/traces", "/v1/traces?project=other"):
        answer = await webhook.post(TRACES, path, {"Content-Type": "application/json"})
        assert (answer.status, answer.json) == (200, {})
    calls = [event for event in webhook.stored() if event["kind"] == "tool_call"]
    assert {event["project"] for event in calls} == {"shop", "other"}


async def test_protobuf_is_answered_in_protobuf(webhook):
    headers = {"Content-Type": "application/x-protobuf"}
    good = await webhook.post(b"", "/v1/traces", headers)
    bad = await webhook.post(b"\xff\xff", "/v1/traces", headers)
    assert (good.status, bad.status) == (200, 400)
    assert {good.headers["Content-Type"], bad.headers["Content-Type"]} == {headers["Content-Type"]}


async def test_a_wrong_route_or_method_names_the_right_one(webhook):
    await webhook.post(NOTE)
    wrong_method = await webhook.request("GET", "/v1/events")
    assert (wrong_method.status, wrong_method.headers["Allow"]) == (405, "POST")
    wrong_route = await webhook.post(NOTE, "/v1/hooks/other")
    assert wrong_route.status == 404
    assert "POST /v1/hooks/codex" in wrong_route.json["message"]


async def test_a_locked_store_answers_503_and_recovers(monkeypatch):
    monkeypatch.setattr(engines, "_LOCK_WAIT_SECONDS", 0.05)
    async with running_webhook(token="right") as webhook:
        authorised = {"Authorization": "Bearer right"}
        other = sqlite3.connect("webhook.db", isolation_level=None)
        other.execute("BEGIN IMMEDIATE")
        answer = await webhook.post(NOTE, headers=authorised)
        assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
        assert "locked" in answer.json["message"]
        assert (await webhook.request("GET", "/healthz")).status == 503
        other.close()
        assert (await webhook.post(NOTE, headers=authorised)).status == 202
        checks = await asyncio.gather(*(webhook.request("GET", "/healthz") for _ in range(3)))
        assert [check.json for check in checks] == [{"status": "ok", "service": "calldebug"}] * 3


def refuse_events(webhook, condition):
    with webhook.database.writing() as connection:
        connection.exec_driver_sql(
            f"CREATE TRIGGER no BEFORE INSERT ON events WHEN {condition} "
            "BEGIN SELECT RAISE(ABORT, 'no'); END"
        )


async def test_an_event_that_cannot_be_stored_is_rejected_alone_and_reported(webhook):
    refuse_events(webhook, "NEW.body LIKE '%search%'")
    bad = NOTE | {"name": "search"}
    mixed, alone, neighbour, spans = await asyncio.gather(
        webhook.post([{}, NOTE, bad, {}, bad, NOTE]),
        webhook.post(bad),
        webhook.post(NOTE),
        webhook.post(TRACES, "/v1/traces"),
    )
    assert [one.status for one in (mixed, alone, neighbour, spans)] == [202, 422, 202, 200]
    assert (mixed.json["accepted"], mixed.json["duplicates"]) == (2, 0)
    unstored = {one["index"]: "not be stored" in one["error"] for one in mixed.json["rejected"]}
    assert list(unstored.items()) == [(0, False), (2, True), (3, False), (4, True)]
    assert "not be stored" in spans.json["partialSuccess"]["errorMessage"]
    assert [event["kind"] for event in webhook.stored()].count("note") == 3
    await webhook.database.write(lambda _: None)  # which follows the report's own write
    [trouble] = await webhook.database.read(state.recent_errors, None, time.time())
    assert "could not be stored" in trouble.text


async def test_if_no_event_can_be_stored_none_is_rejected(webhook):
    refuse_events(webhook, "1")
    assert (await webhook.post([NOTE, NOTE])).status == 503


async def test_metrics_count_what_happened_and_need_the_token():
    async with running_webhook(token="right", refresh=lambda now: now.backlog.set(4)) as webhook:
        authorised = {"Authorization": "Bearer right"}
        once = {"kind": "note", "event_id": "a"}
        await webhook.post([once, once, {}, NOTE | {"password": "hunter2"}], headers=authorised)
        await webhook.post(NOTE)
        assert (await webhook.request("GET", "/metrics")).status == 401
        text = (await webhook.request("GET", "/metrics", headers=authorised)).body.decode()
    figures = {
        " ".join([sample.name, *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {
        "calldebug_events_accepted_total": 2,
        "calldebug_events_duplicate_total": 1,
        "calldebug_events_masked_total": 1,
        "calldebug_events_refused_total invalid_event": 1,
        "calldebug_events_refused_total unauthorized": 1,
        "calldebug_backlog": 4,
    }
    assert {name: figures[name] for name in expected} == expected


async def test_metrics_are_served_while_the_store_is_away():
    def fail(metrics):
        raise database.StoreUnavailable("gone")

    async with running_webhook(refresh=fail) as webhook:
        assert (await webhook.request("GET", "/metrics")).status == 200


async def test_repeated_refusals_are_logged_once(webhook, caplog):
    for _ in range(3):
        await webhook.post({})
    assert caplog.text.count("kind is missing") == 1


async def test_no_mangled_body_gives_a_500_or_a_traceback(webhook, caplog):
    chance = random.Random(1)
    event = NOTE | {"run_id": "r", "time": 1, "usage": {"cost_usd": 1}, "error": {"type": "E"}}
    pieces = [b"null", b"[]", b"{}", b"-1", b"1e400", b"NaN", b'"\\ud800"', b"\xff", b"\n", b""]
    for path, sample in zip(POST_ROUTES, [event, HOOK, HOOK, TRACES], strict=True):
        for _ in range(100):
            parts = json.dumps(sample).encode().replace(b",", b" ,").replace(b"}", b" }").split()
            parts[chance.randrange(len(parts))] = chance.choice(pieces)
            assert (await webhook.post(b" ".join(parts), path)).status < 500
    assert not [record for record in caplog.records if record.exc_info]
