"""How requests become runs. Each program is run in Python and in Node, which share the rules."""

import json
import shutil
import signal
import sys

import pytest

from domain.comparison import compare
from domain.conversation import read_turn
from domain.failures import failure_of
from domain.replies import BAD_REPLIES
from formatters.html import plain_text
from formatters.telegram.comparison import comparison_html
from tests.recording.model import TOO_LONG
from tests.support.running_bot import free_port

pytestmark = pytest.mark.slow

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
CALLS = [("stock", "unknown"), ("reserve", "unknown")]


@pytest.fixture(params=["python", pytest.param("node", marks=needs_node)])
def both(request, recording):
    async def run(python, node, **variables):
        source = python if request.param == "python" else node
        return await getattr(recording, request.param)(source, **variables)

    return run


async def test_a_later_turn_is_a_new_run_with_the_whole_history(recording, both):
    ended = await both(
        "history = [SYSTEM]; ask('Q one?', history); ask('Q two?', history)",
        "const history = [SYSTEM]; for (const q of ['Q one?', 'Q two?']) await ask(q, { history })",
    )
    assert (ended.code, ended.stderr) == (0, "")
    first, second = recording.runs()
    assert [(run.question, run.digest.output, run.calls) for run in (first, second)] == [
        ("Q one?", "Done: Q one?", CALLS),
        ("Q two?", "Done: Q two?", CALLS),
    ]
    assert first.totals.name.startswith("agent.")
    assert second.of("model_call")[-1].input == json.loads(recording.model.requests[-1])["messages"]


async def test_a_chats_runs_share_a_session_and_have_its_user_and_the_release(recording, both):
    await both(
        """
plain, request = request, lambda messages: plain(messages, user="ann")
history = [SYSTEM]; ask("Q one?", history); ask("Q two?", history)
plain([user("Q rounds=0?")])
""",
        """
const plain = request;
request = (messages) => plain(messages, { safety_identifier: "ann" });
const history = [SYSTEM];
for (const q of ["Q one?", "Q two?"]) await ask(q, { history });
await plain([user("Q rounds=0?")]);
""",
        CALL_RELEASE="v2",
    )
    runs = [run.totals for run in recording.runs()]
    assert [(run.session_id, run.user_id, run.release) for run in runs] == [
        (runs[0].run_id, "ann", "v2"),
        (runs[0].run_id, "ann", "v2"),
        (runs[2].run_id, None, "v2"),
    ]


async def test_a_trimmed_history_is_still_one_run(recording, both):
    await both(
        "ask('Q rounds=5?', edit=lambda all: [SYSTEM, *all[1:][-3:]])",
        "await ask('Q rounds=5?', { edit: (all) => [SYSTEM, ...all.slice(1).slice(-3)] })",
    )
    [run] = recording.runs()
    assert (run.totals.status, run.calls) == ("ok", CALLS * 5)


async def test_results_that_come_back_as_a_users_text_end_their_calls(recording, both):
    await both(
        """
messages = [SYSTEM, user("Q tea?")]
request(messages, tools=TOOLS[:1])
request([*messages, {"role": "assistant", "content": "Calling stock"}, user("Observation: 14")])
""",
        """
const messages = [SYSTEM, user("Q tea?")];
await request(messages, { tools: TOOLS.slice(0, 1) });
messages.push({ role: "assistant", content: "Calling stock" }, user("Observation: 14"));
await request(messages);
""",
    )
    [run] = recording.runs()
    assert [(call.name, call.output) for call in run.of("tool_call")] == [
        ("stock", "Observation: 14")
    ]


async def test_a_crash_fails_the_open_run_with_its_traceback(recording, both):
    ended = await both(
        "ask('Q one?'); ask('Q two?', use=lambda name: {}['total'])",
        "await ask('Q one?'); await ask('Q two?', { use: () => undefined.total })",
    )
    good, bad = recording.runs()
    assert (ended.code, good.totals.status, bad.totals.status) == (1, "ok", "error")
    failure = failure_of(bad.digest)
    assert "total" in failure.headline and "agent." in failure.frames[0].file


