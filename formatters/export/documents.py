"""Turn a call or a run into one JSON value, for paths to select from and files to hold."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from calldebug._event import ABSENT, RUN_TAGS, Event
from domain.calls import joined
from domain.runs import Run
from formatters.text import plural

_FIELDS = (
    "kind", "name", "server", "agent", "model", "status", "time", "duration_ms", "incomplete",
    "input", "output", "error", "usage", "links", "extra", "late", "project", "run_id", "call_id",
    "parent_id", *RUN_TAGS,
)  # fmt: skip


def call_document(events: Sequence[Event]) -> dict[str, Any]:
    """Merge a call's events into one JSON object, leaving out absent fields."""
    call = joined(events)
    fields = call.to_wire() | {"time": iso_time(call.time)}
    if call.continues:
        fields["incomplete"] = _gap_text(call.continues)
    return {name: fields[name] for name in _FIELDS if name in fields}


def calls_document(
    calls: Iterable[tuple[int, Sequence[Event]]], runs: Mapping[int, Run]
) -> dict[str, Any]:
    """List each call under its number, in the order given. Shared fields appear once."""
    documents = [{"number": number, **call_document(events)} for number, events in calls if events]
    for document in documents:
        if run := runs.get(document["number"]):  # a run's own event, whose end may be a digest
            document["status"] = run.status
    shared: dict[str, Any] = {}
    for name in ("project", "run_id"):
        values = {document.get(name) for document in documents}
        if len(values) == 1 and None not in values:
            shared[name] = values.pop()
            for document in documents:
                del document[name]
    return {**shared, "calls": documents}


def run_document(run: Run, calls: Sequence[tuple[int, Sequence[Event]]]) -> dict[str, Any]:
    """Return the run's outcome and totals, its input and result, and then its calls."""
    document = calls_document(calls, {run.number: run})
    listed = document.pop("calls")
    if run.number < 0:
        return {**document, "calls": listed}
    totals: dict[str, Any] = {"name": run.name or None, "status": run.status}
    for tag in RUN_TAGS:
        totals[tag] = getattr(run, tag)
        for call in listed:
            if call.get(tag) == totals[tag]:
                call.pop(tag, None)
    totals["tokens"] = run.tokens and round(run.tokens)
    if run.cost_usd is not None:
        totals["cost_usd"] = round(run.cost_usd, 9)
        totals["cost_is_estimate"] = run.cost_is_estimate or None
        totals["cost_is_partial"] = run.cost_is_partial or None
    stated = {name: value for name, value in totals.items() if value is not None}
    return {**document, **stated, **_payloads(run, calls), "calls": listed}


def iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _gap_text(continues: Mapping[str, Any]) -> str:
    count = continues.get("messages")
    lacked = "messages" if count is None else plural(count, "message")
    return f"The input lacks its first {lacked}, from model call {continues['call_id']}."


def _payloads(run: Run, calls: Sequence[tuple[int, Sequence[Event]]]) -> dict[str, Any]:
    own = [event for _, events in calls for event in events if event.kind in ("run", "digest")]
    # One that is dated past its run's own clock doesn't decide the outcome.
    own.sort(key=lambda event: (event.time <= run.latest, event.time, event.status != "running"))
    # A run that starts again under the same id leaves its earlier ends behind.
    starts = [at for at, one in enumerate(own) if one.status == "running" and not one.resume_key]
    if not own:
        return {}
    last = joined(own[starts[-1] :] if len(starts) > 1 else own)
    parts = {"input": last.input, "output": last.output, "error": last.error}
    if run.status == "ok":
        del parts["error"]
    return {
        name: value
        for name, value in parts.items()
        if value is not ABSENT and (value is not None or name == "output")
    }
