"""`calldebug-bot run`."""

from typing import Annotated

import typer

from bot.cli.errors import explained


def run_command(
    command: Annotated[list[str], typer.Argument(help="The agent's command, after --.")],
) -> None:
    """Run a command with a bot beside it, and exit with the command's code."""
    import asyncio

    from bot.cli.run.runner import run_with_bot
    from bot.logs import configure_logs
    from bot.service import build_masker, tune_interpreter
    from bot.settings import load_settings

    with explained():
        settings = load_settings()
        configure_logs(settings, build_masker(settings).mask_text, quiet=True)
        tune_interpreter()
        raise typer.Exit(asyncio.run(run_with_bot(settings, command)))
