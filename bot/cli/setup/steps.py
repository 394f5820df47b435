"""The steps of `init`. It needs no database, so its .env serves a bot that runs anywhere."""

import asyncio
import os
import re
import secrets
import shlex
import sys
from functools import partial
from pathlib import Path

import typer

from bot import env_file
from bot.cli.setup.probes import running_bot_health
from bot.settings import Settings, SettingsError, load_settings

_ENV_FILE = Path(".env")
_TOKEN = re.compile(r"[0-9]+:[A-Za-z0-9_-]+")


def set_up(given_token: str | None) -> None:
    settings, stated_token = _settings_and_token()
    if running_bot_health(settings) is not None:
        raise SettingsError(
            f"A calldebug-bot is running at {settings.local_url}. Stop it, and run init again: "
            "it would take the link's message, and it reads .env only when it starts."
        )
    if _ENV_FILE.is_dir() or not os.access(_ENV_FILE.resolve().parent, os.W_OK):
        raise SettingsError("Can't write a file named .env here: run init in another folder.")
    token = _checked(given_token) if given_token else stated_token or _ask_for_token()

    # Only now, so that nobody waits for aiogram's import to be asked a question.
    from bot.cli.setup.first_owner import wait_for_owner
    from bot.telegram.failures import BadToken

    while True:
        try:
            asyncio.run(wait_for_owner(token, settings, partial(_save, settings, token)))
            return
        except BadToken:
            if given_token or token != stated_token:
                raise SettingsError(
                    "Telegram refuses that token: copy it again from @BotFather."
                ) from None
            typer.echo("Telegram refuses the TELEGRAM_TOKEN that is set.")
            token, stated_token = _ask_for_token(), None


def _settings_and_token() -> tuple[Settings, str | None]:
    """A malformed TELEGRAM_TOKEN must not stop the command that is there to replace it."""
    try:
        settings = load_settings()
    except SettingsError as error:
        if not str(error).startswith("TELEGRAM_TOKEN in .env is not valid"):
            raise
    else:
        return settings, settings.telegram_token
    os.environ["TELEGRAM_TOKEN"] = "0:unset"
    try:
        return load_settings(), None
    finally:
        del os.environ["TELEGRAM_TOKEN"]


def _ask_for_token() -> str:
    typer.echo("Send /newbot to https://t.me/BotFather, and it gives you a token.")
    return _checked(typer.prompt("Token (hidden)", hide_input=True))


def _checked(text: str) -> str:
    token = text.strip().strip("\"'“”")
    if not _TOKEN.fullmatch(token):
        raise SettingsError("That is not a bot's token, which is digits, a colon and letters.")
    return token


def _save(settings: Settings, token: str, user: int) -> None:
    try:
        before = env_file.read_values(_ENV_FILE)
        chat = f"{user}:0" if settings.default_thread else str(user)
        values = {
            "TELEGRAM_TOKEN": token,
            "ALLOWED_USERS": _with_item(before.get("ALLOWED_USERS", ""), str(user)),
            "TELEGRAM_DEBUG_CHAT_ID": _with_item(before.get("TELEGRAM_DEBUG_CHAT_ID", ""), chat),
            "TELEGRAM_POLLING": "1",
        }
        webhook_token = settings.webhook_token or secrets.token_hex(24)
        if "CALL_WEBHOOK_TOKEN" not in before:
            values["CALL_WEBHOOK_TOKEN"] = webhook_token
        env_file.write_values(_ENV_FILE, values, keep_old={"TELEGRAM_TOKEN"})
    except OSError as error:
        raise SettingsError(f"Can't write .env ({error.strerror}): run init again.") from None
    typer.echo(_next_steps(settings.local_url, webhook_token))
    for name, value in values.items():
        if os.environ.get(name, "").strip() not in ("", value):
            print(f"{name} is also set in the environment, which wins: unset it.", file=sys.stderr)


def _with_item(listed: str, item: str) -> str:
    if item in re.split(r"""[\s,;\[\]"']+""", listed):
        return listed
    return f"{listed},{item}" if listed else item


def _next_steps(url: str, webhook_token: str) -> str:
    return f"""
Wrote .env, which holds secrets: keep it out of version control. Start the bot in this folder:

  calldebug-bot serve

Then, where your agent runs:

  export CALL_URL={shlex.quote(url)}
  export CALL_WEBHOOK_TOKEN={shlex.quote(webhook_token)}

  import calldebug; calldebug.instrument()     # in a Python agent
  calldebug install claude-code                # or for a coding agent
  echo '{{"kind":"note","input":"hello"}}' | calldebug send     # or just to try it"""
