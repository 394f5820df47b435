"""The rows that hold events' bodies."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import Connection

from domain.calls import Incoming
from domain.runs import Run
from domain.text.names import storable
from store.db import tables
from store.db.statements import put_rows, rows_by_pair
from store.write.messages import Splitting
from store.write.totals import Totals

_LARGE_EVENT = 16 * 1024
_ROW_OVERHEAD = 400  # bytes of an event's rows and index entries, beside its body


class EventRows:
    def __init__(self, connection: Connection, totals: Totals, now: float) -> None:
        self._connection = connection
        self._totals = totals
        self._now = now
        self._rows: list[dict[str, Any]] = []

    def __bool__(self) -> bool:
        return bool(self._rows)

    def add(self, run: Run, incoming: Incoming) -> dict[str, Any]:
        event, body, row_id = incoming.event, incoming.body, self._totals.next_event(run)
        if event.kind == "model_call":
            splitting = Splitting(self._connection, run, row_id)
            body = splitting.split(event) or body
            self._totals.stored_bytes += splitting.stored_bytes
        return self._row(row_id, run, body, storable(event.event_id) or None)

    def append(self, run: Run, body: str, event_id: str | None) -> dict[str, Any]:
        return self._row(self._totals.next_event(run), run, body, event_id)

    def _row(self, row_id: int, run: Run, body: str, event_id: str | None) -> dict[str, Any]:
        size = len(body)
        if not body.isascii():
            try:
                size = len(body.encode())
            except UnicodeEncodeError:
                # Half a surrogate pair becomes its JSON escape, and loads back as it was.
                body = body.encode("utf-8", "backslashreplace").decode()
        size += _ROW_OVERHEAD
        self._totals.stored_bytes += size
        row = {
            "id": row_id,
            "number": None,
            "run": run.number,
            "project": run.project,
            "event_id": event_id,
            "is_alert": False,
            "at": self._now,
            "size": size,
            "body": body,
        }
        self._rows.append(row)
        return row

    def save(self) -> None:
        # A large body goes alone, or statements of every length would each keep some.
        for is_large, rows in groupby(self._rows, lambda row: row["size"] > _LARGE_EVENT):
            for some in ([row] for row in rows) if is_large else [list(rows)]:
                put_rows(self._connection, tables.events, some)


def first_sightings(connection: Connection, batch: Sequence[Incoming]) -> list[bool]:
    keys = [(storable(item.event.project), storable(item.event.event_id)) for item in batch]
    columns = ("project", "event_id")
    stored = rows_by_pair(connection, tables.events, columns, (k for k in keys if k[1]), columns)
    seen = set(stored)
    is_new = []
    for key in keys:
        is_new.append(not key[1] or key not in seen)
        seen.add(key)
    return is_new
