"""The people in the fake Telegram's chats, and the updates that tell the bot what they did."""

import asyncio
import contextlib
import itertools
import re
import time

from tests.support import telegram_rules as rules
from tests.support.telegram_chats import Chats, user_json
from tests.support.telegram_rules import ApiError, bad_request

ANONYMOUS_ADMIN = 1087968824

_OTHER_POLL = (
    "Conflict: terminated by other getUpdates request; "
    "make sure that only one bot instance is running"
)
_WEBHOOK_ACTIVE = (
    "Conflict: can't use getUpdates method while webhook is active; "
    "use deleteWebhook to delete the webhook first"
)


class ChatsWithPeople(Chats):
    def __init__(self, clock, token, flood_limits):
        super().__init__(clock, token, flood_limits)
        self.answers = []  # {callback_query_id, text, show_alert}
        self.webhook_url = ""
        self._updates = []
        self._update_ids = itertools.count(1)
        self._query_ids = itertools.count(1)
        self._open_queries = set()
        self._said = set()
        self._allowed_updates = []
        self._newest_poll = None
        self._loop = None
        self._stopping = False
        self._changed = asyncio.Event()

    def say(self, text, *, user=1, chat=None, thread=None, date=None, anonymous=False):
        """Write in a chat, by default the user's private one. Returns the message's id."""
        with self._lock:
            place = self._chat(user if chat is None else chat)
            message = {
                "message_id": next(place.message_ids),
                "date": int(time.time() if date is None else date),
                "chat": place.to_json(),
                "text": text,
            }
            if command := re.match(r"/\w+(@\w+)?", text, re.ASCII):
                entity = {"type": "bot_command", "offset": 0, "length": command.end()}
                message["entities"] = [entity]
            if thread:
                message |= {"message_thread_id": thread, "is_topic_message": True}
            if anonymous or place.type == "channel":
                message["sender_chat"] = place.to_json()
            if place.type != "channel":
                stand_in = {"id": ANONYMOUS_ADMIN, "is_bot": True, "first_name": "Group"}
                message["from"] = stand_in if anonymous else user_json(user)
            self._said.add((place.id, message["message_id"]))
            self.push_update({"channel_post" if place.type == "channel" else "message": message})
            return message["message_id"]

    def press(self, message, label=None, *, user=1, data=None):
        """Press the button with this label, or one made up from `data`. Returns the query's id.

        Part of a label will do if it fits one button; so will None if there is only one.
        """
        with self._lock:
            query = {
                "id": str(next(self._query_ids)),
                "from": user_json(user),
                "chat_instance": str(message.chat_id),
                "message": self._message_json(message),
                "data": _button_data(message, label) if data is None else data,
            }
            self.push_update({"callback_query": query})
            return query["id"]

    def push_update(self, raw):
        """Queue any update; it is given its `update_id`."""
        with self._lock:
            if isinstance(query := raw.get("callback_query"), dict):
                self._open_queries.add(query.get("id"))
            self._updates.append({**raw, "update_id": next(self._update_ids)})
        self._wake()

    def set_webhook(self, url):
        """Act as another program that has taken this bot's updates; "" gives them back."""
        self.webhook_url = url
        self._wake()

    def _exists(self, chat_id, message_id):
        return (chat_id, message_id) in self._said or super()._exists(chat_id, message_id)

    def _wake(self):
        """From any thread, make every waiting request look again at what it waits for."""

        def wake():
            self._changed.set()
            self._changed = asyncio.Event()

        if self._loop is not None and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(wake)

    async def _wait_for(self, condition):
        while not (self._stopping or condition()):
            await self._changed.wait()

    def _pending_updates(self):
        with self._lock:
            allowed = set(self._allowed_updates)
            return [update for update in self._updates if not allowed or allowed & update.keys()]

    async def _api_getupdates(self, params):
        if self.webhook_url:
            raise ApiError(409, _WEBHOOK_ACTIVE)
        offset = rules.read_integer(params, "offset", 0)
        with self._lock:
            self._allowed_updates = rules.read_json(
                params, "allowed_updates", self._allowed_updates
            )
            unconfirmed = [update for update in self._updates if update["update_id"] >= offset]
            self._updates = unconfirmed[offset:] if offset < 0 else unconfirmed
        self._newest_poll = poll = object()
        self._wake()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(rules.read_integer(params, "timeout", 0), 50)):
                await self._wait_for(
                    lambda: (
                        self._pending_updates() or self.webhook_url or self._newest_poll is not poll
                    )
                )
        if self.webhook_url:
            raise ApiError(409, "Conflict: terminated by setWebhook request")
        if self._newest_poll is not poll:
            raise ApiError(409, _OTHER_POLL)
        return self._pending_updates()[: rules.read_integer(params, "limit", 100)]

    def _api_getwebhookinfo(self, params):
        return {
            "url": self.webhook_url,
            "has_custom_certificate": False,
            "pending_update_count": len(self._updates),
        }

    def _api_answercallbackquery(self, params):
        query_id, text = params.get("callback_query_id"), params.get("text", "")
        if query_id not in self._open_queries:
            raise bad_request(
                "query is too old and response timeout expired or query ID is invalid"
            )
        if len(text) > 200:
            raise bad_request("MESSAGE_TOO_LONG")
        self._open_queries.remove(query_id)
        alert = params.get("show_alert") in ("true", True)
        self.answers.append({"callback_query_id": query_id, "text": text, "show_alert": alert})
        return True


def _button_data(message, label):
    buttons = [button for button in message.buttons if "callback_data" in button]
    exact = [button for button in buttons if button["text"] == label]
    fitting = exact or [button for button in buttons if (label or "") in button["text"]]
    assert len(fitting) == 1, f"{label!r} fits {len(fitting)} of the buttons {message.buttons}"
    return fitting[0]["callback_data"]
