"""`calldebug-bot init`, which sets a bot up, and `doctor`, which says why nothing arrives."""

from typing import Annotated

import typer


def init_command(
    token: Annotated[
        str | None,
        typer.Option(help="The token from @BotFather. The default is TELEGRAM_TOKEN, or a prompt."),
    ] = None,
    here: Annotated[
        bool, typer.Option("--here", help="Save the settings in this folder's .env.")
    ] = False,
) -> None:
    """Check a bot's token, pair it with your Telegram account, and save the settings."""
    from bot.cli.errors import fail
    from bot.cli.setup.init import set_up
    from bot.settings import SettingsError

    try:
        set_up(token, here=here)
    except SettingsError as error:
        fail(str(error))


def doctor_command() -> None:
    """Check the settings, Telegram, the port and the database. No message is sent."""
    import asyncio

    from bot.cli.setup.checks import all_findings
    from formatters.text import visible_line

    async def report() -> int:
        failures = 0
        async for finding in all_findings():
            mark, colour = ("FAIL", "red") if finding.hint else ("ok  ", "green")
            if finding.is_warning:
                mark, colour = "warn", "yellow"
            elif finding.hint:
                failures += 1
            text = f"{finding.subject}: {visible_line(finding.text, 500)}"
            typer.echo(f"{typer.style(mark, fg=colour)} {text}")
            if finding.hint:
                typer.echo(f"     Hint: {visible_line(finding.hint, 500)}")
        return failures

    if asyncio.run(report()):
        raise typer.Exit(1)
