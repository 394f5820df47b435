"""Group commit: requests that arrive together share one transaction, and so one fsync."""

import asyncio
import json
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Self

from sqlalchemy import Connection, update

from calldebug._event import Event
from domain.calls import Incoming
from domain.usage import add_estimates, wants_price
from store.db import tables
from store.db.database import Database, StoreUnavailable
from store.db.errors import is_outage
from store.write.events import Rules, Stored, record

log = logging.getLogger(__name__)

_GROUP_EVENTS = 2000
_WORTH_A_COMMIT = 64
_IDLE_ITERATIONS = 4  # a request takes about three loop iterations from its socket to here

Reject = Callable[[list[int]], None]
"""Called with the places in a batch of the events that could not be stored."""
_Request = tuple[list[Incoming], Reject | None, "asyncio.Future[int]"]
_Outcome = Stored | Exception | None  # None for an event that was stored before


class BatchWriter:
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

    def add(self, batch: list[Incoming], reject: Reject | None = None) -> "asyncio.Future[int]":
        """Return a future for the number of new events, which is set once they are committed."""
        committed: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.append((batch, reject, committed))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_all())
        return committed

    async def add_with(
        self,
        batch: list[Incoming],
        change: Callable[[Connection], None],
        reject: Reject | None = None,
    ) -> int:
        """As `add`, in one transaction with another change. If that raises, nothing is stored."""
        return _count_new(await self._store(batch, change), reject)

    async def healthy(self) -> bool:
        try:
            await self.database.write(_test_write)
        except StoreUnavailable:
            return False
        return True

    async def _commit_all(self) -> None:
        while self._waiting:
            await self._wait_for_more()
            group = [self._waiting.popleft()]
            events = len(group[0][0])
            while self._waiting and events < _GROUP_EVENTS:
                group.append(self._waiting.popleft())
                events += len(group[-1][0])
            await self._commit(group)

    async def _wait_for_more(self) -> None:
        """Wait while each loop iteration brings more events, as one large commit is cheaper."""
        seen, idle = 0, 0
        while idle < _IDLE_ITERATIONS:
            waiting = sum(len(batch) for batch, _, _ in self._waiting)
            if waiting >= _WORTH_A_COMMIT:
                return
            seen, idle = waiting, 0 if waiting > seen else idle + 1
            await asyncio.sleep(0)

    async def _commit(self, group: list[_Request]) -> None:
        try:
            outcomes = await self._store([one for batch, _, _ in group for one in batch])
        except Exception as error:
            for _, _, committed in group:
                if not committed.done():
                    committed.set_exception(error)
            return
        left = iter(outcomes)
        for batch, reject, committed in group:
            own = list(islice(left, len(batch)))
            if not committed.done():
                committed.set_result(_count_new(own, reject))

    async def _store(
        self, events: list[Incoming], change: Callable[[Connection], None] = lambda _: None
    ) -> Sequence[_Outcome]:
        def write(
            connection: Connection, how: Callable[..., Sequence[_Outcome]]
        ) -> Sequence[_Outcome]:
            change(connection)
            return how(connection, events, self._rules, self.clock())

        try:
            await _estimate_costs(events)
            outcomes = await self.database.write(write, record)
        except Exception as error:
            if is_outage(error):
                raise
            outcomes = await self.database.write(write, _record_isolating_failures)
            self._report(events, outcomes)
        pairs = zip(events, outcomes, strict=True)
        self._on_stored([(one, new) for one, new in pairs if isinstance(new, Stored)])
        return outcomes

    def _report(self, events: list[Incoming], outcomes: Sequence[_Outcome]) -> None:
        pairs = zip(events, outcomes, strict=True)
        faults = {one.event.project: fault for one, fault in pairs if isinstance(fault, Exception)}
        for project, fault in faults.items():
            log.warning("Storing an event raised", exc_info=fault)
            text = f"An event could not be stored, and was rejected: {type(fault).__name__}"
            self.database.report(text, project)


def _count_new(outcomes: Sequence[_Outcome], reject: Reject | None) -> int:
    places = [place for place, one in enumerate(outcomes) if isinstance(one, Exception)]
    if places and reject:
        reject(places)
    return len(outcomes) - len(places) - outcomes.count(None)


def _record_isolating_failures(
    connection: Connection, batch: list[Incoming], rules: Rules, now: float
) -> list[_Outcome]:
    """Halve the batch until each event that raises is alone."""

    def attempt(part: list[Incoming]) -> list[_Outcome]:
        try:
            with connection.begin_nested():
                return list(record(connection, part, rules, now))
        except Exception as error:
            if is_outage(error):
                raise
            half = len(part) // 2
            return attempt(part[:half]) + attempt(part[half:]) if half else [error]

    # If not even a bare note can be stored, the fault is no event's, and none may be rejected.
    with connection.begin_nested() as trial:
        note = Event("note", time=now)
        record(connection, [Incoming(note, json.dumps(note.to_wire()))], rules, now)
        trial.rollback()
    return attempt(batch) if batch else []


async def _estimate_costs(batch: list[Incoming]) -> None:
    """Estimate in a thread and outside the write lock, since loading the prices is slow."""
    if unpriced := [incoming for incoming in batch if wants_price(incoming.event)]:
        await asyncio.to_thread(add_estimates, unpriced)


def _test_write(connection: Connection) -> None:
    # A changed value, since SQLite skips a write that changes nothing, even on a full disk.
    sequence = tables.sequence
    connection.execute(update(sequence).values(last_event=sequence.c.last_event + 1))
