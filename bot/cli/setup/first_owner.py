"""Show a one-time link, and wait in Telegram for whoever opens it."""

import asyncio
import contextlib
import hmac
import sys
from collections.abc import Callable

from aiogram.types import User

from bot.polling import print_link
from bot.settings import Settings, SettingsError
from bot.telegram import (
    WANTED,
    BadToken,
    Failure,
    Kind,
    RawUpdates,
    Telegram,
    classify,
    next_offset,
    readable,
)
from formatters.text import visible_line
from handlers.chat.access import author, read_command
from handlers.chat.wording import start_link
from handlers.views.messages import Outgoing
from store.chats.members import new_code
from store.rows import Address

TIMEOUT_SECONDS = 900.0
_RETRY_SECONDS = 1
_WELCOME = (
    "👋 You are this bot's owner, and your agents' calls will come to this chat.\n\n"
    "Run your agent with <code>calldebug-bot run</code>. "
    "While that or <code>calldebug-bot serve</code> is running, /help lists the commands. "
    "Every call gets a silent message; /level can change that to one card per run."
)


async def wait_for_owner(token: str, settings: Settings, on_paired: Callable[[int], None]) -> None:
    """`on_paired` gets the user's id, which is also that of their chat with the bot."""
    telegram = Telegram(token, settings.telegram_api_url, settings.telegram_proxy)
    try:
        username, secret = await _username(telegram), new_code()
        print_link(start_link(username, secret), sys.stdout)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                user = await _wait_for_code(telegram, username, secret)
        except TimeoutError:
            raise SettingsError("Nobody opened the link in time: run init again.") from None
        print(f"The owner is {visible_line(user.full_name, 64)}, with the id {user.id}.")
        on_paired(user.id)
        try:
            await telegram.send(Address(str(user.id)), Outgoing(_WELCOME, rings=True))
        except Exception as error:
            raise SettingsError(
                f"The first message was not sent ({classify(error).detail}): "
                "run `calldebug-bot doctor`."
            ) from None
    finally:
        await telegram.close()


async def _username(telegram: Telegram) -> str:
    try:
        me = await telegram.bot.get_me(request_timeout=15)
        webhook = await telegram.bot.get_webhook_info(request_timeout=15)
    except Exception as error:
        failure = classify(error)
        _raise_if_permanent(failure)
        raise SettingsError(
            f"Can't reach Telegram ({failure.detail}): check the network, or set TELEGRAM_PROXY."
        ) from None
    if webhook.url:
        raise SettingsError(
            "Another program has set a webhook for this bot: create a new bot at @BotFather."
        )
    return me.username or ""


async def _wait_for_code(telegram: Telegram, username: str, secret: str) -> User:
    offset = None
    while True:
        try:
            batch = await telegram.bot(
                RawUpdates(offset=offset, timeout=30, allowed_updates=WANTED)
            )
        except Exception as error:
            _raise_if_permanent(failure := classify(error))
            await asyncio.sleep(max(_RETRY_SECONDS, failure.retry_after))
            continue
        offset = next_offset(batch)
        for update in readable(batch):
            message = update.message
            if message is None or message.chat.type != "private":
                continue
            command, user = read_command(message, username), author(message)
            offered = (command.args or "") if command and command.command == "start" else ""
            if user and hmac.compare_digest(offered.encode(errors="replace"), secret.encode()):
                with contextlib.suppress(Exception):  # at worst, `serve` calls the link used
                    await telegram.bot(RawUpdates(offset=update.update_id + 1))
                return user


def _raise_if_permanent(failure: Failure) -> None:
    if failure.kind is Kind.BAD_TOKEN:
        raise BadToken from None
    if failure.kind is Kind.CONFLICT:
        raise SettingsError(
            "Another program is polling this bot. Stop it (it may be `calldebug-bot serve` or "
            "`docker compose`), and run init again."
        ) from None
