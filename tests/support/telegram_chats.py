"""The fake Telegram's chats and messages, and the Bot API methods that act on them."""

import itertools
import threading
import time
from dataclasses import dataclass, field

from tests.support import telegram_rules as rules
from tests.support.tdlib import MAX_TEXT
from tests.support.telegram_rules import ApiError, bad_request

USERNAME = "calldebug_test_bot"

_ADMIN_RIGHTS = (
    "can_manage_chat", "can_delete_messages", "can_manage_video_chats", "can_restrict_members",
    "can_promote_members", "can_change_info", "can_invite_users", "can_post_stories",
    "can_edit_stories", "can_delete_stories", "can_post_messages", "can_edit_messages",
    "can_send_welcome_messages",
)  # fmt: skip
_GIFT_TYPES = (
    "unlimited_gifts", "limited_gifts", "unique_gifts", "premium_subscription",
    "gifts_from_channels",
)  # fmt: skip
_NOT_MODIFIED = (
    "message is not modified: specified new message content and reply markup are exactly the same "
    "as a current content and reply markup of the message"
)


@dataclass
class Message:
    """One of the bot's messages as it now stands. A file's caption is its `html` and `text`."""

    message_id: int
    chat_id: int
    thread_id: int | None
    html: str
    text: str
    entities: list
    silent: bool
    at: float
    buttons: list = field(default_factory=list)
    keyboard: list = field(default_factory=list, repr=False)  # the same buttons, in rows
    file_name: str | None = None
    file: bytes | None = field(default=None, repr=False)
    is_photo: bool = False
    reply_to: int | None = None
    edits: list = field(default_factory=list)  # the time of each

    def set_keyboard(self, rows):
        self.keyboard, self.buttons = rows, [button for row in rows for button in row]


@dataclass
class Upload:
    name: str
    content: bytes = field(repr=False)


@dataclass
class Chat:
    id: int
    type: str
    username: str | None = None
    topics: set | None = None
    admins: set = field(default_factory=set)
    declared: bool = False
    deleted_topics: set = field(default_factory=set)
    removed: bool = False
    blocked: bool = False
    migrated_to: int | None = None
    message_ids: itertools.count = field(default_factory=lambda: itertools.count(1))

    def to_json(self):
        name = {"first_name": "User"} if self.type == "private" else {"title": f"Chat {self.id}"}
        fields = {"username": self.username, "is_forum": self.topics is not None}
        return {"id": self.id, "type": self.type, **name} | {k: v for k, v in fields.items() if v}

    def check_access(self):
        if self.removed:
            raise bad_request("chat not found")
        if self.migrated_to:
            detail = "group chat was upgraded to a supergroup chat"
            raise bad_request(detail, migrate_to_chat_id=self.migrated_to)
        if self.blocked and self.type == "private":
            raise ApiError(403, "Forbidden: bot was blocked by the user")
        if self.blocked:
            raise ApiError(403, f"Forbidden: bot was kicked from the {self.type} chat")

    def thread_for(self, thread):
        """Where a message lands. A chat that no test declared has every topic that is asked for."""
        if not thread or (self.declared and self.topics is None):
            return None
        unknown = self.topics is not None and thread not in self.topics
        if thread == 1 or unknown or thread in self.deleted_topics:
            raise bad_request("message thread not found")
        return thread


def user_json(user_id):
    return {"id": user_id, "is_bot": False, "first_name": f"User {user_id}"}


