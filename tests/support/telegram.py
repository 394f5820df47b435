"""A Bot API server on loopback that refuses what Telegram refuses.

    async with FakeTelegram() as telegram:          # or: with FakeTelegram().in_thread() as ...
        ...                                         # point the bot at telegram.url, with TOKEN
        await telegram.until(lambda: telegram.messages(42))

Every chat exists until it is removed: a positive id is a private chat, a negative one a group.
This file holds the server, its record of requests and its faults. Chats and messages are in
`telegram_chats`, `say` and `press` in `telegram_people`, and the limits in `telegram_rules`.
"""

import asyncio
import contextlib
import inspect
import threading
import time
from dataclasses import dataclass

from aiohttp import web

from tests.support.telegram_chats import USERNAME, Message, Upload
from tests.support.telegram_people import ANONYMOUS_ADMIN, ChatsWithPeople
from tests.support.telegram_rules import MAX_FILE_BYTES, ApiError

__all__ = ["ANONYMOUS_ADMIN", "TOKEN", "USERNAME", "FakeTelegram", "Message", "Request"]

# Shaped like a real token, so that masking sees it; joined here, so that secret scanners don't.
TOKEN = "1234567890:" + "AAFakeTokenForTests" + "0" * 16

_LOOK_AGAIN_SECONDS = 0.01


@dataclass
class Request:
    method: str
    chat_id: int | str | None
    params: dict  # as sent: strings, with nested objects still in JSON
    at: float
    status: int | None = None  # None while it is unanswered, and after a hang-up
    description: str | None = None


@dataclass
class _Fault:
    chat_id: int | str | None
    method: str | None
    containing: str | None
    times: int | None
    error: ApiError | None = None  # None: hang up
    raw_body: str | bytes | None = None
    after_recording: bool = False

    def applies_to(self, request):
        texts = [value for value in request.params.values() if isinstance(value, str)]
        return (
            self.times != 0
            and self.chat_id in (None, request.chat_id)
            and (self.method is None or self.method.lower() == request.method.lower())
            and (self.containing is None or any(self.containing in text for text in texts))
        )


