"""Check a request's token, and find the project that it is limited to."""

import asyncio
import hmac
import ipaddress
import math
import time
from functools import lru_cache
from typing import Final

from aiohttp import hdrs, web

from calldebug._sending.own_bot import project_key
from handlers.webhook.refusals import Refusal
from store import tokens
from store.db.database import Database, StoreUnavailable

_CACHE_SECONDS: Final = 1


class Access:
    def __init__(self, database: Database, token: str | None) -> None:
        self._database = database
        self._token = token
        self._projects: dict[str, str] = {}  # by the hash of a token
        self._loaded_at = -math.inf
        self._loading = asyncio.Lock()

    async def check(self, request: web.Request) -> str | None:
        """Return the only project that the request may write to, or None if it may write to all."""
        scheme, _, offered = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        offered = offered.strip() if scheme.lower() == "bearer" else ""
        if project_key(offered):
            if project := (await self._load_projects()).get(tokens.hash_of(offered)):
                return project
            hint = "make another with `calldebug-bot token add PROJECT`"
            raise Refusal("unauthorized", f"this project token is unknown or revoked: {hint}")
        if self._token is None:
            await self._check_is_local(request)
        elif not hmac.compare_digest(offered.encode(errors="replace"), self._token.encode()):
            raise Refusal(
                "unauthorized",
                f"the token is {'wrong' if offered else 'missing'}: send the bot's "
                "CALL_WEBHOOK_TOKEN, from its settings file, in the header "
                "`Authorization: Bearer ...`",
            )
        return None

    async def _check_is_local(self, request: web.Request) -> None:
        """Keep out web pages, which can reach loopback too, and those who should have a token."""
        headers = request.headers
        if hdrs.ORIGIN in headers or not _is_loopback(headers.get(hdrs.HOST, "localhost")):
            raise Refusal(
                "forbidden",
                "a request with an Origin header or a Host other than localhost may come from a "
                "web page: set CALL_WEBHOOK_TOKEN on the bot, and send it as a bearer token",
            )
        is_proxied = hdrs.X_FORWARDED_FOR in headers or hdrs.FORWARDED in headers
        if is_proxied and await self._load_projects():
            raise Refusal("unauthorized", "a request through a proxy needs its project's token")

    async def _load_projects(self) -> dict[str, str]:
        async with self._loading:
            if (now := time.monotonic()) - self._loaded_at >= _CACHE_SECONDS:
                try:
                    found = await self._database.read(tokens.listed)
                except StoreUnavailable:
                    message = "the token can't be checked now: send this again"
                    raise Refusal("store_unavailable", message) from None
                self._projects = {one.token_hash: one.project for one in found}
                self._loaded_at = now
        return self._projects


@lru_cache(maxsize=32)
def _is_loopback(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name.lower().removesuffix(".") == "localhost"
