"""Deliver to the terminal: a chat's blocks without pacing, and whole events for `CALL_DEBUG=1`."""

import asyncio
import contextlib
import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from bot.delivery.blocks import BlockRenderer
from bot.terminal import draw, dump_event
from calldebug._event import Event
from store.chats import outbox
from store.db.database import Database, StoreUnavailable
from store.rows import TERMINAL, Rank

_BATCH = 200
log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 8 * 1024 * 1024
_BYTES_PER_EVENT = 1024  # beside its JSON


class Console:
    def __init__(self, database: Database, blocks: BlockRenderer) -> None:
        self._database = database
        self._blocks = blocks
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            with contextlib.suppress(StoreUnavailable):
                while await self._deliver_batch():
                    pass
            await asyncio.sleep(0.05)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._woken.wait()

    async def _deliver_batch(self) -> bool:
        rows = await self._database.read(outbox.oldest, TERMINAL, dict.fromkeys(Rank, _BATCH))
        if not (rows := rows[:_BATCH]):
            return False
        rendered = await self._blocks.render(None, rows, unlimited=True)
        await asyncio.to_thread(_print_all, [one.html for one in rendered.values() if one.html])
        await self._database.write(outbox.remove, TERMINAL, rows)
        return True


def _print_all(messages: list[str]) -> None:
    for html in messages:
        with contextlib.suppress(OSError):  # a closed stderr must not stop the webhook
            draw(html, sys.stderr)


class DebugPrinter:
    """Prints events on a thread, and drops them if stderr falls far behind."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "debug-print")
        self._lock = threading.Lock()
        self._waiting_bytes = 0
        self._dropped = 0

    def print(self, number: int | None, event: Event, size: int) -> None:
        with self._lock:
            if self._waiting_bytes >= MAX_WAITING_BYTES:
                self._dropped += 1
                return
            self._waiting_bytes += size + _BYTES_PER_EVENT
        self._thread.submit(self._print, number, event, size)

    def close(self) -> None:
        self._thread.shutdown()

    def _print(self, number: int | None, event: Event, size: int) -> None:
        try:
            dump_event(number, event, sys.stderr)
        finally:
            with self._lock:
                self._waiting_bytes -= size + _BYTES_PER_EVENT
                dropped, self._dropped = self._dropped, 0
        if dropped:
            log.warning("events stored but not printed, as stderr fell behind: %d", dropped)
