"""Formatters that users give to their own tools."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from calldebug._event import Event

ToolFormatter = Callable[[Any], object]


@dataclass(frozen=True, slots=True)
class Registration:
    pattern: str
    function: ToolFormatter
    side: str  # "input" or "output"
    language: str | None


@dataclass(slots=True)
class Registry:
    _registrations: list[Registration] = field(default_factory=list)

    def add(self, pattern: str, function: ToolFormatter, side: str, language: str | None) -> None:
        if not isinstance(pattern, str) or not pattern:
            raise TypeError(f"a formatter's pattern is {pattern!r}: use a string like 'fs:read_*'")
        if not callable(function):
            raise TypeError(
                f"the formatter for {pattern!r} is a {type(function).__name__}, which is not "
                "callable: pass the function itself"
            )
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"the formatter for {pattern!r} is async: use a plain function")
        if side not in ("input", "output"):
            raise ValueError(f"the formatter for {pattern!r} has on={side!r}: use input or output")
        if not isinstance(language, str | None):
            raise TypeError(f"the language for {pattern!r} is {language!r}: use a name like 'diff'")
        self._registrations.append(Registration(pattern, function, side, language))

    def matches(self, event: Event) -> dict[str, Registration]:
        """The last registration that matches this event's tool, for each side that has one."""
        found = {}
        names = [name for name in (event.label, event.name) if name]
        for registration in self._registrations:
            if any(fnmatchcase(name, registration.pattern) for name in names):
                found[registration.side] = registration
        return found

    def unmatched_patterns(self, labels: Iterable[str]) -> list[str]:
        names = {name for label in labels for name in (label, label.partition(":")[2]) if name}
        patterns = dict.fromkeys(registration.pattern for registration in self._registrations)
        return [pattern for pattern in patterns if not any(fnmatchcase(n, pattern) for n in names)]
