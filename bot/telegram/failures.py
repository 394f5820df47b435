"""Classify a failed request to Telegram by what to do about it."""

import enum
import re
from dataclasses import dataclass

from aiogram import exceptions as errors

from bot.settings import SettingsError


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
