"""What the Bot API refuses: flood limits, bad text, bad keyboards and bad files."""

import io
import ipaddress
import json
import math
import re
from collections import defaultdict, deque
from urllib.parse import urlsplit

from tests.support import tdlib

MAX_BUTTONS = 100
MAX_PHOTO_BYTES = 10 * 1024 * 1024
MAX_FILE_BYTES = 50 * 1024 * 1024

_BURST = 3
_SLACK = 1e-6  # a sender that waits exactly long enough must not fail on rounding
_BUTTON_ACTIONS = {"url", "callback_data", "copy_text", "switch_inline_query", "web_app"}


class ApiError(Exception):
    def __init__(self, status, description, **parameters):
        super().__init__(description)
        self.status, self.description, self.parameters = status, description, parameters


def bad_request(detail, **parameters):
    return ApiError(400, f"Bad Request: {detail}", **parameters)


class FloodLimits:
    """Each chat: a bucket of 3, refilled at 1 a second. Groups: 20 a minute. All: 30 a second."""

    def __init__(self):
        self._full_at = {}
        self._in_group = defaultdict(lambda: deque(maxlen=20))
        self._overall = deque(maxlen=30)

    def spend(self, chat_id, now):
        """Count one message and return 0, or return the whole seconds that it must wait."""
        windows = [(self._overall, 1)] + ([(self._in_group[chat_id], 60)] if chat_id < 0 else [])
        full_at = max(self._full_at.get(chat_id, now), now)
        waits = [full_at - (_BURST - 1) - now]
        waits += [sent[0] + span - now for sent, span in windows if len(sent) == sent.maxlen]
        if max(waits) > _SLACK:
            return math.ceil(max(waits) - _SLACK)
        self._full_at[chat_id] = full_at + 1
        for sent, _ in windows:
            sent.append(now)
        return 0


def read_text(raw, parse_mode, limit):
    if parse_mode and parse_mode.lower() != "html":
        raise bad_request("unsupported parse_mode")
    try:
        return (tdlib.parse_html if parse_mode else tdlib.parse_plain)(raw, limit)
    except tdlib.Refused as refusal:
        raise ApiError(400, refusal.description) from None


def read_caption(raw, parse_mode):
    try:
        return read_text(raw, parse_mode, tdlib.MAX_CAPTION)
    except ApiError as error:
        if error.description.endswith(("is empty", "non-empty")):
            return "", []
        raise


def read_json(params, name, default=None):
    value = params.get(name, default)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise bad_request(f"can't parse {name.replace('_', ' ')} JSON object") from None


def read_integer(params, name, default=None):
    try:
        return int(params[name]) if name in params else default
    except ValueError:
        raise bad_request(f'field "{name}" must be a valid Number') from None


def read_keyboard(params):
    """The rows of an inline keyboard."""
    markup = read_json(params, "reply_markup", {})
    rows = markup.get("inline_keyboard", []) if isinstance(markup, dict) else None
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        raise bad_request('field "inline_keyboard" must be an Array of Arrays')
    if sum(map(len, rows)) > MAX_BUTTONS:
        raise bad_request("reply markup is too long")
    for row in rows:
        for button in row:
            _check_button(button)
    return [row for row in rows if row]


def _check_button(button):
    if not isinstance(button, dict) or not button.get("text"):
        raise bad_request("can't parse inline keyboard button: Can't find field \"text\"")
    if not _BUTTON_ACTIONS & button.keys():
        raise bad_request(
            "can't parse inline keyboard button: Text buttons are unallowed in the inline keyboard"
        )
    if "callback_data" in button and not 1 <= len(button["callback_data"].encode()) <= 64:
        raise bad_request("BUTTON_DATA_INVALID")
    if "copy_text" in button and not 1 <= len(button["copy_text"].get("text", "")) <= 256:
        raise bad_request("BUTTON_COPY_TEXT_INVALID")
    if "url" in button and not _is_button_url(button["url"]):
        raise bad_request("BUTTON_URL_INVALID")


def _is_button_url(url):
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        host = parts.hostname or ""
        if parts.port == 0 or parts.scheme not in {"http", "https", "tg"}:
            return False
        if ":" in host:
            return bool(ipaddress.IPv6Address(host))
    except ValueError:
        return False
    return parts.scheme == "tg" or bool(re.fullmatch(r"[\w-]+(\.[\w-]+)+\.?", host))


def check_photo(content):
    from PIL import Image  # slow to import, and few tests send a photo

    if len(content) > MAX_PHOTO_BYTES:
        raise bad_request(f"file of size {len(content)} bytes is too big for a photo")
    try:
        with Image.open(io.BytesIO(content)) as image:
            short, long = sorted(image.size)
    except (OSError, Image.DecompressionBombError):
        raise bad_request("IMAGE_PROCESS_FAILED") from None
    if short + long > 10_000 or long > 20 * short:
        raise bad_request("PHOTO_INVALID_DIMENSIONS")


def check_commands(commands):
    if len(commands) > 100:
        raise bad_request("BOT_COMMANDS_TOO_MUCH")
    for command in commands:
        if not re.fullmatch(r"/?[a-z0-9_]{1,32}", command.get("command", "")):
            raise bad_request("BOT_COMMAND_INVALID")
        if not 1 <= len(command.get("description", "")) <= 256:
            raise bad_request("BOT_COMMAND_DESCRIPTION_INVALID")
