"""What the `calldebug` command costs an agent.

Proxy: a server that answers at once with 1 KB is called over stdio, directly and through
`calldebug mcp`, in alternating blocks. The figure is the difference between the median round
trips, with calls back to back and with a pause of 5 ms before each.

Hook: `calldebug hook` with a 1 KB tool result, against `python -c pass`, run in turn. The figure
is the ratio of the median wall times.

Both report to a recording webhook on loopback, and count only if all that they sent arrived.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.figure import Figure, median_seconds
from tests.support.recorder import Recorder

CALLDEBUG = (sys.executable, "-m", "calldebug")
SERVER = """
import json, sys
result = {"content": [{"type": "text", "text": "x" * 1000}]}
for line in sys.stdin:
    reply = {"jsonrpc": "2.0", "id": json.loads(line)["id"], "result": result}
    print(json.dumps(reply), flush=True)
"""
BLOCKS = 10
CALLS_IN_A_BLOCK = 50
HOOK_RUNS = 31


def figures() -> Iterator[Figure]:
    yield _proxy_figure("back to back", pause=0)
    yield _proxy_figure("5 ms apart", pause=0.005)
    yield _hook_figure()


def _proxy_figure(pace: str, pause: float) -> Figure:
    server = [sys.executable, "-c", SERVER]
    start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    direct_times: list[float] = []
    proxied_times: list[float] = []
    with (
        Recorder() as bot,
        start(server) as direct,
        start([*CALLDEBUG, "mcp", "--url", bot.url, "--", *server]) as proxied,
    ):
        _round_trip(direct, 0)
        _round_trip(proxied, 0)
        bot.wait_for(2)
        for _ in range(BLOCKS):
            for process, times in ((direct, direct_times), (proxied, proxied_times)):
                for _ in range(CALLS_IN_A_BLOCK):
                    time.sleep(pause)
                    times.append(_round_trip(process, len(times) + 1))
        bot.wait_for(2 + 2 * len(proxied_times))
    bare = statistics.median(direct_times) * 1000
    added = statistics.median(proxied_times) * 1000 - bare
    return Figure(
        f"MCP proxy, added to the median call, {pace}",
        f"{added:.2f} ms (direct: {bare:.2f} ms)",
        "under 1 ms",
        added < 1,
    )


def _round_trip(server: "subprocess.Popen[bytes]", number: int) -> float:
    assert server.stdin and server.stdout
    params = {"name": "read", "arguments": {"path": f"{number}.txt"}}
    request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
    line = f"{json.dumps(request)}\n".encode()
    started = time.perf_counter()
    server.stdin.write(line)
    server.stdin.flush()
    reply = server.stdout.readline()
    elapsed = time.perf_counter() - started
    assert json.loads(reply)["id"] == number
    return elapsed


def _hook_figure() -> Figure:
    payload = {
        "hook_event_name": "PostToolUse",
        "session_id": "session",
        "prompt_id": "prompt",
        "tool_name": "Read",
        "tool_response": "x" * 1000,
    }
    bare_times, hook_times = [], []
    with Recorder() as bot, tempfile.TemporaryDirectory() as state:
        env = {**os.environ, "XDG_STATE_HOME": state}
        run = partial(subprocess.run, input=json.dumps(payload).encode(), env=env, check=True)
        hook = [*CALLDEBUG, "hook", "claude-code", "--url", bot.url]
        for _ in range(HOOK_RUNS):
            bare_times.append(median_seconds(partial(run, [sys.executable, "-c", "pass"]), 1))
            hook_times.append(median_seconds(partial(run, hook), 1))
        assert len(bot.requests) == HOOK_RUNS
    bare, hooked = statistics.median(bare_times), statistics.median(hook_times)
    return Figure(
        "`calldebug hook`, against `python -c pass`",
        f"{hooked / bare:.1f}× ({hooked * 1000:.0f} ms against {bare * 1000:.0f} ms)",
        "at most 6×",
        hooked / bare <= 6,
    )
