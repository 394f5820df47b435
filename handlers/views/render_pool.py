"""The threads that read events and render messages, apart from the database's own threads."""

import asyncio
import enum
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from store.db.database import Database
from store.read.events import LargeEvent
from store.read.reader import Reader
from store.rows import Scope

T = TypeVar("T")

LARGE_BYTES = 1024 * 1024  # decoding can take twenty times a payload's size


class Lane(enum.Enum):
    """Each lane has its own threads, so slow work delays only its own lane."""

    DELIVERY = enum.auto()
    QUICK_COMMAND = enum.auto()
    SLOW_COMMAND = enum.auto()
    LARGE = enum.auto()  # files and large events: one at a time, to limit memory


_THREADS = {Lane.DELIVERY: 4, Lane.QUICK_COMMAND: 2, Lane.SLOW_COMMAND: 2, Lane.LARGE: 1}


class RenderPool:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._lanes = {lane: ThreadPoolExecutor(n, "render") for lane, n in _THREADS.items()}

    async def run(self, lane: Lane, scope: Scope, work: Callable[[Reader], T]) -> T:
        """Call `work` on a thread. If it meets a large event, it starts again in the large lane."""

        def call() -> T:
            limit = math.inf if lane is Lane.LARGE else LARGE_BYTES
            with self.database.reading() as connection:
                return work(Reader(connection, scope, self.database.report, limit))

        try:
            return await asyncio.get_running_loop().run_in_executor(self._lanes[lane], call)
        except LargeEvent:
            pass  # leave the handler first: its traceback holds all that `work` had read
        return await self.run(Lane.LARGE, scope, work)

    def close(self) -> None:
        for executor in self._lanes.values():
            executor.shutdown(cancel_futures=True)
