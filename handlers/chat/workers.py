"""Runs jobs off the event loop, so that the webhook and quick jobs don't wait for slow ones."""

import asyncio
import functools
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack

from sqlalchemy import Connection

from handlers.chat.access import Refused
from handlers.chat.jobs import Work
from handlers.chat.request import Answer
from store.db.database import Database
from store.db.gate import BEFORE_LARGE, Busy

# Threads of our own, since the store's readers must stay free for delivery.
_THREADS = {Work.QUICK: 2, Work.SLOW: 2}
_MOST_OF_A_CHAT = {Work.QUICK: 30, Work.SLOW: 6}


class Workers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._threads = {work: asyncio.Semaphore(count) for work, count in _THREADS.items()}
        self._in_hand: Counter[tuple[Work, str]] = Counter()

    async def run(self, work: Work, chat: str, serve: Callable[[Connection], Answer]) -> Answer:
        if work is Work.CHANGE:
            return await self._database.write(serve)
        if self._in_hand[work, chat] >= _MOST_OF_A_CHAT[work]:
            raise Refused("I'm still working on this chat's earlier requests: try again shortly.")
        self._in_hand[work, chat] += 1
        try:
            while True:
                try:
                    async with self._threads[work]:
                        return await asyncio.to_thread(self._read, serve)
                except Busy as busy:
                    ended = busy.ended
                await asyncio.wrap_future(ended)
        finally:
            self._in_hand -= Counter([(work, chat)])  # which drops the keys that reach zero

    def _read(self, serve: Callable[[Connection], Answer]) -> Answer:
        """A job that meets a large event holds the gate from then to its end."""
        with self._database.reading() as connection, ExitStack() as turn:
            take_turn = functools.cache(lambda: turn.enter_context(self._database.large.held()))
            return serve(connection.execution_options(**{BEFORE_LARGE: take_turn}))
