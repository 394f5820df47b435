"""Parse YAML by the 1.2 core schema, with limits on depth and on aliases.

PyYAML parses. Its loaders follow 1.1, where `no` is false and `12:30` is 750, and the fast one
overflows the C stack on deep nesting, so the values are built here from the parser's events.
"""

import re
from collections.abc import Iterator
from typing import Any, Final

import yaml

from calldebug._event import MAX_NESTING

_MOST_REPEATED: Final = 2_000_000  # characters that aliases may add, on top of the text's own
_NODE_SIZE: Final = 8
_WORDS: Final[dict[str, Any]] = {
    "": None,
    "~": None,
    **{
        spelling: value
        for word, value in (("null", None), ("true", True), ("false", False))
        for spelling in (word, word.title(), word.upper())
    },
}
# Digits after a leading zero stay text: 1.1 and 1.2 disagree, and it is usually a code.
_INTEGER: Final = re.compile(r"[-+]?(?:0|[1-9][0-9]*)|0o[0-7]+|0x[0-9a-fA-F]+")
_FLOAT: Final = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*|(?=[eE])))(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE: Final = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_TAG: Final = "tag:yaml.org,2002:"
_TEXT_TAGS: Final = ("!", _TAG + "str", _TAG + "timestamp", _TAG + "binary")
_OTHER_TAGS: Final = tuple(_TAG + name for name in ("null", "bool", "int", "float", "map", "seq"))


def read_yaml(text: str, repeated_keys: list[str]) -> list[Any]:
    """Return the text's documents. Raises ValueError, naming the line."""
    try:
        try:
            return _Builder(
                text, getattr(yaml, "CSafeLoader", yaml.SafeLoader), repeated_keys
            ).all()
        except yaml.MarkedYAMLError as error:
            if "escape code" not in str(error.problem):
                raise
            # libyaml refuses the escape for half a surrogate pair, which we write ourselves.
            return _Builder(text, yaml.SafeLoader, repeated_keys).all()
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}{error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).partition("\n")[0]) from None


class _Builder:
    def __init__(self, text: str, loader: Any, repeated_keys: list[str]) -> None:
        self._events: Iterator[Any] = yaml.parse(text, loader)
        self._repeated_keys = repeated_keys
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._room = _MOST_REPEATED + len(text)

    def all(self) -> list[Any]:
        documents = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(self._events)
                plain = isinstance(first, yaml.ScalarEvent) and not first.style
                value = self._value(first, depth=0)
                # Any prose is a YAML string, but one whose line breaks are lost.
                if plain and first.end_mark.line > first.start_mark.line and first.value:
                    raise _at(first, "this is plain text, with no keys or items")
                if not (plain and first.value == ""):
                    documents.append(value)
        return documents

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag is not None and event.tag not in (*_TEXT_TAGS, *_OTHER_TAGS):
            raise _at(event, f"the tag {event.tag} has no meaning here: remove it")
        size_before = self._size
        self._size += _NODE_SIZE
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            is_text = event.tag in _TEXT_TAGS or (event.style and event.tag is None)
            value = event.value if is_text else _scalar(event.value)
        elif depth >= MAX_NESTING:
            raise _at(event, f"it is nested more than {MAX_NESTING} deep")
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._value(event, depth + 1)
            if isinstance(key, dict | list):
                raise _at(event, "a key is a list or a mapping: quote it")
            name = event.value if isinstance(event, yaml.ScalarEvent) else str(key)
            value = self._value(next(self._events), depth + 1)
            sources = value if isinstance(value, list) else [value]
            merges = name == "<<" and not getattr(event, "style", None)
            if merges and all(isinstance(source, dict) for source in sources):
                for source in sources:
                    for inherited, item in source.items():
                        merged.setdefault(inherited, item)
                continue
            if name in own:
                self._repeated_keys.append(name)
            own[name] = value
        return merged | own

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _at(event, f"the alias *{event.anchor} has no finished anchor before it")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._room -= size
        if self._room < 0:
            raise _at(event, "its aliases repeat too much data (an alias bomb)")
        return value


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    return float(text) if _FLOAT.fullmatch(text) else text


def _at(event: Any, problem: str) -> ValueError:
    return ValueError(f"line {event.start_mark.line + 1}: {problem}")
