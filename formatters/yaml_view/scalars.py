"""Write one value or key in YAML, so that YAML 1.1 and 1.2 both read it back.

PyYAML's emitter is not used, for three reasons: it refuses a block to any text with a tab or a
trailing space, it leaves `1e3` and `0o17` bare, and it can't say what a line will cost before it
is written, which a cap needs. Its tables of types and escapes are used.
"""

import math
import re
from datetime import date, time
from functools import lru_cache
from typing import Final

from yaml.emitter import Emitter
from yaml.resolver import Resolver

from domain.json_values import Number
from formatters.text import UNSHOWABLE

LONGEST_INLINE_TEXT: Final = 100
# A YAML scanner looks no further than 1,024 characters for a key's colon.
_LONGEST_SIMPLE_KEY: Final = 1000

# What YAML forbids or takes for a line break, and the controls that reorder text on a screen.
_NEEDS_ESCAPE: Final = re.compile(f"[{UNSHOWABLE}]")
_ESCAPED_IN_QUOTES: Final = re.compile(f'[{UNSHOWABLE}\t\n"\\\\]')
_NOT_PLAIN: Final = re.compile(r"""\A(?:[-?:,\[\]{}#&*!|>'"%@`\s]|\.\.\.)|: | #|\t|[:\s]\Z""")
_YAML_12_NUMBER: Final = re.compile(
    r"[-+]?(?:(?:[0-9][0-9_]*(?:\.[0-9_]*)?|\.[0-9_]+)(?:[eE][-+]?[0-9]+)?|0o[0-7_]+)|[-+][0-9_]+"
)
_CHUNK: Final = 65_536


def scalar(value: object, indent: int) -> str:
    """Write what follows `key: ` or `- `, with its last newline. A block goes at `indent`."""
    if isinstance(value, str):
        return text_scalar(value, indent)
    if isinstance(value, date | time):  # from a TOML file
        return text_scalar(value.isoformat(), indent)
    return _not_text(value) + "\n"


def text_scalar(text: str, indent: int) -> str:
    if len(text) <= LONGEST_INLINE_TEXT and "\n" not in text:
        # These are booleans in YAML 1.1. As keys they stay bare, as in `x` and `y`.
        written = f"'{text}'" if text in ("y", "Y", "n", "N") else _inline(text)
        # A block shows `ENOENT: open 'x'` as it is, where quotes would double its apostrophes.
        if written[0] != "'" or "'" not in text or not text[0].isalnum():
            return written + "\n"
    # libyaml rejects a block that opens with a tab, and a blank one shows nothing.
    if _NEEDS_ESCAPE.search(text) or text[0] == "\t" or text.isspace():
        return double_quoted(text) + "\n"
    margin = "2" if text[0] in " \n" else ""
    ending = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
    start = "\n" + " " * indent
    lines = start + text.removesuffix("\n").replace("\n", start) + "\n"
    for _ in range(2):  # blank lines stay empty, and one pass skips every other of a series
        lines = lines.replace(start + "\n", "\n\n")
    return f"|{margin}{ending}{lines}"


def key_label(key: object, indent: int) -> str:
    """A mapping's key with its indentation and its colon."""
    pad = " " * indent
    if not isinstance(key, str):
        written = _not_text(key)
    elif "\n" in key or "\t" in key:
        written = double_quoted(key)
    else:
        written = _inline(key) if len(key) <= LONGEST_INLINE_TEXT else _inline.__wrapped__(key)
    return (
        f"{pad}{written}:" if len(written) <= _LONGEST_SIMPLE_KEY else f"{pad}? {written}\n{pad}:"
    )


def double_quoted(text: str) -> str:
    # In chunks, as `sub` holds an object for each match until it is done.
    chunks = (text[start : start + _CHUNK] for start in range(0, len(text), _CHUNK))
    return '"' + "".join(_ESCAPED_IN_QUOTES.sub(_escape, chunk) for chunk in chunks) + '"'


def _escape(match: re.Match[str]) -> str:
    if short := Emitter.ESCAPE_REPLACEMENTS.get(match[0]):
        return "\\" + short
    point = ord(match[0])
    return f"\\x{point:02X}" if point <= 0xFF else f"\\u{point:04X}"


@lru_cache(maxsize=1024)  # rows repeat their keys, and many of their values
def _inline(text: str) -> str:
    if _NEEDS_ESCAPE.search(text):
        return double_quoted(text)
    if not text or _NOT_PLAIN.search(text) or _reads_as_another_type(text):
        return "'" + text.replace("'", "''") + "'"
    return text


def _reads_as_another_type(text: str) -> bool:
    for _, pattern in Resolver.yaml_implicit_resolvers.get(text[0], ()):
        if pattern.match(text):
            return True
    return _YAML_12_NUMBER.fullmatch(text) is not None


def _not_text(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return _float(value)
    return value.text if isinstance(value, Number) else repr(value)  # an int, {} or []


def _float(value: float) -> str:
    if math.isnan(value):
        return ".nan"
    if math.isinf(value):
        return ".inf" if value > 0 else "-.inf"
    text = repr(value)
    return text if "." in text else text.replace("e", ".0e")  # YAML 1.1 needs the point
