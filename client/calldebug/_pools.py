"""Keep calls in their run across threads and greenlets, and flush in a pool of processes."""

import contextvars
import functools
import importlib
import sys
import time
from collections.abc import Callable
from typing import Any, Final

from calldebug._client import current_scope, state
from calldebug._imports import when_imported
from calldebug._scope import OUTSIDE, Scope, UseScope, scope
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
_PAUSE_SECONDS: Final = 60  # with no waiting, after a timeout
_SPOOL_WRITES_PER_PAUSE: Final = 200  # each takes a file, and the spool has room for 16,000

_next_wait = 0.0
_spool_writes_left = 0


@functools.cache
def keep_scope_in_pools() -> None:
    for module in _THREAD_POOLS:
        when_imported(module, _attach)
    when_imported("gevent", _attach_gevent)


@never_raises
def _attach_gevent(module: str) -> None:
    sys.modules[module].Greenlet.add_spawn_callback(_pass_scope_on)


@never_raises
def _pass_scope_on(greenlet: Any) -> None:
    """A new greenlet has an empty context. This gives it our variable, and no other."""
    if state.worker is not None and greenlet.gr_context is None:
        greenlet.gr_context = contextvars.Context()
        greenlet.gr_context.run(scope.set, current_scope())


@never_raises
def _attach(module: str) -> None:
    name, methods = _THREAD_POOLS[module]
    pool = getattr(importlib.import_module(module), name)
    for method in methods:
        setattr(pool, method, _with_scope(getattr(pool, method)))


def _with_scope(submit: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(submit)
    def submit_with_scope(pool: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A pool of interpreters inherits from the pool of threads, but pickles what it runs.
        interpreters = sys.modules.get("concurrent.futures.interpreter")
        pickles = isinstance(pool, getattr(interpreters, "InterpreterPoolExecutor", ()))
        within = OUTSIDE if state.worker is None or pickles else current_scope()
        if within is not OUTSIDE and args:
            args = (functools.partial(_run_within, within, args[0]), *args[1:])
        elif within is not OUTSIDE and "func" in kwargs:
            kwargs["func"] = functools.partial(_run_within, within, kwargs["func"])
        return submit(pool, *args, **kwargs)

    return submit_with_scope


def _run_within(within: Scope, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    # Only our own variable: a copy of the whole context would change what the program sees.
    with UseScope(within):
        return function(*args, **kwargs)


def is_pool_worker() -> bool:
    """Not any child process: a web server's workers must never wait."""
    processes = sys.modules.get("multiprocessing.process")
    return processes is not None and "PoolWorker-" in processes.current_process().name


def flush_if_pool_worker() -> None:
    """Send the events now in a `multiprocessing.Pool`, which terminates its workers."""
    global _next_wait, _spool_writes_left
    if (worker := state.worker) is None or not is_pool_worker():
        return
    if time.monotonic() >= _next_wait:
        if worker.wait(_WORKER_WAIT_SECONDS):
            return
        _next_wait, _spool_writes_left = time.monotonic() + _PAUSE_SECONDS, _SPOOL_WRITES_PER_PAUSE
    if _spool_writes_left:
        _spool_writes_left -= 1
        worker.spool()
