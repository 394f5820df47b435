"""The whole bot's memory over ten minutes of 1 KB events. Linux only.

`calldebug-bot serve` runs with its default settings and one chat on the tests' Bot API server,
while 32 connections post as fast as it answers. Resident memory is read after each minute, and is
flat if the last three readings peak within 10 MB of the second to fourth. The baseline is a
process that has only imported aiogram.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.load import Server, batches, post_for, resident_mb
from tests.support.telegram import TOKEN, FakeTelegram

_READING_SECONDS = 60


def _aiogram_mb() -> float:
    command = [sys.executable, "-c", "import aiogram, sys; print(flush=True); sys.stdin.read()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        process.stdout.readline()
        return resident_mb(process.pid)


@contextmanager
def _bot(telegram_url: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "PATH": os.environ["PATH"],
            "TELEGRAM_TOKEN": TOKEN,
            "TELEGRAM_API_URL": telegram_url,
            "TELEGRAM_DEBUG_CHAT_ID": "42",
            "CALL_PORT": str(port),
            "CALL_DATABASE_URL": f"sqlite:///{Path(folder, 'soak.db')}",
        }
        bot = subprocess.Popen([sys.executable, "-m", "bot", "serve"], cwd=folder, env=settings)
        try:
            while not _listens(port):
                if bot.poll() is not None:
                    raise RuntimeError("the bot did not start")
                time.sleep(0.2)
            yield Server(port, bot.pid)
        finally:
            bot.kill()
            bot.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def figures() -> Iterator[Figure]:
    baseline = _aiogram_mb()
    readings, accepted, refused = [], 0, 0
    with FakeTelegram().in_thread() as telegram, _bot(telegram.url) as bot:
        for _ in range(10):
            statuses = post_for(_READING_SECONDS, bot.port, batches(1)).statuses
            accepted += statuses[202]
            refused += statuses.total() - statuses[202]
            readings.append(resident_mb(bot.pid))
        messages = len(telegram.messages(42))
    yield Figure("load", f"{accepted:,} events taken, {refused:,} refused, {messages} messages")
    growth = max(readings[-3:]) - max(readings[1:4])
    yield Figure("growth of memory", f"{growth:+.0f} MB", "≤ 10 MB", growth <= 10)
    above = max(readings) - baseline
    measured = f"{above:.0f} MB over {baseline:.0f} MB"
    yield Figure("memory beyond importing aiogram", measured, "≤ 80 MB", above <= 80)
