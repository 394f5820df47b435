"""getUpdates, with each update read by itself: aiogram would lose a whole batch to one."""

import logging
from typing import Any

from aiogram.methods import TelegramMethod
from aiogram.types import Update
from pydantic import ValidationError

log = logging.getLogger(__name__)

# Telegram keeps this choice between calls, so another program's would otherwise apply.
WANTED = ["message", "channel_post", "callback_query", "my_chat_member"]


class RawUpdates(TelegramMethod[list[dict[str, Any]]]):
    __returning__ = list[dict[str, Any]]
    __api_method__ = "getUpdates"

    offset: int | None = None
    timeout: int = 0
    allowed_updates: list[str] | None = None


def next_offset(batch: list[dict[str, Any]]) -> int | None:
    """None after an empty batch, which has confirmed all that came before it.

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
