"""Compare two runs: their models, prompts, inputs, tools and the shapes of tools' results."""

import difflib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from calldebug._event import ABSENT, CALL_KINDS, Event
from domain.calls import joined
from domain.conversation import read_turn
from domain.failures import failure_of
from domain.input_deltas import shared_length
from domain.json_values import json_or_same
from domain.runs import Run

_RETURNED = ("ok", "unknown")
_CONTEXT = 24  # characters around what changed in a line
_MOST_LINES = 3000  # difflib's cost can grow with their square

Calls = Sequence[tuple[int, Sequence[Event]]]

_DEEPEST = 6
_WIDEST = 50
_MOST_PARTS = 2000  # of one result
_TYPES = {
    dict: "an object", list: "a list", str: "text", bool: "true or false",
    int: "a number", float: "a number", type(None): "null",
}  # fmt: skip


@dataclass(frozen=True)
class ToolChange:
    tool: str
    number: int  # the first call that shows it
    what: str


@dataclass(frozen=True)
class Comparison:
    """How `run` differs from `other`. A pair is the other's value, then this run's."""

    run: Run
    other: Run
    models: tuple[list[str], list[str]] | None
    token_limits: tuple[list[str], list[str]] | None
    prompts: dict[str, list[str]]  # by agent, as the lines of a diff
    input: list[str]
    offered: tuple[list[str], list[str]]  # tools that were removed, and added
    called: tuple[list[str], list[str]]
    results: list[ToolChange]
    has_prompts: bool  # whether both had one to compare


@dataclass
class _RunContents:
    models: dict[str, None] = field(default_factory=dict)
    token_limits: dict[str, None] = field(default_factory=dict)
    prompts: dict[str, str] = field(default_factory=dict)
    input: Any = None
    offered: set[str] = field(default_factory=set)
    calls: list[tuple[int, Event]] = field(default_factory=list)


def compare(run: Run, calls: Calls, other: Run, other_calls: Calls) -> Comparison:
    old, new = _contents(other_calls), _contents(calls)
    agents = [agent for agent in new.prompts if agent in old.prompts]
    prompts = {agent: line_diff(old.prompts[agent], new.prompts[agent]) for agent in agents}
    return Comparison(
        run,
        other,
        _if_changed(old.models, new.models),
        _if_changed(old.token_limits, new.token_limits),
        {agent: lines for agent, lines in prompts.items() if lines},
        line_diff(_as_text(old.input), _as_text(new.input)),
        _removed_and_added(old.offered, new.offered) if old.offered and new.offered else ([], []),
        _removed_and_added(
            *({call.label for _, call in contents.calls} for contents in (old, new))
        ),
        list(_tool_changes(old, new)),
        bool(agents),
    )


def _if_changed(old: dict[str, None], new: dict[str, None]) -> tuple[list[str], list[str]] | None:
    return ([*old], [*new]) if old and new and old.keys() != new.keys() else None


def line_diff(old: str, new: str) -> list[str]:
    """Return the lines that changed, with long ones cut to the changed part."""
    before, after = (text.split("\n", _MOST_LINES) if text else [] for text in (old, new))
    lines: list[str] = []
    for tag, i, i_end, j, j_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        gone, added = before[i:i_end], after[j:j_end]
        if tag == "replace" and len(gone) == len(added):
            for pair in zip(gone, added, strict=True):
                lines += map(str.__add__, "-+", _changed_parts(*pair))
        elif tag != "equal":
            lines += [f"-{line}" for line in gone] + [f"+{line}" for line in added]
    return lines


def _changed_parts(old: str, new: str) -> list[str]:
    head = shared_length(old, new)
    tail = shared_length(old[head:][::-1], new[head:][::-1])
    start, end = (count - _CONTEXT if count > 2 * _CONTEXT else 0 for count in (head, tail))
    before, after = "…" if start else "", "…" if end else ""
    return [before + line[start : len(line) - end] + after for line in (old, new)]


def _contents(calls: Calls) -> _RunContents:
    contents, first_question = _RunContents(), None
    for number, events in calls:
        call = joined(events)
        if call.kind in CALL_KINDS:
            contents.calls.append((number, call))
        elif call.kind in ("run", "digest") and contents.input is None:
            contents.input = call.input
        elif call.kind == "model_call":
            contents.models |= dict.fromkeys(filter(None, [call.model]))
            contents.token_limits[str(call.extra.get("max_tokens") or "not stated")] = None
            if isinstance(tools := call.extra.get("tools"), list):
                contents.offered.update(name for name in tools if isinstance(name, str))
            turn = read_turn(call)
            if turn.system:
                prompt = "\n".join(message.text for message in turn.system)
                contents.prompts.setdefault(call.agent or "", prompt)
            first_question = first_question or "\n".join(message.text for message in turn.told)
    contents.input = first_question if contents.input is None else contents.input
    return contents


def _tool_changes(old: _RunContents, new: _RunContents) -> Iterator[ToolChange]:
    known: dict[str, KnownShape] = {}
    for _, call in old.calls:
        if call.status in _RETURNED and call.output is not ABSENT:
            known.setdefault(call.label, KnownShape()).learn(call.output)
    reported = {(call.label, "error") for _, call in old.calls if call.status == "error"}
    for number, call in new.calls:
        found: list[tuple[str, str]] = []
        if call.status == "error":
            found = [("error", f"fails: {failure_of(call).headline}".removesuffix(": "))]
        elif call.status in _RETURNED and call.output is not ABSENT and call.label in known:
            found = [(what, what) for what in known[call.label].changes(call.output)]
        for key, what in found:
            if (call.label, key) not in reported:
                reported.add((call.label, key))
                yield ToolChange(call.label, number, what)


def _removed_and_added(old: set[str], new: set[str]) -> tuple[list[str], list[str]]:
    return sorted(old - new), sorted(new - old)


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, indent=0)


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
        """Describe how this result differs from all those that were learnt."""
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
    """Return a tool's own result, from inside an MCP result or a JSON text."""
    if isinstance(result, dict) and isinstance(blocks := result.get("content"), list):
        structured = result.get("structuredContent") or result.get("structured_content")
        if structured is not None:
            return structured
        if len(blocks) == 1 and isinstance(blocks[0], dict) and "text" in blocks[0]:
            result = blocks[0]["text"]
    return json_or_same(result)


def _key(key: str) -> str:
    """Replace a key that looks like an id or a date with `*`, as it is data."""
    return "*" if sum(map(str.isdigit, key[:100])) > 2 or key.isdigit() else key[:60]


def _type(value: Any) -> str:
    return "empty" if value in ("", [], {}) else _TYPES.get(type(value), "a value")
