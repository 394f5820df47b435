"""How loud a busy service is, and what failures cost to store. The real bot, on a fake clock.

The service makes 200 runs in 40 s, each of two calls and two seconds; six fail, in two ways. The
day has a run every 10 s, of which a seeded 2% fail, in five ways. Ingest is the webhook's work on
batches of 100 calls of 1 KB, from parsing to the commit: a hundred calls to a run, all succeeding
against all failing, in five ways and with varying ids. The two take turns.
"""

import asyncio
import contextlib
import json
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.figure import Figure
from benchmarks.load import kilobyte_events
from calldebug._masking.masker import Masker
from handlers.webhook.batches import prepare_batch
from store.chats import destinations
from store.db.database import Database
from store.rows import Address
from store.write.events import Rules, record
from tests.support.agent_events import calls, digest
from tests.support.stepped_bot import GROUP, PRIVATE, stepped_bot

_ERRORS = (
    "KeyError: 'order_{}'",
    "TimeoutError: no answer from the warehouse after {} ms",
    "HTTPError: 503 Service Unavailable for https://shop.example.com/orders/{}",
    "ValueError: the total of order {} is negative",
    "PermissionError: [Errno 13] Permission denied: '/var/orders/{}.json'",
)


@dataclass(frozen=True)
class Loudness:
    sounds: int
    messages: int
    longest_wait: float  # from the first failure of a kind to its sound


def _begin(run: int) -> list[dict[str, object]]:
    return [{"kind": "run", "name": "orders", "run_id": run}, *calls(2, run=run)]


def _end(run: int, kind: int | None) -> dict[str, object]:
    if kind is None:
        return digest(f"Order {run} is on its way.", run, agent="orders")
    return digest(None, run, agent="orders", error=_ERRORS[kind].format(run))


async def service(chat: int, level: str) -> Loudness:
    failing, first_at = {4: 0, 37: 0, 71: 1, 110: 0, 150: 1, 188: 1}, {}
    async with stepped_bot(chat, CALL_LEVEL=level) as bot:
        for step in range(210):
            events = _begin(step) if step < 200 else []
            if (ended := step - 10) >= 0:
                events.append(_end(ended, failing.get(ended)))
                if ended in failing:
                    first_at.setdefault(_ERRORS[failing[ended]].split(":")[0], bot.clock())
            await bot.post(*events)
            await bot.pass_time(0.2)
        await bot.pass_time(60)
    ringing = [one for one in bot.telegram.messages() if not one.silent]
    waits = [next(m.at for m in ringing if kind in m.text) - at for kind, at in first_at.items()]
    return Loudness(len(ringing), len(bot.texts()), max(waits))


async def _day() -> Figure:
    rng = random.Random(1)
    async with stepped_bot(PRIVATE, CALL_LEVEL="runs") as bot:
        for run in range(8640):
            kind = rng.randrange(5) if rng.random() < 0.02 else None
            await bot.post(*_begin(run), _end(run, kind))
            await bot.pass_time(10)
    measured = f"{len(bot.sounds())} sounds, {len(bot.texts())} messages"
    return Figure(
        "a day of 8,640 runs, level runs", measured, "< 25 sounds", len(bot.sounds()) < 25
    )


def _line(rng: random.Random) -> object:
    return rng.choice(_ERRORS).format(rng.randrange(10**6))


def _raised(rng: random.Random) -> object:
    kind, _, message = (line := str(_line(rng))).partition(": ")
    frames = "".join(f'  File "/app/s{n}.py", line {n}, in step\n    go()\n' for n in range(6))
    trace = f"Traceback (most recent call last):\n{frames}{line}\n"
    return {"type": kind, "message": message, "traceback": trace}


def _ingest(name: str, error: Callable[[random.Random], object]) -> Figure:
    events, masker, rng = kilobyte_events(), Masker(), random.Random(1)

    def seconds(database: Database, fails: bool) -> float:
        values = [json.loads(next(events)) for _ in range(100)]
        for value in values if fails else ():
            value["error"] = error(rng)
            if error is _raised:  # which is as long as the result
                del value["output"]
        body, started = json.dumps(values), time.process_time()
        batch = prepare_batch(json.loads(body), masker, now=time.time())
        with database.writing() as connection:
            record(connection, batch.events, Rules(), time.time())
        return time.process_time() - started

    with contextlib.closing(Database.open("sqlite:///ingest.db")) as database:
        with database.writing() as connection:
            destinations.configure(connection, [Address("1")], "calls")
        turns = [(seconds(database, False), seconds(database, True)) for _ in range(101)]
    share = statistics.median(good / bad for good, bad in turns)
    rate = 100 / statistics.median(bad for _, bad in turns)
    measured = f"{share:.0%} ({rate:,.0f} events/s)"
    return Figure(f"ingest of failures {name} against successes", measured, "≥ 80%", share >= 0.8)


@contextlib.contextmanager
def _new_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        yield


def figures() -> Iterator[Figure]:
    for place, chat in (("private chat", PRIVATE), ("group", GROUP)):
        for level, sounds, messages in (("runs", 5, 16), ("errors", 2, 16)):
            with _new_folder():
                got = asyncio.run(service(chat, level))
            yield Figure(
                f"200 runs in 40 s, {place}, level {level}",
                f"{got.sounds} sounds, {got.messages} messages, {got.longest_wait:.1f} s to ring",
                f"≤ {sounds}, ≤ {messages}, ≤ 4 s",
                got.sounds <= sounds and got.messages <= messages and got.longest_wait <= 4,
            )
    for name, error in (("with a message", _line), ("with a traceback", _raised)):
        with _new_folder():
            yield _ingest(name, error)
    with _new_folder():
        yield asyncio.run(_day())
