"""Choose the one replica of a PostgreSQL database that polls and sends."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Awaitable, Callable

from bot.tasks import cancel_all
from store.db import lease
from store.db.database import Database, StoreUnavailable

log = logging.getLogger(__name__)

_RENEW_SECONDS = 1.0
_MARGIN = 0.2  # of the lease, for a request begun at the last moment to reach Telegram


class Leadership:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._name = secrets.token_hex(8)
        self._claimed_at: tuple[float, float] | None = None

    def is_held(self) -> bool:
        """Whether the lease is still ours. Check before each send: a process can be paused."""
        if self._database.sqlite_file:
            return True
        if self._claimed_at is None:
            return False
        # The monotonic clock stands still in a suspended machine, and the other can be set back.
        steady, wall = self._claimed_at
        age = max(time.monotonic() - steady, time.time() - wall)
        return age < lease.LEASE_SECONDS * (1 - _MARGIN)

    async def lead(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run `work` whenever this replica holds the lease."""
        if self._database.sqlite_file:
            return await work()
        running: list[asyncio.Task[None]] = []
        try:
            while True:
                if running and not self.is_held():
                    log.warning("the lease has expired: this replica stops sending")
                    await cancel_all(running)
                    running = []
                await self._claim(is_renewal=bool(running))
                if not running and self.is_held():
                    log.info("this replica holds the lease, and polls and sends")
                    running = [asyncio.ensure_future(work())]
                if not running:
                    await asyncio.sleep(_RENEW_SECONDS)
                elif (await asyncio.wait(running, timeout=_RENEW_SECONDS))[0]:
                    return running[0].result()
        finally:
            await cancel_all(running)

    async def release(self) -> None:
        """Give the lease up on a clean stop, so that another replica needn't wait."""
        if self._claimed_at is not None:
            self._claimed_at = None
            with contextlib.suppress(StoreUnavailable):
                await self._database.read(lease.release, self._name)

    async def _claim(self, *, is_renewal: bool) -> None:
        asked_at = time.monotonic(), time.time()
        with contextlib.suppress(StoreUnavailable):
            # One statement that needs no write lock, so a flood of events can't delay it.
            is_ours = await self._database.read(lease.claim, self._name)
            # After a lapse another may have sent, so the work must start again.
            has_lapsed = is_renewal and not self.is_held()
            self._claimed_at = asked_at if is_ours and not has_lapsed else None
