"""Periodic work: alerts about silent runs and overdue jobs, and retention."""

import asyncio
import logging
from collections.abc import Callable

from sqlalchemy import Connection

from domain.alerting.silence import Uptime
from store.chats import expectations
from store.db.database import Database, StoreUnavailable
from store.write import issues, monitoring
from store.write.events import Rules, record_timeouts
from store.write.retention import EventPruner, Retention

log = logging.getLogger(__name__)

_ROUND_SECONDS = 2
_LATE_SECONDS = 2  # a round that is later than this was held up, and so was the webhook
_PRUNE_SECONDS = 10


class Maintenance:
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
        self._pruning = EventPruner(database, retention)
        self._clock = clock
        self._on_change = on_change
        self._pruned_at = 0.0
        self._uptime = Uptime(clock())

    async def run(self) -> None:
        """Run until cancelled. Inactivity timeouts exclude the time before this started."""
        self._uptime = Uptime(last := self._clock())
        while True:
            now = self._clock()
            if now < last:
                self._uptime = Uptime(now)
            elif now > last + _ROUND_SECONDS + _LATE_SECONDS:
                self._uptime.add_downtime(last + _ROUND_SECONDS, now)
            last = now
            try:
                await self.tick()
            except StoreUnavailable:  # nor can a heartbeat be stored
                self._uptime = Uptime(self._clock())
            await asyncio.sleep(_ROUND_SECONDS)

    async def tick(self) -> None:
        database, uptime, now = self._database, self._uptime, self._clock()
        if await database.read(self._has_silences, now):
            await database.write(record_timeouts, self._rules, uptime, now)
            self._on_change()
        overdue = await database.read(expectations.newly_overdue, now)
        if overdue and uptime.has_caught_up(now):
            await database.write(expectations.mark_overdue, now)
            self._on_change()
        if abs(now - self._pruned_at) >= _PRUNE_SECONDS:
            self._pruned_at = now
            if total := await self._pruning.prune_all(now):
                log.info("retention deleted the oldest %d events", total)
                self._on_change()
            await database.write(issues.trim, now)

    def _has_silences(self, connection: Connection, now: float) -> bool:
        stalled = monitoring.overdue_calls(connection, self._rules.thresholds, self._uptime, now)
        stopping = monitoring.overdue_stops(connection, self._uptime, now)
        return bool(
            stalled or stopping or monitoring.changed_heartbeats(connection, self._uptime, now)
        )
