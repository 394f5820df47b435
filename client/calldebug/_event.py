"""The event: what an agent reports, what the bot stores and what the formatters show."""

import enum
import math
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Final, Literal, TypeVar, get_args

Kind = Literal[
    "agent_call", "mcp_call", "tool_call", "digest", "run", "note", "attention", "model_call"
]
Status = Literal["running", "ok", "error", "cancelled", "unknown", "paused"]

KINDS: Final[tuple[Kind, ...]] = get_args(Kind)
STATUSES: Final[tuple[Status, ...]] = get_args(Status)
CALL_KINDS: Final = frozenset({"agent_call", "mcp_call", "tool_call"})
DEFAULT_PROJECT: Final = "default"

# The webhook's limits, which the client keeps to as well.
MAX_BODY_BYTES: Final = 16 * 1024 * 1024
MAX_BATCH_EVENTS: Final = 1000
MAX_NESTING: Final = 200

# Any event of a run may carry these. The run keeps the first value of each.
RUN_TAGS: Final = ("session_id", "user_id", "release")
_NEWER_TEXTS: Final = (*RUN_TAGS, "resume_key")
_TEXT_FIELDS: Final = (
    "event_id", "run_id", "call_id", "parent_id", "name", "agent", "server", "model",
)  # fmt: skip
# As seconds this is the year 5138, and as milliseconds 1973, so the two can't be confused.
_FIRST_MILLISECOND_TIME: Final = 1e11
_LAST_TIME: Final = 253_402_214_400  # the last day of the year 9999
_LARGEST_AMOUNT: Final = 1e15  # sums of many must still fit a 64-bit column

_Choice = TypeVar("_Choice", bound=str)


class _Absent(enum.Enum):
    ABSENT = enum.auto()


ABSENT: Final = _Absent.ABSENT
"""The output of an event that has none. `None` can't say that, as `output: null` is a result."""


class EventError(ValueError):
    """An event that can't be accepted. The text names the cause and what to do."""


@dataclass(slots=True)
class Event:
    """One thing that an agent did."""

    kind: Kind
    status: Status = "ok"
    time: float = 0.0  # epoch seconds
    project: str = DEFAULT_PROJECT
    event_id: str | None = None
    run_id: str | None = None
    call_id: str | None = None
    parent_id: str | None = None
    name: str | None = None
    agent: str | None = None
    server: str | None = None
    model: str | None = None
    input: Any = None
    output: Any = ABSENT
    error: str | dict[str, Any] | None = None  # usually {type, message, traceback}
    duration_ms: float | None = None
    usage: dict[str, Any] = field(default_factory=dict)  # input_tokens, output_tokens, cost_usd
    links: list[dict[str, str]] = field(default_factory=list)  # label, url
    extra: dict[str, Any] = field(default_factory=dict)
    continues: dict[str, Any] | None = None  # call_id, messages: the history before `input`
    late: bool = False  # it waited in a spool
    session_id: str | None = None
    user_id: str | None = None
    release: str | None = None
    resume_key: str | None = None  # the same on a run's pause and on the start that resumes it

    @property
    def label(self) -> str:
        """What the event is called in a message: `server:name`, the name, or nothing."""
        return ":".join(part for part in (self.server, self.name) if part)

    def to_wire(self) -> dict[str, Any]:
        """The JSON object that `parse_event` turns back into this event."""
        wire: dict[str, Any] = {
            "kind": self.kind,
            "status": self.status,
            "time": self.time,
            "project": self.project,
        }
        for name in (*_TEXT_FIELDS, *_NEWER_TEXTS, "duration_ms", "input", "error"):
            if (value := getattr(self, name)) is not None:
                wire[name] = value
        if self.output is not ABSENT:
            wire["output"] = self.output
        for name in ("usage", "links", "extra", "continues", "late"):
            if value := getattr(self, name):
                wire[name] = value
        return wire


_NEWER_FIELDS: Final = frozenset({"continues", "late", *_NEWER_TEXTS})
_FIELDS: Final = frozenset(Event.__dataclass_fields__) - _NEWER_FIELDS
_OPENS_AS_ERROR: Final = re.compile(
    r"""\s*(?:
        (?i:error|exception|fatal(?:\ error)?)(?:\[\w+\]|\ [45]\d\d)?\ ?:
      | (?:\w+\.)*[A-Z]\w*(?:Error|Exception):\s
      | Error\ (?:executing|calling|invoking|running|while|during)\b[^\n]*:
      | An\ error\ occurred\b
      | Traceback\ \(most\ recent\ call\ last\)
    )""",
    re.VERBOSE,
)
_JUDGED_BY_TEXT: Final = {"status_from": "judged from its text"}


def parse_event(raw: object, *, now: float, project: str = DEFAULT_PROJECT) -> Event:
    """Check one decoded JSON value and fill in its defaults. Payloads are shared, not copied."""
    if not isinstance(raw, dict):
        raise EventError(f'an event is an object such as {{"kind": "note"}}, not {_shown(raw)}')
    if raw.get("kind") is None:
        raise EventError(f"kind is missing: set it to one of {', '.join(KINDS)}")
    if newer := not _NEWER_FIELDS.isdisjoint(raw) and _newer_fields(raw):
        raw = {name: value for name, value in raw.items() if name not in newer}
    event = Event(
        kind=_choice("kind", raw["kind"], KINDS),
        time=_time(raw.get("time"), now),
        project=_text("project", raw.get("project")) or project,
        input=raw.get("input"),
        output=raw.get("output", ABSENT),
        error=_error(raw.get("error")),
        duration_ms=_duration(raw.get("duration_ms")),
        usage=_usage(raw.get("usage")),
        links=_links(raw.get("links")),
        extra=_extra(raw),
        **(newer or {}),
    )
    for name in _TEXT_FIELDS:
        if (value := raw.get(name)) is not None:
            setattr(event, name, _text(name, value))
    stated = raw.get("status")
    implied = stated is None or _is_blank(stated)
    event.status = _implied_status(event) if implied else _choice("status", stated, STATUSES)
    if (
        implied
        and event.status == "ok"
        and event.kind in CALL_KINDS
        and opens_as_error(event.output)
    ):
        event.status, event.extra = "error", event.extra | _JUDGED_BY_TEXT
    return event


