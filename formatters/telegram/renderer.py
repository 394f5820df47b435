"""Render events as Telegram messages, with the formatters that users register for their tools."""

import inspect
import pickle
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Final, Self

from pydantic_core import to_jsonable_python

from calldebug._event import ABSENT, Event
from domain.calls import joined
from domain.failures import Failure, failure_of
from formatters.html import MAX_BYTES, MAX_ENTITIES, MAX_UNITS, measure, pre
from formatters.telegram.failures import (
    SCREEN_LINES,
    EventContext,
    failure_header,
    failure_value,
    is_error_text,
    readable_error,
    screen_lines,
)
from formatters.telegram.headers import header
from formatters.telegram.prose.digest import digest_prose
from formatters.text import safe_repr
from formatters.yaml_view.readable import View, readable_view, text_view

# Delivery may add a line or two of its own to any message.
MESSAGE_UNITS: Final = MAX_UNITS - 150
MESSAGE_ENTITIES: Final = MAX_ENTITIES - 5
MESSAGE_BYTES: Final = MAX_BYTES - 1000
CUSTOM_NOTE: Final = "custom view"
_ALONE: Final = EventContext()
_INPUT_NOT_SHOWN: Final = ("model_call", "digest", "run")
_EXTRA_CAP: Final = 300
_SMALLEST_CAP: Final = 200
# Ever smaller: a block's cap, how many of the user's frames, and how many of the last steps.
_FAILURE_SIZES: Final = (
    (900, 6, 6),
    (500, 4, 5),
    (320, 3, 4),
    (200, 3, 3),
    (120, 2, 2),
    (80, 1, 0),
    (0, 1, 0),
)
_NOTE_ROOM: Final = 36  # for the notes that a block gains by being cut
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
        """Return the last registration that matches this event's tool, for each side."""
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


@dataclass(frozen=True, slots=True)
class Rendered:
    """A finished message. `cut` says that the event holds something that it doesn't show."""

    html: str
    cut: bool


@dataclass(frozen=True, slots=True)
class _Section:
    """One payload of a message, which can be drawn at any cap."""

    title: str
    cap: int
    draw: Callable[[int], Rendered]
    titled: bool = True


