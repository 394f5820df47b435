"""A project's token writes to its own project, on every route, and to no other."""

import asyncio
import json

import pytest
from sqlalchemy import select

from handlers.translators.hooks import CODING_AGENTS
from handlers.webhook import access
from store import tokens
from store.db.tables import heartbeats, runs
from store.traces import traces
from tests.handlers.translators.otlp.feed import ANSWERING, TOOL, request, span
from tests.handlers.webhook.rig import running_webhook

MASTER = "the-token-of-the-bot"
RUN = {"kind": "run", "run_id": "r", "event_id": "e"}
RECORDED = RUN | {"call_id": "c", "_recorded": {"messages": [{"role": "user", "content": "Hi"}]}}
PROMPT = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "Hi"}
BODIES = {
    "/v1/events": RUN,
    "/v1/hooks/claude-code": PROMPT,
    "/v1/hooks/codex": PROMPT,
    "/v1/hooks/opencode": None,
    "/v1/traces": request(span(1, 0, ANSWERING)),
    "/v1/alive": {"runs": [{"run_id": "r"}]},
    "/v1/exit": {"command_id": "r", "name": "a", "seconds": 60, "code": 0, "stderr": ""},
}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def add(bot, project):
    return bearer(await bot.database.write(tokens.add, project, 0))


@pytest.fixture(params=[MASTER, None])
async def bot(request):
    async with running_webhook(token=request.param) as bot:
        bot.shop, bot.bank = await add(bot, "shop"), await add(bot, "bank")
        yield bot


def rows(bot, query):
    with bot.database.reading() as connection:
        return connection.execute(query).all()


async def test_each_route_refuses_another_project_and_a_revoked_token(bot, monkeypatch):
    assert {f"/v1/hooks/{tool}" for tool in CODING_AGENTS} <= BODIES.keys()
    for path, body in BODIES.items():
        answer = await bot.post(body, f"{path}?project=bank", bot.shop)
        assert (answer.status, b"writes only to shop" in answer.body) == (422, True), path
    assert (await bot.request("GET", "/metrics", headers=bot.shop)).status == 403

    await bot.database.write(tokens.revoke, "shop")
    monkeypatch.setattr(access, "_CACHE_SECONDS", 0)
    for path, body in BODIES.items():
        assert (await bot.post(body, path, bot.shop)).status == 401, path
    assert (bot.stored(), rows(bot, select(traces))) == ([], [])
    assert (await bot.post(RUN, headers=bot.bank)).status == 202


@pytest.mark.parametrize("query", ["", "?project=default", "?project=shop"])
async def test_what_names_no_other_project_goes_to_the_tokens(bot, query):
    for path in ("/v1/events", "/v1/hooks/claude-code", "/v1/traces"):
        before = len(bot.stored())
        await bot.post(BODIES[path], path + query, bot.shop)
        assert {event["project"] for event in bot.stored()[before:]} == {"shop"}


@pytest.mark.parametrize("event", [RUN, RECORDED])
async def test_an_event_of_another_project_is_refused_alone(bot, event):
    await bot.post(event, headers=bot.bank)
    before = rows(bot, select(runs))
    batch = [event | {"project": "bank"}, event | {"project": "default"}]
    answer = (await bot.post(batch, headers=bot.shop)).json
    assert (answer["duplicates"], answer["accepted"]) == (0, len(answer["rejected"]))
    *unchanged, new = rows(bot, select(runs).order_by(runs.c.number))
    assert (unchanged, new.project) == (before, "shop")


async def test_a_model_call_does_not_continue_another_projects(bot):
    first = {"kind": "model_call", "run_id": "r", "call_id": "1"}
    await bot.post(first | {"input": [{"role": "user", "content": "PIN"}]}, headers=bot.bank)
    continues = {"call_id": "1", "run_id": "r", "messages": 1}
    await bot.post(first | {"call_id": "2", "continues": continues, "input": []}, headers=bot.shop)
    assert ["PIN" in json.dumps(event) for event in bot.stored()] == [True, False]


async def test_spans_do_not_join_another_projects_trace_whatever_their_service(bot):
    await bot.post(request(span(2, 1, ANSWERING), span(3, 2, TOOL)), "/v1/traces", bot.bank)
    waiting, stored = rows(bot, select(traces)), bot.stored()
    root = json.loads(request(span(1, 0, ANSWERING)))
    service = {"key": "service.name", "value": {"stringValue": "bank"}}
    root["resourceSpans"][0]["resource"] = {"attributes": [service]}
    await bot.post(root, "/v1/traces", bot.shop)
    assert waiting[0] in rows(bot, select(traces))
    added = [(event["kind"], event["project"]) for event in bot.stored()[len(stored) :]]
    assert added == [("run", "shop"), ("digest", "shop")]


async def test_a_heartbeat_reaches_only_its_own_projects_run(bot):
    for token in (bot.bank, bot.shop):
        await bot.post(RUN, headers=token)
    theirs = {"project": "bank", "run_id": "r"}
    assert (await bot.post({"runs": [theirs]}, "/v1/alive", bot.shop)).status == 422
    assert (await bot.post({"runs": [theirs, {"run_id": "r"}]}, "/v1/alive", bot.shop)).status < 300
    assert rows(
        bot, select(runs.c.project).join(heartbeats, heartbeats.c.run == runs.c.number)
    ) == [("shop",)]


async def test_the_bots_own_token_or_none_still_writes_anywhere(bot):
    assert (await bot.post(RUN | {"project": "bank"}, headers=bearer(MASTER))).status == 202
    assert (await bot.request("GET", "/metrics", headers=bearer(MASTER))).status == 200


async def test_through_a_proxy_a_token_is_needed_once_a_project_has_one():
    proxied = {"X-Forwarded-For": "192.0.2.1"}
    async with running_webhook() as bot:
        assert (await bot.post(RUN, headers=proxied)).status == 202
        shop = await add(bot, "shop")
        await asyncio.sleep(access._CACHE_SECONDS)
        assert (await bot.post(RUN, headers=proxied)).status == 401
        assert (await bot.post(RUN, headers=proxied | shop | {"Host": "bot.test"})).status == 202


async def test_a_token_in_an_event_is_masked(bot):
    await bot.post(
        {"kind": "note", "input": f"saw {bot.bank['Authorization'][7:]}"}, headers=bot.shop
    )
    assert bot.bank["Authorization"][-40:] not in json.dumps(bot.stored())


async def test_a_commands_exit_neither_ends_nor_reveals_another_projects_run(bot):
    await bot.post(RUN, headers=bot.bank)
    answer = await bot.post(BODIES["/v1/exit"], "/v1/exit", bot.shop)
    assert (answer.body, len(bot.stored())) == (b'{"has_events":false}', 1)
    await bot.post(BODIES["/v1/exit"], "/v1/exit", bot.bank)
    assert [event["status"] for event in bot.stored()] == ["running", "unknown"]
