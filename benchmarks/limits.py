"""Inputs whose cost is out of proportion to their size, each posted to a new `serve`.

Two chats get a project each. While the input is taken and sent to one, with its file, notes are
posted for the other, and the longest that one takes from its POST to Telegram is kept. The bot's
address space is capped, so this needs Linux.
"""

import gzip
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.figure import Figure
from benchmarks.load import resident_mb
from store.chats import destinations, outbox
from store.db.database import Database
from store.rows import Address
from tests.support.bot_process import BotProcess, wait_for
from tests.support.running_bot import environment
from tests.support.telegram import FakeTelegram

_MOST_MB = 600
_MOST_SECONDS = 5
_ADDRESS_SPACE = 3 * 2**30


def _digest(output: str, depth: int = 0) -> str:
    return '{"kind":"digest","output":' + '{"k":' * depth + output + "}" * (depth + 1)


def _inputs() -> Iterator[tuple[str, str, int]]:
    """Each with how many are posted at once."""
    yield "5,500,000 empty lists, three at once", _digest(f"[{'[],' * 5_500_000}0]"), 3
    yield "2,000,000 numbers 190 deep", _digest(f"[{'0,' * 2_000_000}0]", 190), 1
    yield "1,999,000 numbers 190 deep", _digest(f"[{'0,' * 1_999_000}0]", 190), 1
    yield "999,000 empty lists, three at once", _digest(f"[{'[],' * 999_000}0]"), 3
    nested = '{"":' * 99 + "0" + "}" * 99 + ","
    yield "990,000 nested objects", _digest(f"[{nested * 9_990}0]"), 1
    yield "4,000,000 lines 190 deep", _digest('"' + "ab\\n" * 4_000_000 + '"', 190), 1
    yield "5,500,000 empty lists in a string", _digest(f'"[{"[]," * 5_500_000}0]"', 1), 1
    yield "4,000,000 lines", _digest('"' + "ab\\n" * 4_000_000 + '"', 5), 1
    keys = ",".join(f'"{number:x}":0' for number in range(1_600_000))
    yield "1,600,000 different keys", _digest(f"{{{keys}}}"), 1
    row = '{"id":1234,"title":"Order for the north","price":12.5,"tags":["a"]},'
    yield "16 MiB of rows", _digest(f"[{row * 246_000}0]"), 1


def _figure(name: str, body: bytes, copies: int, folder: str) -> Figure:
    url = f"sqlite:///{folder}/bot.db"
    database = Database.open(url)
    with database.writing() as connection:
        destinations.subscribe(connection, Address("1"), "costly", 1)
        destinations.subscribe(connection, Address("2"), "default", 1)

    def backlog() -> int:
        with database.reading() as connection:
            return outbox.backlog(connection, Address("1"))[0]

    with (
        FakeTelegram(flood_limits=False).in_thread() as telegram,
        BotProcess(environment(telegram, CALL_DATABASE_URL=url, TELEGRAM_POLLING=0)) as bot,
        ThreadPoolExecutor(copies) as pool,
    ):
        resource.prlimit(bot.process.pid, resource.RLIMIT_AS, (_ADDRESS_SPACE, _ADDRESS_SPACE))
        bot.ready()
        route = "/v1/events?project=costly"
        posts = [pool.submit(bot.http.post, route, content=body, timeout=99) for _ in range(copies)]
        waits: list[float] = []
        while not waits or not all(post.done() for post in posts) or backlog():
            started = time.monotonic()
            bot.post({"kind": "note", "input": "Is this chat served?"})
            wait_for(lambda: len(telegram.messages(2)) > len(waits), 30)
            waits.append(time.monotonic() - started)
            time.sleep(1)  # a chat's own pace
        peak = resident_mb(bot.process.pid, "VmHWM")
        files = [len(message.file) for message in telegram.messages(1) if message.file]
    database.close()
    statuses = sorted(post.result().status_code for post in posts)
    measured = f"{statuses}; {peak:.0f} MB; {max(waits):.1f} s"
    measured += f"; a file of {max(files) / 1e6:.0f} MB" if files else ""
    is_whole = len(files) == statuses.count(202)
    is_met = is_whole and peak <= _MOST_MB and max(waits) <= _MOST_SECONDS
    return Figure(name, measured, f"≤ {_MOST_MB} MB; ≤ {_MOST_SECONDS} s", is_met)


def figures() -> Iterator[Figure]:
    for name, body, copies in _inputs():
        with tempfile.TemporaryDirectory() as folder:
            yield _figure(name, gzip.compress(body.encode(), 1), copies, folder)
