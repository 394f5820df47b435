"""Small named values that expire: the polling offset, saved searches and the error log."""

import json
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from store.db.statements import put_rows
from store.db.tables import state
from store.rows import Scope

LEASE = "lease"
EXPIRED_UNTIL = "expired until"  # when the last event that retention deleted had arrived
POLLING_CONFLICT = "polling conflict"
_ERROR_LOG = "troubles"
_WRONG_TOKENS = "wrong tokens"
_ERROR_SECONDS = 24 * 3600
_MOST_ERRORS = 20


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


def add_wrong_tokens(connection: Connection, count: int, now: float) -> None:
    """Count requests that were refused for their token. The count ends a day after the last."""
    before, _ = wrong_tokens(connection, now) or (0, now)
    put(connection, _WRONG_TOKENS, json.dumps([before + count, now]), now, _ERROR_SECONDS)


def wrong_tokens(connection: Connection, now: float) -> tuple[int, float] | None:
    """Return that count and the time of the last one, if there is any."""
    saved = get(connection, _WRONG_TOKENS, now)
    return None if saved is None else tuple(json.loads(saved))


class LoggedError(NamedTuple):
    """Something that the bot could not store, read or show, kept for `/status` and `doctor`."""

    text: str  # plain, and perhaps with an agent's words in it
    project: str | None  # None: it is for those who see every project
    at: float


def log_error(connection: Connection, error: LoggedError) -> None:
    others = [one for one in recent_errors(connection, None, error.at) if one[:2] != error[:2]]
    put(
        connection,
        _ERROR_LOG,
        json.dumps([error, *others][:_MOST_ERRORS]),
        error.at,
        _ERROR_SECONDS,
    )


def recent_errors(connection: Connection, scope: Scope, now: float) -> list[LoggedError]:
    """Return the errors of the last day, newest first."""
    errors = (LoggedError(*one) for one in json.loads(get(connection, _ERROR_LOG, now) or "[]"))
    seen = (one for one in errors if scope is None or one.project in scope)
    return [one for one in seen if one.at > now - _ERROR_SECONDS]
