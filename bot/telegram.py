"""Call the Bot API, and classify its failures. Waiting and retrying are left to the caller."""

import enum
import logging
import re
from dataclasses import dataclass
from typing import Any

from aiogram import Bot
from aiogram import exceptions as errors
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.methods import TelegramMethod
from aiogram.types import (
    BufferedInputFile,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    MessageEntity,
    Update,
)
from pydantic import ValidationError

from bot.settings import SettingsError
from formatters.html import clip, plain_text, utf16_length
from handlers.views.messages import Keyboard, Outgoing
from store.rows import Address

log = logging.getLogger(__name__)

_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)
_SLOWEST_UPLOAD = 50_000  # bytes a second
# Telegram keeps this choice between calls, so another program's would otherwise apply.
WANTED = ["message", "channel_post", "callback_query", "my_chat_member"]


def upload_seconds(size: int) -> int:
    """Return a timeout that grows with the file, as aiogram's covers the whole request."""
    return 120 + size // _SLOWEST_UPLOAD


@dataclass(frozen=True)
class Sent:
    chat: str  # the numeric id, also of a chat that was named as `@channel`
    message_id: int | None


class Telegram:
    def __init__(self, token: str, api_url: str, proxy: str | None = None) -> None:
        # aiogram's timeout of 60 s stays: Telegram throttles by holding a request, and to give
        # up sooner would send it twice. No limit on connections, so jammed chats can't use them up.
        self._session = AiohttpSession(
            api=TelegramAPIServer.from_base(api_url), proxy=proxy, limit=0
        )
        self.bot = Bot(token, session=self._session)

    async def send(self, address: Address, message: Outgoing, *, plain: bool = False) -> Sent:
        """Send or edit a message. With `plain`, its text goes without markup."""
        text, style = _text(message, plain)
        common: dict[str, Any] = {
            "chat_id": address.chat,
            "reply_markup": _markup(message.buttons),
            **style,
        }
        if message.edits and not message.attachment:
            await self.bot.edit_message_text(
                text, message_id=message.edits, link_preview_options=_NO_PREVIEW, **common
            )
            return Sent(address.chat, message.edits)
        # Thread 1 is a forum's General topic, which is reached by naming none.
        common["message_thread_id"] = address.thread if address.thread > 1 else None
        common["disable_notification"] = not message.rings
        if (attachment := message.attachment) is None:
            sent = await self.bot.send_message(
                text=text, link_preview_options=_NO_PREVIEW, **common
            )
        else:
            file = BufferedInputFile(attachment.content, attachment.name)
            common["request_timeout"] = upload_seconds(len(attachment.content))
            if attachment.is_photo:
                sent = await self.bot.send_photo(photo=file, caption=text, **common)
            else:
                sent = await self.bot.send_document(document=file, caption=text, **common)
        return Sent(str(sent.chat.id), sent.message_id)

    async def can_reach(self, chat: str) -> bool:
        """Whether Telegram answers for this chat. It posts nothing."""
        try:
            await self.bot.send_chat_action(chat, "typing")
        except Exception:
            return False
        return True

    async def answer(self, query_id: str, text: str) -> None:
        """Stop a button's spinner. These are outside the flood limits, and not worth a retry."""
        try:
            await self.bot.answer_callback_query(query_id, text=clip(text, 200) or None)
        except Exception as error:
            log.debug("a button press was not answered: %s", classify(error).detail)

    async def close(self) -> None:
        # Not aiogram's close, which then sleeps for the sake of older versions of aiohttp.
        await (await self._session.create_session()).close()


def _text(message: Outgoing, plain: bool) -> tuple[str, dict[str, Any]]:
    if not plain:
        return message.html, {"parse_mode": "HTML"}
    text = plain_text(message.html).encode("utf-8", "replace").decode().strip()
    limit = 1024 if message.attachment else 4096
    if utf16_length(text) > limit:
        text = f"{clip(text, limit - 1)}…"
    # One entity over it all, so that an agent's text still can't become a mention or a command.
    whole = [MessageEntity(type="pre", offset=0, length=utf16_length(text))]
    return text, {
        "parse_mode": None,
        "caption_entities" if message.attachment else "entities": whole,
    }


def _markup(keyboard: Keyboard) -> InlineKeyboardMarkup | None:
    rows = [
        [InlineKeyboardButton(text=one.label, callback_data=one.data, url=one.url) for one in row]
        for row in keyboard
        if row
    ]
    return InlineKeyboardMarkup(inline_keyboard=rows) if rows else None


class RawUpdates(TelegramMethod[list[dict[str, Any]]]):
    __returning__ = list[dict[str, Any]]
    __api_method__ = "getUpdates"

    offset: int | None = None
    timeout: int = 0
    allowed_updates: list[str] | None = None


def next_offset(batch: list[dict[str, Any]]) -> int | None:
    """Return the offset that confirms this batch, or None after an empty one.

    An offset must not be kept longer: after a quiet week, Telegram's ids start anywhere.
    """
    ids = [raw["update_id"] for raw in batch if isinstance(raw.get("update_id"), int)]
    return max(ids) + 1 if ids else None


