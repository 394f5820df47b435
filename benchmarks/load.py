"""Servers in processes of their own, and a load generator that is cheaper than any of them."""

import asyncio
import json
import multiprocessing
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

from aiohttp import web

from bot.service import tune_interpreter
from calldebug._masking.masker import Masker
from handlers.webhook.metrics import Metrics
from handlers.webhook.routes import build_webhook, start_webhook
from store.chats import destinations
from store.db.database import Database
from store.rows import Address
from store.write.batch_writer import BatchWriter

_LENGTH = re.compile(rb"Content-Length: (\d+)")
_ROWS = [{"id": n, "title": f"Order {n} for the north warehouse", "open": True} for n in range(11)]
_TEMPLATE = json.dumps(
    {
        "kind": "mcp_call",
        "event_id": "%b",
        "run_id": "%b",
        "call_id": "%b",
        "agent": "Planner",
        "server": "orders",
        "name": "search",
        "input": {"query": "late orders, page %d"},
        "output": {"rows": _ROWS},
        "duration_ms": 41,
    }
).encode()


@dataclass(frozen=True)
class Server:
    port: int
    pid: int


@dataclass
class Outcome:
    seconds: float = 0.0
    statuses: Counter[int] = field(default_factory=Counter)
    longest_wait: float = 0.0

    @property
    def rate(self) -> float:
        return self.statuses[202] / self.seconds


def kilobyte_events() -> Iterator[bytes]:
    """Finished calls with random ids, a hundred to a run."""
    while True:
        run = os.urandom(16).hex().encode()
        for page in range(100):
            name = os.urandom(16).hex().encode()
            yield _TEMPLATE % (name, run, name[:16], page)


def batches(size: int) -> Callable[[], bytes]:
    events = kilobyte_events()
    if size == 1:
        return events.__next__
    return lambda: b"[%b]" % b",".join([next(events) for _ in range(size)])


def resident_mb(pid: int, line: str = "VmRSS") -> float:
    """Linux only. `VmHWM` is the peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{line}:")[2].split()[0]) / 1024


async def post_while(
    going: Callable[[], bool], port: int, body: Callable[[], bytes], connections: int = 32
) -> Outcome:
    """Each connection posts at least once, and again as soon as it is answered."""
    outcome = Outcome()

    async def keep_posting() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while True:
            data = body()
            sent = time.perf_counter()
            writer.write(
                b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b"
                % (len(data), data)
            )
            await writer.drain()
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(_LENGTH.findall(head)[0]))
            outcome.statuses[int(head[9:12])] += 1
            outcome.longest_wait = max(outcome.longest_wait, time.perf_counter() - sent)
            if not going():
                return writer.close()

    started = time.perf_counter()
    await asyncio.gather(*(keep_posting() for _ in range(connections)))
    outcome.seconds = time.perf_counter() - started
    return outcome


def post_for(
    seconds: float, port: int, body: Callable[[], bytes], connections: int = 32
) -> Outcome:
    end = time.monotonic() + seconds
    return asyncio.run(post_while(lambda: time.monotonic() < end, port, body, connections))


@contextmanager
def server(database_file: Path | None) -> Iterator[Server]:
    """The webhook with masking and one subscribed chat, or with no file, a no-op handler."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve_forever, args=(database_file, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield Server(ours.recv(), process.pid or 0)
    finally:
        process.kill()
        process.join()


def _serve_forever(database_file: Path | None, parent: Connection) -> None:
    async def serve() -> None:
        app = await _webhook(database_file) if database_file else _no_op()
        runner = await start_webhook(app, "127.0.0.1", 0)
        tune_interpreter()
        parent.send(runner.addresses[0][1])
        await asyncio.Event().wait()

    asyncio.run(serve())


def _no_op() -> web.Application:
    async def accept(request: web.Request) -> web.Response:
        await request.read()
        return web.Response(status=202)

    app = web.Application()
    app.router.add_post("/v1/events", accept)
    return app


async def _webhook(database_file: Path) -> web.Application:
    database = Database.open(f"sqlite:///{database_file}")
    await database.write(destinations.subscribe, Address("1"), "default", 1)
    return build_webhook(
        intake=BatchWriter(database),
        masker=Masker(["123456:a-bot-token-of-the-usual-length-00"]),
        metrics=Metrics(),
        token=None,
        refresh_metrics=lambda: asyncio.sleep(0),
    )
