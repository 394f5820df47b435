"""Store the state of OpenTelemetry traces that are still arriving, one row for each."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Final

from sqlalchemy import BigInteger, Column, Connection, Double, Table, Text, delete, func, select

from store.db.statements import put_rows, rows_by_key
from store.db.tables import metadata

MAX_BYTES: Final = 64 * 1024 * 1024
_ROW_OVERHEAD: Final = 200
_MOST_DUE: Final = 1000

traces = Table(
    "traces",
    metadata,
    Column("key", Text, primary_key=True),
    Column("version", Text),
    Column("due_at", Double),  # none unless an operation is waiting
    Column("expires_at", Double),
    Column("size", BigInteger),
    Column("state", Text),
)


class Changed(Exception):
    """Another replica has stored one of the traces since it was loaded."""


@dataclass
class State:
    key: str
    state: str
    due_at: float | None
    expires_at: float
    version: str = field(default_factory=lambda: uuid.uuid4().hex)


def load(connection: Connection, keys: Collection[str]) -> dict[str, State]:
    return {
        row.key: State(row.key, row.state, row.due_at, row.expires_at, row.version)
        for row in rows_by_key(connection, traces, keys)
    }


def save(connection: Connection, known: dict[str, State], changed: Sequence[State]) -> None:
    """Call in the transaction that stores their events. `known` is what `load` gave."""
    keys = [state.key for state in changed]
    stored = dict(rows_by_key(connection, traces, keys, ("key", "version")))
    if stored != {key: known[key].version for key in keys if key in known}:
        raise Changed
    rows = [vars(state) | {"size": len(state.state) + _ROW_OVERHEAD} for state in changed]
    put_rows(connection, traces, rows)


def due(connection: Connection, now: float) -> list[str]:
    query = select(traces.c.key).where(traces.c.due_at <= now).order_by(traces.c.due_at)
    return list(connection.scalars(query.limit(_MOST_DUE)))


def forget(connection: Connection, key: str) -> None:
    connection.execute(delete(traces).where(traces.c.key == key))


def prune(connection: Connection, now: float) -> None:
    """Delete by age, then by size. A trace with waiting operations is kept."""
    newer = func.sum(traces.c.size).over(order_by=traces.c.expires_at.desc()).label("newer")
    sizes = select(traces.c.expires_at, newer).subquery()
    full = connection.scalar(select(func.max(sizes.c.expires_at)).where(sizes.c.newer > MAX_BYTES))
    is_old = traces.c.expires_at <= max(now, full or now)
    connection.execute(delete(traces).where(is_old, traces.c.due_at.is_(None)))
