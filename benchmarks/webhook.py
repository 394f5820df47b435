"""The webhook's rates and limits, on SQLite with full sync, masking and one subscribed chat.

The server has a process of its own, with no delivery running. Rates: 32 kept-alive connections
post 1 KB events, in seven turns with a no-op aiohttp handler; each ratio is the median of the
turns. Hold-up: the longest that one connection waits for a refusal, which needs no database, and
another for a stored 1 KB event, while a 16 MiB event is taken; against json.loads plus json.dumps
of that event. Overload: 64 connections post 4 MiB events, twice over.
"""

import asyncio
import json
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figure import Figure, median_seconds
from benchmarks.load import Server, batches, post_for, post_while, resident_mb, server

_SIZE = 16 * 2**20 - 1000


def _rate_figures(bot: Server, no_op: Server) -> Iterator[Figure]:
    turns = [
        (
            post_for(1, no_op.port, batches(1)).rate,
            post_for(2, bot.port, batches(1)).rate,
            post_for(2, bot.port, batches(100)).rate * 100,
        )
        for _ in range(7)
    ]
    rates = [statistics.median(column) for column in zip(*turns, strict=True)]
    yield Figure("no-op handler", f"{rates[0]:,.0f} requests/s")
    for column, name, least in ((1, "single events", 0.15), (2, "batches of 100", 0.5)):
        share = statistics.median(turn[column] / turn[0] for turn in turns)
        measured = f"{rates[column]:,.0f} events/s, {share:.0%} of no-op"
        yield Figure(name, measured, f"≥ {least:.0%}", share >= least)


def _large_events() -> Iterator[tuple[str, bytes]]:
    row = {"id": 1234, "title": "Order for the north warehouse", "price": 12.5, "tags": ["a"]}
    line = "GET /orders 200, next token: see the password policy\n"
    for name, payload in (
        ("rows", [row] * (_SIZE // (len(json.dumps(row)) + 2))),
        ("log text", line * (_SIZE // (len(line) + 1))),
        ("one letter", "a" * _SIZE),
    ):
        yield name, json.dumps({"kind": "note", "input": payload}).encode()


async def _longest_waits(port: int, body: bytes) -> tuple[float, float]:
    large = asyncio.create_task(post_while(lambda: False, port, lambda: body, 1))
    refused, stored = await asyncio.gather(
        post_while(lambda: not large.done(), port, lambda: b"{}", 1),
        post_while(lambda: not large.done(), port, batches(1), 1),
    )
    if (statuses := (await large).statuses) != {202: 1}:
        raise RuntimeError(f"the large event was answered {statuses}")
    return refused.longest_wait, stored.longest_wait


def _load_and_dump(body: bytes) -> str:
    return json.dumps(json.loads(body))


def _hold_up_figures(bot: Server) -> Iterator[Figure]:
    for name, body in _large_events():
        baseline = median_seconds(partial(_load_and_dump, body), 3)
        waits = asyncio.run(_longest_waits(bot.port, body))
        for other, wait in zip(("a refusal", "a stored event"), waits, strict=True):
            measured = f"{wait * 1000:.0f} ms, {wait / baseline:.1f}× loads and dumps"
            yield Figure(
                f"16 MiB of {name} holds up {other}", measured, "≤ 2×", wait <= 2 * baseline
            )


def _overload_figure(bot: Server) -> Figure:
    body = json.dumps({"kind": "note", "input": "a" * 4 * 2**20}).encode()
    peaks, statuses = [], set()
    for _ in range(2):
        statuses |= set(post_for(3, bot.port, lambda: body, 64).statuses)
        peaks.append(resident_mb(bot.pid, "VmHWM"))
    return Figure(
        "overload",
        f"answers {sorted(statuses)}; peak {peaks[0]:.0f} MB, then {peaks[1]:.0f} MB",
        "202 or 503, and under 10% of growth",
        statuses <= {202, 503} and peaks[1] < 1.1 * peaks[0],
    )


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        with server(Path(folder, "rates.db")) as bot, server(None) as no_op:
            yield from _rate_figures(bot, no_op)
        with server(Path(folder, "large.db")) as bot:
            yield from _hold_up_figures(bot)
        if Path("/proc").exists():
            with server(Path(folder, "overload.db")) as bot:
                yield _overload_figure(bot)
