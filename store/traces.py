"""One row for each trace. The translator owns what is in it, and masks it."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    Row,
    Table,
    Text,
    delete,
    func,
    select,
)

from store.db.statements import put_rows
from store.db.tables import metadata

MAX_BYTES: Final = 64 * 1024 * 1024
_ROW_OVERHEAD: Final = 200
_KEYS_A_STATEMENT: Final = 1000

traces = Table(
    "traces",
    metadata,
    Column("key", Text, primary_key=True),
    Column("version", Text),
    Column("due_at", Double),  # none unless a step is waiting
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
    rows = _rows(connection, list(keys), "key", "state", "due_at", "expires_at", "version")
    return {row.key: State(*row) for row in rows}


def save(connection: Connection, known: dict[str, State], changed: Sequence[State]) -> None:
    """Call in the transaction that stores their events. `known` is what `load` gave."""
    keys = [state.key for state in changed]
    stored = {row.key: row.version for row in _rows(connection, keys, "key", "version")}
    if stored != {key: known[key].version for key in keys if key in known}:
        raise Changed
    rows = [vars(state) | {"size": len(state.state) + _ROW_OVERHEAD} for state in changed]
    put_rows(connection, traces, rows)


def due(connection: Connection, now: float) -> list[str]:
    query = select(traces.c.key).where(traces.c.due_at <= now).order_by(traces.c.due_at)
    return list(connection.scalars(query.limit(_KEYS_A_STATEMENT)))


def forget(connection: Connection, key: str) -> None:
    connection.execute(delete(traces).where(traces.c.key == key))


def prune(connection: Connection, now: float) -> None:
    """By age, then by size. A trace with something still to tell stays until it has told it."""
    newer = func.sum(traces.c.size).over(order_by=traces.c.expires_at.desc()).label("newer")
    sizes = select(traces.c.expires_at, newer).subquery()
    full = connection.scalar(select(func.max(sizes.c.expires_at)).where(sizes.c.newer > MAX_BYTES))
    is_old = traces.c.expires_at <= max(now, full or now)
    connection.execute(delete(traces).where(is_old, traces.c.due_at.is_(None)))


def _rows(connection: Connection, keys: list[str], *names: str) -> Iterator[Row[*tuple[Any, ...]]]:
    query = select(*(traces.c[name] for name in names))
    for start in range(0, len(keys), _KEYS_A_STATEMENT):
        some = keys[start : start + _KEYS_A_STATEMENT]
        yield from connection.execute(query.where(traces.c.key.in_(some)))
