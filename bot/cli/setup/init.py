"""Ask for a token, pair it with its owner and save the settings. This needs no database."""

import asyncio
import os
import re
import secrets
import sys
from functools import partial
from pathlib import Path

import typer

from bot import env_file
from bot.discovery import running_bot_health
from bot.settings import (
    FOLDER_FILE,
    Settings,
    SettingsError,
    folder_file_is_ours,
    load_settings,
    place_of,
    user_file,
)

_PAIRING = {"TELEGRAM_TOKEN", "ALLOWED_USERS", "TELEGRAM_DEBUG_CHAT_ID"}
_TOKEN = re.compile(r"[0-9]+:[A-Za-z0-9_-]+")
_NEXT_STEPS = """
Run your agent, in any folder on this machine:

  calldebug-bot run -- python agent.py     # or node agent.mjs, npm start, ...

To keep the chat's buttons working after the agent ends, leave this running:

  calldebug-bot serve

While it runs, you can also use:

  CALL_DEBUG=1 python agent.py             # an agent that calls calldebug.instrument()
  calldebug install claude-code            # a coding agent
  echo '{"kind":"note","input":"hello"}' | calldebug send

Any other sender needs CALL_URL, and the CALL_WEBHOOK_TOKEN from that file."""


def set_up(given_token: str | None, *, here: bool) -> None:
    settings, stated_token = _settings_and_token()
    if running_bot_health(settings) is not None:
        raise SettingsError(
            f"A calldebug-bot is running at {settings.local_url}. Stop it and run init again. "
            "Otherwise it would receive the pairing message, and keep its old settings."
        )
    files = _files_to_write(here)
    token = _checked(given_token) if given_token else stated_token or _ask_for_token()

    typer.echo("Checking the token with Telegram...")
    # Only now, so that nobody waits for aiogram's import to be asked a question.
    from bot.cli.setup.first_owner import wait_for_owner
    from bot.telegram import BadToken

    while True:
        try:
            asyncio.run(wait_for_owner(token, settings, partial(_save, files, settings, token)))
            return
        except BadToken:
            if given_token or token != stated_token:
                raise SettingsError(
                    "Telegram refuses that token: copy it again from @BotFather."
                ) from None
            typer.echo("Telegram refuses the TELEGRAM_TOKEN that is set.")
            token, stated_token = _ask_for_token(), None


def _files_to_write(here: bool) -> list[Path]:
    """Choose this folder's .env if it has a bot's settings, since it wins over the user's file.

    The first bot to be set up is the user's in every folder too.
    """
    compose = Path("docker-compose.yml")  # ours gives the bot .env alone
    here = here or (compose.is_file() and b"CALL_DATABASE_URL" in compose.read_bytes())
    is_paired = folder_file_is_ours() and _PAIRING & set(env_file.read_values(FOLDER_FILE))
    files = [FOLDER_FILE] if here or is_paired else []
    if not files or not user_file().exists():
        files.append(user_file())
    for file in files:
        folder = next(parent for parent in file.resolve().parents if parent.exists())
        if file.is_dir() or not os.access(folder, os.W_OK):
            raise SettingsError(f"Can't write a file at {file}: check that folder, and try again.")
    return files


def _settings_and_token() -> tuple[Settings, str | None]:
    """A malformed TELEGRAM_TOKEN must not stop the command that is there to replace it."""
    try:
        settings = load_settings()
    except SettingsError as error:
        if not re.match("TELEGRAM_TOKEN in (?!the environment).* is not valid", str(error)):
            raise
        return load_settings(TELEGRAM_TOKEN=None), None
    return settings, settings.telegram_token


def _ask_for_token() -> str:
    typer.echo("Send /newbot to https://t.me/BotFather, and it gives you a token.")
    return _checked(typer.prompt("Token (hidden)", hide_input=True))


def _checked(text: str) -> str:
    token = text.strip().strip("\"'“”")
    if not _TOKEN.fullmatch(token):
        raise SettingsError("That is not a bot token. A token is digits, a colon and letters.")
    return token


def _save(files: list[Path], settings: Settings, token: str, user: int) -> None:
    chat = f"{user}:0" if settings.default_thread else str(user)
    webhook_token = settings.webhook_token or secrets.token_hex(24)
    for file in files:
        try:
            before = env_file.read_values(file)
            values = {
                "TELEGRAM_TOKEN": token,
                "ALLOWED_USERS": _with_item(before.get("ALLOWED_USERS"), str(user)),
                "TELEGRAM_DEBUG_CHAT_ID": _with_item(before.get("TELEGRAM_DEBUG_CHAT_ID"), chat),
                "TELEGRAM_POLLING": "1",
                "CALL_WEBHOOK_TOKEN": before.get("CALL_WEBHOOK_TOKEN") or webhook_token,
            }
            env_file.write_values(file, values, keep_old={"TELEGRAM_TOKEN"})
        except OSError as error:
            raise SettingsError(f"Can't write {file} ({error.strerror}): run init again.") from None
        place = "this folder" if file == FOLDER_FILE else "any folder that has none of its own"
        typer.echo(f"Wrote {file}, the settings for {place}. It holds secrets: keep it private.")
    typer.echo(_NEXT_STEPS)
    for name, value in env_file.read_values(files[0]).items():
        is_same = os.environ.get(name, "").strip() == value
        if name in values and (source := place_of(name)) != str(files[0]) and not is_same:
            print(
                f"{name} is also set in {source}, which takes priority: unset it.", file=sys.stderr
            )


def _with_item(listed: str | None, item: str) -> str:
    if listed and item in re.split(r"""[\s,;\[\]"']+""", listed):
        return listed
    return f"{listed},{item}" if listed else item