async def test_a_failed_request_that_is_not_retried_fails_its_run(recording, both):
    await both(
        "try: ask('Q overflow?')\nexcept httpx.HTTPError: ask('Q two?')",
        "await ask('Q overflow?').catch(() => ask('Q two?'))",
    )
    bad, good = recording.runs()
    assert (failure_of(bad.digest).headline, good.totals.status) == (f"HTTP 400: {TOO_LONG}", "ok")
    assert bad.totals.failed == 1


async def test_a_crash_is_not_blamed_on_a_failure_that_the_program_got_over(recording, both):
    await both(
        "try: ask('Q overflow?')\nexcept httpx.HTTPError: pass\n"
        "ask('Q two?', use=lambda name: {}['total'])",
        "await ask('Q overflow?').catch(() => {}); await ask('Q two?', { use: () => null.total })",
    )
    first, second = (failure_of(run.digest).headline for run in recording.runs())
    assert (first, "total" in second) == (f"HTTP 400: {TOO_LONG}", True)


async def test_a_task_that_crashes_only_cancels_the_requests_of_the_others(recording):
    await recording.python("""
import asyncio
async def ask(question):
    async with httpx.AsyncClient(base_url=http.base_url, trust_env=False) as client:
        body = {"model": "gpt-4o", "messages": [user(question)], "tools": TOOLS}
        await client.post("/chat/completions", json=body)
        await asyncio.sleep(60) if "slow" in question else {}["total"]
async def main():
    await asyncio.gather(ask("Q one slow?"), ask("Q two slow?"), ask("Q three?"))
asyncio.run(main())
""")
    statuses = {run.question: run.totals.status for run in recording.runs()}
    assert statuses == {"Q one slow?": "cancelled", "Q two slow?": "cancelled", "Q three?": "error"}


@needs_node
async def test_a_node_request_that_times_out_fails(recording):
    await recording.node("""
const timeout = new AbortController();
setTimeout(() => timeout.abort(), 50);
const body = JSON.stringify({ model: "gpt-4o", messages: [user("Q slow?")] });
const options = { method: "POST", body, signal: timeout.signal };
await fetch(`${process.env.MODEL_URL}/chat/completions`, options).catch(() => {});
""")
    assert [run.totals.status for run in recording.runs()] == ["error"]


async def test_a_thread_that_anthropic_keeps_is_one_run(recording, both):
    await both(
        """
body = {"model": "claude", "messages": [user("Q tea?")], "tools": [{"name": "stock"}]}
reply = http.post("/v1/messages", json=body | {"thread": {"type": "create"}}).json()
result = {"type": "tool_result", "tool_use_id": reply["content"][-1]["id"], "content": "14"}
thread = {"type": "continue", "previous_message_id": reply["id"]}
http.post("/v1/messages", json=body | {"messages": [user([result])], "thread": thread})
""",
        """
const send = async (content, thread) => {
  const body = { model: "claude", messages: [user(content)], tools: [{ name: "stock" }], thread };
  const options = { method: "POST", body: JSON.stringify(body) };
  return (await fetch(`${process.env.MODEL_URL}/v1/messages`, options)).json();
};
const reply = await send("Q tea?", { type: "create" });
const result = { type: "tool_result", tool_use_id: reply.content.at(-1).id, content: "14" };
await send([result], { type: "continue", previous_message_id: reply.id });
""",
    )
    [run] = recording.runs()
    assert (run.digest.output, run.calls) == ("Done: Q tea?", CALLS[:1])
    assert read_turn(run.of("model_call")[-1]).input[0].text == "Q tea?"


async def test_a_reply_that_is_cut_off_inside_a_tool_call_fails_the_run(recording, both):
    await both("request([user('Q midcall?')])", "await request([user('Q midcall?')])")
    [run] = recording.runs()
    assert failure_of(run.digest).headline == BAD_REPLIES["cut"]


@pytest.mark.parametrize("stream", [False, True])
async def test_without_content_a_refusal_still_fails_the_run(recording, both, sent_bodies, stream):
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Q refuse?"}]}
    await both(
        f"http.post('/chat/completions', json={body | {'stream': stream}})",
        f"await (await post([], {json.dumps(body | {'stream': stream, 'tools': []})})).text()",
        CALL_MODEL_CONTENT=0,
    )
    [run] = recording.runs()
    assert failure_of(run.digest).headline == BAD_REPLIES["refused"]
    assert b"Done" not in b"".join(sent_bodies)


