"""Select a part of a value by a yq-style path, or by RFC 9535 JSONPath if it starts with `$`.

python-jsonpath does the matching. `Engine` makes it step into JSON strings and count its work.
"""

import json
import math
import re
from collections.abc import AsyncIterable, Iterable, Iterator
from itertools import islice
from typing import Any, Final

from jsonpath import JSONPath, JSONPathEnvironment, JSONPathError, JSONPathMatch
from jsonpath.exceptions import JSONPathNameError
from jsonpath.filter import FilterQuery, walk
from jsonpath.segments import JSONPathRecursiveDescentSegment, JSONPathSegment
from jsonpath.selectors import Filter, IndexSelector, NameSelector

from calldebug._event import MAX_BODY_BYTES, MAX_NESTING
from domain.json_values import has_too_many_values
from formatters.text import visible_line

_LONGEST_PATH: Final = 500
_KEYS_SHOWN: Final = 20
_QUOTED: Final = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_PATH_PART: Final = re.compile(
    rf"(?P<dots>\.{{0,2}})(?:(?P<quoted>{_QUOTED})|(?P<bracket>\[)|(?P<name>[^\s.\[\]\"'|]+))"
)
_BRACKET_PART: Final = re.compile(rf"{_QUOTED}|[\[\]]")
_EXAMPLES: Final = 'Write a path as .a.b[0], .a[].b or ."odd key", or as JSONPath: $..name'

# A unit of work is about one node visited, so this is a second or so.
_MOST_WORK: Final = 200_000
_CHARACTERS_A_UNIT: Final = 100
_ITEMS_A_UNIT: Final = 8
_NODE_SIZE: Final = 16
_JSON_START: Final = re.compile(r"\s{0,100}[\[{]")


class PathError(ValueError):
    """A path that can't be read, matches nothing or costs too much. The text is for the user."""


class TooCostlyError(Exception):
    """A bounded query has done too much work, or its result is too large."""


