"""`calldebug mcp`: run a stdio server and relay its bytes unchanged, reporting from a copy."""

import os
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, NoReturn, cast

import calldebug
from calldebug._client import state
from calldebug._commands.mcp.calls import CallTracker
from calldebug._commands.mcp.tap import Tap
from calldebug._commands.target import Target
from calldebug._warn import warn_once

_CHUNK = 256 * 1024
_FLUSH_SECONDS = 1.0  # a client sends SIGTERM two seconds after it closes stdin
_QUIET_SECONDS = 0.2
_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")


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
    tap = Tap(CallTracker(emit, name, fallback_name=Path(command[0]).name))
    server = _spawn(command)
    signalled = _forward_signals(server)
    # The parser and the worker then hold up a relayed line for this long at most.
    sys.setswitchinterval(0.0005)
    requests = _Relay(sys.stdin.buffer, cast(IO[bytes], server.stdin), tap.from_client)
    replies = _Relay(cast(IO[bytes], server.stdout), sys.stdout.buffer, tap.from_server)
    requests.start()
    replies.start()

    code = server.wait()
    client_left = requests.at_end or bool(signalled)
    replies.drain(signalled)
    if client_left and (code == 0 or signalled):
        tap.close(status="cancelled", error="the client closed the connection")
    else:
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        tap.close(error=f"the server {how} before it replied")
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
    """Leave as the server did, and without the exit handlers, which would wait for the bot."""
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code if code >= 0 else 128 - code)
