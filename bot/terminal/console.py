"""Delivery to the terminal: the same blocks as a chat gets, never paced or folded."""

import asyncio
import contextlib
import sys
from functools import partial

from sqlalchemy import Connection

from bot.delivery.blocks import Blocks
from bot.delivery.planner import blocks_of
from bot.terminal.drawing import draw
from formatters.telegram.renderer import Renderer
from store.chats import outbox
from store.chats.outbox import Pending
from store.db.database import Database, StoreUnavailable
from store.db.gate import Gate
from store.read.reader import Reader
from store.rows import TERMINAL, Rank

_BATCH = 200


class Console:
    def __init__(self, database: Database, renderer: Renderer) -> None:
        self._database = database
        self._blocks = Blocks(renderer, Gate())  # its own, as it draws one at a time anyway
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            with contextlib.suppress(StoreUnavailable):
                while rows := await self._database.read(self._draw_batch):
                    await self._database.write(outbox.remove, TERMINAL, rows)
            await asyncio.sleep(0.05)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._woken.wait()

    def _draw_batch(self, connection: Connection) -> list[Pending]:
        rows = outbox.oldest(connection, TERMINAL, dict.fromkeys(Rank, _BATCH))[:_BATCH]
        reader = Reader(connection, None)
        for block, _ in blocks_of(rows, partial(self._blocks.size, reader)):
            if drawn := self._blocks.draw(reader, block):
                with contextlib.suppress(OSError):  # a closed stderr must not stop the webhook
                    draw(drawn.html, sys.stderr)
        return rows
