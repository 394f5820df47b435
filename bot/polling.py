"""Fetch updates from Telegram, pass them to the router, and queue its replies."""

import asyncio
import contextlib
import io
import logging
import sys
import time
from typing import TextIO, TypeVar

import segno
from aiogram.methods import GetMe, SetMyCommands, TelegramMethod
from aiogram.types import BotCommand, Update

from bot.delivery.dispatcher import Dispatcher
from bot.tasks import cancel_all
from bot.telegram import (
    WANTED,
    BadToken,
    Failure,
    Kind,
    RawUpdates,
    Telegram,
    classify,
    conflict_advice,
    next_offset,
    readable,
)
from handlers.chat.commands.invites import PAIRING_SECONDS
from handlers.chat.router import ChatRouter
from handlers.chat.wording import MENU, start_link
from store.db import state
from store.db.database import Database, StoreUnavailable

log = logging.getLogger(__name__)

T = TypeVar("T")

OUTAGE_WAITS = (0.5, 1.0, 2.0, 5.0, 10.0, 30.0)
CONFLICT_WAITS = (180.0, 300.0, 600.0)
_POLL_SECONDS = 30  # well within aiogram's timeout of 60
_MOST_AT_ONCE = 200
_OFFSET_SECONDS = 24 * 3600  # Telegram keeps an update no longer


class Poller:
    def __init__(
        self, telegram: Telegram, database: Database, router: ChatRouter, dispatcher: Dispatcher
    ) -> None:
        self._telegram = telegram
        self._bot = telegram.bot
        self._dispatcher = dispatcher
        self._database = database
        self._router = router
        self._offset_name = f"polling offset {telegram.bot.id}"
        self._tasks: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)
        self._conflicts = 0

    async def run(self) -> None:
        """Poll until cancelled. Raises `BadToken` if Telegram refuses the token."""
        username = (await self._call_with_retries(GetMe())).username or ""
        offset = await self._stored_offset()
        self._tasks.add(asyncio.create_task(self._offer_pairing(username)))
        try:
            await self._set_menu()
            while True:
                fetch = RawUpdates(offset=offset, timeout=_POLL_SECONDS, allowed_updates=WANTED)
                batch = await self._call_with_retries(fetch)
                offset = next_offset(batch)
                if offset is not None:
                    # Before the updates are handled: a lost command beats one that is done twice.
                    await self._save(self._offset_name, str(offset), _OFFSET_SECONDS)
                for update in await asyncio.to_thread(readable, batch):
                    await self._slots.acquire()
                    task = asyncio.create_task(self._handle(update, username))
                    self._tasks.add(task)
                    task.add_done_callback(self._tasks.discard)
        finally:
            await cancel_all(list(self._tasks))

    async def _handle(self, update: Update, username: str) -> None:
        try:
            response = await self._router.handle(update, username)
            toast = response.toast
            for address, message in response.replies:
                if not self._dispatcher.reply(address, message, to_stranger=response.to_stranger):
                    toast = "Too many replies are waiting for this chat: try again shortly."
                    break
            if response.resumes:
                self._dispatcher.resume(response.resumes)
            if update.callback_query:
                await self._telegram.answer(update.callback_query.id, toast)
        except Exception:
            log.exception("update %d from Telegram was not handled", update.update_id)
        finally:
            self._slots.release()

    async def _call_with_retries(self, method: TelegramMethod[T]) -> T:
        outages = 0
        while True:
            try:
                return await self._bot(method)
            except Exception as error:
                failure = classify(error)
            if failure.kind is Kind.BAD_TOKEN:
                raise BadToken
            if failure.kind is Kind.CONFLICT:
                await self._wait_after_conflict(failure)
                continue
            if not outages:
                log.warning(
                    "can't fetch commands from Telegram, and will retry: %s", failure.detail
                )
            wait = OUTAGE_WAITS[min(outages, len(OUTAGE_WAITS) - 1)]
            outages += 1
            await asyncio.sleep(max(wait, failure.retry_after))

    async def _wait_after_conflict(self, failure: Failure) -> None:
        """Wait for minutes: polling again at once would interrupt the other program in turn."""
        advice = conflict_advice(failure.detail)
        if not self._conflicts:
            log.warning("%s. Sending goes on, and polling is retried every few minutes", advice)
        wait = CONFLICT_WAITS[min(self._conflicts, len(CONFLICT_WAITS) - 1)]
        self._conflicts += 1
        # For `doctor`, which can't poll to find out without causing a conflict itself.
        await self._save(state.POLLING_CONFLICT, advice, wait + _POLL_SECONDS)
        await asyncio.sleep(wait)

    async def _set_menu(self) -> None:
        menu = [BotCommand(command=name, description=what) for name, _, what in MENU]
        try:
            await self._bot(SetMyCommands(commands=menu), request_timeout=10)
        except Exception as error:  # commands work without it
            log.warning("the command menu was not set: %s", classify(error).detail)

    async def _offer_pairing(self, username: str) -> None:
        while True:
            try:
                secret = await self._router.pairing_code()
            except StoreUnavailable:
                await asyncio.sleep(OUTAGE_WAITS[-1])
                continue
            if secret is None:
                return
            print_link(start_link(username, secret), sys.stderr)
            await asyncio.sleep(PAIRING_SECONDS)

    async def _stored_offset(self) -> int | None:
        with contextlib.suppress(StoreUnavailable):
            await self._database.write(state.forget, state.POLLING_CONFLICT)
            if stored := await self._database.read(state.get, self._offset_name, time.time()):
                return int(stored)
        return None

    async def _save(self, name: str, value: str, seconds: float) -> None:
        with contextlib.suppress(StoreUnavailable):  # polling is more important than this value
            await self._database.write(state.put, name, value, time.time(), seconds)


def print_link(link: str, stream: TextIO) -> None:
    """Print the first owner's link, with its QR code on a terminal."""
    lines = ["Open this link in Telegram and press Start. It makes one person the owner:", link]
    if stream.isatty():
        picture = io.StringIO()
        segno.make(link, error="l").terminal(out=picture, compact=True, border=2)
        # White on black whatever the theme, since not every camera reads an inverted code.
        lines += [f"\x1b[97;40m{row}\x1b[0m" for row in picture.getvalue().splitlines()]
    try:
        print("\n".join(lines), file=stream, flush=True)
    except UnicodeEncodeError:
        print("\n".join(lines[:2]), file=stream, flush=True)
