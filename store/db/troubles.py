"""What could not be stored, read or shown in the last day, kept for `/status` and `doctor`."""

import json
from typing import NamedTuple

from sqlalchemy import Connection

from store.db import state
from store.rows import Scope

REPORT = "report_trouble"  # the execution option by which a query reaches `Database.report`

_NAME = "troubles"
_SECONDS = 24 * 3600
_MOST = 20


class Trouble(NamedTuple):
    text: str  # plain, and perhaps with an agent's words in it
    project: str | None  # None: it is for those who see every project
    at: float


def add(connection: Connection, trouble: Trouble) -> None:
    others = [one for one in recent(connection, None, trouble.at) if one[:2] != trouble[:2]]
    state.put(connection, _NAME, json.dumps([trouble, *others][:_MOST]), trouble.at, _SECONDS)


def recent(connection: Connection, scope: Scope, now: float) -> list[Trouble]:
    """Newest first."""
    troubles = (Trouble(*one) for one in json.loads(state.get(connection, _NAME, now) or "[]"))
    seen = (one for one in troubles if scope is None or one.project in scope)
    return [one for one in seen if one.at > now - _SECONDS]
