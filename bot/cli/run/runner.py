"""Run an agent's command with a bot for it to report to."""

import asyncio
import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from bot.cli.run.environment import current_release, recording_variables
from bot.cli.run.exit_report import CANT_RUN, Exit, exit_events
from bot.cli.run.stderr_relay import StderrRelay
from bot.discovery import drain_spool
from bot.service import Service, load_telegram, open_service
from bot.settings import Settings, SettingsError
from bot.tasks import cancel_all, on_signals
from calldebug._event import MAX_BATCH_EVENTS
from calldebug._sending.own_bot import own_bots, project_key
from calldebug._sending.spool import EVENTS_ROUTE, Spool
from formatters.text import plural, visible_text
from store.db.database import StoreUnavailable
from store.db.lease import InUse

DRAIN_SECONDS = 30
_OTHER_BOT_SECONDS = 10  # it holds the database before it listens, and imports aiogram between
_NOTHING_SEEN = (
    "the command reported nothing. Model requests are recorded in Python 3.11+ (httpx, aiohttp) "
    "and Node 18+ (fetch). For other clients, use OpenTelemetry: see docs/integrations.md"
)
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126


@dataclass(frozen=True)
class _Bot:
    url: str
    token: str | None
    is_own: bool = False  # started for this command

    def session(self) -> aiohttp.ClientSession:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        timeout = aiohttp.ClientTimeout(total=5)
        return aiohttp.ClientSession(headers=headers, timeout=timeout, raise_for_status=True)


async def run_with_bot(settings: Settings, command: list[str]) -> int:
    """Return the command's exit code. It runs even if no bot can start."""
    if bot := await _running_bot(settings):
        return await _run(command, bot, settings)
    bot = _Bot(settings.local_url, settings.webhook_token, is_own=True)
    own = settings
    if project_key(bot.token or ""):  # a bot publishes its token to the user's other programs
        own = settings.model_copy(update={"webhook_token": secrets.token_hex(24)})
    async with contextlib.AsyncExitStack() as stack:
        try:
            polls = settings.telegram_polling is True
            opening = open_service(own, polls=polls, is_lasting=False)
            service = await stack.enter_async_context(opening)
        except StoreUnavailable as error:
            other = await _starting_bot(settings) if isinstance(error, InUse) else None
            if other is None:
                _say(f"no bot runs, as the database of CALL_DATABASE_URL can't be used: {error}")
            return await _run(command, other or bot, settings)  # whose events then get spooled
        except SettingsError as error:  # its port may be another program's
            _say(f"the command runs with no bot: {error}")
            return await _run(command, None, settings)
        if not settings.telegram_token:
            _say("no TELEGRAM_TOKEN is set, so messages come here")
        has_started, is_connected = asyncio.Event(), asyncio.Event()
        running = asyncio.create_task(_deliver(service, settings, has_started, is_connected))
        stack.push_async_callback(cancel_all, [running])
        code = await _run(command, bot, settings, has_started)
        await _drain(service, own, running, is_connected)
        if settings.telegram_token and settings.telegram_polling:
            _say("buttons and commands in the chat answer only while `calldebug-bot serve` runs")
        return code


async def _running_bot(settings: Settings) -> _Bot | None:
    """The one at CALL_URL, or where the settings say, or else the user's own."""
    tokens = dict(own_bots())
    urls = [os.environ.get("CALL_URL", "").strip().rstrip("/"), settings.local_url]
    if project_key(token := settings.webhook_token or ""):
        if urls[0]:  # even if it is away, as no other bot is to see the token
            return _Bot(urls[0], token)
        tokens = dict.fromkeys(tokens, token)
    if not {"port", "database_url"} & settings.model_fields_set:
        urls += tokens
    for url in dict.fromkeys(filter(None, urls)):
        if await _is_bot(url):
            return _Bot(url, tokens.get(url, settings.webhook_token))
    return None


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