async def test_a_program_that_ends_with_calls_unanswered_is_not_called_finished(recording, both):
    await both("request([user('Q tea?')])", "await request([user('Q tea?')])")
    [run] = recording.runs()
    assert run.totals.status == "unknown"
    assert "The model asked for stock, reserve, and the program ended" in run.digest.output


async def test_a_forced_tool_is_the_answer(recording, both):
    await both(
        "request([user('Q tea?')], tools=TOOLS[:1], tool_choice=TOOLS[0])",
        "await request([user('Q tea?')], { tools: [TOOLS[0]], tool_choice: TOOLS[0] })",
    )
    [run] = recording.runs()
    assert (run.totals.status, run.digest.output, run.calls) == ("ok", {"sku": "Q tea?"}, [])


async def test_an_abandoned_stream_is_cancelled_and_its_total_is_partial(recording, both):
    await both(
        """
body = {"model": "gpt-4o", "messages": [user("Q long?")], "stream": True}
with http.stream("POST", "/v1/chat/completions", json=body) as response:
    next(line for line in response.iter_lines() if "word" in line)
""",
        """
const response = await post([user("Q long?")], { stream: true, tools: [] });
for await (const chunk of response.body) if (Buffer.from(chunk).includes("word")) break;
""",
    )
    [run] = recording.runs()
    [turn] = run.of("model_call")
    assert (run.totals.status, turn.status, run.totals.cost_is_partial) == (
        *["cancelled"] * 2,
        True,
    )
    assert read_turn(turn).said.startswith("Done: Q long? word")


async def test_an_unreadable_or_huge_body_is_marked_and_costs_only_itself(recording, both):
    await both(
        "request([user('Q garbled?')]); ask('Q big? ' + 'x' * 7_000_000); ask('Q tea?')",
        """
await request([user("Q garbled?")]);
await ask("Q big? " + "x".repeat(7e6));
await ask("Q tea?");
""",
    )
    garbled, big, good = recording.runs()
    assert (garbled.totals.status, "can't be read" in garbled.digest.output) == ("unknown", True)
    assert "of its prompt were not copied" in big.of("model_call")[0].extra["trimmed"]
    assert [(run.totals.status, run.calls) for run in (big, good)] == [("ok", CALLS)] * 2


async def test_other_requests_are_not_copied_and_the_program_is_told(recording, both):
    ended = await both(
        "import calldebug; calldebug.instrument()\n"
        "http.post('/v1/orders', json={'messages': []}); http.get('/v1/messages')",
        "await fetch(`${process.env.MODEL_URL}/v1/orders`, { method: 'POST', body: '{}' })",
    )
    [line] = ended.stderr.splitlines()
    assert (recording.runs(), "use OpenTelemetry" in line) == ([], True)


async def test_recording_can_be_switched_off(recording, both):
    await both("ask('Q tea?')", "await ask('Q tea?')", CALL_RECORD_HTTP=0)
    assert recording.runs() == []


async def test_without_content_no_prompt_or_reply_is_sent(recording, both, sent_bodies):
    await both("ask('Q tea?')", "await ask('Q tea?')", CALL_MODEL_CONTENT=0)
    [run] = recording.runs()
    assert [call.output for call in run.of("tool_call")] == ["14 left"] * 2
    for text in (b"tea shop", b"Done:", b"I should look"):
        assert text not in b"".join(sent_bodies)


async def test_without_content_an_answer_in_a_tool_call_is_not_sent(recording, both, sent_bodies):
    tools = '[{"type": "function", "function": {"name": "final_answer"}}]'
    await both(
        f"request([user('Q rounds=0?')], tools={tools})",
        f"await request([user('Q rounds=0?')], {{ tools: {tools} }})",
        CALL_MODEL_CONTENT=0,
    )
    [run] = recording.runs()
    assert (run.digest.status, "left out" in run.digest.output) == ("ok", True)
    assert b"Done" not in b"".join(sent_bodies)


async def test_a_request_object_is_recorded_as_a_url_with_options_is(recording):
    ended = await recording.node("""
const wrapped = fetch;
const headers = { "content-type": "application/json" };
globalThis.fetch = (url, options) => wrapped(new Request(url, { ...options, headers }));
console.log(await ask("Q tea?"));
""")
    [run] = recording.runs()
    assert (ended.stdout, run.question, len(run.calls)) == ("Done: Q tea?\n", "Q tea?", 2)


