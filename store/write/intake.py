"""Group commit: requests that arrive together share one transaction, and so one fsync."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Self

from sqlalchemy import Connection, update

from domain.calls import Incoming
from domain.prices import add_estimates, wants_price
from store.db import tables
from store.db.database import Database, StoreUnavailable
from store.write.recording import Rules, Stored, record

_GROUP_EVENTS = 2000
_WORTH_A_COMMIT = 64
_IDLE_TURNS = 4  # a request takes about three turns from its socket to here

_Request = tuple[list[Incoming], "asyncio.Future[int]"]


class Intake:
    def __init__(
        self,
        database: Database,
        rules: Rules | None = None,
        clock: Callable[[], float] = time.time,
        on_stored: Callable[[list[tuple[Incoming, Stored]]], None] = lambda _stored: None,
    ) -> None:
        self.database = database
        self._rules = rules or Rules()
        self.clock = clock
        self._on_stored = on_stored
        self._waiting: deque[_Request] = deque()
        self._committer: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._committer is not None:
            await self._committer

    def add(self, batch: list[Incoming]) -> "asyncio.Future[int]":
        """Resolves, once committed, to how many of the events were new."""
        committed: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.append((batch, committed))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_all())
        return committed

    async def add_with(self, batch: list[Incoming], change: Callable[[Connection], None]) -> int:
        """As `add`, in one transaction with another change. If that raises, nothing is stored."""

        def both(connection: Connection) -> list[Stored | None]:
            change(connection)
            return record(connection, batch, self._rules, self.clock())

        await _estimate_costs(batch)
        results = await self.database.write(both)
        self._on_stored([(one, new) for one, new in zip(batch, results, strict=True) if new])
        return len(batch) - results.count(None)

    async def healthy(self) -> bool:
        try:
            await self.database.write(_write_something)
        except StoreUnavailable:
            return False
        return True

    async def _commit_all(self) -> None:
        while self._waiting:
            await self._let_others_join()
            group = [self._waiting.popleft()]
            events = len(group[0][0])
            while self._waiting and events < _GROUP_EVENTS:
                group.append(self._waiting.popleft())
                events += len(group[-1][0])
            await self._commit(group)

    async def _let_others_join(self) -> None:
        """While each turn of the loop brings more events, one larger commit is the cheaper."""
        seen, idle_turns = 0, 0
        while idle_turns < _IDLE_TURNS:
            waiting = sum(len(batch) for batch, _ in self._waiting)
            if waiting >= _WORTH_A_COMMIT:
                return
            seen, idle_turns = waiting, 0 if waiting > seen else idle_turns + 1
            await asyncio.sleep(0)

    async def _commit(self, group: list[_Request]) -> None:
        events = [incoming for batch, _ in group for incoming in batch]
        try:
            await _estimate_costs(events)
            results = await self.database.write(record, events, self._rules, self.clock())
        except Exception as error:
            if len(group) > 1 and not isinstance(error, StoreUnavailable):
                for request in group:  # one request's fault must not fail its neighbours
                    await self._commit([request])
                return
            for _, committed in group:
                if not committed.done():
                    committed.set_exception(error)
            return
        start = 0
        for batch, committed in group:
            if not committed.done():
                committed.set_result(len(batch) - results[start : start + len(batch)].count(None))
            start += len(batch)
        self._on_stored([(one, new) for one, new in zip(events, results, strict=True) if new])


async def _estimate_costs(batch: list[Incoming]) -> None:
    """Off the loop and outside the write lock, since the first has to load the prices."""
    if unpriced := [incoming for incoming in batch if wants_price(incoming.event)]:
        await asyncio.to_thread(add_estimates, unpriced)


def _write_something(connection: Connection) -> None:
    # A changed value, since SQLite skips a write that changes nothing, even on a full disk.
    sequence = tables.sequence
    connection.execute(update(sequence).values(last_event=sequence.c.last_event + 1))
