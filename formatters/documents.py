"""A call or a run as one plain value: what paths step into and files hold."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from calldebug._event import ABSENT, Event

_NAMES = ("name", "server", "agent", "model")
_IDS = ("project", "run_id", "call_id", "parent_id")


def call_document(events: Sequence[Event]) -> dict[str, Any]:
    """A call's start and end, in either order, or a lone event. Absent fields are left out."""
    ordered = sorted(events, key=lambda event: event.status != "running")
    first, last = ordered[0], ordered[-1]
    fields: dict[str, Any] = {
        "kind": first.kind,
        **{name: _first(ordered, name) for name in _NAMES},
        "status": last.status,
        "time": _iso_time(first.time),
        "duration_ms": _duration(first, last),
        "input": _first(ordered, "input"),
    }
    document = {name: value for name, value in fields.items() if value is not None}
    for event in ordered:
        if event.output is not ABSENT:
            document["output"] = event.output
    links = {(link["label"], link["url"]): link for event in ordered for link in event.links}
    rest = {
        "error": _first(ordered[::-1], "error"),
        "usage": _usage(ordered),
        "links": list(links.values()),
        "extra": {name: value for event in ordered for name, value in event.extra.items()},
        **{name: _first(ordered, name) for name in _IDS},
    }
    return document | {name: value for name, value in rest.items() if value}


def run_document(calls: Iterable[tuple[int, Sequence[Event]]]) -> dict[str, Any]:
    """Each call under its number, in the order given. What all of them share is said once."""
    documents = [{"number": number, **call_document(events)} for number, events in calls if events]
    shared = {}
    for name in ("project", "run_id"):
        values = {document.get(name) for document in documents}
        if len(values) == 1 and None not in values:
            shared[name] = values.pop()
            for document in documents:
                del document[name]
    return {**shared, "calls": documents}


def _first(events: Sequence[Event], name: str) -> Any:
    return next((value for event in events if (value := getattr(event, name)) is not None), None)


def _iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _duration(first: Event, last: Event) -> float | None:
    if last.duration_ms is not None:
        return last.duration_ms
    paired = first.status == "running" != last.status
    return round((last.time - first.time) * 1000) if paired and last.time >= first.time else None


def _usage(events: Sequence[Event]) -> dict[str, Any]:
    """Each event reports its own usage alone, so amounts add up."""
    usage: dict[str, Any] = {}
    for event in events:
        for name, amount in event.usage.items():
            adds = isinstance(amount, int | float) and isinstance(usage.get(name), int | float)
            usage[name] = usage[name] + amount if adds else amount
    return usage
