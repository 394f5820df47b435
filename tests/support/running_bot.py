"""The whole bot in the test's own process, on a real port and a real database."""

import asyncio
import atexit
import contextlib
import functools
import itertools
import socket
import tempfile
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from bot.delivery.pacer import TELEGRAM_PACE, Limits, Pace
from bot.service import Service, open_service
from bot.settings import Settings
from bot.tasks import cancel_all
from store.db.database import Database
from tests.support import bot_process  # noqa: F401  (which keeps a benchmark from the user's files)

_UNLIMITED = Limits(0, 1, 0, 0, 1, 100_000, 100_000)
UNPACED = Pace(_UNLIMITED, _UNLIMITED, 100_000, 100_000)
_PORTS_EACH = 300


@functools.cache
def _migrated_database():
    """Migrating is half the cost of starting a bot."""
    with tempfile.TemporaryDirectory() as folder:
        Database.open(f"sqlite:///{folder}/empty.db").close()
        return Path(folder, "empty.db").read_bytes()


@functools.cache
def _own_ports():
    """Holding a range's first port keeps out other workers, and any other run on this machine."""
    for first in range(20_000, 32_000, _PORTS_EACH):
        with contextlib.suppress(OSError):
            atexit.register(socket.create_server(("127.0.0.1", first)).close)
            return itertools.cycle(range(first + 1, first + _PORTS_EACH))
    raise OSError("every range of ports is taken")


def free_port():
    """Not one from the system, which could give it to any connection before the bot listens."""
    for port in itertools.islice(_own_ports(), _PORTS_EACH):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("none of this worker's ports is free")


def environment(telegram=None, **stated):
    """Settings for a bot in the working folder, which can reach no Telegram but the fake."""
    values = {
        "CALL_PORT": free_port(),
        "CALL_DATABASE_URL": f"sqlite:///{Path.cwd() / 'bot.db'}",
        **(
            {"TELEGRAM_TOKEN": telegram.token, "TELEGRAM_API_URL": telegram.url} if telegram else {}
        ),
        **stated,
    }
    return {name: str(value) for name, value in values.items() if value is not None}


@dataclass
class RunningBot:
    service: Service
    url: str
    http: aiohttp.ClientSession
    task: asyncio.Task | None = None

    @property
    def database(self):
        return self.service.database

    async def post(self, *events, query=""):
        async with self.http.post(f"{self.url}/v1/events{query}", json=events) as response:
            answer = await response.json()
        assert response.status == 202, answer
        assert not answer["rejected"], answer
        return answer


@contextlib.asynccontextmanager
async def running_bot(telegram=None, *, fast=True, clock=None, started=True, **stated):
    """`fast` lifts the pacing. Unless `started`, only the webhook runs, and the test ticks."""
    settings = Settings(**environment(telegram, **stated))
    if "CALL_DATABASE_URL" not in stated and not Path("bot.db").exists():
        Path("bot.db").write_bytes(_migrated_database())
    options = {"pace": UNPACED if fast else TELEGRAM_PACE, **({"clock": clock} if clock else {})}
    polls = settings.telegram_polling is not False
    async with (
        open_service(settings, polls=polls, **options) as service,
        aiohttp.ClientSession() as http,
    ):
        bot = RunningBot(service, settings.local_url, http)
        bot.task = asyncio.create_task(service.run()) if started else None
        try:
            yield bot
        finally:
            await cancel_all([bot.task] if bot.task else [])
