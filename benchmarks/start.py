"""How soon `calldebug-bot run` starts its agent, against the cost of `import aiogram`.

The bot has a token for the tests' Bot API server, and a database from an earlier run. The agent is
a bare Python that prints a line. Both are timed in turn, as whole processes, up to that line.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.figure import Figure
from tests.support.bot_process import COMMAND
from tests.support.running_bot import environment
from tests.support.telegram import FakeTelegram

TRIES = 5


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, FakeTelegram().in_thread() as telegram:
        stated = environment(telegram, CALL_DATABASE_URL=f"sqlite:///{folder}/bot.db")
        run = [*COMMAND, "run", "--", sys.executable, "-c", "print(flush=True)"]
        load = [sys.executable, "-c", "import aiogram; print(flush=True)"]
        first = _seconds_to_a_line(run, stated)
        pairs = [[_seconds_to_a_line(one, stated) for one in (run, load)] for _ in range(TRIES)]
    later, aiogram = map(statistics.median, zip(*pairs, strict=True))
    for name, took in (("a new database", first), ("an existing database", later)):
        yield Figure(
            f"`run` starts its agent, with {name}, against `import aiogram`",
            f"{took / aiogram:.2f}× ({took:.2f} s against {aiogram:.2f} s)",
            "at most 0.5×",
            took <= aiogram / 2,
        )


def _seconds_to_a_line(command: list[str], stated: dict[str, str]) -> float:
    started = time.perf_counter()
    with subprocess.Popen(command, env=os.environ | stated, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        took = time.perf_counter() - started
    assert process.returncode == 0
    return took
