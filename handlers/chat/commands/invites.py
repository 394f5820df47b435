"""Grant and revoke access: /invite, its links and /chats."""

from collections.abc import Sequence

from sqlalchemy import Connection

from formatters.html import code
from formatters.telegram.summaries import moment
from formatters.text import plural
from handlers.chat.access import Refused
from handlers.chat.request import Answer, Request, say
from handlers.chat.wording import HELP, projects_text, start_link, typed_project
from handlers.views.messages import Button, Outgoing, ReplyButton, button, in_rows, key_of
from store.chats import destinations, members
from store.chats.destinations import ALL_PROJECTS, Destination
from store.chats.members import Invite, Member
from store.rows import Address, Scope

PAIRING_SECONDS = 3600
_INVITE_SECONDS = 24 * 3600
_PAGE = 6
_INVITE_IN_PRIVATE = "Send /invite in a private chat with me: here, anyone could take the link."

_Entry = tuple[str, Button | None]


def pairing_code(connection: Connection, owners: frozenset[int], now: float) -> str | None:
    """Create a code that makes its first user the owner, unless there is an owner or a chat."""
    members.withdraw_owner_invites(connection)
    has_owner = owners or any(member.is_owner for member in members.everyone(connection))
    if has_owner or destinations.active(connection):
        return None
    return members.invite(connection, ALL_PROJECTS, None, now + PAIRING_SECONDS, makes_owner=True)


def accept(request: Request, secret: str) -> Answer:
    origin, known = request.access.origin, request.access.member
    used = members.find_invite(request.connection, secret, request.now)
    if used is None or origin.user is None:
        raise Refused("That link has expired or has been used.")
    if known and known.is_owner:
        return say("You are an owner already, so this link is still good for someone else.")
    members.accept(request.connection, used, origin.user, origin.name, request.now)
    destinations.subscribe(request.connection, origin.address, used.project, origin.user)
    role = "You are this bot's owner" if used.makes_owner else "You now have access"
    return say(f"👋 {role}, and this chat gets {projects_text(_scope(used))}.\n\n{HELP}")


def invite(request: Request, argument: str) -> Answer:
    owner = _owner_in_private(request)
    match argument.lower().split():
        case ["list"]:
            return people(request, 0)
        case ["revoke", user] if user.isascii() and user.isdigit() and len(user) < 16:
            return revoke(request, int(user))
        case ["revoke", *_]:
            raise Refused("Send <code>/invite revoke USER_ID</code>, or <code>/invite list</code>.")
    project, expires_at = typed_project(argument), request.now + _INVITE_SECONDS
    secret = members.invite(request.connection, project, owner.user, expires_at)
    is_unknown = project and not request.member_reader.within(project).lists.projects(1)
    warning = f"No event has come for a project {code(project)} yet.\n\n" if is_unknown else ""
    return say(
        f"{warning}This link lets one person read and subscribe to "
        f"{code(project) if project else 'all projects'}. It works once, until "
        f"{moment(expires_at)}:\n{start_link(request.bot_username, secret)}\n\n"
        "To revoke it, send <code>/invite list</code>."
    )


def people(request: Request, offset: int, heading: str = "") -> Answer:
    _owner_in_private(request)
    entries = [_member_entry(member) for member in members.everyone(request.connection)]
    entries += map(_invite_entry, members.open_invites(request.connection, request.now))
    empty = "Nobody has been invited, and no link is open."
    return _page(entries or [(empty, None)], offset, ReplyButton.PEOPLE, heading)


def chats(request: Request, offset: int, heading: str = "") -> Answer:
    _owner_in_private(request, "Send /chats in a private chat with me.")
    active = sorted(destinations.active(request.connection), key=lambda one: one.address)
    entries = [_chat_entry(request, destination) for destination in active]
    return _page(entries or [("No chat gets messages.", None)], offset, ReplyButton.CHATS, heading)


def remove_chat(request: Request, chat: int, thread: int) -> Answer:
    _owner_in_private(request, "Send /chats in a private chat with me.")
    found = destinations.find(request.connection, Address(str(chat), thread))
    if found is None or not found.projects:
        return chats(request, 0, "That chat has no subscription.")
    for project in found.projects:
        destinations.unsubscribe(request.connection, found.address, project)
    return chats(request, 0, f"Unsubscribed <code>{chat}</code>.")


def _page(entries: Sequence[_Entry], offset: int, control: ReplyButton, heading: str) -> Answer:
    offset = offset if 0 <= offset < len(entries) else 0
    page = entries[offset : offset + _PAGE]
    lines = [line for line, _ in page]
    buttons = in_rows([one for _, one in page if one], 2)
    if len(entries) > _PAGE:
        lines.append(f"{offset + 1}–{offset + len(page)} of {len(entries)}")
        buttons.append([button("Next ›", control, offset + _PAGE)])
    html = "\n".join([heading, "", *lines] if heading else lines)
    return Answer([Outgoing(html, buttons)], in_place=True)


def revoke(request: Request, user: int) -> Answer:
    if _owner_in_private(request).user == user:
        raise Refused("You can't revoke yourself.")
    if (member := members.find(request.connection, user)) is None:
        raise Refused(
            f"Nobody with the id <code>{user}</code> joined by a link. "
            "Other owners are listed in <code>ALLOWED_USERS</code>."
        )
    ended = plural(members.revoke(request.connection, user), "subscription")
    members.apply_owners(request.connection, request.access.owners, request.now)  # for their guests
    return people(request, 0, f"Revoked {code(member.name, 32)}, and ended their {ended}.")


def withdraw(request: Request, key: int) -> Answer:
    _owner_in_private(request)
    for one in members.open_invites(request.connection, request.now):
        if key_of(one.code_hash) == key:
            members.withdraw(request.connection, one.code_hash)
            return people(request, 0, "The link no longer works.")
    return people(request, 0, "That link had expired or been used.")


def _owner_in_private(request: Request, refusal: str = _INVITE_IN_PRIVATE) -> Member:
    owner = request.access.require_owner()
    if not request.access.origin.is_private:
        raise Refused(refusal)
    return owner


def _scope(one: Invite) -> Scope:
    return frozenset({one.project}) if one.project else None


def _member_entry(member: Member) -> _Entry:
    rights = "owner" if member.is_owner else projects_text(member.scope)
    line = f"👤 {code(member.name, 32)} <code>{member.user}</code> · {rights}"
    return line, button(f"Revoke {member.user}", ReplyButton.REVOKE, member.user)


def _chat_entry(request: Request, destination: Destination) -> _Entry:
    chat, thread = destination.address
    name = f"{chat}:{thread}" if thread else chat
    line = f"💬 {code(name)} · {projects_text(destination.scope)}"
    if destination.is_configured:
        return f"{line} · in <code>TELEGRAM_DEBUG_CHAT_ID</code>", None
    for user in members.subscribers(request.connection, destination.address)[:3]:
        line += f" · added by <code>{user}</code>"
    return line, button(f"Remove {name}", ReplyButton.REMOVE_CHAT, int(chat), thread)


def _invite_entry(one: Invite) -> _Entry:
    name = one.code_hash[:4]
    line = f"🔗 Link {name} · {projects_text(_scope(one))} · until {moment(one.expires_at)}"
    return line, button(f"Revoke link {name}", ReplyButton.WITHDRAW, key_of(one.code_hash))
