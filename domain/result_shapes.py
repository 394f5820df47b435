"""The shape of a tool's results: which keys they always have, and of what types."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from domain.text.inner_json import json_or_same

_DEEPEST = 6
_WIDEST = 50
_MOST_PARTS = 2000  # of one result
_TYPES = {
    dict: "an object", list: "a list", str: "text", bool: "true or false",
    int: "a number", float: "a number", type(None): "null",
}  # fmt: skip


class KnownShape:
    def __init__(self) -> None:
        self._types: dict[str, set[str]] = {}
        self._always: dict[str, set[str]] = {}  # the keys of each object

    def learn(self, result: Any) -> None:
        for path, part in _parts(result):
            self._types.setdefault(path, set()).add(_type(part))
            if isinstance(part, dict):
                keys = set(map(_key, part))
                self._always[path] = self._always.get(path, keys) & keys

    def changes(self, result: Any) -> Iterator[str]:
        """How this result is unlike all that were learnt."""
        for path, part in _parts(result):
            if (types := self._types.get(path)) is None:
                continue
            name, kind = path or "the result", _type(part)
            if kind == "empty" and kind not in types:
                yield f"{name} is empty"
            elif kind not in types and types != {"empty"}:
                yield f"{name} is {kind}, was {' or '.join(sorted(types))}"
            elif isinstance(part, dict) and part and types != {"empty"}:
                keys = dict.fromkeys(map(_key, islice(part, _WIDEST)))
                gone = self._always.get(path, set()) - set(map(_key, part))
                yield from (f"{path}.{key} is gone" for key in sorted(gone))
                yield from (
                    f"{path}.{key} is new" for key in keys if f"{path}.{key}" not in self._types
                )


def _parts(result: Any) -> Iterator[tuple[str, Any]]:
    def walk(path: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
        yield path, value
        if depth and isinstance(value, dict):
            for key, member in islice(value.items(), _WIDEST):
                yield from walk(f"{path}.{_key(key)}", member, depth - 1)
        elif depth and isinstance(value, list):
            for member in value[:_WIDEST]:
                yield from walk(f"{path}[]", member, depth - 1)

    return islice(walk("", unwrapped(result), _DEEPEST), _MOST_PARTS)


def unwrapped(result: Any) -> Any:
    """What the tool returned, from inside an MCP result or a JSON text."""
    if isinstance(result, dict) and isinstance(blocks := result.get("content"), list):
        structured = result.get("structuredContent") or result.get("structured_content")
        if structured is not None:
            return structured
        if len(blocks) == 1 and isinstance(blocks[0], dict) and "text" in blocks[0]:
            result = blocks[0]["text"]
    return json_or_same(result)


def _key(key: str) -> str:
    """Keys that are ids or dates are data, not shape."""
    return "*" if sum(map(str.isdigit, key[:100])) > 2 or key.isdigit() else key[:60]


def _type(value: Any) -> str:
    return "empty" if value in ("", [], {}) else _TYPES.get(type(value), "a value")
