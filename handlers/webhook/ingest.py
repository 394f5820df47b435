"""Read a POST, translate it to events and store them. Every failure raises a `Refusal`."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any, Final, TypeVar

from aiohttp import hdrs, web
from pydantic import TypeAdapter
from sqlalchemy import Connection

from calldebug._event import DEFAULT_PROJECT, MAX_BATCH_EVENTS, parse_event
from calldebug._masking.masker import Masker
from handlers.translators.command_exit import Exit, exit_events
from handlers.translators.otlp import receiver
from handlers.translators.otlp.limits import MAX_TRACES_BYTES, SMALLER_BATCHES, OtlpError
from handlers.webhook.batches import Batch, prepare_batch
from handlers.webhook.bodies import SMALL_BYTES, RequestLimiter, decode_values
from handlers.webhook.refusals import Refusal, too_deep
from store.db.database import StoreUnavailable
from store.read.reader import Reader
from store.write.batch_writer import BatchWriter
from store.write.monitoring import record_heartbeats

log = logging.getLogger(__name__)

Translator = Callable[[Any], list[dict[str, Any]]]
"""Turns one JSON value of a body into any number of events."""

_SWITCHES: Final = {
    **dict.fromkeys(("", "1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}
_EXIT: Final = TypeAdapter(Exit)
_Result = TypeVar("_Result")


class IngestService:
    """Each method's `own` is the project that the request's token is limited to, if any."""

    def __init__(
        self,
        writer: BatchWriter,
        masker: Masker,
        on_stored: Callable[[Batch], None],
        model_content: bool,
    ) -> None:
        self._writer = writer
        self._masker = masker
        self._on_stored = on_stored
        self._model_content = model_content
        self._limiter = RequestLimiter()
        self._receiver = receiver.Receiver(
            writer.database, masker, writer.clock, self._commit_spans, model_content=model_content
        )

    async def lifetime(self, app: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(self._receiver.run())
        yield
        task.cancel()
        await asyncio.wait([task])

    async def store_events(
        self, request: web.Request, own: str | None, translate: Translator
    ) -> Batch:
        """Store the events that `translate` makes of the body's JSON values."""
        options = _options(request, own)

        def read(body: bytes) -> Batch:
            with _refusing_unreadable():
                values = _translated(_json_values(request, body), translate)
            if own:
                values = [_in_project(value, own) for value in values]
            return self._prepare(values, options)

        async with self._limiter.read(request) as body:
            return await self._store(await _in_thread_if_large(read, body))

    async def store_spans(self, request: web.Request, own: str | None, *, is_json: bool) -> Batch:
        options = _options(request, own)
        read = partial(self._receiver.read, is_json=is_json, project=options.get("project"))
        try:
            async with self._limiter.read(request, MAX_TRACES_BYTES, SMALLER_BATCHES) as body:
                with _refusing_unreadable():
                    traces = await _in_thread_if_large(read, body)
                for op in (op for ops in traces.values() for op in ops):
                    op.event.late = options.get("late", False)
                    op.event.release = op.event.release or options.get("release")
                with _refusing_unstored():
                    return await self._receiver.store(traces, options.get("deliver", True))
        except Refusal as refusal:
            if refusal.status == 413:
                notice = receiver.refusal_event(str(refusal), self._writer.clock())
                await self._store(self._prepare([notice], options))
            raise

    async def store_heartbeats(self, request: web.Request, own: str | None) -> list[int]:
        """Return the places, in the body's list, of the runs that are to stop."""
        project = _options(request, own).get("project", DEFAULT_PROJECT)

        def read(body: bytes) -> tuple[list[tuple[str, str]], bool]:
            return _heartbeat_runs(_json_values(request, body), project)

        async with self._limiter.read(request) as body:
            runs, can_stop = await _in_thread_if_large(read, body)
            now = self._writer.clock()
            if own and runs:  # another project's are blanked, so that its own don't seem lost
                allowed = own, DEFAULT_PROJECT
                if not any(named in allowed for named, _ in runs):
                    raise _wrong_project(own)
                runs = [(own, run_id if named in allowed else "") for named, run_id in runs]
            with _refusing_unstored():
                return await self._writer.database.write(record_heartbeats, runs, now, can_stop)

    async def store_exit(self, request: web.Request, own: str | None) -> bool:
        """Report a command's exit. Returns whether any event has arrived since it started."""
        async with self._limiter.read(request, SMALL_BYTES) as body:
            try:
                ended = _EXIT.validate_python(*_json_values(request, body))
            except (TypeError, ValueError):
                raise Refusal("unreadable", "only `calldebug-bot run` posts here") from None

        def read(connection: Connection) -> tuple[list[Any], bool]:
            reader = Reader(connection, frozenset([own]) if own else None)
            return exit_events(reader, ended, self._writer.clock())

        with _refusing_unstored():
            digests, has_events = await self._writer.database.read(read)
        values = [_in_project(digest, own) for digest in digests] if own else digests
        await self._store(self._prepare(values, _options(request, own)))
        return has_events

    def _prepare(self, values: list[Any], options: dict[str, Any]) -> Batch:
        now, content = self._writer.clock(), self._model_content
        return prepare_batch(values, self._masker, now=now, model_content=content, **options)

    async def _store(self, batch: Batch) -> Batch:
        if batch.events:
            with _refusing_unstored():
                batch.new = await self._writer.add(batch.events, batch.reject_unstored)
        self._on_stored(batch)
        return batch

    async def _commit_spans(
        self, values: list[Any], deliver: bool, save: Callable[[Connection], None]
    ) -> Batch:
        batch = await asyncio.to_thread(self._prepare, values, {"deliver": deliver})
        batch.new = await self._writer.add_with(batch.events, save, batch.reject_unstored)
        self._on_stored(batch)
        return batch


