"""The real webhook, masker and SQLite store, on a loopback port."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp

from calldebug._masking.masker import Masker
from handlers.webhook.metrics import Metrics
from handlers.webhook.routes import build_webhook, start_webhook
from store.db.database import Database
from store.write.batch_writer import BatchWriter
from tests.support.reading import exported


@dataclass
class Answer:
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Rig:
    port: int
    database: Database
    metrics: Metrics
    session: aiohttp.ClientSession
    taken: list

    async def request(self, method, path, body=None, headers=None):
        if isinstance(body, dict | list):
            body = json.dumps(body)
        url = f"http://127.0.0.1:{self.port}{path}"
        async with self.session.request(method, url, data=body, headers=headers) as response:
            return Answer(response.status, response.headers, await response.read())

    async def post(self, body, path="/v1/events", headers=None):
        return await self.request("POST", path, body, headers)

    async def begin_post(self, length, first_part):
        """A request whose body the test sends at its own pace."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        head = f"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
        writer.write(head.encode() + first_part)
        await writer.drain()
        return reader, writer

    def stored(self):
        return exported(self.database)


@asynccontextmanager
async def running_webhook(*, token=None, masker=None, refresh=None, **options):
    async def refresh_metrics():
        if refresh:
            refresh(metrics)

    metrics, taken = Metrics(), []
    database = Database.open("sqlite:///webhook.db")
    intake = BatchWriter(database, on_stored=lambda stored: taken.extend(one for one, _ in stored))
    app = build_webhook(
        intake=intake,
        masker=masker or Masker(),
        metrics=metrics,
        token=token,
        refresh_metrics=refresh_metrics,
        **options,
    )
    runner = await start_webhook(app, "127.0.0.1", 0)
    try:
        async with intake, aiohttp.ClientSession() as session:
            yield Rig(runner.addresses[0][1], database, metrics, session, taken)
    finally:
        await runner.cleanup()
        database.close()