@pytest.mark.parametrize("shape", ["tool loop", "chat"])
async def test_traffic_is_linear_in_the_conversation(recording, both, sent_bodies, shape):
    sizes = []
    for turns in (20, 200):
        sent_bodies.clear()
        if shape == "tool loop":
            await both(f"ask('Q rounds={turns}?')", f"await ask('Q rounds={turns}?')")
        else:
            await both(
                f"history = [SYSTEM]\nfor _ in range({turns}): ask('Q rounds=0?', history)",
                f"const history = [SYSTEM]; for (let n = {turns}; n--; ) await ask('Q rounds=0?', {{ history }})",  # noqa: E501
            )
        # A batch that is in flight at exit is sent twice.
        sizes.append(sum(map(len, set(b"\n".join(sent_bodies).splitlines()))))
    assert sizes[1] <= 12 * sizes[0]
    last = recording.runs()[-1].of("model_call")[-1]
    assert last.input == json.loads(recording.model.requests[-1])["messages"]


async def test_conversations_in_many_threads_stay_apart(recording):
    await recording.python("""
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(8) as pool:
    list(pool.map(ask, [f"Q {number} rounds=2?" for number in range(24)]))
""")
    runs = recording.runs()
    assert len(runs) == 24
    for run in runs:
        assert [call.input["sku"] for call in run.of("tool_call")] == [run.question] * 4
        assert run.digest.output == f"Done: {run.question}"


async def test_a_thread_that_crashes_fails_only_its_own_run(recording):
    ended = await recording.python("""
import threading
def use(name):
    thread = threading.Thread(target=ask, args=["Q inner?", None, lambda name: 1 / 0])
    thread.start(), thread.join()
    return "ok"
ask("Q outer?", use=lambda name: use(name) if name == "stock" else "ok")
""")
    outer, inner = recording.runs()
    assert (outer.totals.status, failure_of(inner.digest).type) == ("ok", "ZeroDivisionError")
    assert "ZeroDivisionError" in ended.stderr


async def test_in_a_lasting_process_a_failed_request_fails_its_run_after_a_wait(recording):
    ended = await recording.python("""
import contextlib, time
from calldebug._recording import recorder
from calldebug._client import flush
recorder.RETRY_SECONDS = 0.1
with contextlib.suppress(httpx.HTTPError):
    ask("Q overflow?")
while recorder.get_recorder()._conversations.open:
    time.sleep(0.05)
flush(20), os.kill(os.getpid(), 9)
""")
    [run] = recording.runs()
    assert (ended.code, run.totals.status) == (-signal.SIGKILL, "error")


async def test_a_programs_own_sitecustomize_runs_and_nothing_of_the_bot_is_exposed(
    recording, tmp_path
):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("print('own')")
    program = "import sys, sitecustomize; print(sys.path, sitecustomize, 'ssl' in sys.modules)"
    ends = [
        await recording.run(sys.executable, "-c", program, PYTHONPATH="own", recorded=is_recorded)
        for is_recorded in (False, True)
    ]
    assert ends[0] == ends[1] and ends[0].stdout.startswith("own\n")


async def test_a_gzipped_request_is_read_and_a_streamed_one_is_marked(recording):
    await recording.python("""
import gzip, json
body = json.dumps({"model": "gpt-4o", "messages": [user("Q tea?")]}).encode()
http.post("/chat/completions", content=gzip.compress(body), headers={"Content-Encoding": "gzip"})
http.post("/chat/completions", content=iter([body]), headers={"Content-Length": str(len(body))})
""")
    packed, streamed = recording.runs()
    assert (packed.question, streamed.digest.output) == ("Q tea?", "Done: Q tea?")
    assert "could not be read" in streamed.of("model_call")[0].extra["trimmed"]


async def test_a_pools_workers_send_their_runs_before_they_are_terminated(recording):
    await recording.python("""
import multiprocessing
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(ask, ["Q one?", "Q two?", "Q three?"])
""")
    assert [run.totals.status for run in recording.runs()] == ["ok"] * 3


