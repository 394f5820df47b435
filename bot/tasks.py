"""Start, restart and cancel background tasks."""

import asyncio
import logging
import signal
import sys
from collections.abc import Awaitable, Callable

log = logging.getLogger(__name__)

_RESTART_SECONDS = 1
_LONGEST_RESTART_SECONDS = 60


async def keep_running(
    name: str, work: Callable[[], Awaitable[None]], *, fatal: type[Exception]
) -> None:
    """Restart `work` when it fails. A `fatal` error passes through, to end the process."""
    wait = _RESTART_SECONDS
    while True:
        try:
            return await work()
        except fatal:
            raise
        except Exception:
            log.exception("%s failed, and starts again in %d s", name, wait)
        await asyncio.sleep(wait)
        wait = min(wait * 2, _LONGEST_RESTART_SECONDS)


def on_signals(handle: Callable[[int], object]) -> None:
    """Call `handle` in the event loop on Ctrl-C and SIGTERM, in place of any earlier handler."""
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        if sys.platform == "win32":
            signal.signal(number, lambda number, _: loop.call_soon_threadsafe(handle, number))
        else:
            loop.add_signal_handler(number, handle, number)


async def cancel_all(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def run_together(*works: Awaitable[None]) -> None:
    """Run until all are done. If one fails, cancel the others."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        await asyncio.gather(*tasks)
    finally:
        await cancel_all(tasks)
