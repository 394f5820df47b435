"""Be found by this user's agents, and take what they spooled while the bot was away."""

import asyncio
import contextlib
import functools
import logging
import re
import time
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from bot.settings import Settings
from calldebug._sending.own_bot import CONTENT, FOLDER, OWN_BOT, own_bots
from calldebug._sending.private_files import names_in, open_private, remove, try_lock
from calldebug._sending.spool import Spool

log = logging.getLogger(__name__)

_SPOOL_SECONDS = 2  # between looks, and the longest that one holds up the bot's exit


@contextlib.contextmanager
def announced(settings: Settings, *, is_lasting: bool) -> Iterator[None]:
    """Agents take the oldest lasting bot, and one that `run` started only if there is no other."""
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
    """Until cancelled, as a hook that finds the spool in use adds to it."""
    while True:
        await asyncio.to_thread(drain_spool, settings)
        await asyncio.sleep(_SPOOL_SECONDS)


def drain_spool(settings: Settings) -> bool:
    """Through our own webhook, which masks and checks as ever. Returns whether it is done."""
    token = settings.webhook_token
    headers = {"Content-Type": "application/json"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}

    def post(route: str, body: bytes) -> int:
        place = urlsplit(settings.local_url).netloc
        try:
            with contextlib.closing(HTTPConnection(place, timeout=15)) as connection:
                connection.request("POST", route, body, headers)
                return connection.getresponse().status
        except HTTPException as error:
            raise ConnectionError from error

    is_first = next(own_bots(), ("", ""))[0] == settings.local_url
    addresses = (settings.local_url, OWN_BOT) if is_first else (settings.local_url,)
    done = [Spool(address, _warn_once).drain(post, _SPOOL_SECONDS) for address in addresses]
    return all(done)


@functools.lru_cache(maxsize=100)
def _warn_once(text: str) -> None:
    log.warning("%s", text)