class Renderer:
    """Turns events into messages that Telegram accepts. Rendering never raises."""

    def __init__(
        self,
        input_cap: int = 1500,
        output_cap: int = 4000,
        on_fallback: Callable[[str], None] | None = None,
        run_formatter: Callable[[ToolFormatter, object], object] = lambda fn, value: fn(value),
    ) -> None:
        self._input_cap = input_cap
        self._output_cap = output_cap
        self.on_fallback = on_fallback or (lambda reason: None)
        self._run_formatter = run_formatter
        self._registry = Registry()

    def register(
        self, pattern: str, fn: ToolFormatter, on: str = "output", language: str | None = None
    ) -> Self:
        """Let `fn` show the input or output of the tools that match, such as `fs:read_*`.

        `fn(payload)` returns a string (shown as text in `language`), another value (shown as
        YAML) or None (the default view). Of several that match, the last registered wins.
        """
        self._registry.add(pattern, fn, on, language)
        return self

    def unmatched_patterns(self, labels: Iterable[str]) -> list[str]:
        """Return the patterns that match none of these tools, which are probably typos."""
        return self._registry.unmatched_patterns(labels)

    def render(self, number: int, event: Event, context: EventContext = _ALONE) -> Rendered:
        """Render one event as one message."""
        try:
            if event.status == "error":
                return self._failure(number, event, context)
            outcome = replace(event, status=context.run_status or event.status)
            top = header(number, outcome, context.figures, context.failed_calls)
            top += f"\n{context.tags}" if context.tags else ""
            sections = self._sections(event)
            return _squeezed(top, sections, [section.draw(section.cap) for section in sections])
        except Exception as error:
            return self._last_resort(number, event, error)

    def render_call(
        self, number: int, start: Event | None, end: Event | None, squeeze: bool = False
    ) -> Rendered | None:
        """Render a call's start and end under one header.

        None if they don't fit together at their caps, unless `squeeze` allows smaller ones.
        """
        event = joined([start, end]) if start and end else start or end
        if event is None:
            return None
        if squeeze or not (start and end) or event.status == "error":
            return self.render(number, event)
        try:
            sections = self._sections(event)
            bodies = [section.draw(section.cap) for section in sections]
            message = _assembled(header(number, event), sections, bodies)
        except Exception as error:
            return self._last_resort(number, event, error)
        return message if _fits(message.html) else None

    def _failure(self, number: int, event: Event, context: EventContext) -> Rendered:
        """Render as much as fits one screen. The error is the last part to be cut."""
        failure = failure_of(event)
        top = failure_header(number, event, failure, context)
        others = self._sections(_without_error(event, self._registry.matches(event)))
        others = [replace(section, titled=True) for section in others]
        if event.error is None:  # then the result is the error
            others.sort(key=lambda section: section.title != "output")
        for cap, frames, steps in _FAILURE_SIZES:
            sections = others[: None if cap > _SMALLEST_CAP else 1 if steps else 0]
            bodies = [section.draw(min(section.cap, cap // 2 + 40)) for section in sections]
            if (value := failure_value(event, failure, frames, cap)) is not None:
                error = self._payload("error", value, cap + 700 if failure.frames else cap, None)
                sections.insert(0, replace(error, titled=False))
                bodies.insert(0, error.draw(min(error.cap, self._output_cap)))
            html = _assembled(top, sections, bodies).html
            if context.failed_input:
                html += f"\n\n{context.failed_input}"
            if steps and context.steps:
                html += "\n".join(["\n\n<b>Last steps</b>", *context.steps[-steps:]])
            if screen_lines(html) <= SCREEN_LINES:
                break
        is_whole = len(sections) == len(others) + (value is not None) and not any(
            b.cut for b in bodies
        )
        return Rendered(html, cut=not (is_whole and cap) or _has_more(event, failure))

    def _sections(self, event: Event) -> list[_Section]:
        custom = self._registry.matches(event)
        sections = []
        if event.input is not None:
            # A note's input is all that it has to say, so it gets the larger cap.
            cap = self._output_cap if event.kind == "note" else self._input_cap
            sections.append(self._payload("input", event.input, cap, custom.get("input")))
        if event.error is not None:
            sections.append(
                self._payload("error", readable_error(event.error), self._input_cap, None)
            )
        if event.output is not ABSENT and not (event.output is None and event.error is not None):
            sections.append(self._output(event, custom.get("output")))
        if event.kind == "digest":  # the answer or the failure comes before the question
            sections.sort(key=lambda section: section.title == "input")
        # The header says what a lone payload is, unless it is the input of something that ended.
        ended = event.status != "running" and event.kind not in ("note", "attention")
        if len(sections) == 1 and not (ended and sections[0].title == "input"):
            sections = [replace(sections[0], titled=False)]
        if event.extra:
            cap = _EXTRA_CAP if sections else self._input_cap
            sections.append(self._payload("extra", event.extra, cap, None))
        return sections

    def _output(self, event: Event, custom: Registration | None) -> _Section:
        block = self._payload("output", event.output, self._output_cap, custom)
        if event.kind != "digest" or custom or not isinstance(event.output, str):
            return block

        def draw(cap: int) -> Rendered:
            try:
                prose = digest_prose(event.output, cap)
            except Exception as error:
                self.on_fallback(f"Markdown raised {type(error).__name__}; shown as text")
                prose = None
            return block.draw(cap) if prose is None else Rendered(*prose)

        return replace(block, draw=draw)

    def _payload(
        self, title: str, value: object, cap: int, custom: Registration | None
    ) -> _Section:
        shown = self._formatted(value, custom) if custom else None
        if custom is None or shown is None:
            return self._block(title, cap, lambda cap: readable_view(value, cap))

        def custom_view(cap: int) -> View:
            if isinstance(shown, str):
                view = text_view(shown, cap, custom.language)
            else:
                view = readable_view(shown, cap)
            return replace(view, notes=(CUSTOM_NOTE, *view.notes), cut=True)

        return self._block(title, cap, custom_view)

    def _formatted(self, value: object, custom: Registration) -> object:
        def as_json(payload: Any) -> object:
            result = custom.function(payload)
            return to_jsonable_python(result, fallback=safe_repr, inf_nan_mode="constants")

        try:
            # A formatter that changes its argument must not change the default view or the file.
            return self._run_formatter(as_json, pickle.loads(pickle.dumps(value)))
        except (Exception, SystemExit) as error:
            self.on_fallback(
                f"the {custom.side} formatter for {custom.pattern!r} raised "
                f"{safe_repr(error)[:300]}; the default view was sent"
            )
            return None

    def _block(self, title: str, cap: int, view_at: Callable[[int], View]) -> _Section:
        def draw(cap: int) -> Rendered:
            view = view_at(cap)
            if view.fallback:
                self.on_fallback(view.fallback)
            notes = f"\n<i>{' · '.join(view.notes)}</i>" if view.notes else ""
            return Rendered(pre(view.text, view.language) + notes, view.hides_data)

        return _Section(title, cap, draw)

    def _last_resort(self, number: int, event: Event, error: Exception) -> Rendered:
        self.on_fallback(f"rendering #{number} raised {type(error).__name__}; shown as repr")
        kind = re.sub(r"\W", "", str(event.kind))[:20]
        text = text_view(safe_repr(event), self._input_cap // 2).text
        return Rendered(f"⚠️ {kind} /{number}\n\n{pre(text)}", cut=True)


def _has_more(event: Event, failure: Failure) -> bool:
    """Whether the event holds anything that a failure's message never shows."""
    hides_input = event.input is not None and event.kind in _INPUT_NOT_SHOWN
    return bool(failure.frames) or hides_input


def _without_error(event: Event, custom: dict[str, Registration]) -> Event:
    """Remove what a failure's message shows elsewhere: the error, and a run's or model's input."""
    shows_output = event.error is not None or "output" in custom or not is_error_text(event.output)
    return replace(
        event,
        error=None,
        input=None if event.kind in _INPUT_NOT_SHOWN else event.input,
        output=event.output if shows_output and event.output is not None else ABSENT,
    )


def _fits(html: str) -> bool:
    size = measure(html)
    return (
        size.units <= MESSAGE_UNITS
        and size.entities <= MESSAGE_ENTITIES
        and size.bytes <= MESSAGE_BYTES
    )


def _assembled(top: str, sections: list[_Section], bodies: list[Rendered]) -> Rendered:
    parts = [top]
    for section, body in zip(sections, bodies, strict=True):
        title = f"<b>{section.title}</b>\n" if section.titled else ""
        parts.append(title + body.html)
    return Rendered("\n\n".join(parts), any(body.cut for body in bodies))


def _squeezed(top: str, sections: list[_Section], bodies: list[Rendered]) -> Rendered:
    """Assemble the message, lowering its largest blocks to one common cap until it fits."""
    ceiling = MESSAGE_UNITS
    while not _fits((message := _assembled(top, sections, bodies)).html):
        if ceiling == _SMALLEST_CAP:
            raise ValueError("the header leaves no room")
        sizes = [measure(body.html).units for body in bodies]
        room = sum(sizes) - (measure(message.html).units - MESSAGE_UNITS)
        level = _common_cap(sizes, room) - _NOTE_ROOM
        ceiling = max(min(level, ceiling - _NOTE_ROOM), _SMALLEST_CAP)
        bodies = [
            section.draw(min(section.cap, ceiling)) if size > ceiling else body
            for section, body, size in zip(sections, bodies, sizes, strict=True)
        ]
    return message


def _common_cap(sizes: list[int], room: int) -> int:
    """Return the highest cap under which blocks of these sizes fit in `room`."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - done)):
            return share
        room -= size
    return max(sizes, default=0)
