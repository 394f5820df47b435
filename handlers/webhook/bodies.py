"""Read a request's body within limits of size and time, and decode it as JSON values."""

import asyncio
import contextlib
import gzip
import io
import json
import math
import re
import zlib
from collections.abc import AsyncIterator
from typing import Any, Final

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError

from calldebug._event import MAX_BATCH_EVENTS, MAX_BODY_BYTES
from calldebug._input import decode_text
from calldebug._json_splitter import BrokenValue, JsonSplitter
from domain.json_values import MAX_VALUES, has_too_many_values
from handlers.webhook.refusals import Refusal, too_deep

MAX_REQUESTS: Final = 512
# A larger body is decoded in a thread, and only a few are held at once: decoding multiplies it.
SMALL_BYTES: Final = 256 * 1024
MAX_LARGE_BODIES: Final = 2
# How long a client may take over each SMALL_BYTES, and how long a large body waits for its turn.
TIMEOUT_SECONDS: Final = 10.0
_ENCODINGS: Final = ("", "identity", "gzip", "x-gzip", "deflate")
_GZIP_START: Final = b"\x1f\x8b"
_SEND_LESS: Final = "send fewer events at once, or trim the payload"
_INVALID_BYTE: Final = re.compile("[\udc80-\udcff]")


class RequestLimiter:
    def __init__(self) -> None:
        self._requests = asyncio.Semaphore(MAX_REQUESTS)
        self._large_bodies = asyncio.Semaphore(MAX_LARGE_BODIES)

    @contextlib.asynccontextmanager
    async def read(
        self, request: web.Request, limit: int = MAX_BODY_BYTES, hint: str = _SEND_LESS
    ) -> AsyncIterator[bytes]:
        """Yield the decompressed body. It counts against the limits until the block ends."""
        encoding = request.headers.get(hdrs.CONTENT_ENCODING, "").strip().lower()
        if encoding not in _ENCODINGS:
            raise Refusal("unreadable", "this Content-Encoding is not supported: use gzip, or none")
        if (request.content_length or 0) > limit:
            raise _too_large(limit, hint)
        if self._requests.locked():
            raise _overloaded()
        async with self._requests:
            data = await _receive(request, SMALL_BYTES)
            if (body := decompress(data, encoding, SMALL_BYTES)) is not None:
                yield body
                return
            try:
                await asyncio.wait_for(self._large_bodies.acquire(), TIMEOUT_SECONDS)
            except TimeoutError:
                raise _overloaded() from None
            try:
                data += await _receive(request, limit - len(data))
                if (body := await asyncio.to_thread(decompress, data, encoding, limit)) is None:
                    raise _too_large(limit, hint)
                yield body
            finally:
                self._large_bodies.release()


async def _receive(request: web.Request, limit: int) -> bytes:
    """Read to the end of the body, or until more than `limit` bytes have come."""
    stream = request.content
    received = bytearray()
    try:
        if stream.is_eof():  # the usual case, which needs no timer
            return stream.read_nowait()
        while len(received) <= limit:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                received += await stream.readexactly(SMALL_BYTES + 1)
    except asyncio.IncompleteReadError as end:
        received += end.partial
    except TimeoutError:
        raise Refusal("too_slow", "the body came too slowly: send it again") from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise Refusal("unreadable", "the body was cut short: send it again") from None
    return bytes(received)


def decompress(data: bytes, encoding: str, limit: int) -> bytes | None:
    """Return None if the data or its content is over the limit."""
    if len(data) > limit:
        return None
    try:
        if data.startswith(_GZIP_START):  # people post a .gz file without the header
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        elif encoding == "deflate":
            stream = zlib.decompressobj()
            data = stream.decompress(data, limit + 1)
            if len(data) <= limit and not stream.eof:
                raise EOFError
    except (OSError, EOFError, zlib.error):
        message = "the compressed body is damaged or cut short: send it again"
        raise Refusal("unreadable", message) from None
    return data if len(data) <= limit else None


def decode_values(data: bytes, charset: str | None = None) -> list[Any]:
    """Return the body's values, with a `Refusal` in place of each that can't be read."""
    # The bytes themselves tell the forms of Unicode apart, and may have a BOM.
    charset = None if charset and charset.lower().startswith("utf") else charset
    try:
        text = decode_text(data, charset, "surrogateescape")
    except (LookupError, ValueError):
        what = "the charset in its Content-Type" if charset else "the UTF-16 that it starts as"
        raise Refusal("unreadable", f"the body can't be read in {what}: send UTF-8") from None
    if has_too_many_values(text):
        raise Refusal("too_many_values", f"the body has over {MAX_VALUES:,} values: {_SEND_LESS}")

    values: list[Any] = []
    for item in JsonSplitter(_DECODER).split(text):
        if isinstance(item, BrokenValue):
            if item.in_array:  # there is no telling where the array's next event starts
                raise _broken(item)
            values.append(_broken(item))
        elif not item.text.isascii() and _INVALID_BYTE.search(item.text):
            hint = "save it as UTF-8, or name its charset in the Content-Type header"
            values.append(Refusal("unreadable", f"the text is not UTF-8: {hint}"))
        else:
            values.append(item.data)
        if len(values) > MAX_BATCH_EVENTS:
            if all(isinstance(value, Refusal) for value in values):
                raise values[0]
            hint = "split it, or use `calldebug send`"
            raise Refusal("too_many_events", f"the body has over {MAX_BATCH_EVENTS} events: {hint}")
    if not values and "[" not in text:
        raise Refusal("unreadable", 'the body is empty: send an event such as {"kind": "note"}')
    return values


def _float_or_text(text: str) -> float | str:
    """Keep a number as text if a float would turn it into infinity or zero."""
    number = float(text)
    if math.isinf(number) or (not number and text.lower().partition("e")[0].strip("-0.")):
        return text
    return number


# Not strict, as shell scripts put raw tabs and newlines into strings.
_DECODER: Final = json.JSONDecoder(parse_float=_float_or_text, strict=False)


def _broken(value: BrokenValue) -> Refusal:
    if value.is_too_deep:
        return too_deep()
    hint = "send a JSON object, an array of them, or one a line"
    return Refusal("unreadable", f"the value on line {value.line} is {value.problem}: {hint}")


def _too_large(limit: int, hint: str) -> Refusal:
    message = f"the body is over {limit >> 20} MiB, counted after decompression: {hint}"
    return Refusal("too_large", message)


def _overloaded() -> Refusal:
    return Refusal("overloaded", "the bot is handling too many requests: send this again soon")
