"""Scan names and payloads for a text. An index would slow every write."""

import heapq
import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Select, select

from calldebug._event import ABSENT, Event
from domain.calls import joined
from domain.conversation import Turn, read_turn
from store.db.tables import events
from store.read.events import EventQueries
from store.read.runs import CallQueries
from store.read.scoped import ScopedConnection
from store.read.steps import StepQueries

SCAN_SECONDS = 5.0
RUN_SCAN_SECONDS = 2.0
_PAGE_EVENTS = 500
_PAGE_STEPS = 100
_PAGE_BYTES = 1024 * 1024
_CONTEXT = 24
_MODEL_CALL = re.compile(r'\{"kind": ?"model_call"')
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_PLACE_BY_ROLE = {
    "system": "in the system prompt", "user": "told by the user", "tool": "told by a tool",
    "assistant": "in the model's history",
}  # fmt: skip
MODEL_OUTPUT_PLACES = "in the model's reasoning", "said by the model", "written by the model"


@dataclass
class Findings:
    """The matches by call number, in the order found."""

    excerpts: dict[int, str] = field(default_factory=dict)
    places: dict[int, str] = field(default_factory=dict)  # such as `output` or `told by the user`
    reached_time: float | None = None
    resume: int | None = None  # where the next scan goes on; None once all has been read

    def look_in(self, number: int, event: Event, needle: str, echoes: Sequence[str] = ()) -> None:
        """Record the event's first match, skipping model messages whose role is in `echoes`."""
        for place, value in _parts(event, echoes):
            if (excerpt := _excerpt(value, needle)) is not None:
                self.excerpts[number], self.places[number] = excerpt, place
                return


class Search:
    """Searches without regard to letter case. A scan ends at `limit` matches or on a timeout."""

    def __init__(self, db: ScopedConnection, events: EventQueries, steps: StepQueries) -> None:
        self._db = db
        self._events = events
        self._steps = steps

    def everywhere(
        self,
        text: str,
        before: int,
        limit: int,
        clock: Callable[[], float] = time.monotonic,
    ) -> Findings:
        """Search newest first, below the event id `before` unless that is 0."""
        deadline = clock() + SCAN_SECONDS
        needle = text.casefold()
        # The stored JSON spells quotes, backslashes and controls in another way.
        literal = max(re.split(r'["\\:\x00-\x1f]', needle), key=len)
        findings = Findings()
        for row, body in self._newest_first(before):
            if findings.reached_time is not None and (
                len(findings.excerpts) >= limit or clock() >= deadline
            ):
                findings.resume = row.id + 1
                break
            findings.reached_time = row.at
            if body is None or row.number in findings.excerpts:
                continue
            if isinstance(body, Event):
                findings.look_in(row.number, body, needle)
            elif literal in body.casefold() or (not literal.isascii() and "\\u" in body):
                findings.look_in(row.number, Event(**json.loads(body)), needle)
        return findings

    def in_run(
        self,
        text: str,
        run: int,
        after: int,
        limit: int,
        clock: Callable[[], float] = time.monotonic,
    ) -> Findings:
        """Search a run's steps in order, after the step `after` unless that is 0.

        So the first match is where the text first appeared.
        """
        deadline, needle, findings = clock() + RUN_SCAN_SECONDS, text.casefold(), Findings()
        last = CallQueries(self._db).find(after)
        for event in self._events.of_call(run)[:1] if last is None else []:
            findings.look_in(run, replace(event, output=ABSENT, error=None), needle)
        while page := self._steps.adjacent(run, last, _PAGE_STEPS, back=False):
            by_number = {call.number: call for call in page}
            for number, parts in self._events.of_calls(list(by_number), history=False):
                if findings.resume and (len(findings.excerpts) >= limit or clock() >= deadline):
                    return findings
                findings.resume = number
                echoes = []
                if after or findings.excerpts:
                    follows_call = last and last.kind != "model_call"
                    echoes = ["assistant", "tool"] if follows_call else ["assistant"]
                if (last := by_number[number]).kind != "alert":
                    findings.look_in(number, joined(parts), needle, echoes)
            last = page[-1]
        findings.resume = None
        if run not in findings.excerpts and (parts := self._events.of_call(run)):
            findings.look_in(run, replace(parts[-1], input=None), needle)
        return findings

    def _newest_first(self, before: int) -> Iterator[tuple[Any, str | Event | None]]:
        """Yield events as JSON text. A model call comes decoded, with its messages."""
        heads = select(events.c.id, events.c.number, events.c.is_alert, events.c.at, events.c.size)
        queries = [heads]
        if self._db.scope is not None:
            queries = [heads.where(events.c.project == project) for project in self._db.scope]
        each = (self._heads(query, before) for query in queries)
        rows = heapq.merge(*each, key=lambda row: -row.id)
        while page := _page_of(rows):
            wanted = [row.id for row in page if row.number and not row.is_alert]
            bodies = self._events.raw_by_id(wanted)
            turns = (row.number for row in page if _MODEL_CALL.match(bodies.get(row.id, "")))
            # Taken one by one, so that the caller can watch the time.
            decoded = self._events.of_calls(list(dict.fromkeys(turns)), history=False)
            number, parts = next(decoded, (0, []))
            for row in page:
                if row.number == number:
                    yield row, joined(parts)
                    number, parts = next(decoded, (0, []))
                else:
                    yield row, bodies.get(row.id)

    def _heads(self, query: Select[*tuple[Any, ...]], before: int) -> Iterator[Any]:
        query = query.order_by(events.c.id.desc()).limit(_PAGE_EVENTS)
        while rows := self._db.connection.execute(
            query.where(events.c.id < before) if before else query
        ).all():
            yield from rows
            before = rows[-1].id


def _page_of(rows: Iterator[Any]) -> list[Any]:
    page, size = [], 0
    for row in rows:
        page.append(row)
        size += row.size
        if size >= _PAGE_BYTES or len(page) == _PAGE_EVENTS:
            break
    return page


def _parts(event: Event, echoes: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Yield an event's searchable parts in chronological order."""
    yield "name", [event.label, event.agent, event.model, event.run_id]
    turn = read_turn(event) if event.kind == "model_call" else Turn(None, None)
    for message in turn.input or []:
        if message.role not in echoes:
            asked = [call.arguments for call in message.tool_calls]
            yield _PLACE_BY_ROLE[message.role], [message.content, asked]
    written = [call.arguments for call in turn.tool_calls]
    yield from zip(MODEL_OUTPUT_PLACES, (turn.reasoning, turn.said, written), strict=True)
    if not (turn.input and echoes):
        yield "input", event.input
    yield "error", event.error
    yield "output", None if event.output is ABSENT else event.output
    yield "extra", event.extra


def _excerpt(value: Any, needle: str) -> str | None:
    for text in _texts([value]):
        if "\\u" in text and not needle.isascii():  # JSON inside a string, as MCP servers write it
            text = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)
        folded = text.casefold()
        if (place := folded.find(needle)) >= 0:
            shown = text if len(folded) == len(text) else folded
            start, end = max(0, place - _CONTEXT), place + len(needle) + _CONTEXT
            excerpt = f"…{shown[start:end]}" if start > 0 else shown[:end]
            return f"{excerpt}…" if end < len(shown) else excerpt
    return None


def _texts(values: list[Any]) -> Iterator[str]:
    waiting = values[::-1]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            yield from value
            waiting.extend(reversed(value.values()))
        elif isinstance(value, list):
            waiting.extend(reversed(value))
        elif value is not None:
            yield str(value)
