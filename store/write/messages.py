"""Store each message of a project once, and each model call as a list of their ids."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from calldebug._event import ABSENT, MAX_BODY_BYTES, Event
from domain.input_deltas import (
    InputDelta,
    inherited,
    lineage,
    list_key,
    shared_length,
    unseen,
    whole_input,
)
from domain.runs import Run
from domain.text import storable
from store.db.statements import pages, put_rows
from store.db.tables import messages, turns
from store.read.turns import lineages, turn_of

_MOST_ITEMS = 20_000  # a longer list is no conversation, and its rows would hold up other writes
_ROW_OVERHEAD = 100

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_LATEST = select(turns).where(turns.c.run == bindparam("run")).limit(1)
_BY_CALL = _LATEST.where(turns.c.call_id == bindparam("key")).order_by(turns.c.event.desc())
_BY_AGENT = _LATEST.where(turns.c.agent == bindparam("key")).order_by(turns.c.event.desc())
_BY_RUN = _LATEST.order_by(turns.c.event.desc())
_IS_LISTED = messages.c.id.in_(bindparam("ids"))
_SIZES = select(messages.c.id, messages.c.size).where(_IS_LISTED)
_IF_SYSTEM = select(messages.c.id).where(
    _IS_LISTED, messages.c.body.regexp_match('"role":"(system|developer)"')
)
_KEEP = (
    update(messages)
    .where(_IS_LISTED, messages.c.last_event < bindparam("until"))
    .values(last_event=bindparam("until"))
)
_NAMES = messages.c.digest, messages.c.id
_KNOWN = select(*_NAMES).where(messages.c.digest.in_(bindparam("digests")))
_ADD = insert(messages).returning(*_NAMES)


class MessageSplitter:
    """Moves one model call's messages out of its event."""

    def __init__(self, connection: Connection, run: Run, event_id: int) -> None:
        self._connection = connection
        self._run = run
        self._event_id = event_id
        self._sizes: dict[int, int] = {}
        self.stored_bytes = 0

    def split(self, event: Event, continued: Run | None) -> str | None:
        """Store its messages and return the rest as JSON, or None if it has no list of them."""
        inputs, frame = _input_parts(event)
        if inputs is None or len(inputs) > _MOST_ITEMS:
            return None
        is_list = isinstance(event.output, list) and len(event.output) <= _MOST_ITEMS
        replies = event.output if is_list else []
        if isinstance(event.output, dict):
            replies = [event.output]
        ids = self._ids_of([*map(_to_json, inputs), *frame, *map(_to_json, replies)])
        own, rest = ids[: len(inputs)], ids[len(inputs) :]
        delta = InputDelta(added=own, news=own, frame=rest[: len(frame)], is_frame_new=bool(frame))
        if replies:
            delta.output = rest[len(frame) :] if is_list else rest[-1]

        agent = f"{storable(event.agent)}\n{storable(event.parent_id)}"
        size = self._size(own)
        if not event.continues or event.continues.get("messages") == 0:
            self._follow(delta, agent, storable(event.call_id))
        else:
            room = MAX_BODY_BYTES - self._size(ids)
            size += self._continue(delta, event.continues, continued or self._run, room)
        layout = {name: value for name, value in vars(delta).items() if value and name != "base"}
        row: dict[str, Any] = {
            "event": self._event_id,
            "run": self._run.number,
            "call_id": storable(event.call_id),
            "agent": agent,
            "base": delta.base,
            "input_size": size,
            "news_size": self._size(delta.news),
            "other_size": self._size(rest),
            "layout": _to_json(layout),
        }
        put_rows(self._connection, turns, [row])
        _keep(self._connection, [*delta.added, *delta.news, *rest], self._event_id)
        self.stored_bytes += _turn_size(row["layout"])
        output = ABSENT if replies else event.output
        return _to_json(replace(event, input=None, output=output, continues=delta.gap).to_wire())

    def _follow(self, delta: InputDelta, agent: str, call_id: str) -> None:
        """Find how much of a repeated history the agent's previous input holds."""
        row = self._latest(_BY_AGENT, self._run, agent) or self._latest(_BY_RUN, self._run, "")
        if row is None:
            return
        known = lineages(self._connection, [row.event])
        before = whole_input(row.event, known)
        kept = shared_length(before, delta.added)
        if row.agent != agent and not len(delta.added) > kept == len(before):
            return  # another agent's conversation, which this one hasn't taken over
        delta.added = delta.added[kept:]
        _build_on(delta, row.event, kept, known, dropped=before[kept:])
        if call_id and call_id == row.call_id and not delta.added and kept == len(before):
            delta.news = known[row.event].news  # an end that repeats its start

    def _continue(self, delta: InputDelta, continues: dict[str, Any], run: Run, room: int) -> int:
        """Build on the call that `continues` names, if it fits. Return the size that is reused."""
        delta.gap = continues
        row = self._latest(_BY_CALL, run, storable(continues["call_id"]))
        if row is None:
            return 0
        known = {row.event: turn_of(row)}
        kept, gap = inherited(known[row.event], continues)
        size, dropped = int(row.input_size), []
        if kept < known[row.event].length or not known[row.event].added or run is not self._run:
            known = lineages(self._connection, [row.event])
            before = whole_input(row.event, known)
            size, dropped = self._size(before[:kept]), before[kept:]
        if size > room:
            return 0
        delta.gap = gap
        _build_on(delta, row.event, kept, known, dropped)
        if run is not self._run and kept:  # a run's first delta shows its system prompt
            delta.news = [*self._connection.scalars(_IF_SYSTEM, {"ids": before[:1]}), *delta.news]
        return size

    def _latest(self, query: Any, run: Run, key: str) -> Row[*tuple[Any, ...]] | None:
        return self._connection.execute(query, {"run": run.number, "key": key}).first()

    def _ids_of(self, texts: list[str]) -> list[int]:
        project = f"{self._run.project}\n".encode()
        # Half a surrogate pair becomes its JSON escape, and loads back as it was.
        bodies = [text.encode("utf-8", "backslashreplace") for text in texts]
        digests = [hashlib.sha256(project + body).hexdigest()[:32] for body in bodies]
        by_digest = dict(zip(digests, bodies, strict=True))
        ids: dict[str, int] = {}
        for page in pages(list(by_digest)):
            ids.update(self._connection.execute(_KNOWN, {"digests": page}).all())
        event = self._event_id
        rows: list[dict[str, Any]] = [
            {"digest": digest, "last_event": event, "size": len(body), "body": body.decode()}
            for digest, body in by_digest.items()
            if digest not in ids
        ]
        if rows:
            ids.update(self._connection.execute(_ADD, rows).all())
            self.stored_bytes += sum(row["size"] + _ROW_OVERHEAD for row in rows)
        self._sizes = {ids[digest]: len(body) for digest, body in by_digest.items()}
        return [ids[digest] for digest in digests]

    def _size(self, ids: list[int]) -> int:
        for page in pages(list(set(ids) - self._sizes.keys())):
            self._sizes.update(self._connection.execute(_SIZES, {"ids": page}).all())
        return sum(self._sizes[one] + 1 for one in ids)


