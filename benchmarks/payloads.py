"""Masking, the start-up of `format` and `show`, conversion, and the timeline.

Times are medians of wall time within this process, but conversion is in CPU time. Start-up is a
fresh process that prints one small payload, with bytecode cached, against one that only imports
aiogram. Growth is the time for ten times the input, so 10 is linear. The GIL figure is the most
CPU time that a thread masking a 16 MiB string used while this one waited, against the same for
`json.loads` of that string.
"""

import gc
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.figure import Figure, median_seconds
from calldebug._event import MAX_BODY_BYTES, Event
from calldebug._masking.masker import Masker
from domain.calls import Incoming
from formatters.export.formats import FORMATS, convert
from formatters.export.timeline import Bar, draw_timeline
from store.db.database import Database
from store.write.recording import Rules, record

_MASKER = Masker(["the-webhooks-own-token"])
_REPETITIVE = ("eyJ", "a", "token=", "sk-", "token: ", "://a:", "bearer ", "\\", "token=a ")
_MOST_GROWTH = 15


def figures() -> Iterator[Figure]:
    yield from _masking()
    yield from _conversion()
    bars = [
        Bar(
            n,
            f"tool {n % 40}",
            f"агент {n % 12}",
            n / 3,
            n / 3 + n % 7,
            "ok" if n % 90 else "error",
        )
        for n in range(5000)
    ]
    draw = partial(draw_timeline, "run", bars, now=2000)
    measured = f"{median_seconds(draw, 3) * 1000:.0f} ms, {len(draw()) // 1000} KB"
    yield Figure("Timeline of 5,000 calls", measured)
    yield from _start_up()


def _rows(size: int) -> list[dict[str, Any]]:
    row = {"id": 100_000, "name": "row number 100000", "path": "/srv/app/main.py", "ok": True}
    return [row | {"id": n, "name": f"row number {n}"} for n in range(size // len(json.dumps(row)))]


def _masking() -> Iterator[Figure]:
    clean = Event("tool_call", event_id="9fceb02d" * 4, name="search", output=_rows(900)).to_wire()
    dirty = clean | {"input": {"command": "psql postgres://app:canary@db/x"}}
    text = json.dumps(clean)
    parse = _microseconds(lambda: json.loads(text))
    for name, work in (
        ("Pre-check of a clean 1 KB event", lambda: _MASKER.may_hold_secret(text)),
        ("Masking a 1 KB event that holds a secret", lambda: _MASKER.mask(dirty)),
    ):
        cost = _microseconds(work)
        yield Figure(name, f"{cost:.0f} µs, {cost / parse:.1f}× json.loads")

    def seconds(unit: str, size: int) -> float:
        return median_seconds(partial(_MASKER.mask, unit * (size // len(unit))), 3)

    growth = max(seconds(unit, 400_000) / seconds(unit, 40_000) for unit in _REPETITIVE)
    yield _growth("Masking ten times the repetitive text, at worst", growth)

    line = "a line of a log, about a token and день\n"
    huge = line * (MAX_BODY_BYTES // len(line.encode())) + "API_KEY=canary"
    parse = _longest_wait(partial(json.loads, json.dumps(huge, ensure_ascii=False)))
    wait = _longest_wait(partial(_MASKER.mask, huge))
    measured = f"{wait * 1000:.0f} ms, {wait / parse:.2f}× json.loads"
    yield Figure("Longest wait for the GIL while masking 16 MiB", measured, "≤ 1×", wait <= parse)


def _microseconds(work: Callable[[], object]) -> float:
    return median_seconds(lambda: [work() for _ in range(200)]) / 200 * 1e6


def _longest_wait(work: Callable[[], object]) -> float:
    thread = threading.Thread(target=work)
    longest, last = 0.0, time.process_time()
    thread.start()
    while thread.is_alive():
        time.sleep(0.001)
        now = time.process_time()
        longest, last = max(longest, now - last), now
    return longest


def _conversion() -> Iterator[Figure]:
    small, large = {"rows": _rows(1_000_000)}, {"rows": _rows(10_000_000)}

    def seconds(value: dict[str, Any], name: str, repeats: int) -> float:
        whole = value if name == "toml" else value["rows"]
        work = partial(convert, whole, name, max_lines=0)
        return timeit.timeit(work, "gc.enable()", time.process_time, repeats, {"gc": gc}) / repeats

    for name in FORMATS:
        first, second = seconds(small, name, 5), seconds(large, name, 1)
        times = f" ({first:.2f} s, {second:.2f} s)"
        yield _growth(f"10 MB against 1 MB of rows, uncut, as {name}", second / first, times)


def _growth(name: str, growth: float, detail: str = "") -> Figure:
    return Figure(name, f"{growth:.1f}×{detail}", f"≤ {_MOST_GROWTH}×", growth <= _MOST_GROWTH)


def _start_up() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{Path(folder, 'events.db')}"
        number = _stored_note(url)
        environment = {
            name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
        } | {"CALL_DATABASE_URL": url, "PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode"))}

        def seconds(*arguments: str) -> float:
            start = partial(
                subprocess.run,
                [sys.executable, *arguments],
                input=b'{"a": 1}',
                stdout=subprocess.DEVNULL,
                env=environment,
                cwd=folder,
                check=True,
            )
            start()  # writes the bytecode
            return median_seconds(start, 3)

        aiogram = seconds("-c", "import aiogram")
        yield Figure("import aiogram", f"{aiogram:.2f} s")
        for command in (["format"], ["show", str(number)]):
            took = seconds("-m", "bot", *command)
            measured = f"{took:.2f} s, {took / aiogram:.2f} of import aiogram"
            yield Figure(f"calldebug-bot {command[0]}", measured, "< 0.2", took < aiogram / 5)


def _stored_note(url: str) -> int | None:
    event = Event("note", time=time.time(), input={"a": 1})
    database = Database.open(url)
    with database.writing() as connection:
        batch = [Incoming(event, json.dumps(event.to_wire()))]
        (stored,) = record(connection, batch, Rules(), event.time)
    database.close()
    return stored.number if stored else None
