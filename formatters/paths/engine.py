"""python-jsonpath, taught to step into JSON strings and to count its work."""

import json
import math
import re
from collections.abc import AsyncIterable, Iterable, Iterator
from typing import Any, Final

from jsonpath import JSONPath, JSONPathEnvironment, JSONPathMatch
from jsonpath.filter import FilterQuery, walk
from jsonpath.segments import JSONPathRecursiveDescentSegment, JSONPathSegment
from jsonpath.selectors import Filter

from calldebug._event import MAX_BODY_BYTES, MAX_NESTING
from domain.text.json_stream import has_too_many_values

# A step is about one node visited, so this is a second or so.
_MOST_STEPS: Final = 200_000
_CHARACTERS_A_STEP: Final = 100
_ITEMS_A_STEP: Final = 8
_NODE_SIZE: Final = 16
_JSON_START: Final = re.compile(r"\s{0,100}[\[{]")


class TooCostlyError(Exception):
    """A bounded query has used up its steps, or its result is too large."""


class Engine(JSONPathEnvironment):
    """Runs one query."""

    max_recursion_depth = 2 * MAX_NESTING

    def __init__(self, bounded: bool) -> None:
        # Strict is RFC 9535 and no more: the library's own extensions include regex literals.
        # Its cache would copy a filter for every node, which is work that we couldn't count.
        super().__init__(strict=True, filter_caching=False)
        self._bounded = bounded
        self._steps_left = _MOST_STEPS if bounded else math.inf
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

    def step(self, segment: JSONPathSegment, nodes: list["Node"]) -> list["Node"]:
        found = _Counted(self, segment, outermost=True).resolve(nodes)
        return [node for node in found if isinstance(node, Node)]

    def opened(self, value: Any) -> Any:
        """The structure in a string that is wholly JSON, else the value itself."""
        if not isinstance(value, str) or not _JSON_START.match(value):
            return value
        self.spend(len(value) // (_CHARACTERS_A_STEP * 100))
        if value not in self._decoded:
            self.spend(1 + len(value) // _CHARACTERS_A_STEP)
            if self._bounded and has_too_many_values(value):
                raise TooCostlyError
            try:
                self._decoded[value] = json.loads(value)
            except (ValueError, RecursionError):
                self._decoded[value] = value
        return self._decoded[value]

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooCostlyError

    def check_size(self, values: list[Any]) -> None:
        """`[0,0,0]` and `..*` repeat values, so a result can be far larger than its source."""
        if self._bounded and _size(values) > MAX_BODY_BYTES:
            raise TooCostlyError

    def is_truthy(self, obj: object) -> bool:
        self.spend(1)
        return super().is_truthy(obj)

    def compare(self, left: object, operator: str, right: object) -> bool:
        self.spend(1)
        if self._bounded and type(left) is type(right) and isinstance(left, str | dict | list):
            pair: list[Any] = [left, right]
            self.spend(_size(min(pair, key=len)) // _CHARACTERS_A_STEP)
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
    """A match that keeps no path and no children. `raw` is its value, with strings left closed."""

    __slots__ = ("_engine", "_opens_strings", "_steps", "raw")

    def __init__(self, engine: Engine, raw: Any, root: Any) -> None:
        super().__init__(filter_context={}, obj=raw, parent=None, path="", parts=(), root=root)
        self.raw = raw
        self._engine = engine
        self._opens_strings = False
        self._steps = 0  # what a descent pays for each node; 0 outside of one

    def opened(self) -> Any:
        return self._engine.opened(self.raw)

    def descend(self, steps: int, opens_strings: bool) -> None:
        """A descent looks at every item, and tries each selector on every node."""
        self._steps, self._opens_strings = steps, opens_strings
        if opens_strings and isinstance(self.obj, str):
            inside = self.opened()
            self.obj = None if isinstance(inside, str) else inside
        if isinstance(self.obj, dict | list):
            self._engine.spend(len(self.obj) // _ITEMS_A_STEP)

    def add_child(self, *children: JSONPathMatch) -> None:
        pass

    def new_child(self, obj: object, key: int | str) -> "Node":
        self._engine.spend(self._steps or 1)
        child = Node(self._engine, obj, self.root)
        if self._steps:
            child.descend(self._steps, self._opens_strings)
        return child


class _Counted(JSONPathSegment):
    """Hands a segment our own nodes, opened, in place of the library's."""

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
