"""The checks of `doctor` that ask Telegram. None posts a message or takes an update away."""

import asyncio
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

from aiogram import Bot

from bot.cli.setup.findings import Finding, StoreFacts
from bot.settings import Settings
from bot.telegram import Failure, Kind, RawUpdates, Telegram, classify, conflict_advice
from store.rows import Address

# Another poller that ours has interrupted usually retries within five seconds, interrupting ours.
LISTEN_SECONDS = 6
_TIMEOUT_SECONDS = 15


async def telegram_findings(
    settings: Settings, token: str, facts: StoreFacts, is_running: bool
) -> AsyncIterator[Finding]:
    if settings.telegram_proxy:
        yield (finding := await _proxy(settings.telegram_proxy))
        if finding.hint:
            return
    telegram = Telegram(token, settings.telegram_api_url, settings.telegram_proxy)
    telegram.bot.session.timeout = _TIMEOUT_SECONDS
    try:
        yield (finding := await _token(telegram.bot, settings))
        if finding.hint:
            return
        configured = [
            Address(facts.moved.get(chat, chat), thread) for chat, thread in settings.chats
        ]
        addresses = dict.fromkeys([*configured, *facts.subscribed])
        for address in addresses:
            yield await _chat(telegram.bot, address)
        if not addresses:
            has_owner = settings.owners or facts.has_owner
            hint = "send /subscribe to the bot" if has_owner else "run `calldebug-bot init`"
            yield Finding("chats", "none is configured or subscribed", hint)
        elif not settings.owners and not facts.has_owner:
            yield Finding("owners", "none in ALLOWED_USERS, so chats can read but change nothing")
        yield await _polling(telegram.bot, settings, facts, is_running)
    finally:
        await telegram.close()


async def _proxy(url: str) -> Finding:
    parts = urlsplit(url)
    place = f"{parts.hostname}:{parts.port}"
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            _, writer = await asyncio.open_connection(parts.hostname, parts.port)
    except OSError:
        return Finding("proxy", f"nothing answers at {place}", "start it, or fix TELEGRAM_PROXY")
    writer.close()
    return Finding("proxy", f"{place} answers")


async def _token(bot: Bot, settings: Settings) -> Finding:
    try:
        return Finding("token", f"it belongs to @{(await bot.get_me()).username}")
    except Exception as error:
        failure = classify(error)
    if failure.kind is Kind.BAD_TOKEN:
        hint = "copy TELEGRAM_TOKEN again from @BotFather, or run `calldebug-bot init`"
        return Finding("token", "Telegram refuses it", hint)
    hint = (
        "check the scheme, user and password in TELEGRAM_PROXY"
        if settings.telegram_proxy
        else "check the network and TELEGRAM_API_URL; where Telegram is blocked, set TELEGRAM_PROXY"
    )
    return Finding("Telegram", f"can't be reached ({failure.detail})", hint)


async def _chat(bot: Bot, address: Address) -> Finding:
    subject = f"chat {address.chat}" + (f", topic {address.thread}" if address.thread else "")
    thread = address.thread if address.thread > 1 else None  # 1 is General, which takes no id
    if address.chat == str(bot.id):  # Telegram accepts typing there, and refuses every message
        hint = "use your own id or a group's in TELEGRAM_DEBUG_CHAT_ID, or run `calldebug-bot init`"
        return Finding(subject, "this is the bot's own id, from the start of its token", hint)
    try:
        chat = await bot.get_chat(address.chat)
        if thread and chat.type != "private" and not chat.is_forum:
            hint = "turn topics on there, or take the thread's number out of the settings"
            return Finding(subject, "the chat has no topics", hint)
        if chat.type == "channel":
            if not getattr(await bot.get_chat_member(chat.id, bot.id), "can_post_messages", False):
                return Finding(subject, "the bot may not post", "make it an admin who can post")
        else:
            await bot.send_chat_action(chat.id, "typing", message_thread_id=thread)
    except Exception as error:
        failure = classify(error)
        return Finding(subject, failure.detail, _chat_hint(address, failure))
    return Finding(subject, f"the bot can reach {chat.full_name}")


def _chat_hint(address: Address, failure: Failure) -> str:
    if failure.kind is Kind.MOVED:
        return f"the group's id is now {failure.moved_to}: put that in TELEGRAM_DEBUG_CHAT_ID"
    if failure.kind is Kind.NO_TOPIC:
        return "reopen the topic, or use the number that follows the chat's in a topic's link"
    if failure.kind in (Kind.WAIT, Kind.OUTAGE):
        return "try again in a moment"
    if address.chat.isdigit():
        return (
            "open the bot from that account, unblock it and press Start; "
            "if this is a group, its id starts with a minus"
        )
    return (
        "add the bot to the chat and let it post; a supergroup's or channel's id starts with -100"
    )


async def _polling(bot: Bot, settings: Settings, facts: StoreFacts, is_running: bool) -> Finding:
    if settings.telegram_polling is False:
        return Finding("polling", "off, so the bot only sends")
    try:
        if (await bot.get_webhook_info()).url:
            return _conflict(conflict_advice("webhook"))
        if is_running:  # a poll of ours would interrupt the bot's own
            good = Finding("polling", "no other program is polling this bot")
            return _conflict(facts.conflict) if facts.conflict else good
        await bot(RawUpdates(timeout=LISTEN_SECONDS))
    except Exception as error:
        failure = classify(error)
        if failure.kind is Kind.CONFLICT:
            return _conflict(conflict_advice(failure.detail))
        return Finding("polling", failure.detail, "try again in a moment")
    return Finding("polling", "no other program polls this bot or has set a webhook")


def _conflict(advice: str) -> Finding:
    cause, _, hint = advice.partition(": ")
    return Finding("polling", cause, hint)
