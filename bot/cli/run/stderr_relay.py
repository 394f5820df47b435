"""Pass a command's stderr on to ours, byte for byte, and remember its end."""

import contextlib
import os
import subprocess
import sys
import threading

_KEPT_BYTES = 8 * 1024
_QUIET_SECONDS = 0.2
_MOST_BYTES_AFTER_EXIT = 1024 * 1024  # what a pipe can hold


class StderrRelay(threading.Thread):
    """Give `sink` to the command. It is a terminal if ours is, so that colours stay."""

    def __init__(self) -> None:
        super().__init__(name="stderr", daemon=True)
        if sys.platform != "win32" and os.isatty(2):
            import tty

            self._source, self.sink = os.openpty()
            tty.setraw(self.sink)
            self.copy_size()
        else:
            self._source, self.sink = os.pipe()
        self._end = b""
        self._total = 0
        self._is_writing = False
        self.start()

    def copy_size(self) -> None:
        if sys.platform != "win32":
            import termios

            with contextlib.suppress(termios.error):
                termios.tcsetwinsize(self._source, termios.tcgetwinsize(2))

    def run(self) -> None:
        with contextlib.suppress(OSError):  # which is how a terminal says that it has ended
            while chunk := os.read(self._source, 64 * 1024):
                self._is_writing = True
                self._total += len(chunk)
                self._end = (self._end + chunk)[-_KEPT_BYTES:]
                _write(chunk)
                self._is_writing = False

    def finish(self) -> str:
        """The end of it, once the command has exited."""
        os.close(self.sink)
        limit = self._total + _MOST_BYTES_AFTER_EXIT
        for _ in range(10):  # a process that the command left behind may never stop writing
            seen = self._total
            self.join(_QUIET_SECONDS)
            while self._is_writing and self._total < limit and self.is_alive():
                self.join(_QUIET_SECONDS)
            if seen == self._total or not self.is_alive():
                break
        if self.is_alive() and sys.platform != "win32":
            # With no reader left, its next line would kill that process.
            with contextlib.suppress(OSError):
                subprocess.Popen(["cat"], stdin=self._source, stdout=2, stderr=subprocess.DEVNULL)
        text = self._end.decode(errors="replace")
        if self._total > _KEPT_BYTES:  # from a line's start, as half a secret would escape masking
            text = "… earlier output left out\n" + text.partition("\n")[2]
        # A progress bar redraws its line.
        return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def _write(data: bytes) -> None:
    while data:
        try:
            data = data[os.write(2, data) :]
        except BlockingIOError:  # the command shares our stdout, and may have set it so
            threading.Event().wait(0.01)
        except OSError:
            return  # nobody reads ours, which must not stop the command
