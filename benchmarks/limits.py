"""Whether a slow formatter or a costly event holds up other chats. Each input has a new `serve`.

While the input is taken and sent with its file to a chat, or to five, notes are posted for the chat
of another project, and the longest that one takes from its POST to Telegram is kept. An input that
is asked for is only stored, and then the chats send their commands at once. The bot's address space
is capped, so this needs Linux.
"""

import gzip
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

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
_SLOW_FORMATTER = """
import time
def setup(renderer):
    renderer.register("slow", lambda payload: time.sleep(60))
"""


class _Input(NamedTuple):
    name: str
    text: str
    copies: int = 1  # posted at once
    chats: int = 1
    commands: tuple[str, ...] = ()  # one for each chat


def _digest(output: str, depth: int = 0) -> str:
    return '{"kind":"digest","output":' + '{"k":' * depth + output + "}" * (depth + 1)


def _inputs() -> Iterator[_Input]:
    slow = '{"kind":"tool_call","name":"slow","output":1}\n'
    yield _Input("a formatter that hangs, on 20 calls to five chats", slow * 20, chats=5)
    yield _Input("5,500,000 empty lists, three at once", _digest(f"[{'[],' * 5_500_000}0]"), 3)
    yield _Input("1,999,000 numbers 190 deep", _digest(f"[{'0,' * 1_999_000}0]", 190))
    yield _Input("999,000 empty lists, three at once", _digest(f"[{'[],' * 999_000}0]"), 3)
    yield _Input("4,000,000 lines 190 deep", _digest('"' + "ab\\n" * 4_000_000 + '"', 190))
    keys = _digest("{" + ",".join(f'"{number:x}":0' for number in range(1_600_000)) + "}")
    yield _Input("1,600,000 different keys, to five chats", keys, chats=5)
    commands = "/1", "/1", "/full1", "/full1"
    yield _Input("1,600,000 different keys, asked for", keys, chats=4, commands=commands)
    row = '{"id":1234,"title":"Order for the north","price":12.5,"tags":["a"]},'
    yield _Input("16 MiB of rows, to five chats", _digest(f"[{row * 246_000}0]"), chats=5)


def _figure(costly: _Input, folder: str) -> Figure:
    body, copies = gzip.compress(costly.text.encode(), 1), costly.copies
    chats = range(10, 10 + costly.chats)
    url = f"sqlite:///{folder}/bot.db"
    database = Database.open(url)
    with database.writing() as connection:
        for chat in chats:
            destinations.subscribe(connection, Address(str(chat)), "costly", None)
        destinations.subscribe(connection, Address("2"), "default", None)

    def backlog() -> int:
        if costly.commands:
            return sum(not telegram.messages(chat) for chat in chats)
        with database.reading() as connection:
            return sum(outbox.backlog(connection, Address(str(chat)))[0] for chat in chats)

    settings = {"CALL_DATABASE_URL": url, "ALLOWED_USERS": ",".join(map(str, chats))}
    settings["CALL_FORMATTERS"] = f"{folder}/formatters.py"
    Path(settings["CALL_FORMATTERS"]).write_text(_SLOW_FORMATTER)
    with (
        FakeTelegram(flood_limits=False).in_thread() as telegram,
        BotProcess(environment(telegram, **settings)) as bot,
        ThreadPoolExecutor(copies) as pool,
    ):
        resource.prlimit(bot.process.pid, resource.RLIMIT_AS, (_ADDRESS_SPACE, _ADDRESS_SPACE))
        bot.ready()
        route = "/v1/events?project=costly" + ("&deliver=0" if costly.commands else "")
        posts = [pool.submit(bot.http.post, route, content=body, timeout=99) for _ in range(copies)]
        for chat, command in zip(chats, costly.commands, strict=False):
            posts[0].result()
            telegram.say(command, user=chat)
        waits: list[float] = []
        while not waits or not all(post.done() for post in posts) or backlog():
            started = time.monotonic()
            bot.post({"kind": "note", "input": "Is this chat served?"})
            wait_for(lambda: len(telegram.messages(2)) > len(waits), 30)
            waits.append(time.monotonic() - started)
            time.sleep(1)  # a chat's own pace
        peak = resident_mb(bot.process.pid, "VmHWM")
        files = [len(sent.file) for chat in chats for sent in telegram.messages(chat) if sent.file]
    database.close()
    statuses = sorted(post.result().status_code for post in posts)
    measured = f"{statuses}; {peak:.0f} MB; {max(waits):.1f} s"
    measured += f"; a file of {max(files) / 1e6:.0f} MB" if files else ""
    owed = costly.commands.count("/full1") or statuses.count(202) * len(chats)
    is_whole = len(files) == owed or '"slow"' in costly.text  # whose calls have no files
    is_met = is_whole and peak <= _MOST_MB and max(waits) <= _MOST_SECONDS
    return Figure(costly.name, measured, f"≤ {_MOST_MB} MB; ≤ {_MOST_SECONDS} s", is_met)


def figures() -> Iterator[Figure]:
    for costly in _inputs():
        with tempfile.TemporaryDirectory() as folder:
            yield _figure(costly, folder)
