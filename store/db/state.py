"""Small named texts that expire: the polling offset, a polling conflict, a search to continue."""

from sqlalchemy import Connection, delete, select

from store.db.statements import put_rows
from store.db.tables import state

LEASE = "lease"
POLLING_CONFLICT = "polling conflict"


def get(connection: Connection, name: str, now: float) -> str | None:
    current = select(state.c.value).where(state.c.name == name, state.c.expires_at > now)
    value: str | None = connection.scalar(current)
    return value


def put(connection: Connection, name: str, value: str, now: float, seconds: float) -> None:
    # The lease is kept on the database's clock, not on ours.
    connection.execute(delete(state).where(state.c.expires_at <= now, state.c.name != LEASE))
    put_rows(connection, state, [{"name": name, "value": value, "expires_at": now + seconds}])


def forget(connection: Connection, name: str) -> None:
    connection.execute(delete(state).where(state.c.name == name))
