"""The proxy's copy of the traffic, split into lines and parsed away from the relay."""

import threading
import time
from collections import deque
from collections.abc import Callable

from calldebug._commands.mcp.calls import CallTracker
from calldebug._warn import warn_once

LONGEST_LINE = 64 * 1024 * 1024
LARGEST_BACKLOG = 256 * 1024 * 1024
_GATHER_SECONDS = 0.05
_EDGE = 200  # how much is kept of each end of a longer line


class _Direction:
    def __init__(
        self,
        on_line: Callable[[bytes, float], None],
        on_long_line: Callable[[bytes, bytes, int, float], None] | None = None,
    ) -> None:
        self._on_line = on_line
        self._on_long_line = on_long_line
        self._line = bytearray()
        self._size = 0
        # Each has one writer, so neither needs a lock.
        self.copied = 0
        self.parsed = 0

    def feed(self, chunk: bytes, now: float) -> None:
        self.parsed += len(chunk)
        *whole, rest = chunk.split(b"\n")
        for piece in whole:
            self._add(piece)
            self.end_line(now)
        self._add(rest)

    def end_line(self, now: float) -> None:
        line, size = bytes(self._line), self._size
        self._line, self._size = bytearray(), 0
        try:
            if size <= LONGEST_LINE:
                self._on_line(line, now)
            elif self._on_long_line is not None:
                self._on_long_line(line[:_EDGE], line[-_EDGE:], size, now)
            else:
                warn_once("long request", "a request over 64 MiB was passed on, but not reported")
        except Exception as error:
            warn_once("mcp line", f"could not report a message: {type(error).__name__}")

    def _add(self, piece: bytes) -> None:
        self._line += piece
        self._size += len(piece)
        if self._size > LONGEST_LINE:
            del self._line[_EDGE:-_EDGE]


class Tap:
    def __init__(self, tracker: CallTracker) -> None:
        self._tracker = tracker
        self._client = _Direction(tracker.from_client)
        self._server = _Direction(tracker.from_server, tracker.unread_reply)
        self._chunks: deque[tuple[_Direction, bytes, float]] = deque()
        self._arrived = threading.Event()
        self._parsing = threading.Lock()
        threading.Thread(target=self._parse_for_ever, daemon=True).start()

    def from_client(self, chunk: bytes) -> None:
        self._copy(self._client, chunk)

    def from_server(self, chunk: bytes) -> None:
        self._copy(self._server, chunk)

    def close(self, **outcome: object) -> None:
        """Parse what is left, and end the calls that have no reply with this outcome."""
        with self._parsing:
            self._parse_backlog()
            self._server.end_line(time.time())
            self._tracker.close(time.time(), **outcome)

    def _copy(self, direction: _Direction, chunk: bytes) -> None:
        if direction.copied - direction.parsed > LARGEST_BACKLOG:
            warn_once("backlog", "traffic outran the parser: some calls are not reported")
            return
        direction.copied += len(chunk)
        self._chunks.append((direction, chunk, time.time()))
        if not self._arrived.is_set():
            self._arrived.set()

    def _parse_for_ever(self) -> None:
        while self._arrived.wait():
            # Parsing at once would compete with the relay just when a quick reply is due.
            time.sleep(_GATHER_SECONDS)
            self._arrived.clear()
            with self._parsing:
                self._parse_backlog()

    def _parse_backlog(self) -> None:
        for _ in range(len(self._chunks)):
            direction, chunk, now = self._chunks.popleft()
            direction.feed(chunk, now)
