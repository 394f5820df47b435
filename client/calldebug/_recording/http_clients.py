"""Wrap httpx, httpx2 and aiohttp, so that a model request is copied as the program reads it.

Other requests cost one look at their method and path. The rest of the client is imported at the
first model request.
"""

import contextlib
import functools
import json
import os
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Final
from urllib.parse import urlsplit

import calldebug

if TYPE_CHECKING:
    from calldebug._recording.exchange import Exchange

# The path decides, not the host, so that Azure, OpenRouter, Ollama and vLLM work too.
_MODEL_PATH: Final = re.compile(
    r"(?P<chat>/chat/completions)/?$|(?P<responses>/responses)/?$"
    r"|(?P<anthropic>/messages|:(?:streamR|r)awPredict)/?$"
    r"|(?P<gemini>:(?:streamG|g)enerateContent)$"
)
# LiteLLM sends httpx's requests through aiohttp, and google-genai has one httpx client in another.
_is_sending: Final = ContextVar("calldebug_is_sending", default=False)


def _begin(path: str, get_body: Callable[[], Any]) -> "Exchange | None":
    if not (found := _MODEL_PATH.search(path)) or _is_sending.get():
        return None
    if os.environ.get("CALL_RECORD_HTTP", "").strip().lower() in ("0", "false", "no", "off"):
        return None
    recorder, body = None, b""
    with contextlib.suppress(Exception):  # a body may be a stream, which only the program may read
        recorder = _recorder_module().get_recorder()
        given = recorder and get_body()
        body = given.encode() if isinstance(given, str) else bytes(memoryview(given))
    if recorder is None:
        return None
    exchange: Exchange | None = recorder.begin(found.lastgroup, path, body)
    return exchange


@functools.cache
def _recorder_module() -> Any:
    return calldebug._import("_recording.recorder")


class _Sending:
    """Surrounds the sending of a request, up to the response's headers."""

    def __init__(self, exchange: "Exchange") -> None:
        self._exchange = exchange

    def __enter__(self) -> None:
        _is_sending.set(True)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _is_sending.set(False)
        if error is not None:
            self._exchange.finish(error)


def wrap_httpx2() -> None:
    wrap_httpx("httpx2")


def wrap_httpx(module_name: str = "httpx") -> None:
    httpx: Any = sys.modules[module_name]
    # Below `send`, so that the body is still unread, and above the program's own transport.
    send, async_send = httpx.Client._send_single_request, httpx.AsyncClient._send_single_request

    class CopiedStream(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, stream: Any, exchange: "Exchange") -> None:
            self._stream = stream
            self._exchange = exchange

        def __getattr__(self, name: str) -> Any:
            return getattr(object.__getattribute__(self, "_stream"), name)

        def __iter__(self) -> Iterator[bytes]:
            add = self._exchange.add
            try:
                for chunk in self._stream:
                    add(chunk)
                    yield chunk
            except Exception as error:
                self._exchange.finish(error)
                raise

        def __aiter__(self) -> AsyncIterator[bytes]:
            # No generator, as asyncio would finalize one behind the program's back.
            self._chunks = self._stream.__aiter__()
            return self

        async def __anext__(self) -> bytes:
            try:
                chunk: bytes = await self._chunks.__anext__()
            except BaseException as error:
                self._exchange.finish(None if isinstance(error, StopAsyncIteration) else error)
                raise
            self._exchange.add(chunk)
            return chunk

        def close(self) -> None:
            self._exchange.finish()
            self._stream.close()

        async def aclose(self) -> None:
            self._exchange.finish()
            if close_chunks := getattr(self.__dict__.pop("_chunks", None), "aclose", None):
                await close_chunks()
            await self._stream.aclose()

    def begin(request: Any) -> "Exchange | None":
        return _begin(request.url.path, lambda: request.content)

    def copy(response: Any, exchange: "Exchange") -> Any:
        exchange.http_status = response.status_code
        if response.is_closed:  # a mock transport's, which has been read
            exchange.add(getattr(response, "_content", b""))
            exchange.finish()
            return response
        if encoding := response.headers.get("content-encoding"):
            decode = functools.partial(httpx.Response, 200, headers={"content-encoding": encoding})
            exchange.decompress = lambda body: decode(content=body).content
        response.stream = CopiedStream(response.stream, exchange)
        return response

    @functools.wraps(send)
    def recorded(client: Any, request: Any) -> Any:
        if request.method != "POST" or (exchange := begin(request)) is None:
            return send(client, request)
        with _Sending(exchange):
            return copy(send(client, request), exchange)

    @functools.wraps(async_send)
    async def async_recorded(client: Any, request: Any) -> Any:
        if request.method != "POST" or (exchange := begin(request)) is None:
            return await async_send(client, request)
        with _Sending(exchange):
            return copy(await async_send(client, request), exchange)

    httpx.Client._send_single_request = recorded
    httpx.AsyncClient._send_single_request = async_recorded


def wrap_aiohttp() -> None:
    """google-genai uses it for async requests, wherever it is installed."""
    aiohttp: Any = sys.modules["aiohttp"]
    send, reader_class = aiohttp.ClientSession._request, aiohttp.StreamReader
    take_chunk, set_exception = reader_class._read_nowait_chunk, reader_class.set_exception

    def copy(reader: Any, exchange: "Exchange") -> None:
        def finish_at_end() -> None:
            if reader.at_eof():
                exchange.finish()

        # A class for each response, as a reader's slots leave no room for the exchange.
        class CopiedReader(reader_class):  # type: ignore[misc,valid-type]
            __slots__ = ()

            def _read_nowait_chunk(self, size: int) -> bytes:
                exchange.add(chunk := take_chunk(self, size))
                finish_at_end()
                return bytes(chunk)

            def set_exception(self, error: BaseException, *cause: Any) -> None:
                is_closed_by_program = type(error) is aiohttp.ClientConnectionError
                exchange.finish(None if is_closed_by_program else error)
                set_exception(self, error, *cause)

        if type(reader) is reader_class:
            reader.__class__ = CopiedReader
        reader.on_eof(finish_at_end)

    @functools.wraps(send)
    async def recorded(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        def get_body() -> Any:
            return options.get("data") or json.dumps(options.get("json"))

        is_post = method.upper() == "POST"
        exchange = _begin(urlsplit(str(str_or_url)).path, get_body) if is_post else None
        if exchange is None:
            return await send(session, method, str_or_url, **options)
        with _Sending(exchange):
            response = await send(session, method, str_or_url, **options)
        exchange.http_status = response.status
        copy(response.content, exchange)
        return response

    aiohttp.ClientSession._request = recorded


def note_trace_exporters() -> None:
    """A program that exports its spans to the bot reports its own model requests."""
    exporter = sys.modules["opentelemetry.exporter.otlp.proto.http.trace_exporter"].OTLPSpanExporter
    original = exporter.__init__

    @functools.wraps(original)
    def noted(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        client: Any = calldebug._import("_client")
        client.state.trace_endpoints += (str(getattr(self, "_endpoint", "")),)

    exporter.__init__ = noted
