"""The webhook's routes. No route gives a stored payload back."""

import asyncio
import json
import logging
import math
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Final

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from calldebug._masking.masker import Masker
from handlers.translators.hooks import CODING_AGENTS, translate_hook
from handlers.translators.recorded import translate_record
from handlers.webhook.access import Access
from handlers.webhook.batches import Batch
from handlers.webhook.ingest import IngestService, Translator
from handlers.webhook.metrics import Metrics
from handlers.webhook.refusals import Refusal
from store.write.batch_writer import BatchWriter

log = logging.getLogger(__name__)

# A connection that sends no complete head of a request for this long is closed.
IDLE_SECONDS: Final = 30.0
_REPEAT_WARNING_SECONDS: Final = 60.0
_PROTOBUF: Final = "application/x-protobuf"
_HEADERS: Final = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_encode: Final = json.JSONEncoder(separators=(",", ":")).encode


def build_webhook(
    *,
    intake: BatchWriter,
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
    for tool in CODING_AGENTS:
        app.router.add_post(f"/v1/hooks/{tool}", routes.translating(partial(translate_hook, tool)))
    app.router.add_post("/v1/traces", routes.traces)
    app.router.add_post("/v1/alive", routes.alive)
    app.router.add_post("/v1/exit", routes.command_exit)
    app.router.add_get("/healthz", routes.health)
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_route("*", "/{path:.*}", routes.unknown)
    app.cleanup_ctx.append(routes.ingest.lifetime)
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
        intake: BatchWriter,
        masker: Masker,
        metrics: Metrics,
        token: str | None,
        refresh_metrics: Callable[[], Awaitable[None]],
        model_content: bool,
    ) -> None:
        self._intake = intake
        self._masker = masker
        self._metrics = metrics
        self._access = Access(intake.database, token)
        self._refresh_metrics = refresh_metrics
        self.ingest = IngestService(intake, masker, self._count_batch, model_content)
        self._health_check: asyncio.Task[bool] | None = None
        self._warned_at: dict[str, float] = {}

    async def events(self, request: web.Request) -> web.Response:
        try:
            project = await self._access.check(request)
            batch = await self.ingest.store_events(request, project, translate_record)
        except Refusal as refusal:
            return self._refuse(refusal)
        answer: dict[str, Any] = {
            "accepted": batch.new,
            "duplicates": len(batch.events) - batch.new,
            "rejected": [
                {"index": index, "error": self._explain(refusal)}
                for index, refusal in batch.rejections
            ],
        }
        if batch.events or not batch.rejections:
            return _json_response(202, answer)
        return self._all_rejected(batch, answer)

    def translating(self, translate: Translator) -> Handler:
        """Return a handler for another program's JSON, which `translate` turns into events."""

        async def handle(request: web.Request) -> web.Response:
            try:
                project = await self._access.check(request)
                batch = await self.ingest.store_events(request, project, translate)
            except Refusal as refusal:
                return self._refuse(refusal)
            if batch.rejections and not batch.events:
                return self._all_rejected(batch, {})
            return web.Response(status=204)  # a coding agent would act on a body

        return handle

    async def traces(self, request: web.Request) -> web.Response:
        # Protobuf is slow to import, and most bots never see a span.
        from handlers.translators.otlp.spans import otlp_response, otlp_status

        is_json = "protobuf" not in request.content_type
        content_type = "application/json" if is_json else _PROTOBUF
        try:
            project = await self._access.check(request)
            batch = await self.ingest.store_spans(request, project, is_json=is_json)
        except Refusal as refusal:
            self._count_refusal(refusal)
            return web.Response(
                status=refusal.status,
                body=otlp_status(is_json=is_json, message=self._explain(refusal)),
                content_type=content_type,
                headers=_HEADERS.get(refusal.status),
            )
        message = self._explain(batch.rejections[0][1]) if batch.rejections else ""
        body = otlp_response(is_json=is_json, rejected=len(batch.rejections), message=message)
        return web.Response(body=body, content_type=content_type)

    async def alive(self, request: web.Request) -> web.Response:
        try:
            stop = await self.ingest.store_heartbeats(request, await self._access.check(request))
        except Refusal as refusal:
            return self._refuse(refusal, holds_events=False)
        return _json_response(200, {"stop": stop}) if stop else web.Response(status=204)

    async def command_exit(self, request: web.Request) -> web.Response:
        try:
            has_events = await self.ingest.store_exit(request, await self._access.check(request))
        except Refusal as refusal:
            return self._refuse(refusal)
        return _json_response(202, {"has_events": has_events})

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
            if await self._access.check(request):
                raise Refusal("forbidden", "metrics cover every project: use CALL_WEBHOOK_TOKEN")
        except Refusal as refusal:
            return self._refuse(refusal, holds_events=False)
        try:
            await self._refresh_metrics()
        except Exception as error:  # the counters matter most while the store is away
            log.warning("The backlog could not be measured: %s", error)
        content_type = {hdrs.CONTENT_TYPE: "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=self._metrics.render(), headers=content_type)

    async def unknown(self, request: web.Request) -> web.Response:
        methods = {
            route.resource.canonical: route.method
            for route in request.app.router.routes()
            if route.resource and route.method in ("GET", "POST")
        }
        if method := methods.get(request.path):
            refusal = Refusal("method_not_allowed", f"this route takes only {method}: use that")
            response = self._refuse(refusal, holds_events=False)
            response.headers[hdrs.ALLOW] = method
            return response
        routes = ", ".join(f"{method} {path}" for path, method in methods.items())
        refusal = Refusal("not_found", f"there is no such route: use one of {routes}")
        return self._refuse(refusal, holds_events=False)

    def _count_batch(self, batch: Batch) -> None:
        self._metrics.accepted.inc(batch.new)
        if batch.new < len(batch.events):
            self._metrics.duplicates.inc(len(batch.events) - batch.new)
        if batch.masked:
            self._metrics.masked.inc(batch.masked)
        for _, refusal in batch.rejections:
            self._count_refusal(refusal)

    def _all_rejected(self, batch: Batch, answer: dict[str, Any]) -> web.Response:
        first = batch.rejections[0][1]
        if any(refusal.code != first.code for _, refusal in batch.rejections):
            first = Refusal("invalid_event", str(first))
        return _json_response(
            first.status, {"error": first.code, "message": self._explain(first), **answer}
        )

    def _refuse(self, refusal: Refusal, *, holds_events: bool = True) -> web.Response:
        if holds_events:
            self._count_refusal(refusal)
        answer = {"error": refusal.code, "message": self._explain(refusal)}
        response = _json_response(refusal.status, answer)
        if refusal.code == "too_slow":
            response.force_close()
        return response

    def _explain(self, refusal: Refusal) -> str:
        return self._masker.mask_text(str(refusal))

    def _count_refusal(self, refusal: Refusal) -> None:
        """Count and log it, since hooks and exporters rarely show an answer to anyone."""
        self._metrics.refused.labels(refusal.code).inc()
        now = time.monotonic()
        if now - self._warned_at.get(refusal.code, -math.inf) >= _REPEAT_WARNING_SECONDS:
            self._warned_at[refusal.code] = now
            log.warning("The webhook refused an event: %s", self._explain(refusal))


def _json_response(status: int, answer: dict[str, Any]) -> web.Response:
    return web.Response(
        status=status,
        body=_encode(answer).encode(),
        content_type="application/json",
        headers=_HEADERS.get(status),
    )
