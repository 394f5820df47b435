"""Upgrading the first release's SQLite file of a million events. Needs 2 GB of disk.

A third of the events are model calls, each of which gets a number. The upgrade is set beside a
plain read of the same events. `calldebug-bot serve` does it.
"""

import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.figure import Figure
from tests.release.databases import connect, grow, restore
from tests.support.bot_process import BotProcess, wait_for
from tests.support.running_bot import environment

_EVENTS = 1_000_000
_LONGEST_SILENCE = 10


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "old.db")
        url = restore(f"sqlite:///{file}")
        events = grow(url, _EVENTS)
        size = file.stat().st_size
        began = time.monotonic()
        with connect(url) as connection:
            for _ in connection.execute("SELECT * FROM events"):
                pass
        reading = time.monotonic() - began
        yield Figure(f"reading {events:,} events, {size / 1e6:,.0f} MB", f"{reading:.1f} s")

        kept = {"CALL_RETENTION_DAYS": 99_999, "CALL_RETENTION_MB": 99_999}
        with BotProcess(environment(CALL_DATABASE_URL=url, **kept)) as bot:
            said_at = [time.monotonic()]
            while "is upgraded" not in (log := bot.log):
                wait_for(lambda: bot.log != log, seconds=600)
                said_at.append(time.monotonic())
            bot.ready()
    seconds = said_at[-1] - said_at[0]
    yield Figure("upgrading them", f"{seconds:.0f} s, {seconds / reading:.0f}× reading them")
    silence = max(later - earlier for earlier, later in pairwise(said_at))
    met = silence <= _LONGEST_SILENCE
    yield Figure("longest silence meanwhile", f"{silence:.0f} s", f"≤ {_LONGEST_SILENCE} s", met)
