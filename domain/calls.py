"""Pair a call's start and end, and keep the summary of it that lists show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from calldebug._event import ABSENT, CALL_KINDS, RUN_TAGS, Event
from domain.failures import Failure
from domain.text import storable

PAIRED_KINDS = CALL_KINDS | {"model_call"}  # a start and an end with one id are one call


@dataclass(slots=True)
class Incoming:
    """A masked event that is about to be stored."""

    event: Event
    body: str  # the event as JSON
    deliver: bool = True
    hint: str = ""  # its main argument
    cause: str = ""  # why it failed, in a few words
    failure: Failure | None = None
    estimated_usd: float | None = None


@dataclass
class Call:
    """Anything with a number: a call, or a note, digest, alert or run's own event.

    Field order is column order.
    """

    number: int
    run: int
    project: str
    kind: str  # an event kind, or "alert"
    status: str
    started: float
    call_id: str | None = None
    parent_id: str = ""
    label: str = ""
    agent: str = ""
    hint: str = ""
    cause: str = ""
    duration_ms: float | None = None
    start_event: int | None = None
    end_event: int | None = None
    input_hash: int | None = None
    watched_since: float | None = None  # for the stall alert, on our clock
    place: float = 0  # the time by which its run's steps are ordered

    @property
    def is_counted(self) -> bool:
        return is_counted(self.kind, self.status)

    @property
    def is_open(self) -> bool:
        """Whether an end can still come: with no id, none could be paired with it."""
        return self.status == "running" and self.call_id is not None

    def is_new_call(self, event: Event, input_hash: int | None) -> bool:
        """Whether the event is a new call that reuses this id, as retries and reconnects do."""
        has_ended = self.end_event is not None
        if event.status != "running":
            # Hooks report a subagent's end twice: as its own, and as the result of its tool.
            return has_ended and not (event.kind == "agent_call" and event.status == self.status)
        is_other_input = None not in (input_hash, self.input_hash) and input_hash != self.input_hash
        return self.start_event is not None and (has_ended or is_other_input)

    def add_event(self, incoming: Incoming, event: Event, event_id: int, now: float) -> None:
        """Add its start or its end, in either order. `event` has had its time validated."""
        is_start = event.status == "running"
        # An end often leaves out what its start has said.
        if is_start or not self.label:
            self.label = storable(event.label or event.model) or self.label
        self.agent = self.agent or storable(event.agent)
        self.parent_id = self.parent_id or storable(event.parent_id)
        self.hint = self.hint or storable(incoming.hint)
        if not is_start:
            self.status, self.cause = event.status, storable(incoming.cause)
            self.end_event, self.watched_since = event_id, None
            self.duration_ms = event.duration_ms
            if self.start_event is None:
                self.started = start_time(event)
            elif self.duration_ms is None:
                self.duration_ms = _between(self.started, event.time)
        elif self.start_event is None:
            if self.end_event is not None and self.duration_ms is None:
                self.duration_ms = _between(event.time, self.started)
            self.started, self.start_event = event.time, event_id
            if event.kind in CALL_KINDS:
                self.kind = event.kind
                if self.end_event is None and self.call_id and event.run_id and incoming.deliver:
                    self.watched_since = now
        has_own_start = self.start_event is not None or self.kind in ("agent_call", "model_call")
        self.place = self.started if has_own_start else event.time


def is_counted(kind: str, status: str) -> bool:
    """Whether a run's totals count it as a call. A model call counts only if it failed."""
    return kind in CALL_KINDS or (kind == "model_call" and status == "error")


def start_time(event: Event) -> float:
    if event.status == "running":
        return event.time
    return event.time - (event.duration_ms or 0) / 1000


def joined(events: Sequence[Event]) -> Event:
    """Merge a call's events into one, dated at its start. `extra` keeps any differences."""
    first, *later = sorted(events, key=lambda event: event.status != "running")
    for event in later:
        first = _joined(first, event)
    return first


def _joined(start: Event, end: Event) -> Event:
    duration = end.duration_ms
    if duration is None and end.status != "running":
        is_timed = start.status == "running" and start.time > 0
        duration = _between(start.time, end.time) if is_timed else start.duration_ms
    merged: dict[str, Any] = {}
    restated: dict[str, Any] = {}
    for name in ("name", "server", "agent", "model", "parent_id", "input", "continues", *RUN_TAGS):
        early, late = getattr(start, name), getattr(end, name)
        merged[name] = late if early is None else early
        if late is not None and late != merged[name]:
            restated[name] = late
    extra = start.extra | end.extra
    if restated or any(extra[key] != value for key, value in start.extra.items()):
        extra = {"start": start.extra} if start.extra else {}
        extra["end"] = restated | end.extra
    usage = start.usage | end.usage
    for name in start.usage.keys() & end.usage.keys():  # each event reports its own alone
        if all(isinstance(event.usage[name], int | float) for event in (start, end)):
            usage[name] += start.usage[name]
    return replace(
        end,
        **merged,
        kind=start.kind,
        time=start.time,
        output=start.output if end.output is ABSENT else end.output,
        error=end.error or start.error,
        duration_ms=duration,
        usage=usage,
        links=list({link["url"]: link for link in (*start.links, *end.links)}.values()),
        extra=extra,
    )


def _between(start: float, end: float) -> float:
    return round(max(0, end - start) * 1000, 3)