async def _in_thread_if_large(read: Callable[[bytes], _Result], body: bytes) -> _Result:
    """For a small body, a thread would cost more than the pause that it saves."""
    return read(body) if len(body) <= SMALL_BYTES else await asyncio.to_thread(read, body)


@contextlib.contextmanager
def _refusing_unreadable() -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except OtlpError as error:
        raise Refusal(error.code, str(error)) from None
    except RecursionError:
        raise too_deep() from None
    except Exception:
        # Not a 5xx, or the sender would try the same body for ever.
        log.exception("A body could not be translated")
        message = "an internal error occurred while reading this body: see the bot's log"
        raise Refusal("unreadable", message) from None


@contextlib.contextmanager
def _refusing_unstored() -> Iterator[None]:
    try:
        yield
        return
    except StoreUnavailable as error:
        cause = str(error)
    except Exception:
        log.exception("Events could not be stored")
        cause = "see the bot's log"
    raise Refusal("store_unavailable", f"nothing can be stored now ({cause}): send this again")


def _options(request: web.Request, own: str | None) -> dict[str, Any]:
    """Read the query as arguments of `prepare_batch`."""
    options: dict[str, Any] = {"project": own} if own else {}
    if "?" not in request.raw_path:
        return options
    options |= {name: text for name in ("project", "release") if (text := request.query.get(name))}
    if own:
        if options["project"] not in (own, DEFAULT_PROJECT):
            raise _wrong_project(own)
        options["project"] = own
    for name in request.query.keys() & {"deliver", "late"}:
        options[name] = _SWITCHES.get(request.query[name].lower())
        if options[name] is None:
            raise Refusal("unreadable", f"?{name}= is not valid: use 0 or 1")
    return options


def _in_project(value: Any, own: str) -> Any:
    """Put an event in the token's project, or return a refusal if it names another."""
    if not isinstance(value, dict):
        return value
    is_allowed = str(value.get("project") or own) in (own, DEFAULT_PROJECT)
    return value | {"project": own} if is_allowed else _wrong_project(own)


def _wrong_project(own: str) -> Refusal:
    return Refusal("wrong_project", f"this token writes only to {own}: name that project, or none")


def _json_values(request: web.Request, body: bytes) -> list[Any]:
    has_charset = "charset" in request.headers.get(hdrs.CONTENT_TYPE, "").lower()
    return decode_values(body, request.charset if has_charset else None)


def _translated(values: list[Any], translate: Translator) -> list[Any]:
    events: list[Any] = []
    for value in values:
        events += [value] if isinstance(value, Refusal) else translate(value)
    return events


def _heartbeat_runs(values: list[Any], project: str) -> tuple[list[tuple[str, str]], bool]:
    """Return each run's project and id, read as an event's would be, and whether they can stop."""
    try:
        [runs] = (value["runs"] for value in values)
        if isinstance(runs, list) and len(runs) <= MAX_BATCH_EVENTS:
            named = [parse_event({**run, "kind": "run"}, now=0, project=project) for run in runs]
            return [(run.project, run.run_id or "") for run in named], values[0].get(
                "can_stop"
            ) is True
    except (TypeError, KeyError, ValueError):
        pass
    shape = '{"runs": [{"project": P, "run_id": R}]}'
    raise Refusal("unreadable", f"a heartbeat must be {shape}, with up to {MAX_BATCH_EVENTS} runs")
