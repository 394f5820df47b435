"""The people who may subscribe chats, and the one-time codes that let them in."""

import hashlib
import json
import logging
import secrets
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from domain.text import storable
from store.chats import destinations, states
from store.chats.destinations import ALL_PROJECTS
from store.db import state
from store.db.statements import is_at, put_rows
from store.db.tables import invites, members, subscriptions
from store.rows import Address, Scope

log = logging.getLogger(__name__)

_SUSPENDED = "suspended subscriptions"
_OWNERS_CHATS = "owners' chats"
_KEEP_SECONDS = 100 * 365 * 86400


@dataclass
class Member:
    user: int
    name: str = ""
    is_owner: bool = False
    projects: set[str] = field(default_factory=set)  # may hold ALL_PROJECTS

    @property
    def scope(self) -> Scope:
        return None if self.is_owner or ALL_PROJECTS in self.projects else frozenset(self.projects)


@dataclass(frozen=True)
class Invite:
    code_hash: str
    project: str
    makes_owner: bool
    created_by: int | None
    expires_at: float


def everyone(connection: Connection, user: int | None = None) -> list[Member]:
    """Return those who joined by a link, oldest first. ALLOWED_USERS is not stored here."""
    query = select(members).where(~members.c.is_suspended)
    if user is not None:
        query = query.where(members.c.user_id == user)
    found: dict[int, Member] = {}
    for row in connection.execute(query.order_by(members.c.added_at, members.c.user_id)):
        member = found.setdefault(row.user_id, Member(row.user_id, row.name))
        member.is_owner |= row.is_owner
        member.projects.add(row.project)
    return list(found.values())


def find(connection: Connection, user: int) -> Member | None:
    return next(iter(everyone(connection, user)), None)


def revoke(connection: Connection, user: int) -> int:
    """Remove a member with their open invites and subscriptions, and count the subscriptions."""
    connection.execute(delete(members).where(members.c.user_id == user))
    connection.execute(delete(invites).where(invites.c.created_by == user))
    added = connection.execute(select(subscriptions).where(subscriptions.c.added_by == user)).all()
    for row in added:
        destinations.unsubscribe(connection, Address(row.chat, row.thread), row.project)
    return len(added)


def apply_owners(connection: Connection, owners: frozenset[int], now: float) -> None:
    """End the subscriptions and invites of those who are owners no more, and their guests' access.

    Access returns if the owner does, so that a start with wrong settings loses none.
    """
    all_owners = [*owners, *(one.user for one in everyone(connection) if one.is_owner)]
    connection.execute(
        update(members).values(is_suspended=_is_gone(members.c.invited_by, all_owners))
    )
    connection.execute(delete(invites).where(_is_gone(invites.c.created_by, all_owners)))
    scopes = {member.user: member.scope for member in everyone(connection)} | dict.fromkeys(owners)

    def may_read(user: int, project: str) -> bool:
        scope = scopes.get(user, frozenset())
        return scope is None or project in scope

    suspended = []
    for chat, thread, project, user in json.loads(state.get(connection, _SUSPENDED, now) or "[]"):
        if may_read(user, project):
            address = Address(states.current_id(connection, chat), thread)
            destinations.subscribe(connection, address, project, user)
        else:
            suspended.append([chat, thread, project, user])
    for chat, thread, project, user in connection.execute(select(subscriptions)).all():
        if user is not None and not may_read(user, project):
            log.warning(
                "chat %s is unsubscribed, as %d or their inviter is not in ALLOWED_USERS",
                chat,
                user,
            )
            destinations.unsubscribe(connection, Address(chat, thread), project)
            suspended.append([chat, thread, project, user])
    state.put(connection, _SUSPENDED, json.dumps(suspended), now, _KEEP_SECONDS)


def without_former_owners(
    connection: Connection, configured: list[Address], owners: frozenset[int], now: float
) -> list[Address]:
    """Leave out the private chat of an owner who was removed, as `init` lists an owner twice."""
    present = set(map(str, owners))  # a private chat has its user's id
    known = present.union(json.loads(state.get(connection, _OWNERS_CHATS, now) or "[]"))
    known &= {address.chat for address in configured}
    state.put(connection, _OWNERS_CHATS, json.dumps(sorted(known)), now, _KEEP_SECONDS)
    former = known - present if owners else set()
    for chat in former:
        text = (
            f"Chat {chat} gets nothing, as its user was removed from ALLOWED_USERS. Remove it "
            "from TELEGRAM_DEBUG_CHAT_ID too, and use /invite if they should still read"
        )
        log.warning(text)
        state.log_error(connection, state.LoggedError(text, None, now))
    return [address for address in configured if address.chat not in former]


def _is_gone(user: ColumnElement[int], owners: list[int]) -> ColumnElement[bool]:
    return user.is_not(None) & user.not_in(owners)


def subscribers(connection: Connection, address: Address) -> list[int]:
    """Return the users who added a destination's subscriptions."""
    query = select(subscriptions.c.added_by).where(is_at(subscriptions, address))
    return sorted(set(connection.scalars(query)) - {None})


def new_code() -> str:
    """Return 128 random bits, in characters that a deep link may hold."""
    return secrets.token_hex(16)


def invite(
    connection: Connection,
    project: str,
    created_by: int | None,
    expires_at: float,
    *,
    makes_owner: bool = False,
) -> str:
    """Create an invite and return its code. Only a hash is stored, so a backup lets nobody in."""
    code = new_code()
    row = Invite(_hash(code), storable(project), makes_owner, created_by, expires_at)
    connection.execute(insert(invites), vars(row))
    return code


def open_invites(connection: Connection, now: float) -> list[Invite]:
    query = select(invites).where(invites.c.expires_at > now).order_by(invites.c.expires_at)
    return [Invite(*row) for row in connection.execute(query)]


def find_invite(connection: Connection, code: str, now: float) -> Invite | None:
    query = select(invites).where(invites.c.code_hash == _hash(code), invites.c.expires_at > now)
    row = connection.execute(query).first()
    return Invite(*row) if row else None


def withdraw(connection: Connection, code_hash: str) -> None:
    connection.execute(delete(invites).where(invites.c.code_hash == code_hash))


def withdraw_owner_invites(connection: Connection) -> None:
    connection.execute(delete(invites).where(invites.c.makes_owner))


def accept(connection: Connection, used: Invite, user: int, name: str, now: float) -> None:
    withdraw(connection, used.code_hash)
    known = find(connection, user)
    row = {
        "user_id": user,
        "project": used.project,
        "is_owner": used.makes_owner or (known is not None and known.is_owner),
        "name": storable(name),
        "added_at": now,
        "invited_by": used.created_by,
        "is_suspended": False,
    }
    put_rows(connection, members, [row])


def _hash(code: str) -> str:
    return hashlib.sha256(code.encode("utf-8", "replace")).hexdigest()
