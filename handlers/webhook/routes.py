"""The webhook's routes. They only write: none gives a payload back."""

import asyncio
import json
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, Final

from aiohttp import hdrs, web
from sqlalchemy import Connection

from calldebug._event import DEFAULT_PROJECT, MAX_BATCH_EVENTS, parse_event
from handlers.masking.masker import Masker
from handlers.translators.hooks.payloads import HOOK_TOOLS, translate_hook
from handlers.translators.otlp import receiver
from handlers.translators.otlp.limits import CURE, MAX_TRACES_BYTES, OtlpError
from handlers.webhook.admission import Admission, Capacity, check_access
from handlers.webhook.batches import Batch, prepare_batch
from handlers.webhook.bodies import decode_values, too_deep
from handlers.webhook.metrics import Metrics
from handlers.webhook.refusals import Refusal
from store.db.database import StoreUnavailable
from store.write.intake import Intake
from store.write.signs import note_alive

log = logging.getLogger(__name__)

# A connection that sends no complete head of a request for this long is closed.
IDLE_SECONDS: Final = 30.0
_REPEAT_WARNING_SECONDS: Final = 60.0
_PROTOBUF: Final = "application/x-protobuf"
_SWITCHES: Final = {
    **dict.fromkeys(("", "1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}
_METHODS: Final = {
    "/v1/events": "POST",
    **{f"/v1/hooks/{tool}": "POST" for tool in HOOK_TOOLS},
    "/v1/traces": "POST",
    "/v1/alive": "POST",
    "/healthz": "GET",
    "/metrics": "GET",
}
_HEADERS: Final = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_encode: Final = json.JSONEncoder(separators=(",", ":")).encode


def build_webhook(
    *,
    intake: Intake,
    masker: Masker,
    metrics: Metrics,
    token: str | None,
    refresh_metrics: Callable[[], Awaitable[None]],
    model_content: bool = True,
) -> web.Application:
    """`refresh_metrics` sets the gauges, and is awaited before each scrape."""
    routes = _Routes(intake, masker, metrics, token, refresh_metrics, model_content)
    # We decompress, so as to stop at the limit and to answer in our own words.
    app = web.Application(handler_args={"auto_decompress": False})
    app.router.add_post("/v1/events", routes.events)
    for tool in HOOK_TOOLS:
        app.router.add_post(f"/v1/hooks/{tool}", routes.hook)
    app.router.add_post("/v1/traces", routes.traces)
    app.router.add_post("/v1/alive", routes.alive)
    app.router.add_get("/healthz", routes.health)
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_route("*", "/{path:.*}", routes.unknown)
    app.cleanup_ctx.append(routes.tend_traces)
    app.on_cleanup.append(routes.close)
    return app


async def start_webhook(app: web.Application, host: str, port: int) -> web.AppRunner:
    """Listen, or raise OSError. The runner's `cleanup()` finishes the requests in flight."""
    runner = web.AppRunner(
        app, access_log=None, keepalive_timeout=IDLE_SECONDS, lingering_time=5, shutdown_timeout=5
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, backlog=1024).start()
    except BaseException:
        await runner.cleanup()
        raise
    return runner


class _Routes:
    def __init__(
        self,
        intake: Intake,
        masker: Masker,
        metrics: Metrics,
        token: str | None,
        refresh_metrics: Callable[[], Awaitable[None]],
        model_content: bool,
    ) -> None:
        self._intake = intake
        self._masker = masker
        self._metrics = metrics
        self._token = token
        self._refresh_metrics = refresh_metrics
        self._model_content = model_content
        self._capacity = Capacity()
        self._receiver = receiver.Receiver(
            intake.database, masker, intake.clock, self._commit_spans, model_content=model_content
        )
        self._health_check: asyncio.Task[bool] | None = None
        self._warned_at: dict[str, float] = {}

    async def events(self, request: web.Request) -> web.Response:
        try:
            batch, new = await self._take(request, lambda data: _json_values(request, data))
        except Refusal as refusal:
            return self._refuse(refusal)
        answer: dict[str, Any] = {
            "accepted": new,
            "duplicates": len(batch.events) - new,
            "rejected": [
                {"index": index, "error": self._explain(refusal)}
                for index, refusal in batch.rejections
            ],
        }
        if batch.events or not batch.rejections:
            return _json_response(202, answer)
        return self._all_rejected(batch, answer)

    async def hook(self, request: web.Request) -> web.Response:
        tool = request.path.rpartition("/")[2]
        try:
            batch, _ = await self._take(
                request, lambda data: _hook_events(tool, _json_values(request, data))
            )
        except Refusal as refusal:
            return self._refuse(refusal)
        if batch.rejections and not batch.events:
            return self._all_rejected(batch, {})
        return web.Response(status=204)  # a body would steer the agent

    async def traces(self, request: web.Request) -> web.Response:
        # Protobuf is slow to import, and most bots never see a span.
        from handlers.translators.otlp.answers import otlp_response, otlp_status

        is_json = "protobuf" not in request.content_type
        content_type = "application/json" if is_json else _PROTOBUF
        try:
            batch = await self._take_spans(request, is_json)
        except Refusal as refusal:
            self._count(refusal)
            return web.Response(
                status=refusal.status,
                body=otlp_status(is_json=is_json, message=self._explain(refusal)),
                content_type=content_type,
                headers=_HEADERS.get(refusal.status),
            )
        message = self._explain(batch.rejections[0][1]) if batch.rejections else ""
        body = otlp_response(is_json=is_json, rejected=len(batch.rejections), message=message)
        return web.Response(body=body, content_type=content_type)

    async def tend_traces(self, app: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(self._receiver.run())
        yield
        task.cancel()
        await asyncio.wait([task])

    async def alive(self, request: web.Request) -> web.Response:
        try:
            check_access(request, self._token)
            project = _options(request).get("project", DEFAULT_PROJECT)
            with Admission(self._capacity) as admission:
                data = await admission.read(request)
                runs = await admission.run(lambda: _living(_json_values(request, data), project))
            await self._intake.database.write(note_alive, runs, self._intake.clock())
        except Refusal as refusal:
            return self._refuse(refusal, holds_events=False)
        except StoreUnavailable as error:
            return self._refuse(_unavailable(str(error)), holds_events=False)
        return web.Response(status=204)

    async def health(self, request: web.Request) -> web.Response:
        # A check writes to the disk and needs no token, so callers share the one under way.
        if self._health_check is None or self._health_check.done():
            self._health_check = asyncio.create_task(self._intake.healthy())
        if await asyncio.shield(self._health_check):
            return _json_response(200, {"status": "ok", "service": "calldebug"})
        answer = {
            "status": "unavailable",
            "service": "calldebug",
            "error": "store_unavailable",
            "message": "events can't be stored: see the bot's log",
        }
        return _json_response(503, answer)

    async def metrics(self, request: web.Request) -> web.Response:
        try:
            check_access(request, self._token)
        except Refusal as refusal:
            return self._refuse(refusal, holds_events=False)
        try:
            await self._refresh_metrics()
        except Exception as error:  # the counters matter most while the store is away
            log.warning("The backlog could not be measured: %s", error)
        content_type = {hdrs.CONTENT_TYPE: "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=self._metrics.render(), headers=content_type)

    async def unknown(self, request: web.Request) -> web.Response:
        if method := _METHODS.get(request.path):
            refusal = Refusal("method_not_allowed", f"this route takes only {method}: use that")
            response = self._refuse(refusal, holds_events=False)
            response.headers[hdrs.ALLOW] = method
            return response
        routes = ", ".join(f"{method} {path}" for path, method in _METHODS.items())
        refusal = Refusal("not_found", f"there is no such route: use one of {routes}")
        return self._refuse(refusal, holds_events=False)

    async def close(self, app: web.Application) -> None:
        self._capacity.threads.shutdown(wait=False, cancel_futures=True)

    async def _take(
        self, request: web.Request, translate: Callable[[bytes], list[Any]]
    ) -> tuple[Batch, int]:
        """Store a request's events. Returns them, and how many of them were new."""
        check_access(request, self._token)
        options = _options(request)
        with Admission(self._capacity) as admission:
            data = await admission.read(request)
            admission.weigh(data)
            batch = await admission.run(partial(self._prepare, translate, data, options))
            del data  # a large body need not wait for the disk too
            new = await self._store(batch) if batch.events else 0
        self._tally(batch, new)
        return batch, new

    async def _take_spans(self, request: web.Request, is_json: bool) -> Batch:
        check_access(request, self._token)
        options = _options(request)
        read = partial(self._receiver.read, is_json=is_json, project=options.get("project"))
        try:
            with Admission(self._capacity, MAX_TRACES_BYTES, CURE) as admission:
                steps = await admission.run(partial(read, await admission.read(request)))
                return await self._receiver.take(steps, options.get("deliver", True), admission.run)
        except Refusal as error:
            refusal = error
        except OtlpError as error:
            refusal = Refusal(error.code, str(error))
        except StoreUnavailable as error:
            raise _unavailable(str(error)) from None
        except Exception:
            log.exception("Spans could not be stored")
            raise _unavailable("see the bot's log") from None
        if refusal.status == 413:
            notice = [receiver.refusal_event(str(refusal), self._intake.clock())]
            await self._store(
                prepare_batch(notice, self._masker, now=self._intake.clock(), **options)
            )
        raise refusal

    async def _commit_spans(
        self,
        values: list[Any],
        deliver: bool,
        save: Callable[[Connection], None],
        run: receiver.Runner,
    ) -> Batch:
        now = self._intake.clock()
        batch = await run(partial(prepare_batch, values, self._masker, now=now, deliver=deliver))
        self._tally(batch, await self._intake.add_with(batch.events, save))
        return batch

    def _tally(self, batch: Batch, new: int) -> None:
        self._metrics.accepted.inc(new)
        if new < len(batch.events):
            self._metrics.duplicates.inc(len(batch.events) - new)
        if batch.masked:
            self._metrics.masked.inc(batch.masked)
        for _, refusal in batch.rejections:
            self._count(refusal)

    def _prepare(
        self, translate: Callable[[bytes], list[Any]], data: bytes, options: dict[str, Any]
    ) -> Batch:
        try:
            values = translate(data)
        except Refusal:
            raise
        except RecursionError:
            raise too_deep() from None
        except Exception:
            # Not a 5xx, or the sender would try the same body for ever.
            log.exception("A body could not be translated")
            message = "a fault in the bot kept it from reading this body: see the bot's log"
            raise Refusal("unreadable", message) from None
        return prepare_batch(
            values,
            self._masker,
            now=self._intake.clock(),
            model_content=self._model_content,
            **options,
        )

    async def _store(self, batch: Batch) -> int:
        try:
            return await self._intake.add(batch.events)
        except StoreUnavailable as error:
            cause = str(error)
        except Exception:
            log.exception("Events could not be stored")
            cause = "see the bot's log"
        raise _unavailable(cause)

    def _all_rejected(self, batch: Batch, answer: dict[str, Any]) -> web.Response:
        first = batch.rejections[0][1]
        if any(refusal.code != first.code for _, refusal in batch.rejections):
            first = Refusal("invalid_event", str(first))
        return _json_response(
            first.status, {"error": first.code, "message": self._explain(first), **answer}
        )

    def _refuse(self, refusal: Refusal, *, holds_events: bool = True) -> web.Response:
        if holds_events:
            self._count(refusal)
        answer = {"error": refusal.code, "message": self._explain(refusal)}
        response = _json_response(refusal.status, answer)
        if refusal.code == "too_slow":
            response.force_close()
        return response

    def _explain(self, refusal: Refusal) -> str:
        return self._masker.mask_text(str(refusal))

    def _count(self, refusal: Refusal) -> None:
        """Also log it, since hooks and exporters rarely show an answer to anyone."""
        self._metrics.refused.labels(refusal.code).inc()
        now = time.monotonic()
        if now - self._warned_at.get(refusal.code, -math.inf) >= _REPEAT_WARNING_SECONDS:
            self._warned_at[refusal.code] = now
            log.warning("The webhook refused an event: %s", self._explain(refusal))


def _unavailable(cause: str) -> Refusal:
    return Refusal("store_unavailable", f"nothing can be stored now ({cause}): send this again")


def _options(request: web.Request) -> dict[str, Any]:
    """What the query says, as arguments of `prepare_batch`."""
    options: dict[str, Any] = {}
    if "?" not in request.raw_path:
        return options
    if project := request.query.get("project"):
        options["project"] = project
    for name in request.query.keys() & {"deliver", "late"}:
        options[name] = _SWITCHES.get(request.query[name].lower())
        if options[name] is None:
            raise Refusal("unreadable", f"?{name}= is not a switch: use 0 or 1")
    return options


def _json_values(request: web.Request, data: bytes) -> list[Any]:
    stated = "charset" in request.headers.get(hdrs.CONTENT_TYPE, "").lower()
    return decode_values(data, request.charset if stated else None)


def _living(bodies: list[Any], project: str) -> list[tuple[str, str]]:
    """The project and id of each run that a sign of life names, read as an event's would be."""
    try:
        [runs] = (body["runs"] for body in bodies)
        if isinstance(runs, list) and len(runs) <= MAX_BATCH_EVENTS:
            named = [parse_event({**run, "kind": "run"}, now=0, project=project) for run in runs]
            return [(run.project, run.run_id or "") for run in named]
    except (TypeError, KeyError, ValueError):
        pass
    shape = '{"runs": [{"project": P, "run_id": R}]}'
    raise Refusal("unreadable", f"a sign of life is {shape}, of up to {MAX_BATCH_EVENTS} runs")


def _hook_events(tool: str, payloads: list[Any]) -> list[Any]:
    events: list[Any] = []
    for payload in payloads:
        events += [payload] if isinstance(payload, Refusal) else translate_hook(tool, payload)
    return events


def _json_response(status: int, answer: dict[str, Any]) -> web.Response:
    return web.Response(
        status=status,
        body=_encode(answer).encode(),
        content_type="application/json",
        headers=_HEADERS.get(status),
    )
