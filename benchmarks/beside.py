"""Today's speed against another checkout's, such as the last release's: set BESIDE to its folder.

The two take turns, on the same events and the same installed libraries, and a figure is the median
of the turns' ratios. The webhook is each checkout's own, as `webhook` starts it. `emit()` is timed
in bursts of 200 of 1 KB, which that webhook takes between the timings.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.load import batches, post_for

_TURNS = 15
_SERVER = """
import sys, pathlib, benchmarks.load
with benchmarks.load.server(pathlib.Path(sys.argv[1])) as server:
    print(server.port, flush=True)
    sys.stdin.read()
"""
_CLIENT = """
import statistics, sys, time, calldebug
calldebug.configure(url=f"http://127.0.0.1:{sys.argv[1]}")
rows = [{"id": n, "title": f"Order {n} for the north warehouse", "open": True} for n in range(13)]
def burst():
    started = time.perf_counter()
    for _ in range(200):
        calldebug.emit("tool_call", name="search", output=rows)
    seconds = time.perf_counter() - started
    assert calldebug.flush(30)
    return seconds
for _ in sys.stdin:
    print(statistics.median(burst() for _ in range(7)), flush=True)
"""


def figures() -> Iterator[Figure]:
    if not os.environ.get("BESIDE"):
        raise SystemExit("Set BESIDE to the folder of the checkout to compare with.")
    checkouts = (Path(__file__).parents[1], Path(os.environ["BESIDE"]).resolve())
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())

        def start(side: int, program: str, argument: object) -> "subprocess.Popen[str]":
            root, pipes = checkouts[side], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            env = os.environ | {"PYTHONPATH": f"{root}{os.pathsep}{root / 'client'}"}
            command = [sys.executable, "-c", program, str(argument)]
            process = subprocess.Popen(command, cwd=root, env=env, text=True, **pipes)
            return stack.enter_context(process)

        servers = [start(side, _SERVER, Path(folder, f"{side}.db")) for side in (0, 1)]
        ports = [int(server.stdout.readline()) for server in servers]
        for name, size in (("single events", 1), ("batches of 100", 100)):
            yield _ratio(name, lambda side, n=size: 1 / post_for(1, ports[side], batches(n)).rate)
        clients = [start(side, _CLIENT, ports[side]) for side in (0, 1)]

        def emit_seconds(side: int) -> float:
            print(file=clients[side].stdin, flush=True)
            return float(clients[side].stdout.readline())

        yield _ratio("emit()", emit_seconds)


def _ratio(name: str, seconds: Callable[[int], float]) -> Figure:
    ratios = []
    for turn in range(_TURNS):
        times = {side: seconds(side) for side in ((0, 1) if turn % 2 else (1, 0))}
        ratios.append(times[0] / times[1])
    low, ratio, high = statistics.quantiles(ratios, n=4)
    measured = f"{ratio:.2f}× the time (quartiles {low:.2f} and {high:.2f})"
    return Figure(name, measured, "at most 1.1×", ratio <= 1.1)
