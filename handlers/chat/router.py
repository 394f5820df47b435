"""Takes Telegram's updates: checks who asks, has the job done, and sends its answer."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from aiogram.filters import CommandObject
from aiogram.types import CallbackQuery, Chat, Message, Update
from sqlalchemy import Connection

from formatters.html import code, plain_text
from formatters.telegram.renderer import Renderer
from handlers.chat.access import Access, Origin, Refused, StrangerLimit, load_access
from handlers.chat.commands import invites
from handlers.chat.commands.browsing import SEARCH_SECONDS
from handlers.chat.confirmations import STALE_SECONDS, Confirm, Confirmations
from handlers.chat.jobs import Job, Work
from handlers.chat.request import Answer, Request
from handlers.chat.routes import all_routes
from handlers.chat.updates import author, button_data, origin_of, read_command
from handlers.chat.workers import Workers
from handlers.views.messages import Action, Outgoing, Replies
from store.chats import destinations, members, states
from store.db import state
from store.db.database import Database, StoreUnavailable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Asking:
    """One command or press, on its way to an answer."""

    access: Access
    bot_username: str
    buttons: frozenset[str] = frozenset()
    replaceable: int | None = None  # the id of the pressed message, if it is a reply of ours


class ChatRouter:
    def __init__(
        self,
        *,
        database: Database,
        replies: Replies,
        renderer: Renderer,
        owners: frozenset[int],
        answer: Callable[[str, str], Awaitable[None]],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._database = database
        self._replies = replies
        self._renderer = renderer
        self._owners = owners
        self._answer = answer
        self._clock = clock
        self._workers = Workers(database)
        self._strangers = StrangerLimit()
        self._confirmations = Confirmations()
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def pairing_code(self) -> str | None:
        """A new code for the first owner's link, which ends the last. None once none is needed."""
        return await self._database.write(invites.pairing_code, self._owners, self._clock())

    async def handle(self, update: Update, bot_username: str) -> None:
        """Call it for many at once: a chat's changes are made in the order of the calls."""
        if message := update.message or update.channel_post:
            await self._on_message(message, bot_username)
        elif query := update.callback_query:
            await self._answer(query.id, await self._on_press(query, bot_username))
        elif change := update.my_chat_member:
            await self._adopt(change.chat)
            if change.new_chat_member.status not in ("left", "kicked"):
                self._replies.resume(str(change.chat.id))

    async def _on_message(self, message: Message, bot_username: str) -> None:
        if message.migrate_to_chat_id:
            async with self._turn(message.chat):
                await self._move(str(message.chat.id), str(message.migrate_to_chat_id))
            return
        command = read_command(message, bot_username)
        if command is None:
            if message.chat.type == "channel":
                await self._adopt(message.chat)
            return
        origin = origin_of(message, author(message))
        is_stale = self._clock() - message.date.timestamp() > STALE_SECONDS
        try:
            async with self._turn(message.chat):
                job = await _job_for("message", message.model_copy(update={"text": command.text}))
                if job is None and not origin.is_private:
                    return
                asking = _Asking(await self._access(message.chat, origin), bot_username)
                job = await self._admitted(asking.access, command, job, is_stale)
                if job and job.work is Work.CHANGE:
                    await self._carry_out(asking, job)
            if job and job.work is not Work.CHANGE:
                await self._carry_out(asking, job)
        except Refused as refusal:
            self._tell(asking.access, Outgoing(str(refusal)))
        except Exception as error:
            self._tell_stranger(origin, Outgoing(_trouble(error)))

    async def _admitted(
        self, access: Access, command: CommandObject, job: Job | None, is_stale: bool
    ) -> Job | None:
        """The job that this sender gets for the command. None if they have had their answer."""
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
                f"{asked} is over {STALE_SECONDS // 60} minutes old, so I left it: send it again. "
                "I was offline, or my machine's clock is wrong."
            )
        if job.work is Work.CHANGE and origin.user is None:
            self._ask_to_confirm(access, command.text, job)
            return None
        return job

    def _ask_to_confirm(self, access: Access, asked: str, job: Job) -> None:
        address, now = access.origin.address, self._clock()
        if not access.is_stranger or self._strangers.allows(address.chat, now):
            question = self._confirmations.ask(address.chat, asked, job, now)
            self._replies.reply(address, question, to_stranger=access.is_stranger)

    async def _on_press(self, query: CallbackQuery, bot_username: str) -> str:
        """Returns what the presser is shown."""
        if (message := query.message) is None:
            return ""
        origin, buttons = origin_of(message, query.from_user), button_data(message)
        letter = (query.data or "").partition(":")[0]
        # Only our replies have capitals under them, so made-up data can't overwrite a delivery.
        is_reply = query.data in buttons and any(data[0].isupper() for data in buttons)
        may_replace = is_reply and (letter.isupper() or letter == Action.MUTE_RUN)
        try:
            async with self._turn(message.chat):
                access = await self._access(message.chat, origin)
                if access.is_stranger:
                    return f"Your id is {origin.user}."
                replaceable = message.message_id if may_replace else None
                asking = _Asking(access, bot_username, buttons, replaceable)
                if confirmed := await Confirm.filter()(query):
                    return await self._confirm(asking, confirmed["callback_data"].key)
                if (job := await _job_for("callback_query", query)) is None:
                    return "That button does nothing."
                if job.work is Work.CHANGE:
                    return await self._carry_out(asking, job)
            return await self._carry_out(asking, job)
        except Refused as refusal:
            return plain_text(str(refusal))
        except Exception as error:
            return _trouble(error)

    async def _confirm(self, asking: _Asking, key: int) -> str:
        asking.access.require_member()
        job = self._confirmations.find(asking.access.origin.address.chat, key, self._clock())
        if job is None:
            raise Refused("That request has expired: send the command again.")
        in_place = replace(job, serve=lambda request: replace(job.serve(request), in_place=True))
        toast = await self._carry_out(asking, in_place)
        self._confirmations.forget(key)
        return toast

    async def _carry_out(self, asking: _Asking, job: Job) -> str:
        origin = asking.access.origin

        def serve(connection: Connection) -> Answer:
            # Afresh, as rights may have been revoked while the job waited.
            access = load_access(connection, origin, self._owners)
            if job.reads_events and access.scope == frozenset():
                raise Refused("This chat is not subscribed: send /subscribe first.")
            facts = self._clock(), self._renderer, asking.bot_username, asking.buttons
            return job.serve(Request(connection, access, *facts))

        answer = await self._workers.run(job.work, origin.address.chat, serve)
        if answer.search:
            with contextlib.suppress(StoreUnavailable):  # a full disk needn't cost the findings
                await self._database.write(state.put, *answer.search, self._clock(), SEARCH_SECONDS)
        edits = asking.replaceable if answer.in_place else None
        for message in answer.messages:
            if not self._replies.reply(origin.reply_to, replace(message, edits=edits)):
                return "Too many replies are waiting for this chat: try again shortly."
            edits = None
        if job.work is Work.CHANGE:
            self._replies.resume(origin.address.chat)
        return answer.toast

    async def _access(self, chat: Chat, origin: Origin) -> Access:
        """A command is also a sign that its topic works."""
        await self._adopt(chat)
        access = await self._database.read(load_access, origin, self._owners)
        is_gone = (one.topic_gone for one in access.in_chat if one.address == origin.address)
        if any(is_gone):
            await self._database.write(destinations.regain_topic, origin.address)
        return access

    async def _adopt(self, chat: Chat) -> None:
        """The settings may know this chat only as `@name`."""
        if chat.username and chat.type != "private":
            for one in await self._database.read(destinations.active):
                if one.address.chat.lower() == f"@{chat.username}".lower():
                    await self._move(one.address.chat, str(chat.id))

    async def _move(self, old: str, new: str) -> None:
        if await self._database.read(destinations.active, old):
            await self._database.write(states.move, old, new)
            self._replies.resume(new)

    def _turn(self, chat: Chat) -> asyncio.Lock:
        return self._turns.setdefault(chat.id, asyncio.Lock())

    def _tell(self, access: Access, message: Outgoing) -> None:
        if access.is_stranger:
            self._tell_stranger(access.origin, message)
        else:
            self._replies.reply(access.origin.reply_to, message)

    def _tell_stranger(self, origin: Origin, message: Outgoing) -> None:
        if self._strangers.allows(origin.address.chat, self._clock()):
            self._replies.reply(origin.reply_to, message, to_stranger=True)


async def _job_for(kind: str, event: Message | CallbackQuery) -> Job | None:
    # No filter needs the bot: `read_command` has checked whom a command is for.
    found = await all_routes().propagate_event(kind, event, bot=None)
    return found if isinstance(found, Job) else None


def _trouble(error: Exception) -> str:
    """Logs the error. What it returns may go to someone whom we couldn't look up."""
    if isinstance(error, StoreUnavailable):
        log.warning("a chat's request failed, as the database is unavailable: %s", error)
        return "I can't answer right now: try again shortly."
    log.error("a chat's request failed", exc_info=error)
    return "That failed. The bot's log says why."
