"""What Steps and Why cost on a run of 10,000 steps, against one of 100.

Each run is one conversation, in a SQLite file of its own: a model's turn, the call that it asked
for, and so on. A press is timed from its handler to the finished message, with the two runs taking
turns; a figure is the ratio of the medians.
"""

import contextlib
import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.figure import Figure
from calldebug._event import parse_event
from domain.calls import Incoming
from formatters.telegram.renderer import Renderer
from handlers.chat.access import Origin, load_access
from handlers.chat.commands import calls, steps
from handlers.chat.request import Answer, Request
from store.db.database import Database
from store.rows import Address
from store.write.recording import Rules, record

_LONG, _SHORT = 10_000, 100
_TURNS = 100
_OWNER = Origin(Address("1"), Address("1"), 1, "Owner", is_private=True, is_forum=False)


def _events(count: int, now: float) -> Iterator[dict]:
    """The run is number 1, its turns are even and its calls odd."""
    told = [{"role": "system", "content": "Check each order. " * 200}]
    told.append({"role": "user", "content": "Go."})
    for turn in range(count // 2):
        asked = {"id": f"c{turn}", "name": "get_order", "arguments": {"id": f"ORD-{turn}"}}
        reply = {"role": "assistant", "content": f"Order {turn} is next.", "tool_calls": [asked]}
        result = {"id": turn, "items": [{"sku": f"S{one}", "count": one} for one in range(20)]}
        own = {"run_id": "r", "time": now + turn / 100}
        earlier = {"continues": {"call_id": f"m{turn - 1}"}} if turn else {}
        model = {"kind": "model_call", "call_id": f"m{turn}", "input": told, "output": reply}
        yield own | earlier | model
        call = {"kind": "tool_call", "call_id": asked["id"], "name": asked["name"]}
        yield own | call | {"input": asked["arguments"], "output": result}
        told = [reply, {"role": "tool", "tool_call_id": asked["id"], "content": result}]
    yield {"kind": "digest", "run_id": "r", "time": now + count / 100, "error": "KeyError: 'total'"}


@contextlib.contextmanager
def _stored_run(file: Path, count: int) -> Iterator[Request]:
    now = time.time()
    events = [parse_event(raw, now=now) for raw in _events(count, now - count / 100)]
    with contextlib.closing(Database.open(f"sqlite:///{file}")) as database:
        for start in range(0, len(events), 500):
            some = events[start : start + 500]
            batch = [Incoming(one, json.dumps(one.to_wire()), deliver=False) for one in some]
            with database.writing() as connection:
                record(connection, batch, Rules(), now)
        with database.reading() as connection:
            access = load_access(connection, _OWNER, frozenset({1}))
            yield Request(connection, access, now, Renderer(), "bot")


def _seconds(press: Callable[[Request, int], Answer], request: Request, call: int) -> float:
    started = time.perf_counter()
    html = press(request, call).messages[0].html
    seconds = time.perf_counter() - started
    if "get_order" not in html:
        raise RuntimeError(f"the answer was {html!r}")
    return seconds


def figures() -> Iterator[Figure]:
    presses: dict[str, Callable[[Request, int], Answer]] = {
        "Steps": lambda request, _: steps.of_run(request, 1, 0),
        "Earlier, from any step": lambda request, call: steps.page(request, 1, call, 1),
        "opening any step": calls.show,
        "Why, of any call": steps.why,
    }
    chance = random.Random(1)
    with (
        tempfile.TemporaryDirectory() as folder,
        _stored_run(Path(folder, "long.db"), _LONG) as long,
        _stored_run(Path(folder, "short.db"), _SHORT) as short,
    ):
        for name, press in presses.items():
            turns = [
                [
                    _seconds(press, request, chance.randrange(3, count, 2))
                    for request, count in ((long, _LONG), (short, _SHORT))
                ]
                for _ in range(_TURNS)
            ]
            slow, fast = map(statistics.median, zip(*turns, strict=True))
            measured = f"{slow / fast:.2f}× ({slow * 1000:.1f} ms and {fast * 1000:.1f} ms)"
            yield Figure(f"{name}, 10,000 steps against 100", measured, "≤ 2×", slow <= 2 * fast)
