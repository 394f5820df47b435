"""What the listing commands cost: against `show`, and on a million events against a thousand.

Each is a fresh process with its bytecode cached, timed by the wall clock. The two stores take
turns, and a figure is the ratio of the medians.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figure import Figure, median_seconds
from benchmarks.stores import fill, million_event_store

_TURNS = 7
_COMMANDS = ("show 5", "runs", "runs --failed --since 30d", "errors", "issues", "find warehouse")


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        fill(small := Path(folder, "small.db"), 1000)
        stores = (small, million_event_store())
        env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
        env["PYTHONPYCACHEPREFIX"] = str(Path(folder, "bytecode"))

        def seconds(command: str, store: Path) -> float:
            run = partial(
                subprocess.run,
                [sys.executable, "-m", "bot", *command.split()],
                env=env | {"CALL_DATABASE_URL": f"sqlite:///{store}"},
                capture_output=True,
                check=True,
            )
            return median_seconds(run, 1)

        turns = [
            [seconds(command, store) for command in _COMMANDS for store in stores]
            for _ in range(_TURNS)
        ]
    medians = [statistics.median(times) for times in zip(*turns, strict=True)]
    for command, few, many in list(zip(_COMMANDS, medians[::2], medians[1::2], strict=True))[1:]:
        start, growth = few / medians[0], many / few
        yield Figure(f"`{command}`, against `show`", f"{start:.2f}×", "1.1×", start <= 1.1)
        yield Figure(f"`{command}`, on a million events", f"{growth:.2f}×", "2×", growth <= 2)
