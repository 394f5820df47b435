"""What every benchmark reports, and how it takes a time."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One row of the table. A benchmark module has `figures()`, which yields these."""

    name: str
    measured: str
    target: str = ""
    met: bool | None = None  # None for a baseline, which has no target


def median_seconds(work: Callable[[], object], repeats: int = 7) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)
