"""Run an agent's command with a bot for it to report to."""

import asyncio
import contextlib
import os
import secrets
import signal
import sys
from pathlib import Path
from typing import Any

import aiohttp

from bot.cli.run.abandoned import last_words
from bot.service import Service, open_service
from bot.settings import Settings, SettingsError
from bot.tasks import cancel_all, on_signals
from calldebug._event import MAX_BATCH_EVENTS
from formatters.text.nouns import plural
from formatters.text.visible import visible_text
from store.db.database import StoreUnavailable
from store.db.lease import InUse

DRAIN_SECONDS = 30
_OTHER_BOT_SECONDS = 10  # it holds the database before it listens, and imports aiogram between
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126


async def run_with_bot(settings: Settings, command: list[str]) -> int:
    stated = os.environ.get("CALL_URL", "").strip().rstrip("/")
    for url in dict.fromkeys(filter(None, [stated, settings.local_url])):
        if await _is_bot(url):
            return await _run(command, url, settings)
    async with contextlib.AsyncExitStack() as stack:
        try:
            opening = open_service(settings, polls=settings.telegram_polling is True)
            service = await stack.enter_async_context(opening)
        except InUse:
            if not await _becomes_bot(settings.local_url):
                raise
            return await _run(command, settings.local_url, settings)
        if not settings.telegram_token:
            _say(
                "no TELEGRAM_TOKEN in the environment or this folder's .env, so messages come here"
            )
        running = asyncio.create_task(_deliver(service))
        stack.push_async_callback(cancel_all, [running])
        code = await _run(command, settings.local_url, settings)
        await _drain(service, running)
        if settings.telegram_token and settings.telegram_polling:
            _say("buttons and commands in the chat answer only while `calldebug-bot serve` runs")
        return code


async def _is_bot(url: str) -> bool:
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=2)) as http,
            http.get(f"{url}/healthz") as response,
        ):
            answer = await response.json()
    except (aiohttp.ClientError, TimeoutError, ValueError):
        return False
    return isinstance(answer, dict) and answer.get("service") == "calldebug"


async def _becomes_bot(url: str) -> bool:
    """Of two commands started together, the second uses the bot of the first."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_OTHER_BOT_SECONDS):
            while not await _is_bot(url):
                await asyncio.sleep(0.2)
            return True
    return False


async def _deliver(service: Service) -> None:
    try:
        await service.run()
    except SettingsError as error:  # a bad token must not stop the agent, or the storing
        _say(str(error))


async def _run(command: list[str], url: str, settings: Settings) -> int:
    token = {"CALL_WEBHOOK_TOKEN": settings.webhook_token} if settings.webhook_token else {}
    command_id = secrets.token_hex(4)
    signals: asyncio.Queue[int] = asyncio.Queue()
    on_signals(signals.put_nowait)
    try:
        child = await asyncio.create_subprocess_exec(
            *command, env={**os.environ, "CALL_URL": url, "CALL_COMMAND_ID": command_id, **token}
        )
    except OSError as error:
        _say(f"can't run {command[0]}: {error.strerror}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE

    async def pass_signals_on() -> None:
        while number := await signals.get():
            # The terminal sends Ctrl-C to the command too, and a second one often means "now".
            if number != signal.SIGINT or not _is_in_foreground():
                with contextlib.suppress(ProcessLookupError):
                    child.send_signal(number)

    passing = asyncio.create_task(pass_signals_on())
    code = await child.wait()
    await cancel_all([passing])
    if code and (
        digests := await asyncio.to_thread(last_words, settings.database_url, command_id, code)
    ):
        await _post(digests[:MAX_BATCH_EVENTS], url, settings.webhook_token)
    return code if code >= 0 else 128 - code


async def _post(events: list[dict[str, Any]], url: str, token: str | None) -> None:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as http:
            await http.post(f"{url}/v1/events", json=events, headers=headers, raise_for_status=True)
    except (aiohttp.ClientError, TimeoutError):
        _say(f"{plural(len(events), 'run')} that the command left open could not be ended")


async def _drain(service: Service, running: asyncio.Task[None]) -> None:
    draining = asyncio.create_task(service.drain(DRAIN_SECONDS))
    on_signals(lambda _signal: draining.cancel())
    await asyncio.wait([draining, running], return_when=asyncio.FIRST_COMPLETED)
    await cancel_all([draining, running])
    await service.finish_sending(seconds=1)
    with contextlib.suppress(StoreUnavailable):
        if left := await service.undelivered():
            _say(f"{plural(left, 'event')} not yet delivered: the next `run` or `serve` goes on")


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return sys.platform == "win32"


def _say(text: str) -> None:
    print(f"calldebug-bot: {visible_text(text)}", file=sys.stderr)
