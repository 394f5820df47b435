"""Let this user's agents find the bot, and collect what they spooled while it was down."""

import asyncio
import contextlib
import functools
import logging
import re
import time
from collections.abc import Iterator

from bot.settings import Settings
from calldebug._sending.own_bot import CONTENT, FOLDER, OWN_BOT, own_bots
from calldebug._sending.private_files import names_in, open_private, remove, try_lock
from calldebug._sending.spool import Spool
from calldebug._sending.transport import HttpResult, Transport

log = logging.getLogger(__name__)

_SPOOL_SECONDS = 2  # between checks, and the longest that one holds up the bot's exit


@contextlib.contextmanager
def announced(settings: Settings, *, is_lasting: bool) -> Iterator[None]:
    """Publish the bot's address. Agents prefer the oldest `serve` to a bot that `run` started."""
    content = f"{settings.local_url}\n{settings.webhook_token or ''}\n".encode()
    name = f"{0 if is_lasting else 1}-{time.time_ns():020}-{settings.port}"
    with contextlib.ExitStack() as stack:
        try:
            if re.fullmatch(CONTENT, content):  # only a loopback address does
                _remove_stale_files()
                stack.callback(remove, FOLDER, name)
                file = stack.enter_context(open_private(FOLDER, name, "xb"))
                # Nobody else tries the lock while the file is empty.
                try_lock(file)
                file.write(content)
        except OSError as error:
            log.warning("agents need CALL_URL to find this bot: %s", error)
        yield


def _remove_stale_files() -> None:
    for name in names_in(FOLDER):
        with contextlib.suppress(OSError), open_private(FOLDER, name) as file:
            if not (file.read(1) and try_lock(file, shared=True)):
                continue
        remove(FOLDER, name)


async def collect_spooled(settings: Settings) -> None:
    """Drain the spool until cancelled, as a hook that finds it in use adds to it."""
    while True:
        await asyncio.to_thread(drain_spool, settings)
        await asyncio.sleep(_SPOOL_SECONDS)


def drain_spool(settings: Settings) -> bool:
    """Post the spool to our own webhook, which checks it. Returns whether all was sent."""
    transport = Transport(settings.local_url, settings.webhook_token or "", use_proxy=False)

    def post(route: str, body: bytes) -> int:
        return transport.post(route, body).status

    is_first = next(own_bots(), ("", ""))[0] == settings.local_url
    addresses = (settings.local_url, OWN_BOT) if is_first else (settings.local_url,)
    done = [Spool(address, _warn_once).drain(post, _SPOOL_SECONDS) for address in addresses]
    return all(done)


@functools.lru_cache(maxsize=100)
def _warn_once(text: str) -> None:
    log.warning("%s", text)


def ask_webhook(settings: Settings, path: str) -> HttpResult:
    # /healthz needs no token, and whatever answers there may not be our bot.
    token = "" if path == "/healthz" else settings.webhook_token or ""
    return Transport(settings.local_url, token, use_proxy=False).get(path, timeout=5)


def running_bot_health(settings: Settings) -> bool | None:
    """Whether a running calldebug-bot can store events; None if none answers."""
    reply = ask_webhook(settings, "/healthz")
    return reply.status == 200 if reply.json().get("service") == "calldebug" else None
