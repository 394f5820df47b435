"""`calldebug-bot init`: from a token to a first message."""

from typing import Annotated

import typer


def init_command(
    token: Annotated[
        str | None,
        typer.Option(help="The token from @BotFather. Else TELEGRAM_TOKEN, or you are asked."),
    ] = None,
    here: Annotated[bool, typer.Option("--here", help="Write this folder's .env.")] = False,
) -> None:
    """Check a bot's token, pair it with your Telegram account, and save the settings."""
    from bot.cli.errors import fail
    from bot.cli.setup.steps import set_up
    from bot.settings import SettingsError

    try:
        set_up(token, here=here)
    except SettingsError as error:
        fail(str(error))