def _newer_fields(raw: dict[str, Any]) -> dict[str, Any]:
    """Read the fields that earlier releases kept in `extra`. In another form they stay there."""
    fields: dict[str, Any] = {"late": True} if raw.get("late") is True else {}
    for name in _NEWER_TEXTS:
        if name in raw and not isinstance(raw[name], bool | dict | list):
            fields[name] = _text(name, raw[name])
    earlier = raw.get("continues")
    if raw["kind"] == "model_call" and isinstance(earlier, dict) and "call_id" in earlier:
        fields["continues"] = {"call_id": _text("continues.call_id", earlier["call_id"])}
        if (count := _amount("continues.messages", earlier.get("messages"))) is not None:
            fields["continues"]["messages"] = int(count)
        if run_id := _text("continues.run_id", earlier.get("run_id")):
            fields["continues"]["run_id"] = run_id
    return fields


def opens_as_error(result: object) -> bool:
    """Whether a result opens as an error. One that only mentions errors doesn't."""
    return isinstance(result, str) and _OPENS_AS_ERROR.match(result, 0, 300) is not None


def is_mcp_error(output: object) -> bool:
    """Whether this is an MCP result, in either spelling, or a JSON-RPC reply that has failed."""
    if not isinstance(output, dict):
        return False
    if "jsonrpc" in output:
        return output.get("error") is not None or is_mcp_error(output.get("result"))
    return output.get("isError") is True or output.get("is_error") is True


def _implied_status(event: Event) -> Status:
    if event.error is not None or is_mcp_error(event.output):
        return "error"
    if event.kind == "run" or (event.kind in CALL_KINDS and event.output is ABSENT):
        return "running"
    return "ok"


def _is_blank(value: object) -> bool:
    """An empty string or NaN, which shell scripts and dataframes use for no value."""
    return value == "" or (isinstance(value, float) and math.isnan(value))


def _shown(value: object) -> str:
    """Describe a bad value for an error. Long text is left out, as it may hold a secret."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = ascii(value)
    return text if len(text) <= 40 else f"a value of {len(str(value))} characters"


def _choice(name: str, value: object, choices: tuple[_Choice, ...]) -> _Choice:
    wanted = value.strip().lower() if isinstance(value, str) else None
    for choice in choices:
        if choice == wanted:
            return choice
    raise EventError(f"{name} is {_shown(value)}: use one of {', '.join(choices)}")


def _text(name: str, value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value or None
    if _is_blank(value):
        return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise EventError(f"{name} is {_shown(value)}: use a string")
    # A spreadsheet or a dataframe turns the id 7 into 7.0.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if isinstance(value, str) else value


def _amount(name: str, value: object) -> float | None:
    if value is None or _is_blank(value):
        return None
    number = _number(value)
    if number is None or not 0 <= number <= _LARGEST_AMOUNT:
        raise EventError(f"{name} is {_shown(value)}: use a number from 0 to 1e15")
    return number


def _duration(value: object) -> float | None:
    """A negative duration counts as unknown: the sender's clock has stepped back."""
    return None if value is None or (_number(value) or 0) < 0 else _amount("duration_ms", value)


def _time(value: object, now: float) -> float:
    if value is None or _is_blank(value):
        return now
    seconds = _number(value)
    if seconds is not None and seconds >= _FIRST_MILLISECOND_TIME:
        seconds /= 1000
    elif seconds is None and isinstance(value, str):
        seconds = _iso_time(value)
    if seconds is None or not 0 <= seconds <= _LAST_TIME:
        raise EventError(f"time is {_shown(value)}: use ISO 8601, or epoch seconds or milliseconds")
    return seconds


def _iso_time(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _error(value: object) -> str | dict[str, Any] | None:
    if not value or _is_blank(value):
        return None
    return value if isinstance(value, str | dict) else {"message": value}


def _usage(value: object) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise EventError(f"usage is {_shown(value)}: use {{input_tokens, output_tokens, cost_usd}}")
    usage = dict(value)
    for name in ("input_tokens", "output_tokens", "cost_usd"):
        usage[name] = _amount(f"usage.{name}", value.get(name))
    return {name: amount for name, amount in usage.items() if amount is not None}


def _links(value: object) -> list[dict[str, str]]:
    if value is None:
        return []
    links = []
    for link in value if isinstance(value, list) else [value]:
        fields = link if isinstance(link, dict) else {"url": link}
        if (url := _text("a link's url", fields.get("url"))) is not None:
            links.append({"label": _text("a link's label", fields.get("label")) or url, "url": url})
    return links


def _extra(raw: dict[str, Any]) -> dict[str, Any]:
    stated = raw.get("extra")
    extra = {} if stated is None else stated if isinstance(stated, dict) else {"extra": stated}
    if raw.keys() <= _FIELDS:
        return extra
    unknown = {name: value for name, value in raw.items() if name not in _FIELDS}
    # On a clash, neither value may be lost.
    return unknown | ({"extra": extra} if unknown.keys() & extra.keys() else extra)
