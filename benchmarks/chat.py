"""How fast commands are answered with a million events stored, and what they cost the webhook.

A copy of the large store and a new one are each given the same thousand events. /get (of numbers
from all over the store) and the lists are timed from the update to the finished reply, with the
two stores taking turns; a figure is the ratio of the medians. Then a real `serve` runs on the copy,
with Telegram's pacing and the fake Bot API. One connection posts without a pause, to a private chat
and a group. Replies are timed under that flood. The webhook's longest wait is taken with no command
running, and while each heavy command works on a run of 5,000 calls or a 10 MB result.
"""

import asyncio
import contextlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from aiogram.types import Update
from sqlalchemy import delete, select

from benchmarks.figure import Figure
from benchmarks.load import batches, kilobyte_events, post_for, post_while
from benchmarks.stores import million_event_store
from calldebug._event import parse_event
from domain.calls import Incoming
from formatters.telegram.renderer import Renderer
from handlers.chat.router import ChatRouter
from store.db import tables
from store.db.database import Database
from store.read.reader import Reader
from store.write.recording import Rules, record
from tests.support.running_bot import environment
from tests.support.telegram import FakeTelegram

_OWNER, _GROUP = 1, -100500
_TURNS = 200
_LISTS = ("/errors", "/errors Planner", "/runs", "/runs Planner", "/runs default", "/get last")
_LONGEST_WAIT = 0.25


class _LastReply:
    html = ""

    def reply(self, address, message, *, to_stranger=False) -> bool:
        self.html = message.html
        return True

    def resume(self, chat) -> None:
        """Nothing is paused here."""


def _events(count: int, **fields: object) -> list[dict]:
    """One in twenty has failed."""
    return [
        json.loads(body) | fields | ({} if place % 20 else {"error": "the order is locked"})
        for place, body in enumerate(islice(kilobyte_events(), count))
    ]


def _add(database: Database, events: list[dict]) -> int:
    """Returns the last one's number."""
    now = time.time()
    batch = [Incoming(parse_event(one, now=now), json.dumps(one), deliver=False) for one in events]
    with database.writing() as connection:
        record(connection, batch, Rules(), now)
        return connection.scalar(select(tables.sequence.c.last_number))


def _prepare(file: Path) -> Database:
    database = Database.open(f"sqlite:///{file}")
    with database.writing() as connection:
        for table in (
            tables.outbox,
            tables.cards,
            tables.subscriptions,
            tables.destinations,
        ):
            connection.execute(delete(table))
    _add(database, _events(1000))
    return database


async def _reply_seconds(database: Database, text: str) -> float:
    replies = _LastReply()
    router = ChatRouter(
        database=database,
        replies=replies,
        renderer=Renderer(),
        owners=frozenset({_OWNER}),
        answer=lambda query, text: asyncio.sleep(0),
    )
    message = {
        "message_id": 1,
        "date": int(time.time()),
        "chat": {"id": _OWNER, "type": "private"},
        "from": {"id": _OWNER, "is_bot": False, "first_name": "Owner"},
        "text": text,
    }
    update = Update.model_validate({"update_id": 1, "message": message})
    started = time.perf_counter()
    await router.handle(update, "bot")
    seconds = time.perf_counter() - started
    if "<code>" not in replies.html:
        raise RuntimeError(f"{text} was answered {replies.html!r}")
    return seconds


def _any_call(database: Database, chance: random.Random) -> int:
    """Only the runs are consulted, so that choosing a call doesn't bring it into the cache."""
    with database.reading() as connection:
        while Reader(connection, None).runs.find(
            number := chance.randint(1, connection.scalar(select(tables.sequence.c.last_number)))
        ):
            continue
    return number


async def _scaling(large: Database, small: Database) -> list[Figure]:
    chance = random.Random(1)
    commands: dict[str, Callable[[Database], str]] = {
        "/get": lambda database: f"/get {_any_call(database, chance)}",
        **{text: lambda _, text=text: text for text in _LISTS},
    }
    rows = []
    for name, command in commands.items():
        turns = [
            [await _reply_seconds(database, command(database)) for database in (large, small)]
            for _ in range(_TURNS)
        ]
        slow, fast = map(statistics.median, zip(*turns, strict=True))
        measured = f"{slow / fast:.2f}× ({slow * 1000:.1f} ms and {fast * 1000:.1f} ms)"
        title = f"{name}, a million events against a thousand"
        rows.append(Figure(title, measured, "≤ 2×", slow <= 2 * fast))
    return rows


