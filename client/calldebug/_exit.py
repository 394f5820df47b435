"""Send the last events when the process ends, in whichever way its host ends it."""

import atexit
import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import Any, Final

from calldebug._imports import when_imported
from calldebug._warn import never_raises

# The `close` of each worker that this process has made.
closers: Final[list[Callable[[], None]]] = []


def close_workers(**signal_details: object) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        for close in closers:
            close()


def hook_hosts() -> None:
    """Cover the hosts that end a process without running its exit handlers."""
    # A forked multiprocessing worker leaves by os._exit, and runs only these finalizers.
    if util := sys.modules.get("multiprocessing.util"):
        util.Finalize(None, close_workers, exitpriority=-100)
    when_imported("celery.signals", _hook_celery)
    when_imported("uvicorn.server", _hook_uvicorn)


@functools.cache
@never_raises
def _hook_celery(module: str) -> None:
    """A process of the prefork pool leaves by os._exit."""
    sys.modules[module].worker_process_shutdown.connect(close_workers)


@functools.cache
@never_raises
def _hook_uvicorn(module: str) -> None:
    """After its shutdown, uvicorn kills the process with the signal that asked for it."""
    server = sys.modules[module].Server
    original = server.shutdown

    @functools.wraps(original)
    async def shutdown(*args: Any, **kwargs: Any) -> Any:
        try:
            return await original(*args, **kwargs)
        finally:
            close_workers()

    server.shutdown = shutdown


class _ExitFlush:
    """Also sends what other exit handlers emit, whenever they were registered.

    Python never calls a handler that is registered during the exit. But it releases them all
    after the last has run, while the interpreter still works, and that calls `__del__`.
    """

    def __init__(self) -> None:
        self._process = os.getpid()

    def __call__(self) -> None:
        close_workers()

    def __del__(self) -> None:
        if self._process == os.getpid():  # multiprocessing releases the handlers as a child starts
            close_workers()


atexit.register(_ExitFlush())
