"""Keep calls in their run in a pool of threads, and deliver them from a pool of processes."""

import functools
import importlib
import sys
import time
from collections.abc import Callable
from typing import Any, Final

from calldebug._client import current_scope, state
from calldebug._imports import when_imported
from calldebug._scope import OUTSIDE, Scope, UseScope
from calldebug._warn import never_raises

# Each of these methods takes the function to run first.
_THREAD_POOLS: Final = {
    "concurrent.futures.thread": ("ThreadPoolExecutor", ["submit"]),
    "multiprocessing.pool": (
        "ThreadPool",
        ["apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"],
    ),
}
_WORKER_WAIT_SECONDS: Final = 2
_WORKER_REST_SECONDS: Final = 60  # after a wait in vain
_SPOOLINGS_IN_A_REST: Final = 200  # each takes a file, and the spool has room for 16,000

_next_wait = 0.0
_spoolings_left = 0


@functools.cache
def follow_thread_pools() -> None:
    for module in _THREAD_POOLS:
        when_imported(module, _attach)


@never_raises
def _attach(module: str) -> None:
    name, methods = _THREAD_POOLS[module]
    pool = getattr(importlib.import_module(module), name)
    for method in methods:
        setattr(pool, method, _carrying(getattr(pool, method)))


def _carrying(submit: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(submit)
    def carrying(pool: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A pool of interpreters inherits from the pool of threads, but pickles what it runs.
        interpreters = sys.modules.get("concurrent.futures.interpreter")
        pickles = isinstance(pool, getattr(interpreters, "InterpreterPoolExecutor", ()))
        within = OUTSIDE if state.worker is None or pickles else current_scope()
        if within is not OUTSIDE and args:
            args = (functools.partial(_run_within, within, args[0]), *args[1:])
        elif within is not OUTSIDE and "func" in kwargs:
            kwargs["func"] = functools.partial(_run_within, within, kwargs["func"])
        return submit(pool, *args, **kwargs)

    return carrying


def _run_within(within: Scope, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    # Only our own variable: a copy of the whole context would change what the program sees.
    with UseScope(within):
        return function(*args, **kwargs)


def deliver_if_pool_worker() -> None:
    """`multiprocessing.Pool` terminates its workers, which then run no exit handler."""
    global _next_wait, _spoolings_left
    processes, worker = sys.modules.get("multiprocessing.process"), state.worker
    # Not any child process: a web server's workers must never wait.
    if worker is None or processes is None or "PoolWorker-" not in processes.current_process().name:
        return
    if time.monotonic() >= _next_wait:
        if worker.wait(_WORKER_WAIT_SECONDS):
            return
        _next_wait, _spoolings_left = time.monotonic() + _WORKER_REST_SECONDS, _SPOOLINGS_IN_A_REST
    if _spoolings_left:
        _spoolings_left -= 1
        worker.spool()
