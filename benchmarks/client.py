"""What the Python client costs the agent.

`emit()` of a 1 KB payload (rows of mixed types) is timed on the caller's thread, in bursts of 200
that are delivered between the timings. The baseline is httpx posting the same event on a
kept-alive loopback connection. The webhook is a minimal server in another process, which stores
nothing, so the baseline is faster than a real bot would be.

The scripted run is the OpenAI Agents SDK's: a parent calls a child as a tool, and the child makes
two calls, which comes to 13 events. They go to a stdio MCP server as in the demo, or, as the worst
case, to a function that returns 1 KB at once. The models answer at once too. One process takes
turns: a run with the SDK's own functions, then one with the instrumented ones. The figure compares
the median times, after charging all of the worker thread's CPU time to the instrumented runs.

The conversations add a reply and a 1 KB result each turn, and report every turn with its whole
history: by hand, and through each framework's adapter. The time is the agent's own, inside the
client. Per turn, ten times the turns should cost about the same.

Three figures compare with the last release, in turns, as `beside` describes: `emit()`; the CPU
time of a scripted run, all threads included; and the CPU time that a new process takes to import
the client, call `instrument()` and deliver one event.
"""

import asyncio
import contextlib
import json
import multiprocessing
import os
import statistics
import sys
import time
import timeit
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

import calldebug
from benchmarks import beside
from benchmarks.figure import Figure, median_seconds

PAYLOAD = {
    "query": "kettles that have leaked since March",
    "rows": [
        {"id": 1000 + n, "total": 42.5, "paid": True, "note": "Left at the door. " * 5}
        for n in range(7)
    ],
}
BURST = 200
ROUNDS = 21
PAIRS_OF_RUNS = 300
TURNS = (20, 200)
SERVER = Path(__file__).parents[1] / "examples" / "orders_server.py"

# Each of these programs prints a time for each line that it reads.
EMIT = f"""
import statistics, sys, time, calldebug
calldebug.configure(url=sys.argv[1])
payload = {PAYLOAD}
def burst():
    started = time.perf_counter()
    for _ in range({BURST}):
        calldebug.emit("note", name="payload", input=payload)
    seconds = time.perf_counter() - started
    assert calldebug.flush(30)
    return seconds
for _ in sys.stdin:
    print(statistics.median(burst() for _ in range({ROUNDS})), flush=True)
"""
RUN = f"""
import asyncio, sys, time, calldebug
from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
set_tracing_disabled(True)
calldebug.configure(url=sys.argv[1])
calldebug.instrument()
@function_tool
async def search(order_id: str) -> dict:
    return {PAYLOAD}
async def runs():
    for _ in range(40):
        turns = [[function_call("search", {{"order_id": "A-1"}}, call_id=c)] for c in "ab"]
        model = ScriptedModel([*turns, [assistant_message("Found it.")]])
        await Runner.run(Agent(name="Clerk", model=model, tools=[search]), "Where is it?")
for _ in sys.stdin:
    started = time.process_time()
    asyncio.run(runs())
    assert calldebug.flush(30)
    print(time.process_time() - started, flush=True)
"""
# This one prints one, and ends.
SWITCH_ON = """
import os, sys, time
os.environ["CALL_URL"] = sys.argv[1]
started = time.process_time()
import calldebug
calldebug.instrument()
calldebug.emit("note")
assert calldebug.flush(30)
print(time.process_time() - started)
"""


class Webhook(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    received = 0

    def do_GET(self):
        count = str(Webhook.received).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(count), count))

    def do_POST(self):
        Webhook.received += len(self.rfile.read(int(self.headers["Content-Length"])))
        self.wfile.write(b"HTTP/1.1 202 Accepted\r\nContent-Length: 2\r\n\r\n{}")


def serve(pipe):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Webhook)
    pipe.send(f"http://127.0.0.1:{server.server_port}")
    server.serve_forever()


@contextlib.contextmanager
def process(target, *args):
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("spawn").Process(target=target, args=(theirs, *args))
    child.start()
    theirs.close()
    try:
        yield ours
    finally:
        child.terminate()
        child.join()


