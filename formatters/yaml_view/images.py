"""Summarise base64 in payloads, and extract the images."""

import base64
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, Final

_SIGNATURES: Final = {
    "iVBORw0KGg": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "JVBERi0": "application/pdf",
    "UEsDB": "application/zip",
    "H4sI": "application/gzip",
}
_MEDIA_TYPE: Final = re.compile(r"[\w.+-]{1,20}/[\w.+-]{1,40}", re.ASCII)
_DATA_URL: Final = re.compile(rf"data:({_MEDIA_TYPE.pattern})?(?:;[\w=-]+)*;base64,", re.ASCII)
_BASE64: Final = re.compile(r"(?:[A-Za-z0-9+/]{60,76}\r?\n)*[A-Za-z0-9+/]*={0,2}\s?")
_BASE64_END: Final = re.compile(r"[A-Za-z0-9+/\r\n]*={0,2}\s?")
_SHORTEST_GUESSED: Final = 200  # anything shorter may be an id or a hash that someone needs
_SAMPLE: Final = 1024
_MOST_VISITED: Final = 2000


def base64_summary(text: str, declared_type: str | None = None) -> str | None:
    """`<base64 image/png, 3.9 KB>` if `text` is base64. A long text is judged by its two ends."""
    start = 0
    if url := _DATA_URL.match(text, 0, 200):
        start, declared_type = url.end(), url[1] or ""
    if len(text) - start < (_SHORTEST_GUESSED if declared_type is None else 1):
        return None
    head = text[start : start + _SAMPLE]
    if not _BASE64.fullmatch(head) or not _BASE64_END.fullmatch(
        text, max(start, len(text) - _SAMPLE)
    ):
        return None
    media_type = next((name for mark, name in _SIGNATURES.items() if head.startswith(mark)), "")
    if declared_type is None and not media_type and not _looks_random(head):
        return None
    if declared_type and _MEDIA_TYPE.fullmatch(declared_type):
        media_type = declared_type
    digits = len(text) - start - text[-3:].count("=")
    if "\n" in head:
        digits -= text.count("\n") + text.count("\r")
    return f"<{f'base64 {media_type}'.strip()}, {_size_text(digits * 3 // 4)}>"


def _looks_random(text: str) -> bool:
    """Whether it mixes cases as base64 does. Hex, DNA and long paths share its alphabet."""
    upper, lower = sum(map(str.isupper, text)), sum(map(str.islower, text))
    return min(upper, lower) > len(text) / 5 and len(set(text)) > 30


def _size_text(size: int) -> str:
    if size < 1024:
        return f"{size} B"
    return f"{size / 1024:.1f} KB" if size < 1024**2 else f"{size / 1024**2:.1f} MB"


def declared_base64(block: dict[Any, Any]) -> tuple[str, str] | None:
    """The key under which this content block says that it holds base64, and the media type."""
    media_type = block.get("mimeType") or block.get("mime_type") or block.get("media_type")
    if not isinstance(media_type, str):
        return None
    for key in ("data", "blob", "base64"):
        if isinstance(block.get(key), str) and (
            key != "data" or block.get("type") in ("image", "audio", "base64")
        ):
            return key, media_type
    return None


def has_image(value: object) -> bool:
    """Whether it holds an MCP image block. The search is bounded, and decodes nothing."""
    return next(_image_blocks(value), None) is not None


def first_images(value: object, limit: int = 4) -> list[tuple[bytes, str]]:
    """The data and media type of the first images. One whose base64 is broken is passed over."""
    return list(islice(_decoded_images(value), limit))


def _decoded_images(value: object) -> Iterator[tuple[bytes, str]]:
    for text, media_type in _image_blocks(value):
        digits = "".join(text.rpartition(",")[2].split()).rstrip("=")
        try:
            data = base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
        except ValueError:
            continue
        if data:
            yield data, media_type


def _image_blocks(value: object) -> Iterator[tuple[str, str]]:
    waiting, room = deque([value]), _MOST_VISITED
    while waiting:
        item = waiting.popleft()
        if isinstance(item, dict) and (declared := declared_base64(item)):
            key, media_type = declared
            if item[key] and media_type.startswith("image/") and _MEDIA_TYPE.fullmatch(media_type):
                yield item[key], media_type
        elif isinstance(item, dict | list):
            # No one list of rows may use up the search.
            members = list(
                islice(item.values() if isinstance(item, dict) else item, min(room, 200))
            )
            room -= len(members)
            waiting.extend(members)