async def _starting_bot(settings: Settings) -> _Bot | None:
    """Of two commands started together, the second uses the bot of the first."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_OTHER_BOT_SECONDS):
            while (bot := await _running_bot(settings)) is None:
                await asyncio.sleep(0.2)
            return bot
    return None


async def _deliver(
    service: Service, settings: Settings, has_started: asyncio.Event, is_connected: asyncio.Event
) -> None:
    await has_started.wait()
    try:
        if settings.telegram_token:
            await asyncio.to_thread(load_telegram)
            service.connect()
        is_connected.set()
        await service.run()
    except SettingsError as error:  # a bad token must not stop the agent, or the storing
        _say(str(error))


async def _run(
    command: list[str],
    bot: _Bot | None,
    settings: Settings,
    has_started: asyncio.Event | None = None,
) -> int:
    command_id, started, relay = secrets.token_hex(4), time.time(), StderrRelay()
    env = {**os.environ, "CALL_COMMAND_ID": command_id}
    if release := current_release():
        env["CALL_RELEASE"] = release
    if bot is not None:
        env |= {"CALL_URL": bot.url} | ({"CALL_WEBHOOK_TOKEN": bot.token} if bot.token else {})
        env |= recording_variables(env)
    accepted_before = await _accepted_events(bot)
    signals: asyncio.Queue[int] = asyncio.Queue()
    on_signals(signals.put_nowait)
    if sys.platform != "win32":
        asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, relay.copy_size)
    try:
        child = await asyncio.create_subprocess_exec(
            _program(command[0]), *command[1:], env=env, stderr=relay.sink
        )
    except OSError as error:
        problem = f"{CANT_RUN} {visible_text(command[0])}: {error.strerror}\n"
        os.write(relay.sink, problem.encode())
        child, code = None, _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
    if has_started is not None:
        has_started.set()
    if child is not None:
        passing = asyncio.create_task(_pass_on(signals, child))
        code = await child.wait()
        await cancel_all([passing])
    ended = Exit(command, command_id, started, code, await asyncio.to_thread(relay.finish))
    # After a good exit, a process that it left behind may still finish its runs.
    if bot is not None and (code or not relay.is_alive()):
        url = settings.database_url
        digests = await asyncio.to_thread(exit_events, ended, url, is_own_bot=bot.is_own)
        digests = [digest | {"release": release} for digest in digests]
        for first in range(0, len(digests), MAX_BATCH_EVENTS):
            await _post(digests[first : first + MAX_BATCH_EVENTS], bot)
    if not code and accepted_before is not None and await _accepted_events(bot) == accepted_before:
        _say(_NOTHING_SEEN)
    return code if code >= 0 else 128 - code


async def _accepted_events(bot: _Bot | None) -> str | None:
    """The bot's count, which covers every process of the command and every way of reporting."""
    if bot is None:
        return None
    try:
        async with bot.session() as http, http.get(f"{bot.url}/metrics") as response:
            found = re.search(r"^\w+events_accepted_total (.+)", await response.text(), re.M)
    except (aiohttp.ClientError, TimeoutError):
        return None
    return found and found[1]


def _program(name: str) -> str:
    """Windows would look beside our own Python before PATH, and so miss the agent's."""
    return (sys.platform == "win32" and shutil.which(name)) or name


async def _pass_on(signals: asyncio.Queue[int], child: asyncio.subprocess.Process) -> None:
    while number := await signals.get():
        # The terminal sends Ctrl-C to the command too, and a second one often means "now".
        if number != signal.SIGINT or not _is_in_foreground():
            with contextlib.suppress(ProcessLookupError):
                child.send_signal(number)


async def _post(events: list[dict[str, Any]], bot: _Bot) -> None:
    body = "\n".join(map(json.dumps, events)).encode()
    try:
        async with bot.session() as http:
            await http.post(bot.url + EVENTS_ROUTE, data=body)
    except (aiohttp.ClientError, TimeoutError):
        try:
            Spool(bot.url, _say, bot.token or "").keep(EVENTS_ROUTE, body, len(events))
        except OSError as error:
            _say(f"the command's bad exit could not be reported: {error.strerror}")


async def _drain(
    service: Service, settings: Settings, running: asyncio.Task[None], is_connected: asyncio.Event
) -> None:
    async def deliver_all() -> None:
        await is_connected.wait()
        deadline = time.monotonic() + DRAIN_SECONDS
        while time.monotonic() < deadline and not await asyncio.to_thread(drain_spool, settings):
            await asyncio.sleep(0.1)
        await service.drain(deadline - time.monotonic())

    draining = asyncio.create_task(deliver_all())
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
