"""What must happen although no event comes: stall alerts and retention."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from store.db.database import Database, StoreUnavailable
from store.write import alerts
from store.write.recording import Rules, record_stalls
from store.write.retention import Retention, prune

log = logging.getLogger(__name__)

_ROUND_SECONDS = 2
_PRUNE_SECONDS = 10


class Upkeep:
    def __init__(
        self,
        database: Database,
        rules: Rules,
        retention: Retention,
        clock: Callable[[], float],
        on_change: Callable[[], None],
    ) -> None:
        self._database = database
        self._rules = rules
        self._retention = retention
        self._clock = clock
        self._on_change = on_change
        self._pruned_at = 0.0

    async def run(self) -> None:
        while True:
            with contextlib.suppress(StoreUnavailable):
                await self.tick()
            await asyncio.sleep(_ROUND_SECONDS)

    async def tick(self) -> None:
        database, now = self._database, self._clock()
        if await database.read(alerts.overdue_calls, self._rules.thresholds, now):
            await database.write(record_stalls, self._rules, now)
            self._on_change()
        if abs(now - self._pruned_at) >= _PRUNE_SECONDS:
            self._pruned_at, total = now, 0
            while pruned := await database.write(prune, self._retention, now):
                total += pruned
            if total:
                log.info("retention deleted the oldest %d events", total)
                self._on_change()
