"""The running bot: the webhook, the store, delivery and the chat, wired together."""

import asyncio
import contextlib
import ctypes
import gc
import importlib
import logging
import platform
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from bot.delivery.blocks import BlockRenderer
from bot.delivery.console import Console, DebugPrinter
from bot.delivery.pacer import TELEGRAM_PACE, Clocks, GlobalPacer, Pace
from bot.discovery import announced, collect_spooled
from bot.leadership import Leadership
from bot.maintenance import Maintenance
from bot.rendering import build_renderer
from bot.settings import Settings, SettingsError
from bot.tasks import cancel_all, keep_running, run_together
from calldebug._masking.masker import Masker
from domain.alerting.alerts import Thresholds
from domain.calls import Incoming
from handlers.views.render_pool import RenderPool
from handlers.webhook.metrics import Metrics
from handlers.webhook.routes import build_webhook, start_webhook
from store.chats import destinations, members, outbox
from store.db import state
from store.db.database import Database, StoreUnavailable
from store.db.lease import sole_use
from store.rows import TERMINAL, Address
from store.write.batch_writer import BatchWriter
from store.write.events import Rules, Stored
from store.write.retention import Retention

if TYPE_CHECKING:
    from bot.delivery.dispatcher import Dispatcher
    from bot.telegram import Telegram

log = logging.getLogger(__name__)

_FINISH_SECONDS = 20  # Telegram holds a throttled request for up to 8


def build_masker(settings: Settings) -> Masker:
    return Masker(settings.secrets, settings.mask_patterns, enabled=settings.mask)


def load_telegram() -> None:
    """Import aiogram, the slow part of `Service.connect`. A thread can do this beforehand."""
    importlib.import_module("bot.delivery.dispatcher")
    importlib.import_module("bot.telegram")


def tune_interpreter() -> None:
    """Tune garbage collection, thread switching and malloc. Call it after the imports."""
    # A collection stops every thread and finds little: aiogram's classes live as long as the
    # process, and decoded JSON has no cycles.
    gc.freeze()
    gc.set_threshold(20_000)
    # A commit asks for the GIL some thirty times, and a thread that is masking a large event
    # would make it wait the default 5 ms each time.
    sys.setswitchinterval(0.0005)
    # Left to itself, glibc keeps tens of MB for each thread that has once held a large event.
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        mallopt(trim_threshold, 8 * 1024 * 1024)
        mallopt(mmap_threshold, 4 * 1024 * 1024)


@contextlib.asynccontextmanager
async def open_service(
    settings: Settings,
    *,
    polls: bool,
    is_lasting: bool = True,
    pace: Pace = TELEGRAM_PACE,
    clock: Callable[[], float] = time.time,
) -> AsyncIterator["Service"]:
    """Open a service and start its webhook. `Service.run` starts the rest.

    One that lasts only as long as a command is in a hurry, and leaves `connect` to its caller.
    """
    settings.require_safe_webhook()
    async with contextlib.AsyncExitStack() as stack:
        database = Database.open(settings.database_url)
        stack.callback(database.close)
        if database.sqlite_file:
            stack.enter_context(sole_use(database.sqlite_file))
        service = Service(settings, database, polls, pace, clock)
        stack.push_async_callback(service.close)
        if is_lasting:
            service.connect()
        if settings.telegram_token:
            listed = [Address(*chat) for chat in settings.chats]
            configured = await database.write(
                members.without_former_owners, listed, settings.owners, clock()
            )
            await database.write(destinations.configure, configured, settings.level)
            await database.write(members.apply_owners, settings.owners, clock())
        app = build_webhook(
            intake=await stack.enter_async_context(service.intake),
            masker=build_masker(settings),
            metrics=service.metrics,
            token=settings.webhook_token,
            refresh_metrics=service.refresh_metrics,
            model_content=settings.model_content,
        )
        try:
            runner = await start_webhook(app, settings.host, settings.port)
        except OSError as error:
            raise SettingsError(
                f"can't listen on {settings.host}:{settings.port} ({error.strerror}): "
                "stop what is there, or change CALL_HOST or CALL_PORT"
            ) from None
        stack.push_async_callback(runner.cleanup)
        stack.enter_context(announced(settings, is_lasting=is_lasting))
        background = collect_spooled(settings), service.save_wrong_tokens()
        stack.push_async_callback(cancel_all, [asyncio.create_task(work) for work in background])
        yield service