@contextlib.contextmanager
def _serving(file: Path, telegram: FakeTelegram) -> Iterator[int]:
    settings = environment(
        telegram,
        CALL_DATABASE_URL=f"sqlite:///{file}",
        CALL_RETENTION_MB=100_000,
        CALL_RETENTION_DAYS=100_000,
        ALLOWED_USERS=_OWNER,
        TELEGRAM_DEBUG_CHAT_ID=f"{_OWNER},{_GROUP}",
    )
    others = {k: v for k, v in os.environ.items() if not k.startswith(("CALL_", "TELEGRAM_"))}
    process = subprocess.Popen(
        [sys.executable, "-m", "bot", "serve"],
        env=others | settings | {"PYTHONPATH": str(Path(__file__).parents[1])},
        cwd=file.parent,  # away from any .env
    )
    try:
        telegram.say("/help")
        telegram.wait_until(lambda: telegram.messages(_OWNER), timeout=60)
        yield int(settings["CALL_PORT"])
    finally:
        process.kill()
        process.wait()


async def _answered(telegram: FakeTelegram, chat: int, ask: Callable[[], object], sign: str):
    """The seconds until a reply whose text or file name holds `sign`."""
    before, asked_at = len(telegram.messages(chat)), time.monotonic()
    ask()

    def replies():
        return [m for m in telegram.messages(chat)[before:] if sign in f"{m.file_name} {m.text}"]

    return (await telegram.until(replies, timeout=60))[0].at - asked_at


async def _under_flood(telegram: FakeTelegram, port: int) -> list[Figure]:
    async def slowest(chat: int) -> float:
        waits = []
        for pause in (4.0, 4.3, 4.6, 4.9):  # to meet the chat's pace at different moments
            await asyncio.sleep(pause)
            ask = partial(telegram.say, "/errors", chat=chat)
            waits.append(await _answered(telegram, chat, ask, "Recent failures"))
        return max(waits)

    asking = asyncio.gather(slowest(_OWNER), slowest(_GROUP))
    flood = await post_while(lambda: not asking.done(), port, batches(1), 1)
    places = ("a private chat", 2), ("a group", 4)
    return [
        Figure(
            f"slowest reply in {place}, under a flood",
            f"{seconds:.2f} s at {flood.rate:,.0f} events/s",
            f"≤ {limit} s",
            seconds <= limit,
        )
        for (place, limit), seconds in zip(places, await asking, strict=True)
    ]


async def _webhook_wait(
    telegram: FakeTelegram, port: int, name: str, ask: Callable[[], object], sign: str
) -> Figure:
    asking = asyncio.ensure_future(_answered(telegram, _OWNER, ask, sign))
    wait = (await post_while(lambda: not asking.done(), port, batches(1), 1)).longest_wait
    measured = f"{wait * 1000:.0f} ms (answered in {await asking:.1f} s)"
    target = f"≤ {_LONGEST_WAIT * 1000:.0f} ms"
    return Figure(f"longest webhook wait during {name}", measured, target, wait <= _LONGEST_WAIT)


def _stalls(telegram: FakeTelegram, port: int, run: int, huge: int) -> Iterator[Figure]:
    idle = post_for(3, port, batches(1), 1).longest_wait
    yield Figure("longest webhook wait with no command", f"{idle * 1000:.0f} ms")
    anchor = telegram.messages(_OWNER)[0]
    heavy = {
        "/find": (lambda: telegram.say("/find absent"), "Looked back"),
        "Timeline": (lambda: telegram.press(anchor, data=f"t:{run}"), ".png"),
        "Trace": (lambda: telegram.press(anchor, data=f"r:{run}"), f"run-{run}.yaml"),
        "Markdown": (lambda: telegram.press(anchor, data=f"m:{run}"), ".md"),
        "Full, of 10 MB": (lambda: telegram.press(anchor, data=f"y:{huge}"), f"call-{huge}.yaml"),
    }
    for name, (ask, sign) in heavy.items():
        yield asyncio.run(_webhook_wait(telegram, port, name, ask, sign))


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        file = shutil.copyfile(million_event_store(), Path(folder, "large.db"))
        with (
            contextlib.closing(_prepare(file)) as large,
            contextlib.closing(_prepare(Path(folder, "small.db"))) as small,
        ):
            yield from asyncio.run(_scaling(large, small))
            run = _add(large, _events(5000, run_id="long")) - 5000
            rows = [{"id": number, "note": "late order " * 8} for number in range(90_000)]
            huge = _add(large, _events(1, output=rows))
        with FakeTelegram().in_thread() as telegram, _serving(file, telegram) as port:
            yield from asyncio.run(_under_flood(telegram, port))
            yield from _stalls(telegram, port, run, huge)
