"""Print events for `CALL_DEBUG=1` on a thread, so that a stalled stderr costs little memory."""

import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from bot.terminal.drawing import dump_event
from calldebug._event import Event

log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 8 * 1024 * 1024
_BYTES_PER_EVENT = 1024  # beside its JSON


class DebugPrinter:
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
