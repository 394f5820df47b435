"""How long a chat waits when the replica that sends is killed. Needs TEST_POSTGRES_URL.

Two `serve` processes share a PostgreSQL database. The holder of the lease gets SIGKILL, the other
takes a note at once, and the time runs until that note's request. The worst of three is reported.
"""

import os
import tempfile
import time
from collections.abc import Iterator

from benchmarks.figure import Figure
from tests.support.agent_events import note
from tests.support.bot_process import BotProcess, wait_for
from tests.support.postgres import postgres_database
from tests.support.running_bot import environment
from tests.support.telegram import FakeTelegram


def _takeover_seconds() -> float:
    with postgres_database() as url, FakeTelegram().in_thread() as telegram:
        settings = {"TELEGRAM_DEBUG_CHAT_ID": 42, "CALL_DATABASE_URL": url}
        with BotProcess(environment(telegram, **settings)) as holder:
            wait_for(lambda: "holds the lease" in holder.log)
            with BotProcess(environment(telegram, **settings)) as other:
                other.ready()
                holder.kill()
                killed = time.monotonic()
                other.post(note("after"))
                return telegram.wait_until(telegram.messages, timeout=60)[0].at - killed


def figures() -> Iterator[Figure]:
    if not os.environ.get("TEST_POSTGRES_URL"):
        yield Figure("takeover after a kill", "not measured: set TEST_POSTGRES_URL", "≤ 15 s")
        return
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        seconds = max(_takeover_seconds() for _ in range(3))
    yield Figure("takeover after a kill", f"{seconds:.1f} s", "≤ 15 s", seconds <= 15)
