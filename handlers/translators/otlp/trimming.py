"""Cuts a payload that is too large to keep, and says so where it cut."""

import json
import sys
from typing import Any, Final

from calldebug._event import ABSENT
from calldebug._masking.masker import Masker
from handlers.translators.otlp.steps import Step

_SHORTEST_CUT: Final = 1024
_LONGEST_SECRET: Final = 16 * 1024


def trim(step: Step, room: int, masker: Masker) -> None:
    """Each payload gets `room` bytes."""
    for owner, names in (
        (step.event, ("input", "output", "error", "extra")),
        (step, ("question", "answer")),
    ):
        for name in names:
            value = getattr(owner, name)
            if value and value is not ABSENT and _size(value) > room:
                setattr(owner, name, _trimmed(value, room, masker))


def memory_of(value: Any) -> int:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sys.getsizeof(value) + sum(map(memory_of, items))


def _trimmed(value: Any, room: int, masker: Masker) -> Any:
    """The longest texts give way first, so that a list of messages stays one."""
    longest = room if _size(value, _SHORTEST_CUT) <= room else 0
    while (longest := longest // 2) >= _SHORTEST_CUT:
        if _size(value, longest) <= room:
            return _cut_texts(value, longest, masker)
    text = json.dumps(masker.mask(value)[0], ensure_ascii=False)
    return {"text": _cut_texts(text, room // 4, masker)}


def _size(value: Any, longest: int | None = None) -> int:
    if isinstance(value, str):
        text = value[:longest]
        return 4 + (len(text) if text.isascii() else len(text.encode(errors="replace")))
    if isinstance(value, dict):
        return sum(_size(key) + _size(item, longest) for key, item in value.items())
    return 2 + sum(_size(item, longest) for item in value) if isinstance(value, list) else 8


def _cut_texts(value: Any, longest: int, masker: Masker) -> Any:
    if isinstance(value, dict):
        return {key: _cut_texts(item, longest, masker) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut_texts(item, longest, masker) for item in value]
    if not isinstance(value, str) or len(value) <= longest:
        return value
    # Masked past the cut, or half a secret would be left unrecognised.
    masked = masker.mask_text(value[: longest + _LONGEST_SECRET])
    if len(value) > longest + _LONGEST_SECRET:
        masked = masked[:-_LONGEST_SECRET]
    return f"{masked[:longest]}… [trimmed from {len(value):,} characters]"
