"""`calldebug-bot serve`."""

from typing import TYPE_CHECKING

from bot.cli.errors import explained

if TYPE_CHECKING:
    from bot.settings import Settings


def serve_command() -> None:
    """Take events on the webhook, and deliver them until stopped."""
    import asyncio

    from bot.logs import configure_logs
    from bot.service import build_masker
    from bot.settings import load_settings

    with explained():
        settings = load_settings()
        configure_logs(settings, build_masker(settings).mask_text)
        asyncio.run(_serve(settings))


async def _serve(settings: "Settings") -> None:
    import asyncio
    import logging

    from bot.service import open_service, tune_interpreter
    from bot.tasks import on_signals

    log = logging.getLogger(__name__)
    async with open_service(settings, polls=settings.telegram_polling is not False) as service:
        tune_interpreter()
        running = asyncio.create_task(service.run())
        on_signals(lambda _signal: running.cancel() if not running.cancelling() else None)
        log.info("taking events at %s/v1/events", settings.local_url)
        if not settings.telegram_token:
            log.info("with no TELEGRAM_TOKEN, messages are drawn here: see `calldebug-bot init`")
        await asyncio.wait([running])
        if not running.cancelled():
            running.result()
        log.info("stopping")