class Chats:
    def __init__(self, clock, token, flood_limits):
        self.clock = clock
        self.token = token
        self.flood_limits = flood_limits
        self.floods = 0
        self.commands = []  # the menu last set: {command, description}
        self._lock = threading.RLock()
        self._chats = {}
        self._messages = {}
        self._files = {}
        self._limits = rules.FloodLimits()

    def messages(self, chat_id=None):
        """The bot's messages, oldest first, without those that were deleted."""
        with self._lock:
            wanted = self._chat_id(chat_id)
            return [m for m in self._messages.values() if wanted in (None, m.chat_id)]

    def add_chat(self, id, type=None, username=None, topics=None, admins=()):
        """Declare a channel, a forum (`topics` holds its thread ids) or a chat without topics."""
        with self._lock:
            chat = self._chat(id)
            chat.type = type or ("supergroup" if topics is not None and id < 0 else chat.type)
            chat.username = username and username.removeprefix("@")
            chat.topics = None if topics is None else set(topics)
            chat.admins, chat.declared, chat.removed = set(admins), True, False

    def remove_chat(self, chat):
        self._chat(chat).removed = True

    def block(self, chat):
        self._chat(chat).blocked = True

    def unblock(self, chat):
        self._chat(chat).blocked = False

    def migrate(self, old, new):
        self._chat(new).type = "supergroup"
        self._chat(old).migrated_to = new

    def delete_topic(self, chat, thread):
        """Messages sent there stay in the record, but can no longer be edited."""
        self._chat(chat).deleted_topics.add(thread)

    def delete_message(self, message, message_id=None):
        """Takes a `Message`, or a chat id and a message id."""
        key = (message, message_id) if message_id else (message.chat_id, message.message_id)
        with self._lock:
            del self._messages[key]

    def _chat_id(self, given):
        """The number of a chat given as a number or `@name`; an unknown name stays as it is."""
        try:
            return None if given is None else int(given)
        except ValueError:
            named = {f"@{c.username}".lower(): c.id for c in self._chats.values() if c.username}
            return named.get(given.lower(), given)

    def _chat(self, given):
        with self._lock:
            chat_id = self._chat_id(given)
            if not isinstance(chat_id, int) or chat_id == 0:
                raise bad_request("chat_id is empty" if given is None else "chat not found")
            group = "supergroup" if str(chat_id).startswith("-100") else "group"
            kind = "private" if chat_id > 0 else group
            return self._chats.setdefault(chat_id, Chat(chat_id, kind))

    def _open_chat(self, params):
        chat = self._chat(params.get("chat_id"))
        chat.check_access()
        return chat

    def _spend(self, chat):
        if self.flood_limits and (wait := self._limits.spend(chat.id, self.clock())):
            self.floods += 1
            raise ApiError(429, f"Too Many Requests: retry after {wait}", retry_after=wait)

    def _bot_json(self):
        bot_id = int(self.token.partition(":")[0])
        return {"id": bot_id, "is_bot": True, "first_name": "calldebug", "username": USERNAME}

    def _message_json(self, message):
        result = {
            "message_id": message.message_id,
            "date": int(time.time()),
            "chat": self._chat(message.chat_id).to_json(),
            "from": self._bot_json(),
            "text" if message.file is None else "caption": message.text,
        }
        if message.thread_id:
            result |= {"message_thread_id": message.thread_id, "is_topic_message": True}
        if message.keyboard:
            result["reply_markup"] = {"inline_keyboard": message.keyboard}
        if message.file is not None:
            file_id = f"file{message.chat_id}_{message.message_id}"
            self._files[file_id] = Upload(message.file_name, message.file)
            ids = {"file_id": file_id, "file_unique_id": file_id}
            if message.is_photo:
                result["photo"] = [ids | {"width": 1, "height": 1}]
            else:
                result["document"] = ids | {"file_name": message.file_name}
        return result

    def _post(self, params, html, parsed, **file):
        chat = self._open_chat(params)
        thread = chat.thread_for(rules.read_integer(params, "message_thread_id"))
        keyboard = rules.read_keyboard(params)
        reply_to = self._reply_target(chat, params)
        self._spend(chat)
        silent = params.get("disable_notification") in ("true", True)
        number = next(chat.message_ids)
        message = Message(number, chat.id, thread, html, *parsed, silent, self.clock(), **file)
        message.reply_to = reply_to
        message.set_keyboard(keyboard)
        self._messages[chat.id, number] = message
        return self._message_json(message)

    def _reply_target(self, chat, params):
        reply = rules.read_json(params, "reply_parameters", {})
        target = reply.get("message_id") or rules.read_integer(params, "reply_to_message_id")
        if not target or self._exists(chat.id, target):
            return target
        optional = (reply | params).get("allow_sending_without_reply") in ("true", True)
        if not optional:
            raise bad_request("message to be replied not found")
        return None

    def _exists(self, chat_id, message_id):
        return (chat_id, message_id) in self._messages

    def _post_file(self, params, name):
        given = params.get(name)
        if given is None:
            raise bad_request(f"there is no {name} in the request")
        if isinstance(given, str):
            given = params.get(given.removeprefix("attach://")) or self._files.get(given)
        if not isinstance(given, Upload):
            raise bad_request("wrong file identifier/HTTP URL specified")
        if not given.content:
            raise bad_request("file must be non-empty")
        if len(given.content) > rules.MAX_FILE_BYTES:
            raise ApiError(413, "Request Entity Too Large")
        if name == "photo":
            rules.check_photo(given.content)
        html = params.get("caption", "")
        parsed = rules.read_caption(html, params.get("parse_mode"))
        file = {"file_name": given.name, "file": given.content, "is_photo": name == "photo"}
        return self._post(params, html, parsed, **file)

    def _edit(self, params, html=None, parsed=None):
        chat = self._open_chat(params)
        message = self._messages.get((chat.id, rules.read_integer(params, "message_id")))
        if message is None or message.thread_id in chat.deleted_topics:
            raise bad_request("message to edit not found")
        if parsed and message.file is not None:
            raise bad_request("there is no text in the message to edit")
        keyboard = rules.read_keyboard(params)
        self._spend(chat)
        if parsed in (None, (message.text, message.entities)) and keyboard == message.keyboard:
            raise bad_request(_NOT_MODIFIED)
        if parsed:
            message.html, (message.text, message.entities) = html, parsed
        message.set_keyboard(keyboard)
        message.edits.append(self.clock())
        return self._message_json(message)

    def _api_getme(self, params):
        return self._bot_json() | {"can_join_groups": True, "can_read_all_group_messages": False}

    def _api_sendmessage(self, params):
        html = params.get("text", "")
        return self._post(params, html, rules.read_text(html, params.get("parse_mode"), MAX_TEXT))

    def _api_senddocument(self, params):
        return self._post_file(params, "document")

    def _api_sendphoto(self, params):
        return self._post_file(params, "photo")

    def _api_editmessagetext(self, params):
        html = params.get("text", "")
        try:
            parsed = rules.read_text(html, params.get("parse_mode"), MAX_TEXT)
        except ApiError as error:
            if error.description.endswith("message is too long"):
                raise bad_request("MESSAGE_TOO_LONG") from None
            raise
        return self._edit(params, html, parsed)

    def _api_editmessagereplymarkup(self, params):
        return self._edit(params)

    def _api_sendchataction(self, params):
        self._open_chat(params).thread_for(rules.read_integer(params, "message_thread_id"))
        if not params.get("action"):
            raise bad_request("wrong parameter action in request")
        return True

    def _api_setmycommands(self, params):
        commands = rules.read_json(params, "commands", [])
        rules.check_commands(commands)
        self.commands = commands
        return True

    def _api_getchat(self, params):
        return self._open_chat(params).to_json() | {
            "accent_color_id": 0,
            "max_reaction_count": 11,
            "accepted_gift_types": dict.fromkeys(_GIFT_TYPES, False),
        }

    def _api_getchatmember(self, params):
        chat, user_id = self._open_chat(params), rules.read_integer(params, "user_id")
        if not user_id:
            raise bad_request("invalid user_id specified")
        is_bot = user_id == self._bot_json()["id"]
        member = {"status": "member", "user": self._bot_json() if is_bot else user_json(user_id)}
        if user_id in chat.admins or (is_bot and chat.type == "channel"):
            member |= {"status": "administrator", "can_be_edited": False, "is_anonymous": False}
            member |= dict.fromkeys(_ADMIN_RIGHTS, True)
        return member
