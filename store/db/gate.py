"""Work that is done one at a time, without filling the store's few reader threads with waiters."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

from store.db.errors import StoreUnavailable

LARGE_BYTES = 1024 * 1024  # decoding can take twenty times a payload's size
# A connection's execution option: what its Reader calls before it decodes more than that.
BEFORE_LARGE = "before_large"
_PATIENCE_SECONDS = 0.25  # from the start of the work that is waited for


class Busy(StoreUnavailable):
    """Leave the thread to other chats, and try again once `ended` is done."""

    def __init__(self, ended: Future[None]) -> None:
        super().__init__("another chat's message is being made")
        self.ended = ended


class Gate:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder: tuple[Future[None], float] | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Raises `Busy` if another thread holds it, and has for long."""
        mine = Future[None]()
        mine.set_running_or_notify_cancel()  # so that a waiter that gives up can't cancel it
        while True:
            with self._lock:
                self._holder = self._holder or (mine, time.monotonic() + _PATIENCE_SECONDS)
                ended, deadline = self._holder
            if ended is mine:
                break
            if not wait([ended], deadline - time.monotonic()).done:
                raise Busy(ended)
        try:
            yield
        finally:
            with self._lock:
                self._holder = None
            mine.set_result(None)
