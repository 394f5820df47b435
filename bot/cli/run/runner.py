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
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from bot.cli.run.environment import current_release, recording_variables
from bot.cli.run.stderr_relay import StderrRelay
from bot.discovery import drain_spool
from bot.service import Service, load_telegram, open_service
from bot.settings import Settings, SettingsError
from bot.tasks import cancel_all, on_signals
from calldebug._client import base_url
from calldebug._sending.own_bot import own_bots, project_key
from calldebug._sending.spool import Outcome, Spool
from calldebug._sending.transport import Transport
from formatters.text import plural, visible_text
from handlers.translators.command_exit import CANT_RUN, Exit
from store.db.database import StoreUnavailable
from store.db.lease import InUse

DRAIN_SECONDS = 30
_OTHER_BOT_SECONDS = 10  # it holds the database before it listens, and imports aiogram between
_EXIT_ROUTE = "/v1/exit"
_NOTHING_SEEN = (
    "the command reported nothing. Model requests are recorded in Python 3.11+ (httpx, aiohttp) "
    "and Node 18+ (fetch). For other clients, use OpenTelemetry: see docs/how-to/integrations.md"
)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126


@dataclass(frozen=True)
class _Bot:
    url: str
    token: str | None
    is_own: bool = False  # started for this command


async def run_with_bot(settings: Settings, command: list[str]) -> int:
    """Return the command's exit code. It runs even if no bot can start."""
    if bot := await _running_bot(settings):
        return await _run(command, bot)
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
                _say(f"no bot was started, because CALL_DATABASE_URL can't be used: {error}")
            return await _run(command, other or bot)  # whose events then get spooled
        except SettingsError as error:  # its port may be another program's
            _say(f"the command runs with no bot: {error}")
            return await _run(command, None)
        if not settings.telegram_token:
            _say("no TELEGRAM_TOKEN is set, so messages appear here")
        has_started, is_connected = asyncio.Event(), asyncio.Event()
        running = asyncio.create_task(_deliver(service, settings, has_started, is_connected))
        stack.push_async_callback(cancel_all, [running])
        code = await _run(command, bot, has_started)
        await _drain(service, own, running, is_connected)
        if settings.telegram_token and settings.telegram_polling:
            _say("buttons and commands in the chat answer only while `calldebug-bot serve` runs")
        return code


async def _running_bot(settings: Settings) -> _Bot | None:
    """The one at CALL_URL, or where the settings say, or else the user's own."""
    tokens = dict(own_bots())
    stated = os.environ.get("CALL_URL", "").strip()
    urls = [stated and base_url(stated), settings.local_url]
    # Even while that bot is down: the events wait for it, and no other bot gets them or the token.
    token = settings.webhook_token or ""
    if urls[0] and (project_key(token) or urlsplit(urls[0]).hostname not in _LOOPBACK):
        return _Bot(urls[0], token)
    if project_key(token):
        tokens = dict.fromkeys(tokens, token)
    if not {"port", "database_url"} & settings.model_fields_set:
        urls += tokens
    for url in dict.fromkeys(filter(None, urls)):
        if await _is_bot(url):
            return _Bot(url, tokens.get(url, settings.webhook_token))
    return None


async def _is_bot(url: str) -> bool:
    reply = await asyncio.to_thread(Transport(url, "").get, "/healthz", 2)
    return reply.json().get("service") == "calldebug"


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
    has_started: asyncio.Event | None = None,
) -> int:
    command_id, started, relay = secrets.token_hex(4), time.monotonic(), StderrRelay()
    env = {**os.environ, "CALL_COMMAND_ID": command_id}
    if release := current_release():
        env["CALL_RELEASE"] = release
    if bot is not None:
        env |= {"CALL_URL": bot.url} | ({"CALL_WEBHOOK_TOKEN": bot.token} if bot.token else {})
        env |= recording_variables(env)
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
    stderr = await asyncio.to_thread(relay.finish)
    if bot is not None:
        seconds, project = time.monotonic() - started, os.environ.get("CALL_PROJECT", "").strip()
        # A good exit's stderr is of no use to the bot, so it stays here.
        facts = command_id, _name(command), seconds, code, stderr if code else ""
        await _report(Exit(*facts, project or None, release, bot.is_own, relay.is_alive()), bot)
    return code if code >= 0 else 128 - code


def _name(command: list[str]) -> str:
    """Such as `python agent.py`, and without the arguments that vary from run to run."""
    program, *arguments = command
    words = [word for word in arguments[:2] if re.fullmatch(r"(?!-)[\w./\\:-]{1,200}", word)]
    return " ".join(PurePath(word).name for word in [program, *words[:1]])


def _program(name: str) -> str:
    """Windows would look beside our own Python before PATH, and so miss the agent's."""
    return (sys.platform == "win32" and shutil.which(name)) or name


async def _pass_on(signals: asyncio.Queue[int], child: asyncio.subprocess.Process) -> None:
    while number := await signals.get():
        # The terminal sends Ctrl-C to the command too, and a second one often means "now".
        if number != signal.SIGINT or not _is_in_foreground():
            with contextlib.suppress(ProcessLookupError):
                child.send_signal(number)


async def _report(ended: Exit, bot: _Bot) -> None:
    body = json.dumps(vars(ended)).encode()
    transport = Transport(bot.url, bot.token or "")
    reply = await asyncio.to_thread(transport.post, _EXIT_ROUTE, body, 5)
    if reply.json().get("has_events") is False and not ended.code:
        _say(_NOTHING_SEEN)
    elif reply.outcome is Outcome.RETRY:
        try:
            Spool(bot.url, _say, bot.token or "").keep(_EXIT_ROUTE, body)
        except OSError as error:
            _say(f"the command's exit could not be reported: {error.strerror}")
    elif reply.outcome is not Outcome.ACCEPTED:
        _say(f"the bot refused the report of the command's exit ({reply.error}). Upgrade the bot")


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
            _say(f"{plural(left, 'event')} not yet delivered: the next `run` or `serve` will retry")


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return sys.platform == "win32"


def _say(text: str) -> None:
    print(f"calldebug-bot: {visible_text(text)}", file=sys.stderr)