def time_runs(pipe, url):
    import agents.tool
    import mcp
    from agents import Agent, Runner, function_tool, set_tracing_disabled
    from agents.mcp import MCPServerStdio
    from agents.run import AgentRunner
    from agents.run_internal import run_loop, tool_execution
    from agents.testing import ScriptedModel, assistant_message, function_call

    set_tracing_disabled(True)
    owners = AgentRunner, run_loop, tool_execution, agents.tool, mcp.Client, mcp.ClientSession
    before = {owner: dict(vars(owner)) for owner in owners}
    calldebug.configure(url=url)
    calldebug.instrument()
    patches = [
        (owner, name, (before[owner][name], now))
        for owner in owners
        for name, now in vars(owner).items()
        if before[owner].get(name, now) is not now
    ]
    assert patches

    @function_tool
    async def search(order_id: str) -> dict:
        return PAYLOAD

    async def timed(instrumented, tool_name, equipment):
        for owner, name, versions in patches:
            setattr(owner, name, versions[instrumented])
        lookups = [[function_call(tool_name, {"order_id": "A-1"}, call_id=c)] for c in "ab"]
        done = [assistant_message("Found it.")]
        clerk = Agent(name="Clerk", model=ScriptedModel([*lookups, done]), **equipment)
        model = ScriptedModel([[function_call("ask", {"input": "Find it"}, call_id="c")], done])
        triage = Agent(name="Triage", tools=[clerk.as_tool("ask", "Ask.")], model=model)
        started = time.perf_counter()
        await Runner.run(triage, "Where is my kettle?")
        return time.perf_counter() - started

    async def compare(count, *run):
        worker_started = time.process_time() - time.thread_time()
        pairs = [(await timed(False, *run), await timed(True, *run)) for _ in range(count)]
        assert calldebug.flush(10)
        worker = (time.process_time() - time.thread_time() - worker_started) / count
        bare, instrumented = map(statistics.median, zip(*pairs, strict=True))
        return bare, instrumented + worker

    async def compare_both():
        command = {"command": sys.executable, "args": [str(SERVER)]}
        async with MCPServerStdio(
            command, cache_tools_list=True, client_session_timeout_seconds=60
        ) as orders:
            runs = {
                "MCP tools": ("get_order", {"mcp_servers": [orders]}),
                "instant tools": ("search", {"tools": [search]}),
            }
            for run in runs.values():
                await compare(5, *run)  # fills the SDK's caches
            return {name: await compare(PAIRS_OF_RUNS, *run) for name, run in runs.items()}

    pipe.send(asyncio.run(compare_both()))


def emit_figures(url):
    def emit_burst():
        started = time.perf_counter()
        for _ in range(BURST):
            calldebug.emit("note", name="payload", input=PAYLOAD)
        elapsed = time.perf_counter() - started
        assert calldebug.flush(10)
        return elapsed / BURST

    calldebug.configure(url=url)
    emit = statistics.median(emit_burst() for _ in range(ROUNDS))
    event = {"kind": "note", "name": "payload", "input": PAYLOAD}
    with httpx.Client(trust_env=False) as client:
        post = median_seconds(lambda: client.post(f"{url}/v1/events", json=event), repeats=500)
    yield Figure(f"Blocking POST of {len(json.dumps(PAYLOAD))} bytes", f"{post * 1e6:.0f} µs")
    measured = f"{emit * 1e6:.1f} µs, {post / emit:.0f}× cheaper"
    yield Figure("emit() of the same", measured, "at least 25× cheaper", post / emit >= 25)


def time_when_off(pipe):
    for name in ("CALL_URL", "CALL_DEBUG"):
        os.environ.pop(name, None)
    timer = timeit.Timer('calldebug.emit("note", name="payload", input=PAYLOAD)', globals=globals())
    pipe.send(statistics.median(timer.repeat(7, 200_000)) / 200_000)


def run_figures(url):
    with process(time_runs, url) as worker:
        results = worker.recv()
    for name, (bare, instrumented) in results.items():
        extra = instrumented / bare - 1
        measured = f"{extra:+.1%}, {(instrumented - bare) * 1e3:+.2f} ms"
        yield Figure(f"Bare scripted run, {name}", f"{bare * 1e3:.1f} ms")
        yield Figure(f"Instrumented run, {name}", measured, "under 5% slower", extra < 0.05)


def by_hand(turns):
    messages = [{"role": "system", "content": "Find the order. " * 100}]
    for turn in range(turns):
        call = {"id": f"c{turn}", "name": "search", "arguments": {"page": turn}}
        reply = {"role": "assistant", "content": "Looking.", "tool_calls": [call]}
        started = time.thread_time()
        calldebug.emit("model_call", model="m", input=messages, output=reply)
        yield time.thread_time() - started
        result = {"role": "tool", "content": json.dumps(PAYLOAD), "tool_call_id": call["id"]}
        messages += [reply, result]


