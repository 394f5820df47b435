"""Who may use the webhook, and how much of its memory and time a request may take."""

import asyncio
import hmac
import ipaddress
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from types import TracebackType
from typing import Final, Self, TypeVar

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError

from calldebug._event import MAX_BODY_BYTES
from handlers.webhook.bodies import inflate, is_compressed, too_large
from handlers.webhook.refusals import Refusal

MAX_REQUESTS: Final = 512
MAX_BYTES_IN_FLIGHT: Final = 4 * MAX_BODY_BYTES
# A client has this long to send a body, and a second more for each _SLOWEST_RATE bytes of it.
PATIENCE_SECONDS: Final = 10.0
_SLOWEST_RATE: Final = 64 * 1024
# Small bodies are bounded by their number alone, so that large ones can't crowd them out.
_SMALL_BYTES: Final = 32 * 1024
# Up to here, a thread would cost more than the pause that it saves.
_INLINE_BYTES: Final = 256 * 1024
# Bodies with more values than this take turns. A value of any other counts as so many bytes.
_MANY_VALUES: Final = 100_000
_VALUE_BYTES: Final = 32
_ENCODINGS: Final = ("", "identity", "gzip", "x-gzip", "deflate")

_Result = TypeVar("_Result")


def check_access(request: web.Request, token: str | None) -> None:
    """With a token, require it. With none, keep out web pages, which can reach loopback too."""
    headers = request.headers
    if token is not None:
        scheme, _, offered = headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        matches = hmac.compare_digest(offered.strip().encode(errors="replace"), token.encode())
        if not matches or scheme.lower() != "bearer":
            raise Refusal(
                "unauthorized",
                f"the token is {'wrong' if offered.strip() else 'missing'}: send the bot's "
                "CALL_WEBHOOK_TOKEN, from its settings file, in the header "
                "`Authorization: Bearer ...`",
            )
    elif hdrs.ORIGIN in headers or not _names_this_machine(headers.get(hdrs.HOST, "localhost")):
        raise Refusal(
            "forbidden",
            "a request with an Origin header or a Host other than localhost may come from a web "
            "page: set CALL_WEBHOOK_TOKEN on the bot, and send it as a bearer token",
        )


@lru_cache(maxsize=32)
def _names_this_machine(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name.lower().removesuffix(".") == "localhost"


class Capacity:
    """What all requests in flight hold between them."""

    def __init__(self) -> None:
        self.requests = 0
        self.bytes = 0
        self.turn = asyncio.Lock()
        # Decoding multiplies a body's size, so few are decoded at once.
        self.threads = ThreadPoolExecutor(2, thread_name_prefix="large-body")


class Admission:
    """One request's share of the capacity, held until its events are stored."""

    def __init__(
        self,
        capacity: Capacity,
        limit: int = MAX_BODY_BYTES,
        cure: str = "send fewer events at once, or trim the payload",
    ) -> None:
        self._limit = limit
        self._cure = cure
        self._capacity = capacity
        self._bytes = 0
        self._has_turn = False

    def __enter__(self) -> Self:
        if self._capacity.requests >= MAX_REQUESTS:
            raise _overloaded()
        self._capacity.requests += 1
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._capacity.requests -= 1
        self._capacity.bytes -= self._bytes
        if self._has_turn:
            self._capacity.turn.release()

    async def read(self, request: web.Request) -> bytes:
        """The whole body, decompressed."""
        encoding = request.headers.get(hdrs.CONTENT_ENCODING, "").strip().lower()
        if encoding not in _ENCODINGS:
            raise Refusal("unreadable", "this Content-Encoding is not supported: use gzip, or none")
        try:
            data = await self._receive(request)
        except TimeoutError:
            raise Refusal("too_slow", "the body came too slowly: send it again") from None
        except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise Refusal("unreadable", "the body was cut short: send it again") from None
        if not is_compressed(data, encoding):
            return data
        content = inflate(data, _INLINE_BYTES) if len(data) <= _SMALL_BYTES else None
        # A larger limit is held only once it is needed, as it leaves no room for others.
        for limit in sorted({MAX_BODY_BYTES, self._limit}):
            if content is None:
                self._hold(limit)
                content = await self.run(partial(inflate, data, limit))
        if content is None:
            raise too_large(self._limit, self._cure)
        self._hold(len(content))
        return content

    async def wait_for_room(self, body: bytes) -> None:
        """For the values of a JSON body, which can take far more memory than its bytes."""
        values = await self.run(lambda: sum(map(body.count, b",[{"))) if self._bytes else 0
        if values > _MANY_VALUES:
            await self._capacity.turn.acquire()
            self._has_turn = True
        elif values * _VALUE_BYTES > self._bytes:
            self._reserve(values * _VALUE_BYTES)

    async def run(self, work: Callable[[], _Result]) -> _Result:
        """Work on the body: in a thread if it is large, so that other requests go on."""
        if self._bytes <= _INLINE_BYTES:
            return work()
        return await asyncio.get_running_loop().run_in_executor(self._capacity.threads, work)

    async def _receive(self, request: web.Request) -> bytes:
        stream = request.content
        if stream.is_eof():  # the usual case, which needs no timer
            data = stream.read_nowait()
            self._hold(len(data))
            return data
        if (request.content_length or 0) > self._limit:
            raise too_large(self._limit, self._cure)
        received = bytearray()
        deadline = asyncio.get_running_loop().time() + PATIENCE_SECONDS
        async with asyncio.timeout_at(deadline) as timer:
            while chunk := await stream.readany():
                received += chunk
                # Only what has come is held: a declared length costs its sender nothing.
                self._hold(len(received))
                idle_deadline = asyncio.get_running_loop().time() + PATIENCE_SECONDS
                timer.reschedule(min(deadline + len(received) / _SLOWEST_RATE, idle_deadline))
        return bytes(received)

    def _hold(self, size: int) -> None:
        if size > self._limit:
            raise too_large(self._limit, self._cure)
        self._reserve(size if size > _SMALL_BYTES else 0)

    def _reserve(self, size: int) -> None:
        total = self._capacity.bytes - self._bytes + size
        if total > MAX_BYTES_IN_FLIGHT:
            raise _overloaded()
        self._capacity.bytes, self._bytes = total, size


def _overloaded() -> Refusal:
    return Refusal("overloaded", "the bot has too much in hand: send this again in a moment")
