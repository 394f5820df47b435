"""Put a model call's messages back into its event."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, select

from domain.input_deltas import InputDelta, whole_input
from store.db.statements import pages
from store.db.tables import messages, turns

_LAYOUTS = select(turns.c.event, turns.c.base, turns.c.layout)
_WANTED = _LAYOUTS.where(turns.c.event.in_(bindparam("events"))).cte("lineage", recursive=True)
# A subquery, so that no planner joins by reading every turn at each step back.
_BASE = select(turns.c.base).where(turns.c.event == _WANTED.c.base).scalar_subquery()
_BASE_LAYOUT = select(turns.c.layout).where(turns.c.event == _WANTED.c.base).scalar_subquery()
_LINEAGES = select(
    _WANTED.union(select(_WANTED.c.base, _BASE, _BASE_LAYOUT).where(_WANTED.c.base.is_not(None)))
)
_TEXTS = select(messages.c.id, messages.c.body).where(messages.c.id.in_(bindparam("ids")))


def turn_of(row: Any) -> InputDelta:
    return InputDelta(row.base, **json.loads(row.layout))


def lineages(connection: Connection, events: Collection[int]) -> dict[int, InputDelta]:
    """Return these events' turns, and all the earlier turns that they build on."""
    rows = connection.execute(_LINEAGES, {"events": list(events)})
    return {row.event: turn_of(row) for row in rows}


def whole_bodies(
    connection: Connection, rows: Sequence[Any], *, history: bool
) -> Iterator[tuple[Any, str]]:
    """Yield each row with its event's whole JSON, unless it expires while it is read."""
    known = {row.id: turn_of(row) for row in rows if row.layout}
    if history and known:
        known = lineages(connection, known)
    inputs = {
        row.id: whole_input(row.id, known) if history else known[row.id].news
        for row in rows
        if row.id in known
    }
    ids = set().union(*(inputs[one] + known[one].frame + known[one].outputs for one in inputs))
    texts = {
        message.id: message.body
        for page in pages(sorted(ids))
        for message in connection.execute(_TEXTS, {"ids": page})
    }
    for row in rows:
        try:
            body = row.body
            if row.layout:
                body = _filled(body, known[row.id], inputs[row.id], texts, history)
        except KeyError:
            continue
        yield row, body


def _filled(
    body: str, turn: InputDelta, said: list[int], texts: dict[int, str], history: bool
) -> str:
    def listed(ids: list[int]) -> str:
        return f"[{','.join([texts[one] for one in ids])}]"

    is_framed = turn.frame and (history or turn.is_frame_new)
    before, after = (texts[one] for one in turn.frame) if is_framed else ("", "")
    body = f'{body[:-1]},"input":{before}{listed(said)}{after}'
    if turn.output is not None:
        output = texts[turn.output] if isinstance(turn.output, int) else listed(turn.output)
        body += f',"output":{output}'
    return body + "}"