def readable(batch: list[dict[str, Any]]) -> list[Update]:
    updates = []
    for raw in batch:
        try:
            updates.append(Update.model_validate(raw))
        except ValidationError:
            log.warning(
                "update %r from Telegram can't be read, and is skipped", raw.get("update_id")
            )
    return updates


def conflict_advice(detail: str) -> str:
    rival = "has set a webhook for" if "webhook" in detail.lower() else "is polling"
    return (
        f"another program {rival} this bot, so commands and buttons don't reach us: stop it, "
        "give calldebug a bot of its own, or set TELEGRAM_POLLING=0"
    )


class BadToken(SettingsError):
    def __init__(self) -> None:
        super().__init__(
            "Telegram refuses TELEGRAM_TOKEN: copy it again from @BotFather, "
            "or run `calldebug-bot init`"
        )


class Kind(enum.Enum):
    DONE = enum.auto()  # it took effect, or had nothing to do
    WAIT = enum.auto()  # flood control
    OUTAGE = enum.auto()  # it may or may not have taken effect: back off, and send again
    PAUSE = enum.auto()  # the chat refuses us until a person acts
    MOVED = enum.auto()  # the group has a new id
    NO_TOPIC = enum.auto()
    NO_MESSAGE = enum.auto()  # what we wanted to edit is gone
    BAD_BUTTONS = enum.auto()
    REFUSED = enum.auto()  # this message, as it is, will never be taken
    BAD_TOKEN = enum.auto()
    CONFLICT = enum.auto()  # another program takes this bot's updates


@dataclass(frozen=True)
class Failure:
    kind: Kind
    detail: str
    retry_after: float = 0
    moved_to: str = ""
    message_id: int | None = None


# By part of the description, since several of these come as 400 and as 403.
_PHRASES = {
    Kind.DONE: ("message is not modified", "query is too old"),
    Kind.NO_TOPIC: ("message thread not found", "topic_closed", "topic_deleted", "not a forum"),
    Kind.NO_MESSAGE: ("message to edit not found", "message can't be edited", "message_id_invalid"),
    Kind.PAUSE: (
        "bot was blocked",
        "user is deactivated",
        "bot was kicked",
        "bot is not a member",
        "chat was deleted",
        "can't initiate conversation",
        "send messages to bots",
        "user_is_bot",
        "chat not found",
        "not enough rights to send text",
        "need administrator rights",
        "have no write access",
        "chat_write_forbidden",
    ),
    Kind.BAD_BUTTONS: ("button", "reply markup", "reply_markup"),
}
# An error page or a malformed reply can echo the request's path.
_TOKEN = re.compile(r"\d{3,}(?::|%3A)[\w-]{8,}", re.IGNORECASE)
_UNSTATED_WAIT = 30


def classify(error: Exception) -> Failure:
    text = str(getattr(error, "message", None) or f"{type(error).__name__}: {error}")
    detail = " ".join(_TOKEN.sub("[masked]", text).split())[:200]
    lowered = detail.lower()
    if isinstance(error, errors.TelegramRetryAfter):
        return Failure(Kind.WAIT, detail, retry_after=error.retry_after)
    if isinstance(error, errors.TelegramMigrateToChat):
        return Failure(Kind.MOVED, detail, moved_to=str(error.migrate_to_chat_id))
    if isinstance(error, errors.TelegramUnauthorizedError):
        return Failure(Kind.BAD_TOKEN, detail)
    if isinstance(error, errors.TelegramConflictError):
        return Failure(Kind.CONFLICT, detail)
    if isinstance(error, errors.TelegramNotFound):
        return Failure(Kind.OUTAGE, f"{detail}: check TELEGRAM_API_URL")
    if isinstance(error, errors.ClientDecodeError):
        if isinstance(error.data, dict) and error.data.get("ok") is True:
            result = error.data.get("result")
            posted = result.get("message_id") if isinstance(result, dict) else None
            return Failure(Kind.DONE, detail, message_id=posted)
        return Failure(Kind.OUTAGE, "the answer was not Telegram's, but perhaps a proxy's")
    # The first is a network error to aiogram; the second is raised before anything is sent.
    if isinstance(error, errors.TelegramEntityTooLarge | UnicodeEncodeError):
        return Failure(Kind.REFUSED, detail)
    if isinstance(error, errors.TelegramBadRequest | errors.TelegramForbiddenError):
        for kind, phrases in _PHRASES.items():
            if any(phrase in lowered for phrase in phrases):
                return Failure(kind, detail)
        # A 403 that we don't know must neither pause the chat nor cost the message.
        is_ours = isinstance(error, errors.TelegramBadRequest)
        return Failure(Kind.REFUSED if is_ours else Kind.OUTAGE, detail)
    if "too many requests" in lowered:
        stated = re.search(r"retry after (\d+)", lowered)
        return Failure(Kind.WAIT, detail, retry_after=int(stated[1]) if stated else _UNSTATED_WAIT)
    return Failure(Kind.OUTAGE, detail)
