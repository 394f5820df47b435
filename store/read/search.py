"""Scan names and payloads for a text, newest first. An index would slow every write."""

import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select

from store.db.tables import events
from store.read.scoped import Scoped

SCAN_SECONDS = 0.2
_PAGE_EVENTS = 500
_PAGE_BYTES = 1024 * 1024
_CONTEXT = 24
_SEARCHED = ("agent", "model", "run_id", "error", "input", "output", "extra")
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")


@dataclass
class Findings:
    excerpts: dict[int, str] = field(default_factory=dict)  # by call number, newest first
    reached_time: float | None = None
    resume_before: int | None = None  # an event id; None once the oldest event has been read


class Searching(Scoped):
    def search(
        self,
        text: str,
        before: int,
        limit: int,
        clock: Callable[[], float] = time.monotonic,
    ) -> Findings:
        """Look below an event id, or with 0 from the top, for `limit` calls or till time is up."""
        deadline = clock() + SCAN_SECONDS
        needle = text.casefold()
        # The stored JSON spells quotes, backslashes and controls in another way.
        literal = max(re.split(r'["\\:\x00-\x1f]', needle), key=len)
        findings = Findings()
        for row, body in self._newest_first(before):
            if findings.reached_time is not None and (
                len(findings.excerpts) >= limit or clock() >= deadline
            ):
                findings.resume_before = row.id + 1
                break
            findings.reached_time = row.at
            if body is None or row.number in findings.excerpts:
                continue
            may_match = literal in body.casefold() or (not literal.isascii() and "\\u" in body)
            if may_match and (excerpt := _excerpt(json.loads(body), needle)) is not None:
                findings.excerpts[row.number] = excerpt
        return findings

    def _newest_first(self, before: int) -> Iterator[tuple[Any, str | None]]:
        """Every event, so that the caller can watch the time; a body only if it is wanted."""
        heads = select(
            events.c.id,
            events.c.number,
            events.c.project,
            events.c.is_alert,
            events.c.at,
            events.c.size,
        )
        heads = heads.order_by(events.c.id.desc()).limit(_PAGE_EVENTS)
        while rows := self._connection.execute(
            heads.where(events.c.id < before) if before else heads
        ).all():
            page, wanted, size = [], [], 0
            for row in rows:
                if size >= _PAGE_BYTES:
                    break
                page.append(row)
                if (
                    row.number
                    and not row.is_alert
                    and (self._scope is None or row.project in self._scope)
                ):
                    wanted.append(row.id)
                    size += row.size
            query = select(events.c.id, events.c.body).where(events.c.id.in_(wanted))
            bodies = {row.id: row.body for row in self._connection.execute(query)}
            yield from ((row, bodies.get(row.id)) for row in page)
            before = page[-1].id


def _excerpt(event: dict[str, Any], needle: str) -> str | None:
    label = ":".join(filter(None, (event.get("server"), event.get("name"))))
    for text in _texts([label, *(event.get(name) for name in _SEARCHED)]):
        if "\\u" in text and not needle.isascii():  # JSON inside a string, as MCP servers write it
            text = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)
        folded = text.casefold()
        if (place := folded.find(needle)) >= 0:
            shown = text if len(folded) == len(text) else folded
            start, end = max(0, place - _CONTEXT), place + len(needle) + _CONTEXT
            return "…" * (start > 0) + shown[start:end] + "…" * (end < len(shown))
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
