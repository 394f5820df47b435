"""A call or a run as one plain value: what paths step into and files hold."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from calldebug._event import ABSENT, Event

_NAMES = ("name", "server", "agent", "model")
_IDS = ("project", "run_id", "call_id", "parent_id")
_OUTCOME = ("name", "status", "input", "output", "error")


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
    """Each call under its number, in the order given. What all of them share is said once.

    If they are of one run, its own name, status, input and result come first.
    """
    found = [(number, events) for number, events in calls if events]
    documents = [{"number": number, **call_document(events)} for number, events in found]
    outcomes = run_outcomes(event for _, events in found for event in events)
    for document in documents:
        if document["kind"] == "run" and "run_id" in document:
            document["status"] = outcomes[document["project"], document["run_id"]]["status"]
    shared: dict[str, Any] = {}
    for name in ("project", "run_id"):
        values = {document.get(name) for document in documents}
        if len(values) == 1 and None not in values:
            shared[name] = values.pop()
            for document in documents:
                del document[name]
    outcome = outcomes.get((shared.get("project", ""), shared.get("run_id", "")), {})
    return {**shared, **outcome, "calls": documents}


def run_outcomes(events: Iterable[Event]) -> dict[tuple[str, str], dict[str, Any]]:
    """By project and run id: the name, status, input, output and error of each run that says."""
    by_run: dict[tuple[str, str], list[Event]] = {}
    for event in events:
        if event.run_id and event.kind in ("run", "digest"):
            by_run.setdefault((event.project, event.run_id), []).append(event)
    return {key: _outcome(own) for key, own in by_run.items()}


def _outcome(events: list[Event]) -> dict[str, Any]:
    ordered = sorted(events, key=lambda event: (event.time, event.status != "running"))
    # A run that starts again under the same id leaves its earlier ends behind.
    starts = [index for index, event in enumerate(ordered) if event.status == "running"]
    document = call_document(ordered[starts[-1] :] if len(starts) > 1 else ordered)
    return {name: document[name] for name in _OUTCOME if name in document}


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
