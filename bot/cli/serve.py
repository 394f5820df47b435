"""The commands that start a bot, `serve` and `run`, and `recorder`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.errors import explained, warn

if TYPE_CHECKING:
    from bot.settings import Settings


def serve_command() -> None:
    """Start the bot: receive events, send messages and answer commands."""
    import asyncio

    from bot.logs import configure_logs
    from bot.service import build_masker
    from bot.settings import load_settings

    with explained():
        settings = load_settings()
        configure_logs(settings, build_masker(settings).mask_text)
        _warn_of_unused_token(settings)
        asyncio.run(_serve(settings))


def run_command(
    command: Annotated[list[str], typer.Argument(help="The agent's command, after --.")],
) -> None:
    """Run an agent and report its model requests and tool calls. The agent needs no change."""
    import asyncio

    from bot.cli.run.runner import run_with_bot
    from bot.logs import configure_logs
    from bot.service import build_masker, tune_interpreter
    from bot.settings import load_settings

    with explained():
        settings = load_settings()
        configure_logs(settings, build_masker(settings).mask_text, quiet=True)
        _warn_of_unused_token(settings)
        tune_interpreter()
        raise typer.Exit(asyncio.run(run_with_bot(settings, command)))


def _warn_of_unused_token(settings: "Settings") -> None:
    from bot.settings import unused_token_note

    if settings.telegram_token is None and (note := unused_token_note()):
        warn(note)


def recorder_command() -> None:
    """Print the path of the Node recorder, for `node --import`."""
    from bot.cli.run.environment import NODE_RECORDER

    typer.echo(NODE_RECORDER)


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
        log.info("listening for events at %s/v1/events", settings.local_url)
        if not settings.telegram_token:
            log.info("with no TELEGRAM_TOKEN, messages appear here: see `calldebug-bot init`")
        await asyncio.wait([running])
        if not running.cancelled():
            running.result()
        log.info("stopping")
