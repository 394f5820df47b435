"""`calldebug mcp`: run a stdio server and relay its bytes unchanged, reporting from a copy."""

import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, NoReturn, cast

import calldebug
from calldebug._client import state
from calldebug._commands.mcp_calls import CallTracker
from calldebug._commands.target import Target
from calldebug._warn import warn_once

_CHUNK = 256 * 1024
_FLUSH_SECONDS = 1.0  # a client sends SIGTERM two seconds after it closes stdin
_QUIET_SECONDS = 0.2
_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
LONGEST_LINE = 64 * 1024 * 1024
LARGEST_BACKLOG = 256 * 1024 * 1024
_GATHER_SECONDS = 0.05
_EDGE = 200  # how much is kept of each end of a longer line


class _Relay(threading.Thread):
    """Copies one pipe to another, and passes an end of file or a broken pipe along."""

    def __init__(self, source: IO[bytes], sink: IO[bytes], copy: Callable[[bytes], None]) -> None:
        super().__init__(daemon=True)
        self._source, self._sink, self._copy = source.fileno(), sink.fileno(), copy
        self.at_end = False
        self.writing = False
        self.chunks = 0

    def run(self) -> None:
        with suppress(OSError):
            while chunk := self._read():
                self.writing = True
                self._copy(chunk)  # only queued, and first, so that no reply precedes its request
                self._write(memoryview(chunk))
                self.chunks += 1
                self.writing = False
            self.at_end = True
        # This closes the pipes, and keeps their numbers from going to the bot's socket.
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, self._sink)
        os.dup2(nothing, self._source)

    def drain(self, signalled: list[int]) -> None:
        """Wait for the last output, but not for a grandchild that merely holds the pipe open."""
        chunks = -1
        while self.is_alive() and (self.writing or chunks != self.chunks):
            chunks = self.chunks
            self.join(_QUIET_SECONDS)
            if signalled:
                return

    def _read(self) -> bytes:
        while True:
            try:
                return os.read(self._source, _CHUNK)
            except BlockingIOError:
                select.select([self._source], [], [])

    def _write(self, data: memoryview) -> None:
        while data:
            try:
                data = data[os.write(self._sink, data) :]
            except BlockingIOError:
                select.select([], [self._sink], [])


def proxy_and_exit(command: list[str], target: Target | None, name: str | None) -> NoReturn:
    if os.environ.pop("CALL_MCP_CLIENT_REPORTS", ""):  # set by an instrumented MCP client
        target = None
    emit = _reporter(target)
    parser = TrafficParser(CallTracker(emit, name, fallback_name=Path(command[0]).name))
    server = _spawn(command)
    signalled = _forward_signals(server)
    # The parser and the worker then hold up a relayed line for this long at most.
    sys.setswitchinterval(0.0005)
    requests = _Relay(sys.stdin.buffer, cast(IO[bytes], server.stdin), parser.from_client)
    replies = _Relay(cast(IO[bytes], server.stdout), sys.stdout.buffer, parser.from_server)
    requests.start()
    replies.start()

    code = server.wait()
    client_left = requests.at_end or bool(signalled)
    replies.drain(signalled)
    if client_left and (code == 0 or signalled):
        parser.close(status="cancelled", error="the client closed the connection")
    else:
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        parser.close(error=f"the server {how} before it replied")
    if target is not None and state.worker is not None:
        state.worker.close(_FLUSH_SECONDS)
    _exit_like(code)


def _reporter(target: Target | None) -> Callable[..., None]:
    if target is None:
        return lambda kind, **fields: None
    calldebug.configure(url=target.address, token=target.given_token, project=target.project)
    return calldebug.emit


def _spawn(command: list[str]) -> "subprocess.Popen[bytes]":
    # On Windows, only `which` finds npx.cmd.
    program = shutil.which(command[0]) or command[0] if os.name == "nt" else command[0]
    try:
        pipe = subprocess.PIPE
        return subprocess.Popen([program, *command[1:]], stdin=pipe, stdout=pipe, bufsize=0)
    except OSError as error:
        warn_once("spawn", f"can't run {command[0]}: {error.strerror}. Give its full path")
        raise SystemExit(127 if isinstance(error, FileNotFoundError) else 126) from error


def _forward_signals(server: "subprocess.Popen[bytes]") -> list[int]:
    """Returns the list in which signals are noted as they come."""
    received: list[int] = []

    def forward(number: int, frame: object) -> None:
        received.append(number)
        with suppress(OSError, ValueError):  # Windows passes on few signals
            server.send_signal(number)

    for name in _SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), forward)
    return received


def _exit_like(code: int) -> NoReturn:
    """Exit as the server did, and without the exit handlers, which would wait for the bot."""
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code if code >= 0 else 128 - code)


class _LineSplitter:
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


class TrafficParser:
    """Parses a copy of the traffic on its own thread, so that the relay never waits for it."""

    def __init__(self, tracker: CallTracker) -> None:
        self._tracker = tracker
        self._client = _LineSplitter(tracker.from_client)
        self._server = _LineSplitter(tracker.from_server, tracker.oversized_reply)
        self._chunks: deque[tuple[_LineSplitter, bytes, float]] = deque()
        self._arrived = threading.Event()
        self._parsing = threading.Lock()
        threading.Thread(target=self._run, daemon=True).start()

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

    def _copy(self, direction: _LineSplitter, chunk: bytes) -> None:
        if direction.copied - direction.parsed > LARGEST_BACKLOG:
            warn_once(
                "backlog", "messages are arriving too fast to parse: some calls are not reported"
            )
            return
        direction.copied += len(chunk)
        self._chunks.append((direction, chunk, time.time()))
        if not self._arrived.is_set():
            self._arrived.set()

    def _run(self) -> None:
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
