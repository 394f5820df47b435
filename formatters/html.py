"""Escape an agent's text for Telegram's HTML, and measure a finished message."""

import re
import unicodedata
from dataclasses import dataclass
from html import unescape
from typing import Final

from formatters.text import UNSHOWABLE

MAX_UNITS: Final = 4096
MAX_ENTITIES: Final = 100  # Telegram silently drops any more
MAX_BYTES: Final = 32768  # of the raw text, markup included
TAB_WIDTH: Final = 4

# Telegram deletes these or makes them spaces, a terminal obeys them, or they reorder the text.
_UNSHOWABLE: Final = re.compile(f"[{UNSHOWABLE}]")
# Telegram deletes three combining marks, which would turn the å of a Mac's file name into a.
_DELETED_MARK: Final = re.compile("[AaUu]?[\u030a\u0333\u033f]")
_TAG: Final = re.compile(r"<[^>]*>")
# A `code` that opens a `pre` only gives it a language: the two are one entity.
_ENTITY: Final = re.compile(r'<pre><code class="[^>]*>|<[a-zA-Z][^>]*>')
_LANGUAGE: Final = re.compile(r"[A-Za-z0-9_+#.-]{1,32}")


@dataclass(frozen=True, slots=True)
class Size:
    """What a piece of HTML takes of each of a message's three limits."""

    units: int = 0
    entities: int = 0
    bytes: int = 0

    def fits(self, units: int = MAX_UNITS) -> bool:
        return self.units <= units and self.entities <= MAX_ENTITIES and self.bytes <= MAX_BYTES

    def __add__(self, other: "Size") -> "Size":
        return Size(
            self.units + other.units, self.entities + other.entities, self.bytes + other.bytes
        )


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def clip(text: str, units: int) -> str:
    """The longest start of `text` within so many UTF-16 units."""
    text = text[: max(units, 0)]
    while text and (excess := utf16_length(text) - units) > 0:
        text = text[: -((excess + 1) // 2)]
    return text


def visible(text: str) -> str:
    """Replace each control character with a visible one of the same length."""
    return _UNSHOWABLE.sub(_stand_in, text)


def _stand_in(match: re.Match[str]) -> str:
    point = ord(match[0])
    return chr(0x2400 + point) if point < 0x20 else "\ufffd"


def escape(text: str) -> str:
    """Escape text for use between tags. It is no longer after parsing than before."""
    text = _DELETED_MARK.sub(_composed, text)
    return visible(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _composed(match: re.Match[str]) -> str:
    letter = unicodedata.normalize("NFC", match[0])
    return letter if len(letter) == 1 < len(match[0]) else match[0][:-1] + "\ufffd"


def code(text: str, limit: int = 64) -> str:
    """Write an agent's string as one line of at most `limit` units, which can't become a link."""
    window = limit * 8
    line = " ".join(text[:window].split())
    if len(text) > window or utf16_length(line) > limit:
        line = clip(line, limit - 1) + "…"
    return f"<code>{escape(line) or '␣'}</code>"


def pre(text: str, language: str | None = None) -> str:
    """Write a code block, uncut. Tabs are expanded, as Telegram would lose them."""
    body = escape(text.rstrip("\n").expandtabs(TAB_WIDTH))
    if language and _LANGUAGE.fullmatch(language):
        return f'<pre><code class="language-{language}">{body}</code></pre>'
    return f"<pre>{body}</pre>"


def plain_text(html: str) -> str:
    """Return the text that a reader sees of this HTML."""
    return unescape(_TAG.sub("", html))


def measure(html: str) -> Size:
    return Size(
        utf16_length(plain_text(html)),
        len(_ENTITY.findall(html)),
        len(html.encode("utf-8", "surrogatepass")),
    )


def fits(html: str, units: int = MAX_UNITS) -> bool:
    return measure(html).fits(units)
