"""The start of a value's readable view, on one line."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from formatters.text.nouns import plural
from formatters.text.plain import Number
from formatters.yaml_view.shaping import Node, Shaper, Text

_LENGTH = 160  # more than any line has room for
_GLIMPSED_KEYS = 30


def glimpse(value: Any) -> str:
    """An error or an empty list in it comes first."""
    node = Shaper(_LENGTH // 2).root(value)
    for key in ("structuredContent", "structured_content"):
        if type(node.data) is dict and node.data.get(key) is not None:
            node = node.child(key)
    text = ""
    for piece in _pieces(node, is_root=True):
        if len(text := text + piece) > _LENGTH:
            break
    return f"empty: {text}" if text in ("[]", "{}", '""', "null") else text


def _pieces(node: Node, is_root: bool = False) -> Iterator[str]:
    data = node.data
    if not node.is_branch:
        if isinstance(data, Text):
            yield " ".join(data.head.split()) or '""'
        else:
            text = data.text if isinstance(data, Number) else str(data)
            yield {"None": "null", "True": "true", "False": "false"}.get(text, text)
        return
    is_list = type(data) is list
    keys = list(islice(range(len(data)) if is_list else data, _GLIMPSED_KEYS))
    if is_root and is_list:
        yield f"{plural(len(data), 'item')}: "
    elif not is_list:
        keys.sort(key=lambda key: not _is_telling(data, key))
    yield "" if is_root else "[" if is_list else "{"
    for place, key in enumerate(keys):
        yield ", " * bool(place) + ("" if is_list else f"{key}: ")
        yield from _pieces(node.child(key))
    yield ", …" * (len(data) > len(keys)) + ("" if is_root else "]" if is_list else "}")


def _is_telling(record: dict[Any, Any], key: Any, depth: int = 2) -> bool:
    """An error, or an empty list with no full one beside it, as a search that found nothing has."""
    member = record[key]
    if key in ("error", "errors", "warnings"):
        return bool(member) and key != "warnings"
    if any(one and type(one) is list for one in islice(record.values(), _GLIMPSED_KEYS)):
        return False
    if type(member) is dict and depth:
        return any(_is_telling(member, one, depth - 1) for one in islice(member, _GLIMPSED_KEYS))
    return type(member) is list