class Service:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        polls: bool,
        pace: Pace,
        clock: Callable[[], float],
    ) -> None:
        self._settings = settings
        self._polls = polls
        self._pace = pace
        self._clock = clock
        self.database = database
        self.metrics = Metrics()
        self._renderer = build_renderer(settings, self.metrics, database.report)
        self._leadership = Leadership(database)
        self._pool = RenderPool(database)
        self._blocks = BlockRenderer(self._renderer, self._pool)
        self._console = Console(database, self._blocks)
        self._printer = DebugPrinter()
        thresholds = Thresholds(
            settings.alert_stall_seconds,
            settings.alert_repeats,
            settings.alert_cost_usd,
            settings.alert_tokens,
            settings.alert_progress,
        )
        rules = Rules(thresholds, terminal_only=not settings.telegram_token)
        retention = Retention(settings.retention_days, settings.retention_mb)
        self.intake = BatchWriter(database, rules, clock, self._on_stored)
        self.maintenance = Maintenance(database, rules, retention, clock, self._wake)
        self._telegram: Telegram | None = None
        self.dispatcher: Dispatcher | None = None

    async def run(self) -> None:
        """Run until cancelled. Raises `BadToken` if Telegram refuses the token."""
        await self._leadership.lead(self._run_as_leader)

    async def refresh_metrics(self) -> None:
        with contextlib.suppress(StoreUnavailable):
            count, since = await self.database.read(outbox.backlog)
            self.metrics.backlog.set(count)
            self.metrics.backlog_age.set(0 if since is None else max(0, self._clock() - since))

    async def save_wrong_tokens(self) -> None:
        """Count refusals for `/status` and `doctor`. On a timer, to bound the writes."""
        saved = 0
        while True:
            await asyncio.sleep(1)
            with contextlib.suppress(StoreUnavailable):
                if (total := self.metrics.wrong_tokens()) > saved:
                    await self.database.write(state.add_wrong_tokens, total - saved, self._clock())
                    saved = total

    async def drain(self, seconds: float) -> None:
        """Wait for as long as `run` can still deliver something in time."""
        deadline = self._clock() + seconds
        with contextlib.suppress(StoreUnavailable):
            while self._clock() < deadline and await self._can_deliver_by(deadline):
                await asyncio.sleep(0.05)

    async def undelivered(self) -> int:
        to_draw, _ = await self.database.read(outbox.backlog, TERMINAL)
        sends = self._settings.telegram_token
        to_send, _ = await self.database.read(outbox.backlog) if sends else (0, None)
        return to_draw + to_send

    async def finish_sending(self, seconds: float = _FINISH_SECONDS) -> None:
        if self.dispatcher:
            await self.dispatcher.finish(seconds)

    async def close(self) -> None:
        await self.finish_sending()
        if self._telegram:
            await self._telegram.close()
        await self._leadership.release()
        await asyncio.to_thread(self._printer.close)
        await asyncio.to_thread(self._pool.close)

    def connect(self) -> None:
        if not (token := self._settings.telegram_token):
            return
        # aiogram takes seconds to import, which a bot with no token is spared.
        from bot.delivery.chat_sender import SenderContext
        from bot.delivery.composer import Composer
        from bot.delivery.dispatcher import Dispatcher
        from bot.telegram import Telegram

        settings = self._settings
        self._telegram = Telegram(token, settings.telegram_api_url, settings.telegram_proxy)
        context = SenderContext(
            database=self.database,
            telegram=self._telegram,
            blocks=self._blocks,
            composer=Composer(
                self._renderer, self._pool, has_buttons=self._polls, debug=settings.debug
            ),
            metrics=self.metrics,
            pace=self._pace,
            global_pacer=GlobalPacer(self._pace),
            clocks=Clocks(self._clock),
            may_send=self._leadership.is_held,
        )
        self.dispatcher = Dispatcher(context)

    async def _run_as_leader(self) -> None:
        works: dict[str, Callable[[], Awaitable[None]]] = {
            "the terminal": self._console.run,
            "maintenance": self.maintenance.run,
        }
        if self.dispatcher and self._telegram:
            works["delivery"] = self.dispatcher.run
            if self._polls:
                works["polling"] = partial(self._poll, self._telegram, self.dispatcher)
        await run_together(*(keep_running(*work, fatal=SettingsError) for work in works.items()))

    async def _poll(self, telegram: "Telegram", dispatcher: "Dispatcher") -> None:
        from bot.polling import Poller
        from handlers.chat.router import ChatRouter

        router = ChatRouter(self._pool, self._renderer, self._settings.owners, self._clock)
        await Poller(telegram, self.database, router, dispatcher).run()

    async def _can_deliver_by(self, deadline: float) -> bool:
        if (await self.database.read(outbox.backlog, TERMINAL))[0]:
            return True
        if self.dispatcher is None:
            return False
        soon = self._clock() + 5  # a card's next change is due by then, and its next refresh isn't
        return not self.dispatcher.is_idle or any(
            self.dispatcher.held_until(work.address.chat) < deadline
            for work in await self.database.read(outbox.waiting)
            if work.first_rank is not None
            or (work.card_due is not None and max(work.card_due, work.muted_until) < soon)
        )

    def _on_stored(self, stored: list[tuple[Incoming, Stored]]) -> None:
        self._wake()
        if self._settings.debug:
            for incoming, result in stored:
                self._printer.print(result.number, incoming.event, len(incoming.body))

    def _wake(self) -> None:
        self._console.wake()
        if self.dispatcher:
            self.dispatcher.wake()
