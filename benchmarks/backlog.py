"""What a backlog costs, and how late a digest can be. The real bot and store, on a fake clock.

Planning is reading the window of pending rows and choosing the next message; rendering is counting
the calls that the chosen fold stands for. Memory is the process's growth from 1,000 pending events
to 100,000, both planned and rendered. A card's update is storing one call and drawing the card,
with the two runs taking turns.
The flood is five minutes of 30 calls a second, posted each half second; in each of three such
floods, 20 digests come at seeded random moments. Each has a name of its own, as a busy name's good
digests are routine.
"""

import asyncio
import itertools
import os
import random
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from benchmarks.figure import Figure, median_seconds
from benchmarks.load import resident_mb
from bot.delivery.composer import Composer, load_backlog
from bot.delivery.planner import Allowance, PlannerState, plan, rows_to_render
from calldebug._masking.masker import Masker
from formatters.telegram.renderer import Renderer
from handlers.views.render_pool import RenderPool
from handlers.views.runs import card_message
from handlers.webhook.batches import prepare_batch
from store.read.reader import Reader
from store.rows import Address
from store.write.events import Rules, record
from tests.support.agent_events import agent, calls, digest
from tests.support.stepped_bot import GROUP, PRIVATE, stepped_bot


async def _planning() -> list[Figure]:
    address, readings = Address(str(GROUP)), []
    async with stepped_bot() as bot:
        for first, last in ((0, 500), (500, 50_000)):
            for start in range(first, last, 500):
                await bot.post(*calls(500, first=start))
            state, allowance = PlannerState(), Allowance()
            with bot.database.reading() as connection:

                def choose(connection=connection, state=state, allowance=allowance):
                    destination, backlog = load_backlog(connection, address, bot.clock())
                    assert not any(rows_to_render(backlog, state, allowance))  # they are too many
                    return destination, plan(backlog, [(), (), ()], state, allowance)

                planning, (destination, fold) = median_seconds(choose, 101), choose()
            pool, composing = RenderPool(bot.database), []
            composer = Composer(Renderer(), pool, has_buttons=True, debug=False)
            for _ in range(11):
                began = time.perf_counter()
                await composer.compose(destination, fold, {}, bot.clock())
                composing.append(time.perf_counter() - began)
            pool.close()
            times = planning, planning + statistics.median(composing)
            readings.append((*times, resident_mb(os.getpid())))
    (plan_few, all_few, mb_few), (plan_many, all_many, mb_many) = readings
    ratio, growth = plan_many / plan_few, mb_many - mb_few
    return [
        Figure(
            "planning, 100,000 pending against 1,000",
            f"{ratio:.2f}× ({plan_many * 1000:.1f} ms)",
            "≤ 2×",
            ratio <= 2,
        ),
        Figure(
            "planning and rendering the one fold of them all",
            f"{all_many / all_few:.0f}× ({all_many * 1000:.0f} ms)",
        ),
        Figure("growth of memory", f"{growth:.0f} MB", "< 50 MB", growth < 50),
    ]


async def _card_updates() -> list[Figure]:
    sizes, fresh = (100, 10_000), itertools.count(-1, -1)
    async with stepped_bot(CALL_LEVEL="runs") as bot:
        for size in sizes:
            await bot.post(*(agent(f"worker {n}", run=size) for n in range(3)))
            for worker in range(4):
                under = {"run": size, "parent_id": f"worker {worker % 3}"}
                await bot.post(*calls(size // 4, first=worker * size, **under))

        def update(size: int) -> None:
            events, now = calls(1, first=next(fresh), run=size, parent_id="worker 0"), bot.clock()
            batch = prepare_batch(events, Masker(), project="default", deliver=True, now=now)
            with bot.database.writing() as connection:
                stored, _ = record(connection, batch.events, Rules(), now)
                run = Reader(connection, None).calls.find(stored.number).run
                card_message(Reader(connection, None).runs.overview(run), now, is_muted=False)

        turns = [[median_seconds(partial(update, size), 1) for size in sizes] for _ in range(31)]
    seconds = [statistics.median(column) for column in zip(*turns, strict=True)]
    ratio = seconds[1] / seconds[0]
    measured = f"{ratio:.2f}× ({seconds[1] * 1000:.1f} ms)"
    return [Figure("a card's update, 10,000 calls against 100", measured, "≤ 2×", ratio <= 2)]


async def _latest_digest(chat: int, seed: int) -> tuple[float, int]:
    rng = random.Random(seed)
    moments = {step * 30 + rng.randrange(30) for step in range(20)}
    posted = {}
    async with stepped_bot(chat, CALL_DATABASE_URL=f"sqlite:///flood{seed}.db") as bot:
        for step in range(600):
            await bot.post(*calls(15, first=step * 15))
            await bot.pass_time(before := rng.uniform(0, 0.5))
            if step in moments:
                posted[f"digest {step}."] = bot.clock()
                await bot.post(digest(f"digest {step}.", run=step, agent=f"job {step}"))
            await bot.pass_time(0.5 - before)
        await bot.pass_time(10)
    messages = bot.telegram.messages()
    waits = [next(m.at for m in messages if text in m.text) - at for text, at in posted.items()]
    return max(waits), bot.telegram.floods


async def _flood(name: str, chat: int, limit: float) -> list[Figure]:
    waits, floods = zip(*[await _latest_digest(chat, seed) for seed in range(3)], strict=True)
    return [
        Figure(
            f"{name}: latest of 60 digests in floods",
            f"{max(waits):.2f} s; {sum(floods)} × 429",
            f"≤ {limit} s",
            max(waits) <= limit and not sum(floods),
        )
    ]


def figures() -> Iterator[Figure]:
    parts: list[Callable[[], Awaitable[list[Figure]]]] = [
        _planning,
        _card_updates,
        partial(_flood, "group", GROUP, 4),
        partial(_flood, "private chat", PRIVATE, 2),
    ]
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            yield from asyncio.run(part())