class FakeTelegram(ChatsWithPeople):
    def __init__(self, clock=time.monotonic, token=TOKEN, prefix="", flood_limits=True):
        super().__init__(clock, token, flood_limits)
        self.url = None
        self.requests = []
        self.early_requests = 0
        self._prefix = f"/{prefix.strip('/')}".rstrip("/")
        self._faults = []
        self._held = set()
        self._told_to_wait_until = {}

    async def __aenter__(self):
        self._loop = asyncio.get_running_loop()
        app = web.Application(client_max_size=2 * MAX_FILE_BYTES)
        app.router.add_route("*", self._prefix + "/bot{token}/{method}", self._serve)
        app.router.add_route("*", "/{other:.*}", _not_found)
        # An access log would hold the token, and spoil the tests that look for it in logs.
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}{self._prefix}"
        return self

    async def __aexit__(self, *exc_info):
        self._stopping = True
        self._wake()
        await self._runner.cleanup()

    @contextlib.contextmanager
    def in_thread(self):
        """Serve from a thread, for a synchronous test."""
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, name="fake-telegram", daemon=True)
        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(self.__aenter__(), loop).result()
            try:
                yield self
            finally:
                asyncio.run_coroutine_threadsafe(self.__aexit__(), loop).result()
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    def fail(
        self, status, description, *,
        chat_id=None, method=None, containing=None, times=1, retry_after=None, raw_body=None,
    ):  # fmt: skip
        """Refuse the next `times` matching requests, or with None all of them until `heal()`.

        With no `chat_id`, `method` or `containing`, a getMe or a poll matches too.
        `raw_body` is sent in place of JSON, as a proxy's error page would be.
        """
        parameters = {} if retry_after is None else {"retry_after": retry_after}
        error = ApiError(status, description, **parameters)
        with self._lock:
            chat_id = self._chat_id(chat_id)
            self._faults.append(_Fault(chat_id, method, containing, times, error, raw_body))

    def hang_up(self, after_recording=True, *, chat_id=None, method=None, containing=None, times=1):
        """Close the connection with no answer, after or before the request takes effect."""
        with self._lock:
            fault = _Fault(self._chat_id(chat_id), method, containing, times)
            fault.after_recording = after_recording
            self._faults.append(fault)

    def heal(self):
        """Forget what `fail` and `hang_up` were told."""
        with self._lock:
            self._faults.clear()

    def hold(self, chat_id, method=None):
        """Leave requests to this chat waiting. They take effect when it is released."""
        self._held.add((self._chat_id(chat_id), method))

    def release(self, chat_id, method=None):
        self._held.discard((self._chat_id(chat_id), method))
        self._wake()

    async def until(self, predicate, timeout=10):
        """Wait, in real time, for `predicate()` to be true, and return its value."""
        deadline = time.monotonic() + timeout
        while not (value := predicate()):
            self._check_deadline(deadline, timeout)
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)
        return value

    def wait_until(self, predicate, timeout=10):
        deadline = time.monotonic() + timeout
        while not (value := predicate()):
            self._check_deadline(deadline, timeout)
            time.sleep(_LOOK_AGAIN_SECONDS)
        return value

    def _check_deadline(self, deadline, timeout):
        if time.monotonic() < deadline:
            return
        lines = [f"Still not true after {timeout} s. Messages so far:"]
        lines += [f"  {m.chat_id}: {m.file_name or ''} {m.text[:300]!r}" for m in self.messages()]
        lines += [
            f"  refused {r.method} to {r.chat_id}: {r.status} {r.description}"
            for r in self.requests[-50:]
            if r.description
        ]
        raise AssertionError("\n".join(lines))

    async def _serve(self, http):
        try:
            params = await _read_params(http)
        except ConnectionError:
            return _hang_up(http)
        request = self._record(http.match_info["method"], params)
        holds = [(request.chat_id, None), (request.chat_id, request.method)]
        await self._wait_for(lambda: self._held.isdisjoint(holds))
        if self._stopping:
            return _hang_up(http)
        if http.match_info["token"] != self.token:
            return self._refuse(request, ApiError(401, "Unauthorized"))
        fault = self._take_fault(request)
        if fault is None:
            return await self._answer(request)
        if fault.error is not None:
            return self._refuse(request, fault.error, fault.raw_body)
        if fault.after_recording:
            await self._answer(request)
            request.status = None
        return _hang_up(http)

    def _record(self, method, params):
        with self._lock:
            request = Request(method, self._chat_id(params.get("chat_id")), params, self.clock())
            if request.at + 1e-6 < self._told_to_wait_until.get(request.chat_id, request.at):
                self.early_requests += 1
            self.requests.append(request)
            return request

    def _take_fault(self, request):
        with self._lock:
            fault = next((fault for fault in self._faults if fault.applies_to(request)), None)
            if fault is not None and fault.times is not None:
                fault.times -= 1
            return fault

    async def _answer(self, request):
        method = getattr(self, f"_api_{request.method.lower()}", None)
        if method is None:
            return self._refuse(request, ApiError(404, "Not Found: method not found"))
        try:
            with self._lock:
                result = method(request.params)
                # Under the lock, so that whoever sees a message also sees its request answered.
                request.status = None if inspect.isawaitable(result) else 200
            if inspect.isawaitable(result):
                result = await result
                request.status = 200
        except ApiError as error:
            return self._refuse(request, error)
        return web.json_response({"ok": True, "result": result})

    def _refuse(self, request, error, raw_body=None):
        request.status, request.description = error.status, error.description
        if raw_body is not None:
            body = raw_body.encode() if isinstance(raw_body, str) else raw_body
            return web.Response(status=error.status, body=body, content_type="text/html")
        if "retry_after" in error.parameters and request.chat_id is not None:
            until = self.clock() + error.parameters["retry_after"]
            self._told_to_wait_until[request.chat_id] = until
        return _error_response(error)


async def _read_params(http):
    if http.content_type == "application/json":
        return {**http.query, **await http.json()}
    params = dict(http.query)
    for name, value in (await http.post()).items():
        if isinstance(value, web.FileField):
            with value.file:
                params[name] = Upload(value.filename, value.file.read())
        else:
            params[name] = value
    return params


def _error_response(error):
    body = {"ok": False, "error_code": error.status, "description": error.description}
    if error.parameters:
        body["parameters"] = error.parameters
    wait = error.parameters.get("retry_after")
    headers = {} if wait is None else {"Retry-After": str(wait)}
    return web.json_response(body, status=error.status, headers=headers)


def _hang_up(http):
    if http.transport is not None:
        http.transport.abort()
    return web.Response()


async def _not_found(http):
    return _error_response(ApiError(404, "Not Found"))
