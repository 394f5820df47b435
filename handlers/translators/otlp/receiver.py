"""Add a request's spans to their traces, and store the traces together with their events."""

import asyncio
import contextlib
import hashlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from functools import partial
from typing import Final, Generic, TypeVar

from sqlalchemy import Connection

from calldebug._event import ABSENT
from calldebug._masking.masker import Masker
from handlers.translators.otlp.assembler import Wire
from handlers.translators.otlp.operation import Operation
from handlers.translators.otlp.trace import Trace
from store import traces as states
from store.db.database import Database, StoreUnavailable

log = logging.getLogger(__name__)

_KEEP_SECONDS: Final = 24 * 3600
_KEEP_OTHERS_SECONDS: Final = 600  # for a trace that has shown no sign of an agent
_ATTEMPTS: Final = 20
_ROUND_SECONDS: Final = 1
_PRUNE_SECONDS: Final = 30

_Stored = TypeVar("_Stored")
Operations = dict[tuple[str, str], list[Operation]]


# Stores events, to be delivered or not, and makes a change in the same transaction.
Commit = Callable[[list[Wire], bool, Callable[[Connection], None]], Awaitable[_Stored]]


class Receiver(Generic[_Stored]):
    def __init__(
        self,
        database: Database,
        masker: Masker,
        clock: Callable[[], float],
        commit: Commit[_Stored],
        *,
        model_content: bool,
    ) -> None:
        self._database = database
        self._masker = masker
        self._clock = clock
        self._commit = commit
        self._model_content = model_content
        self._busy: set[str] = set()
        self._freed = asyncio.Condition()
        self._pruned_at = clock()

    def read(self, body: bytes, *, is_json: bool, project: str | None) -> Operations:
        # Protobuf is slow to import, and most bots never see a span.
        from handlers.translators.otlp.reading import read_operations

        traces = read_operations(body, is_json=is_json, project=project, masker=self._masker)
        for op in (op for ops in traces.values() for op in ops):
            if op.role == "model" and not self._model_content:
                op.event.input, op.event.output = None, ABSENT
                op.event.extra.pop("other_replies", None)
        return traces

    async def store(self, traces: Operations, deliver: bool) -> _Stored:
        """Add the spans to their traces, and return the result of the commit."""
        by_key = {hashlib.sha256(ascii(name).encode()).hexdigest()[:32]: name for name in traces}

        def add_spans(key: str, state: str | None) -> Trace:
            project, trace_id = by_key[key]
            trace = Trace.load(state) if state else Trace(project, trace_id, trace_id)
            trace.project, trace.deliver = project, deliver
            trace.add(traces[project, trace_id], self._clock())
            return trace

        return await self._advance(by_key, add_spans)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_ROUND_SECONDS)
            try:
                await self.tick()
            except StoreUnavailable:
                pass
            except Exception:
                log.exception("Traces could not be looked after")

    async def tick(self) -> None:
        """Emit the operations that have waited too long, whichever replica received them."""
        now = self._clock()
        if abs(now - self._pruned_at) >= _PRUNE_SECONDS:
            self._pruned_at = now
            await self._database.write(states.prune, now)
        for key in await self._database.read(states.due, now):
            try:
                await self._advance([key], _load_stored)
            except StoreUnavailable:
                raise
            except Exception:  # it would fail again, and hold up the others
                log.exception("Spans that were waiting could not be read, and are dropped")
                await self._database.write(states.forget, key)

    async def _advance(
        self, keys: Collection[str], load: Callable[[str, str | None], Trace | None]
    ) -> _Stored:
        """Assemble outside the write lock, and retry if another replica stored the trace first."""
        async with self._locked(keys):
            for _ in range(_ATTEMPTS):
                known = await self._database.read(states.load, keys)
                events, rows, deliver = await asyncio.to_thread(self._assemble, keys, known, load)
                with contextlib.suppress(states.Changed):
                    save = partial(states.save, known=known, changed=rows)
                    return await self._commit(events, deliver, save)
        raise StoreUnavailable("other replicas keep changing the same trace")

    def _assemble(
        self,
        keys: Collection[str],
        known: dict[str, states.State],
        load: Callable[[str, str | None], Trace | None],
    ) -> tuple[list[Wire], list[states.State], bool]:
        events, rows, deliver, now = [], [], True, self._clock()
        for key in keys:
            if trace := load(key, known[key].state if key in known else None):
                ready, state = trace.advance(now, self._masker)
                has_agent_spans = any(op.role for op in trace.ops.values())
                expires_at = now + (_KEEP_SECONDS if has_agent_spans else _KEEP_OTHERS_SECONDS)
                rows.append(states.State(key, state, trace.due_at, expires_at))
                events += ready
                deliver = trace.deliver
        return events, rows, deliver

    @contextlib.asynccontextmanager
    async def _locked(self, keys: Collection[str]) -> AsyncIterator[None]:
        """Make this replica's requests for one trace take turns."""
        async with self._freed:
            await self._freed.wait_for(lambda: self._busy.isdisjoint(keys))
            self._busy.update(keys)
        try:
            yield
        finally:
            self._busy.difference_update(keys)
            async with self._freed:
                self._freed.notify_all()


def _load_stored(key: str, state: str | None) -> Trace | None:
    return Trace.load(state) if state else None


def refusal_event(reason: str, now: float) -> Wire:
    """Report a refused batch, once an hour. An exporter only logs it, and doesn't retry."""
    return {
        "kind": "run",
        "name": "OpenTelemetry",
        "event_id": f"otlp:refused:{now // 3600:.0f}",
        "error": f"A batch of spans was refused and is lost, with any digest in it: {reason}",
    }