def sizes_by_last_event(connection: Connection, last: int) -> dict[int, int]:
    """Return the bytes of the messages last used by each event, up to this one."""
    query = select(messages.c.last_event, func.sum(messages.c.size + _ROW_OVERHEAD))
    query = query.where(messages.c.last_event <= last).group_by(messages.c.last_event)
    return {event: int(size) for event, size in connection.execute(query)}


def prune(connection: Connection, last: int, damaged: Collection[int]) -> int:
    """Delete what only the events up to `last` need. Returns the bytes freed."""
    later = turns.alias()
    needed_by = select(func.max(later.c.event)).where(later.c.base == turns.c.event)
    expiring = select(turns.c.event, turns.c.layout, needed_by.scalar_subquery().label("until"))
    rows = connection.execute(expiring.where(turns.c.event <= last)).all()
    freed = sum(_turn_size(row.layout) for row in rows)
    # An input that a later one builds on stays, as a plain list.
    held = {row.event: row.until for row in rows if (row.until or 0) > last}
    known = lineages(connection, held) if held else {}
    for event, until in held.items():
        ids = whole_input(event, known)
        layout = _to_json({"added": ids, "gap": known[event].gap})
        flattened = update(turns).values(base=None, layout=layout)
        connection.execute(flattened.where(turns.c.event == event))
        _keep(connection, ids, until)
        freed -= _turn_size(layout)
    for page in pages([row.event for row in rows if row.event not in held]):
        connection.execute(delete(turns).where(turns.c.event.in_(page)))
    unused = delete(messages).where(messages.c.last_event <= last, messages.c.id.not_in(damaged))
    sizes = connection.scalars(unused.returning(messages.c.size))
    return freed + sum(int(size) + _ROW_OVERHEAD for size in sizes)


def _input_parts(event: Event) -> tuple[list[Any] | None, list[str]]:
    """Return its messages and, if they are in a whole request, the JSON on either side."""
    request = event.input
    if isinstance(request, list):
        return request, []
    if (key := list_key(request)) is not None:
        items, place = list(request.items()), list(request).index(key)
        before = _to_json(dict([*items[:place], (key, 0)])).removesuffix("0}")
        after = _to_json(dict(items[place + 1 :]))[1:]
        return request[key], [before, after if after == "}" else f",{after}"]
    if not event.continues:
        return None, []
    return ([] if request is None else [request]), []


def _build_on(
    delta: InputDelta, base: int, kept: int, known: dict[int, InputDelta], dropped: list[int]
) -> None:
    delta.news = unseen(delta.added, dropped)
    delta.dropped = len(unseen(dropped, delta.added))
    delta.is_frame_new = bool(delta.frame) and delta.frame != known[base].frame
    delta.kept = kept
    # The oldest delta that has all of those, or many short conversations would make one long chain.
    delta.base = next((event for event, one in lineage(base, known) if one.kept < kept), None)


def _keep(connection: Connection, ids: list[int], until: int) -> None:
    for page in pages(sorted(set(ids))):
        connection.execute(_KEEP, {"ids": page, "until": until})


def _turn_size(layout: str) -> int:
    return len(layout) + 2 * _ROW_OVERHEAD
