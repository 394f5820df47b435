"""Render the parts of a failure's message, which must fit a phone's screen."""

import math
import re
from dataclasses import dataclass
from typing import Any, Final

from calldebug._event import Event, Status
from domain.failures import Failure
from domain.stacks import Frame
from formatters.html import code, plain_text, utf16_length
from formatters.telegram.headers import details, subject
from formatters.text import duration_text, plural
from formatters.yaml_view.readable import text_view
from formatters.yaml_view.shaping import lone_text

SCREEN_LINES: Final = 25
SCREEN_WIDTH: Final = 40
_LONGEST_NAME: Final = 28
_FIRST_LINES: Final = 2 * SCREEN_WIDTH - 6  # what a lock screen shows, less the icon and a colon
_LONGEST_REPEATED_CAUSE: Final = 200


@dataclass(frozen=True)
class EventContext:
    """What the store adds to an event's message. Its strings are HTML."""

    figures: str = ""  # of its run, in the place of its own number, duration and usage
    remark: str = ""  # such as "new" or "7th time"
    steps: tuple[str, ...] = ()
    failed_input: str = ""  # of a failed run's last failed call
    tags: str = ""  # its run's user and release, and the run before it in its session
    run_status: Status | None = None  # replaces a good digest's own, if its run did not end well
    failed_calls: int = 0  # of its run


def screen_lines(html: str) -> int:
    lines = plain_text(html).split("\n")
    return sum(max(1, math.ceil(utf16_length(line) / SCREEN_WIDTH)) for line in lines)


def failure_header(number: int, event: Event, failure: Failure, context: EventContext) -> str:
    """Say what failed and why in the first line, as a lock screen shows no more."""
    name = code(who, _LONGEST_NAME) if (who := subject(event)) else _kind(event)
    first = f"❌ {name} failed"
    if failure.headline:
        first = f"❌ {name}: {code(failure.headline, _room(event))}"
    took = "" if event.duration_ms is None else duration_text(event.duration_ms)
    facts = [context.figures] if context.figures else [f"/{number}", took]
    facts += [context.remark, *details(event, with_usage=not context.figures)]
    return "\n".join(filter(None, [first, " · ".join(filter(None, facts)), context.tags]))


def failure_value(event: Event, failure: Failure, frames: int, cap: int) -> Any:
    """Return the error's details that the header lacks, and the user's frames, or None."""
    said = failure.text.strip()
    is_in_header = said in failure.headline and utf16_length(failure.headline) <= _room(event)
    is_in_header |= (
        event.error is None and bool(failure.headline) and not is_error_text(event.output)
    )
    value: dict[str, Any] = {}
    if cap and not is_in_header:
        said = said or failure.headline
        # Alone it is cut by the view. Beside frames, it must not take their room.
        value["error"] = text_view(said, cap).text if failure.frames else said
    if failure.frames:
        value["at"] = _frames_text(failure, frames)
    if failure.wrappers:
        outer = failure.wrappers[-1]
        # A framework's wrapper mostly repeats the cause, in more words.
        own_words = "" if failure.message in outer.message else outer.message.partition("\n")[0]
        value["raised_as"] = _clipped(" - ".join(filter(None, (outer.type, own_words))), 66)
    if failure.context:
        value["while_handling"] = _clipped(failure.context.own_headline, 60)
    if cap and isinstance(event.error, dict):
        shown_keys = ["type", "message"] + (["traceback", "stack"] if failure.frames else [])
        value |= {key: part for key, part in event.error.items() if key not in shown_keys and part}
    return value["error"] if value.keys() == {"error"} else value or None


def is_error_text(result: object) -> bool:
    """Whether a failed result is plain text, and not structured data."""
    if isinstance(result, dict):
        result = lone_text(result | {"isError": None, "is_error": None})
    return isinstance(result, str) and not result.startswith("{")


def _frames_text(failure: Failure, most: int) -> str:
    own = list(dict.fromkeys(frame for frame in failure.frames if not frame.is_library))
    in_libraries = sum(frame.is_library for frame in failure.frames)
    shown = own[:most] or failure.frames[:1]
    lines = []
    for place, frame in enumerate(shown):
        lines.append(_place(frame))
        if frame.code and place < 2:
            lines.append(f"  {_clipped(frame.code, 72 if place == 0 else 34)}")
    rest = [f"{len(own) - most} of yours"] if len(own) > most else []
    if others := in_libraries - (not own):
        rest.append(plural(others, "library frame"))
    return "\n".join([*lines, f"+ {', '.join(rest)}"] if rest else lines) + "\n"


def _place(frame: Frame) -> str:
    file = "/".join(re.split(r"[/\\]", frame.file)[-2 if frame.is_library else -1 :])
    place = ":".join(filter(None, (_clipped(file, 40), frame.line)))
    return _clipped(f"{place} in {frame.function}" if frame.function else place, 76)


def _room(event: Event) -> int:
    return _FIRST_LINES - min(utf16_length(subject(event) or _kind(event)), _LONGEST_NAME)


def _kind(event: Event) -> str:
    return "Run" if event.kind in ("digest", "run") else event.kind.replace("_", " ").capitalize()


def _clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def readable_error(error: str | dict[str, Any]) -> object:
    """Return `Type: message` above the traceback. An error of another shape is unchanged."""
    if not isinstance(error, dict):
        return error
    fields = {key: value for key, value in error.items() if value is not None}
    if not fields.keys() <= {"type", "message", "traceback"}:
        return error
    if not fields or not all(isinstance(value, str) for value in fields.values()):
        return error
    cause = ": ".join(part for key in ("type", "message") if (part := fields.get(key)))
    traceback = fields.get("traceback", "").rstrip()
    if len(cause) > _LONGEST_REPEATED_CAUSE and traceback.endswith(cause.rstrip()):
        return traceback
    return "\n".join(part for part in (cause, traceback) if part)
