"""The real bot, store and fake Telegram at Telegram's real pace, on a clock that the test moves."""

import contextlib
import json
import re

from sqlalchemy import select

from store.chats import outbox
from store.db import tables
from tests.support.running_bot import running_bot
from tests.support.telegram import FakeTelegram

PRIVATE, GROUP = 42, -100500


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now


class SteppedBot:
    def __init__(self, telegram, clock):
        self.telegram = telegram
        self.clock = clock
        self._running = contextlib.AsyncExitStack()

    async def restart(self, **stated):
        await self._running.aclose()
        self._stated = getattr(self, "_stated", {}) | stated
        starting = running_bot(
            self.telegram, fast=False, clock=self.clock, started=False, **self._stated
        )
        self.bot = await self._running.enter_async_context(starting)
        self.database, self.dispatcher = self.bot.database, self.bot.service.dispatcher

    async def stop(self):
        await self._running.aclose()

    async def post(self, *events, query=""):
        for first in range(0, len(events), 1000):
            await self.bot.post(*events[first : first + 1000], query=query)

    async def pass_time(self, seconds, *, upkeep=False):
        """Requests take no time, and each goes at the moment that the dispatcher asks for."""
        until = self.clock.now + seconds
        while True:
            if upkeep:
                await self.bot.service.upkeep.tick()
            next_at = await self.dispatcher.tick()
            if not self.dispatcher.is_idle:
                await self.dispatcher.finish()
            elif self.clock.now >= until:
                return
            else:
                self.clock.now = min(next_at, until, self.clock.now + (30 if upkeep else seconds))

    def texts(self, chat=None):
        return [message.text for message in self.telegram.messages(chat)]

    async def backlog(self):
        return (await self.database.read(outbox.backlog))[0]

    async def unaccounted(self, chat):
        """The numbers that no message names, counts behind its button, or holds in its file."""
        columns = tables.events.c
        query = select(columns.id, columns.number, columns.is_alert, columns.body)
        rows = await self.database.read(lambda connection: connection.execute(query).all())
        texts = "\n".join(self.texts(chat))
        stored = [(row.id, row.number) for row in rows if not _is_shown_alert(row, texts)]
        return unaccounted(stored, self.telegram.messages(chat))


def _is_shown_alert(row, texts):
    """An alert's message has its call's number, not its own."""
    call = row.is_alert and json.loads(row.body)["input"].get("call")
    return call and re.search(rf"^[⏱🔁🌀] .* /{call}$", texts, re.MULTILINE)


def unaccounted(stored, messages):
    named, ranges = set(), []
    for message in messages:
        text = message.text + (message.file or b"").decode()
        named |= set(map(int, re.findall(r"(?:(?<!\S)[#/]|- number: )(\d+)", text)))
        for button in message.buttons:
            if fold := re.match(r"f:(\d+):(\d+)", button.get("callback_data", "")):
                ranges.append(range(int(fold[1]), int(fold[2]) + 1))
    return sorted(
        {
            number
            for event, number in stored
            if number not in named and not any(event in part for part in ranges)
        }
    )


@contextlib.asynccontextmanager
async def stepped_bot(chats=GROUP, **stated):
    clock = Clock()
    async with FakeTelegram(clock=clock) as telegram:
        bot = SteppedBot(telegram, clock)
        await bot.restart(TELEGRAM_DEBUG_CHAT_ID=chats, **stated)
        try:
            yield bot
        finally:
            await bot.stop()
