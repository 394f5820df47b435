"""The tokens that may each write to one project. Only their hashes are stored."""

import hashlib
import secrets
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from store.db.tables import project_tokens


class Token(NamedTuple):
    token_hash: str
    project: str
    created_at: float


def add(connection: Connection, project: str, now: float) -> str:
    """Return a new token, in the form that `project_key` reads. Earlier ones keep working."""
    token = f"cdp_{hash_of(project)[:8]}_{secrets.token_hex(24)}"
    connection.execute(insert(project_tokens), Token(hash_of(token), project, now)._asdict())
    return token


def listed(connection: Connection) -> list[Token]:
    query = select(project_tokens).order_by(project_tokens.c.project, project_tokens.c.created_at)
    return [Token(*row) for row in connection.execute(query)]


def revoke(connection: Connection, project: str) -> int:
    """Delete a project's tokens, and return how many there were."""
    query = delete(project_tokens).where(project_tokens.c.project == project)
    return connection.execute(query).rowcount


def hash_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