class Engine(JSONPathEnvironment):
    """Runs one query."""

    max_recursion_depth = 2 * MAX_NESTING

    def __init__(self, bounded: bool) -> None:
        # Strict is RFC 9535 and no more: the library's own extensions include regex literals.
        # Its cache would copy a filter for every node, which is work that we couldn't count.
        super().__init__(strict=True, filter_caching=False)
        self._bounded = bounded
        self._work_left = _MOST_WORK if bounded else math.inf
        self._decoded: dict[str, Any] = {}
        if bounded:
            del self.function_extensions["match"], self.function_extensions["search"]

    def prepare(self, path: str) -> JSONPath:
        query = self.compile(path)
        if not isinstance(query, JSONPath):
            raise ValueError("paths can't be joined")
        self._count_inside_filters(query)
        return query

    def root(self, value: Any) -> "Node":
        return Node(self, value, root=self.opened(value))

    def apply(self, segment: JSONPathSegment, nodes: list["Node"]) -> list["Node"]:
        found = _Counted(self, segment, outermost=True).resolve(nodes)
        return [node for node in found if isinstance(node, Node)]

    def opened(self, value: Any) -> Any:
        """Decode a string that is wholly JSON. Return any other value as it is."""
        if not isinstance(value, str) or not _JSON_START.match(value):
            return value
        self.spend(len(value) // (_CHARACTERS_A_UNIT * 100))
        if value not in self._decoded:
            self.spend(1 + len(value) // _CHARACTERS_A_UNIT)
            if self._bounded and has_too_many_values(value):
                raise TooCostlyError
            try:
                self._decoded[value] = json.loads(value)
            except (ValueError, RecursionError):
                self._decoded[value] = value
        return self._decoded[value]

    def spend(self, cost: int) -> None:
        self._work_left -= cost
        if self._work_left < 0:
            raise TooCostlyError

    def check_size(self, values: list[Any]) -> None:
        """Refuse a result that is too large: `[0,0,0]` and `..*` repeat values."""
        if self._bounded and _size(values) > MAX_BODY_BYTES:
            raise TooCostlyError

    def is_truthy(self, obj: object) -> bool:
        self.spend(1)
        return super().is_truthy(obj)

    def compare(self, left: object, operator: str, right: object) -> bool:
        self.spend(1)
        if self._bounded and type(left) is type(right) and isinstance(left, str | dict | list):
            pair: list[Any] = [left, right]
            self.spend(_size(min(pair, key=len)) // _CHARACTERS_A_UNIT)
        return super().compare(left, operator, right)

    def _count_inside_filters(self, query: JSONPath) -> None:
        for segment in query.segments:
            for selector in segment.selectors:
                if isinstance(selector, Filter):
                    for part in list(walk(selector.expression)):
                        if isinstance(part, FilterQuery):
                            self._count(part.path)

    def _count(self, query: JSONPath) -> None:
        if not any(isinstance(segment, _Counted) for segment in query.segments):
            self._count_inside_filters(query)
            query.segments = tuple(_Counted(self, segment) for segment in query.segments)


class Node(JSONPathMatch):
    """A match that keeps no path and no children. `raw` is its value, not yet decoded."""

    __slots__ = ("_cost", "_engine", "_opens_strings", "raw")

    def __init__(self, engine: Engine, raw: Any, root: Any) -> None:
        super().__init__(filter_context={}, obj=raw, parent=None, path="", parts=(), root=root)
        self.raw = raw
        self._engine = engine
        self._opens_strings = False
        self._cost = 0  # what a descent pays for each node; 0 outside of one

    def opened(self) -> Any:
        return self._engine.opened(self.raw)

    def descend(self, cost: int, opens_strings: bool) -> None:
        """Mark it as part of a recursive descent, and count the work of visiting its items."""
        self._cost, self._opens_strings = cost, opens_strings
        if opens_strings and isinstance(self.obj, str):
            inside = self.opened()
            self.obj = None if isinstance(inside, str) else inside
        if isinstance(self.obj, dict | list):
            self._engine.spend(len(self.obj) // _ITEMS_A_UNIT)

    def add_child(self, *children: JSONPathMatch) -> None:
        pass

    def new_child(self, obj: object, key: int | str) -> "Node":
        self._engine.spend(self._cost or 1)
        child = Node(self._engine, obj, self.root)
        if self._cost:
            child.descend(self._cost, self._opens_strings)
        return child


class _Counted(JSONPathSegment):
    """Wraps a segment to count its work and to let it step into JSON strings."""

    def __init__(self, engine: Engine, segment: JSONPathSegment, outermost: bool = False) -> None:
        super().__init__(env=engine, token=segment.token, selectors=segment.selectors)
        self._engine, self._segment, self._outermost = engine, segment, outermost

    def __str__(self) -> str:
        return str(self._segment)

    def resolve(self, nodes: Iterable[JSONPathMatch]) -> Iterable[JSONPathMatch]:
        return self._segment.resolve(self._containers(nodes))

    def resolve_async(self, nodes: AsyncIterable[JSONPathMatch]) -> AsyncIterable[JSONPathMatch]:
        return self._segment.resolve_async(nodes)

    def _containers(self, nodes: Iterable[JSONPathMatch]) -> Iterator[Node]:
        for node in nodes:
            self._engine.spend(len(self.selectors))
            value = node.opened() if isinstance(node, Node) else node.obj
            if isinstance(value, dict | list):
                start = Node(self._engine, value, node.root)
                if isinstance(self._segment, JSONPathRecursiveDescentSegment):
                    start.descend(len(self.selectors), opens_strings=self._outermost)
                yield start


def select(value: Any, path: str, *, bounded: bool) -> Any:
    """The value at `path`, or a list if the path could match several.

    A path steps into strings that are wholly a JSON object or array. With `bounded`, the work and
    the result's size are limited, and regular expressions are refused.
    """
    if bounded and len(path) > _LONGEST_PATH:
        raise PathError(f"The path is longer than {_LONGEST_PATH} characters: shorten it.")
    engine = Engine(bounded)
    try:
        return _follow(engine, value, _straight_quotes(path.strip()))
    except TooCostlyError:
        raise PathError(
            "This path does too much work for a chat: narrow it, or use calldebug-bot show."
        ) from None
    except RecursionError:
        raise PathError("The path or the value is nested too deeply: narrow the path.") from None
    except JSONPathNameError as error:
        if error.token and error.token.value in ("match", "search"):
            raise PathError(
                "match() and search() work only on the command line: use calldebug-bot show."
            ) from None
        raise _unreadable(error.message) from None
    except JSONPathError as error:
        raise _unreadable(error.message) from None
    except PathError:
        raise
    except (ValueError, OverflowError) as error:  # the library lets some bad literals through
        raise _unreadable(error) from None


def _follow(engine: Engine, value: Any, path: str) -> Any:
    if path.startswith("$"):
        query = engine.prepare(path)
        names = [str(segment) for segment in query.segments]
        shown, single = "$", query.singular_query()
    else:
        parts = list(_yq_parts(path))
        query = engine.prepare("$" + "".join(segment for _, segment, _ in parts))
        names = [name for name, _, _ in parts]
        shown, single = "", all(one for _, _, one in parts)
    nodes = [engine.root(value)]
    for index, name in enumerate(names):
        found = engine.apply(query.segments[index], nodes)
        if not found:
            if _may_be_empty(query, index, nodes):
                return []
            raise PathError(_miss(shown or ".", name, nodes))
        nodes, shown = found, shown + name
    if single:
        return nodes[0].raw
    values = [node.raw for node in nodes]
    engine.check_size(values)
    return values


def _straight_quotes(path: str) -> str:
    """Straighten only the outer kind of quote, as a key may hold a curly apostrophe."""
    first = re.search("[\"'“”„«‘’‚]", path)
    if first is None or first[0] in "\"'":
        return path
    return re.sub("[‘’‚]", "'", path) if first[0] in "‘’‚" else re.sub("[“”„«»]", '"', path)


def _yq_parts(path: str) -> Iterator[tuple[str, str, bool]]:
    """Each part as it was typed, as JSONPath, and whether it gives at most one value."""
    position = 1 if path == "." else 0
    while position < len(path):
        part = _PATH_PART.match(path, position)
        if part is None or (position and not part["dots"] and not part["bracket"]):
            raise _unreadable(f"it makes no sense from {path[position:]!r}")
        end, name = part.end(), part["name"]
        if part["bracket"]:
            end = _bracket_end(path, end - 1)
            selector = path[part.end() : end - 1].strip() or "*"
            single = bool(re.fullmatch(rf"-?\d+|{_QUOTED}", selector))
        elif name is None:
            selector, single = part["quoted"], True
        elif re.fullmatch("0|[1-9][0-9]{0,14}", name):  # .items.0 is an index, .codes.404 a key
            selector, single = f'"{name}",{name}', True
        else:
            selector = name if name == "*" else json.dumps(name, ensure_ascii=False)
            single = name != "*"
        descent = ".." if part["dots"] == ".." else ""
        yield path[position:end], f"{descent}[{selector}]", single and not descent
        position = end


def _bracket_end(path: str, start: int) -> int:
    depth = 0
    for part in _BRACKET_PART.finditer(path, start):
        depth += {"[": 1, "]": -1}.get(part[0], 0)
        if depth == 0:
            return part.end()
    raise _unreadable("a [ is never closed")


def _may_be_empty(query: JSONPath, index: int, nodes: list[Node]) -> bool:
    """Whether no match is a valid answer, as for a filter or the items of an empty list."""
    selectors = query.segments[index].selectors
    exact = all(isinstance(selector, NameSelector | IndexSelector) for selector in selectors)
    return not exact and any(isinstance(node.opened(), dict | list) for node in nodes)


def _miss(place: str, part: str, nodes: list[Node]) -> str:
    values = [node.opened() for node in nodes[:100]]
    keys = {key: None for value in values if isinstance(value, dict) for key in value}
    value = values[0]
    if keys:
        there = "Keys there: " + ", ".join(_key_text(key) for key in islice(keys, _KEYS_SHOWN))
        if len(keys) > _KEYS_SHOWN:
            there += f" and {len(keys) - _KEYS_SHOWN:,} more"
    elif isinstance(value, list) and value:
        there = f"It is a list of {len(value):,}: use [0] to [{len(value) - 1}], or [] for all"
    elif isinstance(value, dict | list):
        there = f"It is an empty {'list' if isinstance(value, list) else 'object'}"
    else:
        kind = (
            "text" if isinstance(value, str) else visible_line(json.dumps(value, default=str), 40)
        )
        there = f"It is {kind}, with nothing inside"
    return f"Nothing matches {visible_line(part, 80)} at {visible_line(place, 200)}\n{there}."


def _key_text(key: object) -> str:
    text = visible_line(str(key), 40)
    return text if re.fullmatch(r"[\w-]+", text) else f'"{text}"'


def _unreadable(reason: object) -> PathError:
    return PathError(f"Can't read the path: {visible_line(str(reason), 120)}.\n{_EXAMPLES}")


def _size(value: Any) -> int:
    """Roughly the characters of the value's text. Counting stops once past the limit."""
    size, pending = 0, [value]
    while pending and size <= MAX_BODY_BYTES:
        item = pending.pop()
        if isinstance(item, str):
            size += len(item)
        elif isinstance(item, list):
            size += _NODE_SIZE * len(item)
            pending += item
        elif isinstance(item, dict):
            size += _NODE_SIZE * len(item)
            pending += item
            pending += item.values()
    return size
