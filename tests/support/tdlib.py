"""Reads a message's HTML as Telegram does, with TDLib's own parser and no network."""

import json
import re

import tdjson

MAX_RAW_BYTES = 32768
MAX_TEXT = 4096
MAX_CAPTION = 1024
MAX_ENTITIES = 100

_MARKDOWN_SIGNS = "*_~|`[]()"
_BLANK = re.compile(r"[\s\u180e\u200b-\u200f\u202e\u2800\ufeff\ufffc\U000e0000-\U000e007f]*")
_BOT_API_NAMES = {"pre_code": "pre", "text_url": "text_link", "mention_name": "text_mention"}


class Refused(Exception):
    """Telegram would answer 400 with this description."""

    def __init__(self, description):
        super().__init__(description)
        self.description = description


def parse_html(html, limit=MAX_TEXT):
    """The text that a reader sees, and its entities in the Bot API's form.

    An entity is `{"type": "pre", "offset": 0, "length": 4, "language": "yaml"}`, in UTF-16
    units. Mentions and links that Telegram would detect in plain text are not among them.
    """
    _check_raw(html)
    mode = {"@type": "textParseModeHTML"}
    parsed = _execute("parseTextEntities", text=html, parse_mode=mode)
    if parsed["@type"] == "error":
        detail = parsed["message"].removeprefix("Can't parse entities: ")
        raise Refused(f"Bad Request: can't parse entities: {detail}")
    return _finish(parsed["text"], parsed["entities"], limit)


def parse_plain(text, limit=MAX_TEXT):
    """The same for a message with no parse mode."""
    _check_raw(text)
    return _finish(text, [], limit)


def _execute(method, **arguments):
    request = json.dumps({"@type": method, **arguments}, ensure_ascii=False)
    return json.loads(tdjson.td_execute(request.encode()))


def _check_raw(raw):
    if not raw:
        raise Refused("Bad Request: message text is empty")
    try:
        size = len(raw.encode())
    except UnicodeEncodeError:
        raise Refused("Bad Request: text must be encoded in UTF-8") from None
    if size > MAX_RAW_BYTES:
        raise Refused("Bad Request: text is too long")


def _finish(text, entities, limit):
    text, entities = _clean(text, entities)
    if _BLANK.fullmatch(text):
        raise Refused("Bad Request: text must be non-empty")
    text, entities = _trim(text, [_bot_api_entity(entity) for entity in entities])
    if len(text) > limit:
        what = "message caption" if limit == MAX_CAPTION else "message"
        raise Refused(f"Bad Request: {what} is too long")
    # Telegram drops the later ones in silence, which would let a test pass unnoticed.
    if len(entities) > MAX_ENTITIES:
        raise Refused(f"Bad Request: ENTITIES_TOO_LONG: {len(entities)} entities")
    return text, entities


def _clean(text, entities):
    """Offline, only `parseMarkdown` runs the cleaning and nesting rules: hide its signs from it."""
    unused = (chr(code) for code in range(0xE000, 0xF900) if chr(code) not in text)
    stand_ins = "".join(next(unused) for _ in _MARKDOWN_SIGNS)
    hidden = text.translate(str.maketrans(_MARKDOWN_SIGNS, stand_ins))
    formatted = {"@type": "formattedText", "text": hidden, "entities": entities}
    cleaned = _execute("parseMarkdown", text=formatted)
    if cleaned["@type"] == "error":
        raise Refused(f"Bad Request: {cleaned['message']}")
    return cleaned["text"].translate(str.maketrans(stand_ins, _MARKDOWN_SIGNS)), cleaned["entities"]


def _trim(text, entities):
    text = text.rstrip(" \n")
    end = len(text.encode("utf-16-le")) // 2
    entities = [entity for entity in entities if entity["offset"] < end]
    start = min([len(text) - len(text.lstrip(" \n")), *(entity["offset"] for entity in entities)])
    for entity in entities:
        entity["length"] = min(entity["length"], end - entity["offset"])
        entity["offset"] -= start
    return text[start:], entities


def _bot_api_entity(entity):
    details = dict(entity["type"])
    name = details.pop("@type").removeprefix("textEntityType").replace("BlockQuote", "Blockquote")
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
    return {
        "type": _BOT_API_NAMES.get(name, name),
        "offset": entity["offset"],
        "length": entity["length"],
        **details,
    }


_execute("setLogVerbosityLevel", new_verbosity_level=0)