def through_the_agents_sdk(turns):
    from agents import Agent
    from agents.items import ModelResponse
    from agents.testing import function_call
    from agents.usage import Usage

    from calldebug._adapters.openai_agents import _Run

    agent, items = Agent(name="Shop"), [{"role": "user", "content": "Where is it?"}]
    hooks = _Run(agent, items, {})
    for turn in range(turns):
        call = function_call("search", {"page": turn}, call_id=f"c{turn}")
        response = ModelResponse([call], Usage(), None)
        started = time.thread_time()
        # The hooks never wait, so they are run without an event loop, whose cost isn't ours.
        next(hooks.on_llm_start(None, agent, "Find the order. " * 100, items).__await__(), None)
        next(hooks.on_llm_end(None, agent, response).__await__(), None)
        yield time.thread_time() - started
        result = {"type": "function_call_output", "call_id": call.call_id}
        items += [*response.to_input_items(), result | {"output": json.dumps(PAYLOAD)}]
    hooks.finish(None, asyncio.CancelledError())


def through_langchain(turns):
    from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
    from langchain_core.outputs import ChatGeneration, LLMResult

    from calldebug._adapters.langchain import _Handler

    handler, messages = _Handler(), [SystemMessage("Find the order. " * 100)]
    for turn in range(turns):
        call = {"id": f"c{turn}", "name": "search", "args": {"page": turn}}
        reply = AIMessage("Looking.", tool_calls=[call])
        response = LLMResult(generations=[[ChatGeneration(message=reply)]])
        started = time.thread_time()
        handler.on_chat_model_start({}, [messages], run_id=turn)
        handler.on_llm_end(response, run_id=turn)
        yield time.thread_time() - started
        messages += [reply, ToolMessage(json.dumps(PAYLOAD), tool_call_id=call["id"])]


def time_conversations(pipe, url):
    def per_turn(converse, turns):
        before = int(http.get(url).text)
        with calldebug.run("Shop"):
            seconds = sum(converse(turns))
        assert calldebug.flush(10)
        return seconds / turns, (int(http.get(url).text) - before) / turns

    calldebug.configure(url=url)
    results = {}
    with httpx.Client(trust_env=False) as http:
        for converse in (by_hand, through_the_agents_sdk, through_langchain):
            rounds = [[per_turn(converse, turns) for turns in TURNS] for _ in range(7)]
            results[converse.__name__] = [min(costs) for costs in zip(*rounds, strict=True)]
    pipe.send(results)


def conversation_figures(url):
    with process(time_conversations, url) as worker:
        results = worker.recv()
    for name, ((few_s, few_bytes), (many_s, many_bytes)) in results.items():
        turn = f"A turn of {TURNS[0]} and of {TURNS[1]}, {name.replace('_', ' ')}"
        yield Figure(f"{turn}: agent", f"{few_s * 1e6:.0f} and {many_s * 1e6:.0f} µs")
        measured = f"{few_bytes:.0f} and {many_bytes:.0f} bytes"
        yield Figure(f"{turn}: wire", measured, "at most 1.1×", many_bytes <= 1.1 * few_bytes)


def release_figures(url):
    with beside.checkouts() as roots:
        for name, program in (("emit()", EMIT), ("An instrumented run", RUN)):
            ours, theirs = (beside.start(root, program, url) for root in roots)

            def turn(side, programs=(ours, theirs)):
                print(file=programs[side].stdin, flush=True)
                return float(programs[side].stdout.readline())

            with ours, theirs:
                yield beside.compare(f"{name}, against the release", turn, target=1)

        def switch_on(side):
            return float(beside.start(roots[side], SWITCH_ON, url).communicate()[0])

        yield beside.compare("Switching on, against the release", switch_on, target=0.5)


def figures():
    with process(time_when_off) as worker:
        off = worker.recv()
    yield Figure("emit() when off", f"{off * 1e6:.2f} µs", "under 0.5 µs", off < 0.5e-6)
    with process(serve) as server:
        url = server.recv()
        try:
            yield from emit_figures(url)
        finally:
            calldebug.configure()
        yield from conversation_figures(url)
        yield from run_figures(url)
        yield from release_figures(url)
