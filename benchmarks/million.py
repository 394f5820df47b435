"""Whether the webhook keeps its rates with a million events stored. Needs 2 GB of disk.

One server is filled through its webhook, with every event still in the outbox. It then takes five
turns with a server whose database is new in each turn; a figure is the median of the turns' ratios.
"""

import asyncio
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.load import Server, batches, post_for, post_while, server

_EVENTS = 1_000_000


def _fill(bot: Server) -> None:
    stored = 0
    while stored < _EVENTS:
        outcome = asyncio.run(post_while(lambda: False, bot.port, batches(1000), 4))
        if not outcome.statuses[202]:
            raise RuntimeError(f"filling was answered {outcome.statuses}")
        stored += 1000 * outcome.statuses[202]


def figures() -> Iterator[Figure]:
    ratios: dict[int, list[float]] = {1: [], 100: []}
    with tempfile.TemporaryDirectory() as folder, server(Path(folder, "full.db")) as full:
        _fill(full)
        for turn in range(5):
            with server(Path(folder, f"new-{turn}.db")) as new:
                for size, turns in ratios.items():
                    rates = [post_for(2, bot.port, batches(size)).rate for bot in (full, new)]
                    turns.append(rates[0] / rates[1])
    for size, name in ((1, "single events"), (100, "batches of 100")):
        ratio = statistics.median(ratios[size])
        measured = f"{ratio:.0%} of the rate on a new database"
        yield Figure(f"{name}, with a million stored", measured, "≥ 80%", ratio >= 0.8)