async def test_a_pools_worker_that_fails_has_sent_its_reply(recording):
    await recording.python("""
import multiprocessing
def crash(question):
    ask(question, use=lambda name: 1 / 0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.map(crash, ["Q one?"])
""")
    [run] = recording.runs()
    assert [name for name, _ in run.calls] == ["stock", "reserve"]


async def test_an_open_conversation_sends_heartbeats(recording, both, sent_bodies):
    await both(
        "import time; ask('Q tea?', use=lambda name: time.sleep(1))",
        "await ask('Q tea?', { use: () => new Promise((done) => setTimeout(done, 1000)) })",
    )
    [run] = recording.runs()
    beats = [json.loads(body)["runs"] for body in sent_bodies if body.startswith(b'{"runs"')]
    assert beats[0][0]["run_id"] == run.totals.run_id


async def test_a_spooled_conversation_is_masked_and_arrives_whole(recording, tmp_path):
    key = "sk-proj-" + "Ab3dEf9hIj" * 5
    await recording.python(f"ask('Q {key}?')", CALL_URL=f"http://127.0.0.1:{free_port()}")
    bodies = [file.read_bytes() for file in sorted(tmp_path.glob("state/*/spool/*.request"))]
    assert bodies and key.encode() not in b"".join(bodies)
    for line in b"\n".join(bodies).splitlines():
        if b'"_recorded"' in line:
            await recording.bot.post(json.loads(line))
    [run] = recording.runs()
    assert (run.calls, run.totals.tokens, run.digest.output[:7]) == (CALLS, 240, "Done: Q")


async def test_too_many_open_conversations_end_the_oldest(recording):
    await recording.python("""
import time
from calldebug._recording import conversations, recorder
conversations._MOST_OPEN = 2
for number in range(5):
    request([user(f"Q {number}?")])
while len(recorder.get_recorder()._conversations.open) > 2:
    time.sleep(0.05)
""")
    assert ["no further request" in run.digest.output for run in recording.runs()] == [
        *[True] * 3,
        *[False] * 2,
    ]


async def test_compare_shows_a_changed_token_limit(recording, both):
    await both(
        "for limit in (500, 500, 12): request([user('Q tea?')], tools=[], max_tokens=limit)",
        "for (const max_tokens of [500, 500, 12]) await request([user('Q?')], { tools: [], max_tokens })",  # noqa: E501
    )
    first, same, lower = (
        (run.totals, [(0, [event]) for event in run.events]) for run in recording.runs()
    )
    assert compare(*same, *first).token_limits is None
    assert "Token limit\n500 → 12" in plain_text(comparison_html(compare(*lower, *first)))


async def test_a_request_made_while_another_is_half_read_does_not_end_it(recording):
    await recording.python("""
body = {"model": "gpt-4o", "messages": [user("Q gzip?")]}
halves = iter([b'{"choices": [{"message": {"role": "assistant", ', b'"content": "Whole"}}]}'])
slow = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, content=halves)))
with slow.stream("POST", f"{os.environ['MODEL_URL']}/chat/completions", json=body) as response:
    for _ in response.iter_bytes():
        request([user("Q tea?")], tools=[])
""")
    assert [run.digest.output for run in recording.runs()] == ["Whole", *["Done: Q tea?"] * 2]


async def test_the_program_gets_the_same_chunks_and_exceptions(recording, both):
    python = """
body = {"model": "gpt-4o", "messages": [user("Q tea?")], "stream": True}
def broken():
    yield from (b"data: {}\\n", b"\\n")
    raise httpx.ReadError("reset")
mock = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, content=broken())))
try:
    with mock.stream("POST", f"{os.environ['MODEL_URL']}/chat/completions", json=body) as response:
        for chunk in response.iter_raw():
            print(chunk)
except httpx.ReadError as error:
    print(repr(error), response.is_closed, bool(response.elapsed))
"""
    node = """
const response = await post([user("Q tea?")], { tools: [] });
console.log(response instanceof Response, response.url, response.bodyUsed, Object.keys(response));
console.log((await response.clone().json()).choices, (await response.text()).length > 0);
console.log(response.bodyUsed, await response.json().catch((error) => error.name));
"""
    alone, recorded = [await both(python, node, recorded=is_on) for is_on in (False, True)]
    assert (alone == recorded, alone.code, len(recording.runs())) == (True, 0, 1), (alone, recorded)
