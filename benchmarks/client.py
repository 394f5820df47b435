"""What the Python client costs the agent.

`emit()` of a 1 KB payload (rows of mixed types) is timed on the caller's thread, in bursts of 200
that are delivered between the timings. The baseline is httpx posting the same event on a
kept-alive loopback connection. The webhook is a minimal server in another process, which stores
nothing, so the baseline is faster than a real bot would be.

The scripted run is the OpenAI Agents SDK's: a parent calls a child as a tool, and the child calls
two plain tools. Its models answer at once, so nothing hides the client's cost. One process takes
turns: a run with the SDK's own functions, then one with the instrumented ones. The figure compares
the median times, after charging all of the sender thread's CPU time to the instrumented runs.
"""

import asyncio
import contextlib
import json
import multiprocessing
import os
import statistics
import time
import timeit
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

import calldebug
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
PAIRS_OF_RUNS = 500


class Webhook(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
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
    from agents import Agent, Runner, function_tool, set_tracing_disabled
    from agents.run import AgentRunner
    from agents.run_internal import tool_execution
    from agents.testing import ScriptedModel, assistant_message, function_call

    set_tracing_disabled(True)
    owners = AgentRunner, tool_execution, agents.tool
    before = {owner: dict(vars(owner)) for owner in owners}
    calldebug.configure(url=url)
    calldebug.instrument()
    seams = [
        (owner, name, (before[owner][name], now))
        for owner in owners
        for name, now in vars(owner).items()
        if before[owner].get(name, now) is not now
    ]
    assert seams

    @function_tool
    async def search(query: str) -> dict:
        return PAYLOAD

    def triage():
        searches = [[function_call("search", {"query": "kettle"}, call_id=c)] for c in "ab"]
        done = [assistant_message("Found it.")]
        clerk = Agent(name="Clerk", tools=[search], model=ScriptedModel([*searches, done]))
        model = ScriptedModel([[function_call("ask", {"input": "Find it"}, call_id="c")], done])
        return Agent(name="Triage", tools=[clerk.as_tool("ask", "Ask.")], model=model)

    async def timed(instrumented):
        for owner, name, versions in seams:
            setattr(owner, name, versions[instrumented])
        agent = triage()
        started = time.perf_counter()
        await Runner.run(agent, "Where is my kettle?")
        return time.perf_counter() - started

    async def compare(count):
        sender_started = time.process_time() - time.thread_time()
        pairs = [(await timed(False), await timed(True)) for _ in range(count)]
        assert calldebug.flush(10)
        sender = (time.process_time() - time.thread_time() - sender_started) / count
        bare, instrumented = map(statistics.median, zip(*pairs, strict=True))
        return bare, instrumented + sender

    asyncio.run(compare(10))  # loads httpx
    pipe.send(asyncio.run(compare(PAIRS_OF_RUNS)))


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
        bare, instrumented = worker.recv()
    extra = instrumented / bare - 1
    yield Figure("Bare scripted run", f"{bare * 1e3:.1f} ms")
    yield Figure("Instrumented scripted run", f"{extra:+.1%}", "under 5% slower", extra < 0.05)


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
        yield from run_figures(url)
