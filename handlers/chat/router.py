"""Handle an update from Telegram: check the sender's access, run the job and return its replies."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from aiogram.filters import CommandObject
from aiogram.types import CallbackQuery, Chat, Message, Update

from formatters.html import code, plain_text
from formatters.telegram.renderer import Renderer
from handlers.chat.access import (
    Access,
    Origin,
    Refused,
    StrangerLimit,
    author,
    button_data,
    load_access,
    origin_of,
    read_command,
)
from handlers.chat.commands import invites
from handlers.chat.commands.browsing import SEARCH_SECONDS
from handlers.chat.request import Answer, Job, Request, Work
from handlers.chat.routes import button_job, command_job
from handlers.views.messages import DeliveryButton, Outgoing, ReplyButton, button, read_button
from handlers.views.render_pool import Lane, RenderPool
from store.chats import destinations, members, states
from store.db import state
from store.db.database import StoreUnavailable
from store.read.reader import Reader
from store.rows import Address

log = logging.getLogger(__name__)

STALE_SECONDS = 300
_MOST_UNCONFIRMED = 500
_LANES = {Work.QUICK: Lane.QUICK_COMMAND, Work.SLOW: Lane.SLOW_COMMAND}
_MOST_JOBS_OF_A_CHAT = {Work.QUICK: 30, Work.SLOW: 6}


@dataclass(frozen=True)
class Response:
    replies: Sequence[tuple[Address, Outgoing]] = ()
    to_stranger: bool = False
    toast: str = ""  # shown to whoever pressed a button
    resumes: str | None = None  # a chat that delivery should try again now, if it is paused


@dataclass(frozen=True)
class _RequestContext:
    access: Access
    bot_username: str
    buttons: frozenset[str] = frozenset()
    replaceable: int | None = None  # the id of the pressed message, if it is a reply of ours


class ChatRouter:
    def __init__(
        self,
        pool: RenderPool,
        renderer: Renderer,
        owners: frozenset[int],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._pool = pool
        self._database = pool.database
        self._renderer = renderer
        self._owners = owners
        self._clock = clock
        self._strangers = StrangerLimit()
        # Anonymous changes, by chat and key. Strangers can add them, so they stay in memory.
        self._unconfirmed: dict[tuple[str, int], tuple[Job, float]] = {}
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._running_jobs: Counter[tuple[Work, str]] = Counter()

    async def pairing_code(self) -> str | None:
        """Replace the code of the first owner's link. Return None if no link is needed."""
        return await self._database.write(invites.pairing_code, self._owners, self._clock())

    async def handle(self, update: Update, bot_username: str) -> Response:
        """Calls may overlap. A chat's changes are made in the order of the calls."""
        if message := update.message or update.channel_post:
            return await self._on_message(message, bot_username)
        if query := update.callback_query:
            return await self._on_press(query, bot_username)
        if change := update.my_chat_member:
            await self._resolve_username(change.chat)
            if change.new_chat_member.status not in ("left", "kicked"):
                return Response(resumes=str(change.chat.id))
        return Response()

    async def _on_message(self, message: Message, bot_username: str) -> Response:
        if message.migrate_to_chat_id:
            async with self._lock(message.chat):
                await self._move(str(message.chat.id), str(message.migrate_to_chat_id))
            return Response(resumes=str(message.migrate_to_chat_id))
        command = read_command(message, bot_username)
        if command is None:
            if message.chat.type == "channel":
                await self._resolve_username(message.chat)
            return Response()
        origin = origin_of(message, author(message))
        job = command_job(command.command, (command.args or "").strip())
        if job is None and not origin.is_private:
            return Response()
        is_stale = self._clock() - message.date.timestamp() > STALE_SECONDS
        try:
            async with self._lock(message.chat):
                access = await self._access(message.chat, origin)
                if (job := await self._allowed_job(access, command, job, is_stale)) is None:
                    return Response()
                if job.work is Work.CHANGE and origin.user is None:
                    return self._ask_to_confirm(access, command.text, job)
                context = _RequestContext(access, bot_username)
                if job.work is Work.CHANGE:
                    return await self._run(context, job)
            return await self._run(context, job)
        except Refused as refusal:
            return self._refusal(origin, str(refusal), is_stranger=access.is_stranger)
        except Exception as error:
            return self._refusal(origin, _log_error(error), is_stranger=True)

    async def _allowed_job(
        self, access: Access, command: CommandObject, job: Job | None, is_stale: bool
    ) -> Job | None:
        """Return the job that this sender gets, or None to ignore them. Raises `Refused`."""
        origin = access.origin
        your_id = f"Your id is <code>{origin.user}</code>."
        if (
            command.command == "start"
            and (secret := (command.args or "").strip())
            and origin.is_private
        ):
            if is_stale:
                raise Refused(f"I was offline when you opened that link: open it again. {your_id}")
            # Looked up first, so that a stranger's guess never takes the write lock.
            if not await self._database.read(members.find_invite, secret, self._clock()):
                raise Refused(f"That link has expired or has been used. {your_id}")
            return Job(Work.CHANGE, lambda request: invites.accept(request, secret), False)
        if access.is_stranger and origin.user is not None:
            raise Refused(your_id)
        if job is None:
            raise Refused(
                "I don't know that command: see /help."
                if command.command
                else "I take only commands: see /help."
            )
        if access.is_stranger and command.command != "subscribe":
            return None
        if job.work is Work.CHANGE and is_stale:
            asked = code(command.text)
            raise Refused(
                f"{asked} is over {STALE_SECONDS // 60} minutes old, so I ignored it: resend it. "
                "I was offline, or my machine's clock is wrong."
            )
        return job

    def _ask_to_confirm(self, access: Access, asked: str, job: Job) -> Response:
        address, now = access.origin.address, self._clock()
        if access.is_stranger and not self._strangers.allows(address.chat, now):
            return Response()
        key = secrets.randbits(48)
        self._unconfirmed[address.chat, key] = job, now
        if len(self._unconfirmed) > _MOST_UNCONFIRMED:
            del self._unconfirmed[next(iter(self._unconfirmed))]
        question = Outgoing(
            f"I can't see who sent {code(asked, 300)}. "
            "An owner, or someone they invited, can confirm it.",
            [[button("Confirm", ReplyButton.CONFIRM, key)]],
        )
        return Response([(address, question)], to_stranger=access.is_stranger)

    def _refusal(self, origin: Origin, html: str, *, is_stranger: bool) -> Response:
        if is_stranger and not self._strangers.allows(origin.address.chat, self._clock()):
            return Response()
        return Response([(origin.reply_to, Outgoing(html))], to_stranger=is_stranger)

    async def _on_press(self, query: CallbackQuery, bot_username: str) -> Response:
        if (message := query.message) is None:
            return Response()
        origin, buttons = origin_of(message, query.from_user), button_data(message)
        letter, numbers = read_button(query.data or "")
        # Only our replies have capitals under them, so made-up data can't overwrite a delivery.
        is_reply = query.data in buttons and any(data[0].isupper() for data in buttons)
        may_replace = is_reply and (letter.isupper() or letter == DeliveryButton.MUTE_RUN)
        try:
            async with self._lock(message.chat):
                access = await self._access(message.chat, origin)
                if access.is_stranger:
                    return Response(toast=f"Your id is {origin.user}.")
                replaceable = message.message_id if may_replace else None
                context = _RequestContext(access, bot_username, buttons, replaceable)
                if letter == ReplyButton.CONFIRM and len(numbers) == 1:
                    return await self._confirm(context, numbers[0])
                if (job := button_job(query.data or "")) is None:
                    return Response(toast="That button does nothing.")
                if job.work is Work.CHANGE:
                    return await self._run(context, job)
            return await self._run(context, job)
        except Refused as refusal:
            return Response(toast=plain_text(str(refusal)))
        except Exception as error:
            return Response(toast=_log_error(error))

    async def _confirm(self, context: _RequestContext, key: int) -> Response:
        context.access.require_member()
        chat = context.access.origin.address.chat
        job, asked_at = self._unconfirmed.get((chat, key), (None, 0))
        if job is None or self._clock() - asked_at > STALE_SECONDS:
            raise Refused("That request has expired: send the command again.")
        in_place = replace(job, serve=lambda request: replace(job.serve(request), in_place=True))
        response = await self._run(context, in_place)
        self._unconfirmed.pop((chat, key), None)
        return response

    async def _run(self, context: _RequestContext, job: Job) -> Response:
        origin, database = context.access.origin, self._database
        chat = origin.address.chat

        def serve(reader: Reader) -> Answer:
            # Loaded again, as rights may have been revoked while the job waited.
            access = load_access(reader.connection, origin, self._owners)
            if job.reads_events and access.scope == frozenset():
                raise Refused("This chat is not subscribed: send /subscribe first.")
            facts = self._clock(), self._renderer, context.bot_username, context.buttons
            return job.serve(Request(reader.with_scope(access.scope), access, *facts))

        if job.work is Work.CHANGE:
            answer = await database.write(
                lambda db: serve(Reader(db, frozenset(), database.report))
            )
        elif self._running_jobs[job.work, chat] >= _MOST_JOBS_OF_A_CHAT[job.work]:
            raise Refused("I'm still working on this chat's earlier requests: try again shortly.")
        else:
            self._running_jobs[job.work, chat] += 1
            try:
                answer = await self._pool.run(_LANES[job.work], frozenset(), serve)
            finally:
                self._running_jobs -= Counter([(job.work, chat)])  # drops keys that reach zero
        if answer.search:
            with contextlib.suppress(StoreUnavailable):  # on a full disk, still show the matches
                await database.write(state.put, *answer.search, self._clock(), SEARCH_SECONDS)
        messages = list(answer.messages)
        if messages and answer.in_place:
            messages[0] = replace(messages[0], edits=context.replaceable)
        replies = [(origin.reply_to, message) for message in messages]
        return Response(replies, toast=answer.toast, resumes=chat)

    async def _access(self, chat: Chat, origin: Origin) -> Access:
        await self._resolve_username(chat)
        access = await self._database.read(load_access, origin, self._owners)
        # A command from a topic shows that the topic works again.
        if any(one.topic_gone for one in access.in_chat if one.address == origin.address):
            await self._database.write(destinations.regain_topic, origin.address)
        return access

    async def _resolve_username(self, chat: Chat) -> None:
        """Give its numeric id to a chat that the settings name as `@name`."""
        if chat.username and chat.type != "private":
            for one in await self._database.read(destinations.active):
                if one.address.chat.lower() == f"@{chat.username}".lower():
                    await self._move(one.address.chat, str(chat.id))

    async def _move(self, old: str, new: str) -> None:
        if await self._database.read(destinations.active, old):
            await self._database.write(states.move, old, new)

    def _lock(self, chat: Chat) -> asyncio.Lock:
        return self._locks.setdefault(chat.id, asyncio.Lock())


def _log_error(error: Exception) -> str:
    """Log the error, and return a reply that is safe to show to a stranger."""
    if isinstance(error, StoreUnavailable):
        log.warning("a chat's request failed, as the database is unavailable: %s", error)
        return "I can't answer right now: try again shortly."
    log.error("a chat's request failed", exc_info=error)
    return "That failed. The bot's log says why."
