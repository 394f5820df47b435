"""The real bot, store and fake Telegram at Telegram's real pace, on a clock that the test moves."""

import asyncio
import contextlib
import json
import re

from sqlalchemy import select

from bot.tasks import cancel_all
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
        self._is_polling = False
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

    async def pass_time(self, seconds, *, maintenance=False):
        """Requests take no time, and each goes at the moment that the dispatcher asks for."""
        until = self.clock.now + seconds
        while True:
            if maintenance:
                await self.bot.service.maintenance.tick()
            next_at = await self.dispatcher.tick()
            if not self.dispatcher.is_idle:
                await self.dispatcher.finish()
            elif self.clock.now >= until:
                return
            else:
                self.clock.now = min(
                    next_at, until, self.clock.now + (30 if maintenance else seconds)
                )

    async def alive(self, *runs, project=None):
        body = {"runs": [{"project": project, "run_id": run} for run in runs]}
        async with self.bot.http.post(f"{self.bot.url}/v1/alive", json=body) as response:
            assert (response.status, await response.read()) == (204, b"")

    async def ask(self, text, holding="", **who):
        """Send a command, as the owner in private unless told, and return the reply."""
        before = len(self.telegram.messages())
        self._poll()
        self.telegram.say(text, **{"user": PRIVATE, "date": self.clock()} | who)

        def replies():
            return [one for one in self.telegram.messages()[before:] if holding in one.text]

        await self._until(replies)
        return replies()[0]

    async def press(self, message, label, user=PRIVATE):
        """Returns the toast."""
        before = len(self.telegram.answers)
        self._poll()
        self.telegram.press(message, label, user=user)
        await self._until(lambda: len(self.telegram.answers) > before)
        await self.pass_time(2)
        return self.telegram.answers[before]["text"]

    def _poll(self):
        if not self._is_polling:
            service, self._is_polling = self.bot.service, True
            polling = asyncio.create_task(service._poll(service._telegram, self.dispatcher))
            self._running.push_async_callback(cancel_all, [polling])

    async def _until(self, condition):
        """The clock moves only while a reply waits for its slot."""
        async with asyncio.timeout(20):
            while not condition():
                next_at = await self.dispatcher.tick()
                if not self.dispatcher.is_idle:
                    await self.dispatcher.finish()
                elif any(sender.replies for sender in self.dispatcher._senders.values()):
                    self.clock.now = next_at
                await asyncio.sleep(0.002)

    def sounds(self, chat=None):
        return [message.text for message in self.telegram.messages(chat) if not message.silent]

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
