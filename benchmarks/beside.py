"""The webhook's speed against the last release's, and the tools for any such comparison.

The release is taken from git's history, unless BESIDE names the folder of another checkout. The
two take turns, on the same events and the same installed libraries, and a figure is the median of
the turns' ratios. The webhook is each checkout's own, as `webhook` starts it.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.figure import Figure

RELEASE = "bc67cee"  # 0.2.0
_TURNS = 15
_SERVER = """
import sys, pathlib, benchmarks.load
with benchmarks.load.server(pathlib.Path(sys.argv[1])) as server:
    print(server.port, flush=True)
    sys.stdin.read()
"""


@contextlib.contextmanager
def checkouts() -> Iterator[tuple[Path, Path]]:
    """This checkout, which is side 0, and the one to compare with, which is side 1."""
    here = Path(__file__).parents[1]
    if other := os.environ.get("BESIDE"):
        yield here, Path(other).resolve()
        return
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=here)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield here, Path(folder)


def start(root: Path, program: str, argument: object) -> "subprocess.Popen[str]":
    """Run a program on that checkout's code, with pipes to and from it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = os.environ | {"PYTHONPATH": f"{root}{os.pathsep}{root / 'client'}"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start would be spent compiling
    command = [sys.executable, "-c", program, str(argument)]
    return subprocess.Popen(command, cwd=root, env=env, text=True, **pipes)


def compare(name: str, seconds: Callable[[int], float], target: float = 1.1) -> Figure:
    """`seconds` times one turn of a side."""
    ratios = []
    for turn in range(_TURNS):
        times = {side: seconds(side) for side in ((0, 1) if turn % 2 else (1, 0))}
        ratios.append(times[0] / times[1])
    low, ratio, high = statistics.quantiles(ratios, n=4)
    measured = f"{ratio:.2f}× the time (quartiles {low:.2f} and {high:.2f})"
    return Figure(name, measured, f"at most {target:g}×", ratio <= target)


def figures() -> Iterator[Figure]:
    from benchmarks.load import batches, post_for  # loads the whole bot

    with checkouts() as roots, contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        servers = [
            stack.enter_context(start(root, _SERVER, Path(folder, f"{side}.db")))
            for side, root in enumerate(roots)
        ]
        ports = [int(server.stdout.readline()) for server in servers]
        for name, size in (("single events", 1), ("batches of 100", 100)):
            yield compare(name, lambda side, n=size: 1 / post_for(1, ports[side], batches(n)).rate)
