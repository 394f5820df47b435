"""From a POST to what it stores. Whatever goes wrong on the way raises a `Refusal`."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any, Final

from aiohttp import hdrs, web
from sqlalchemy import Connection

from calldebug._event import DEFAULT_PROJECT, MAX_BATCH_EVENTS, parse_event
from calldebug._masking.masker import Masker
from handlers.translators.hooks.payloads import translate_hook
from handlers.translators.otlp import receiver
from handlers.translators.otlp.limits import CURE, MAX_TRACES_BYTES, OtlpError
from handlers.webhook.admission import Admission, Capacity
from handlers.webhook.batches import Batch, prepare_batch
from handlers.webhook.bodies import decode_values, too_deep
from handlers.webhook.refusals import Refusal
from store.db.database import StoreUnavailable
from store.write.intake import Intake
from store.write.signs import note_alive

log = logging.getLogger(__name__)

_SWITCHES: Final = {
    **dict.fromkeys(("", "1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}


class Reception:
    def __init__(
        self, intake: Intake, masker: Masker, tally: Callable[[Batch], None], model_content: bool
    ) -> None:
        self._intake = intake
        self._masker = masker
        self._tally = tally
        self._model_content = model_content
        self._capacity = Capacity()
        self._receiver = receiver.Receiver(
            intake.database, masker, intake.clock, self._commit_spans, model_content=model_content
        )

    async def lifetime(self, app: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(self._receiver.run())
        yield
        task.cancel()
        await asyncio.wait([task])
        self._capacity.threads.shutdown(wait=False, cancel_futures=True)

    async def take_events(self, request: web.Request, tool: str | None = None) -> Batch:
        """The body holds events, or else the payloads of that tool's hooks."""
        options = _options(request)
        with Admission(self._capacity) as admission:
            data = await admission.read(request)
            await admission.wait_for_room(data)
            batch = await admission.run(partial(self._read_batch, request, data, tool, options))
            del data  # a large body need not wait for the disk too
            return await self._store(batch)

    async def take_spans(self, request: web.Request, *, is_json: bool) -> Batch:
        options = _options(request)
        read = partial(self._receiver.read, is_json=is_json, project=options.get("project"))
        try:
            with _storing(), Admission(self._capacity, MAX_TRACES_BYTES, CURE) as admission:
                traces = await admission.run(partial(read, await admission.read(request)))
                for step in (step for steps in traces.values() for step in steps):
                    step.event.late = options.get("late", False)
                return await self._receiver.take(
                    traces, options.get("deliver", True), admission.run
                )
        except Refusal as refusal:
            if refusal.status == 413:
                notice = receiver.refusal_event(str(refusal), self._intake.clock())
                await self._store(self._prepare([notice], options))
            raise

    async def take_signs(self, request: web.Request) -> None:
        project = _options(request).get("project", DEFAULT_PROJECT)
        with _storing(), Admission(self._capacity) as admission:
            data = await admission.read(request)
            await admission.wait_for_room(data)
            runs = await admission.run(lambda: _living(_json_values(request, data), project))
            await self._intake.database.write(note_alive, runs, self._intake.clock())

    def _read_batch(
        self, request: web.Request, data: bytes, tool: str | None, options: dict[str, Any]
    ) -> Batch:
        try:
            values = _json_values(request, data)
            values = _hook_events(tool, values) if tool else values
        except Refusal:
            raise
        except RecursionError:
            raise too_deep() from None
        except Exception:
            # Not a 5xx, or the sender would try the same body for ever.
            log.exception("A body could not be translated")
            message = "a fault in the bot kept it from reading this body: see the bot's log"
            raise Refusal("unreadable", message) from None
        return self._prepare(values, options)

    def _prepare(self, values: list[Any], options: dict[str, Any]) -> Batch:
        now, content = self._intake.clock(), self._model_content
        return prepare_batch(values, self._masker, now=now, model_content=content, **options)

    async def _store(self, batch: Batch) -> Batch:
        if batch.events:
            with _storing():
                batch.new = await self._intake.add(batch.events, batch.reject_unstored)
        self._tally(batch)
        return batch

    async def _commit_spans(
        self,
        values: list[Any],
        deliver: bool,
        save: Callable[[Connection], None],
        run: receiver.Runner,
    ) -> Batch:
        batch = await run(partial(self._prepare, values, {"deliver": deliver}))
        batch.new = await self._intake.add_with(batch.events, save, batch.reject_unstored)
        self._tally(batch)
        return batch


@contextlib.contextmanager
def _storing() -> Iterator[None]:
    try:
        yield
        return
    except Refusal:
        raise
    except OtlpError as error:
        raise Refusal(error.code, str(error)) from None
    except StoreUnavailable as error:
        cause = str(error)
    except Exception:
        log.exception("Events could not be stored")
        cause = "see the bot's log"
    raise Refusal("store_unavailable", f"nothing can be stored now ({cause}): send this again")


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
