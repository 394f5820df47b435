"""`calldebug-bot` as a real process, for the tests that kill it and for benchmarks."""

import os
import subprocess
import sys
import tempfile
import time

import httpx

COMMAND = [sys.executable, "-m", "bot"]

if "PYTEST_VERSION" not in os.environ:
    # A benchmark's bot must not have the user's token, nor be found by their agents and spool.
    _HOME = tempfile.TemporaryDirectory()
    os.environ.update(XDG_STATE_HOME=_HOME.name, XDG_CONFIG_HOME=_HOME.name)


def run_bot_command(*arguments, env, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, timeout=90, **options
    )


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.05)
    return value


class BotProcess:
    def __init__(self, env):
        self.env = env
        self.url = f"http://127.0.0.1:{env['CALL_PORT']}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=30)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the process
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self._log.close()

    def start(self):
        """Starts it, and doesn't wait: see `ready`."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": self._log, "stderr": self._log}
        self.process = subprocess.Popen([*COMMAND, "serve"], env=os.environ | self.env, **streams)
        return self

    def ready(self):
        wait_for(lambda: self.process.poll() is not None or self.health() == 200, seconds=60)
        assert self.process.poll() is None, self.log
        return self

    def health(self):
        try:
            return self.http.get("/healthz").status_code
        except httpx.TransportError:
            return None

    def post(self, *events):
        response = self.http.post("/v1/events", json=events)
        assert response.status_code == 202, response.text
        return response.json()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 24, 0).decode()
