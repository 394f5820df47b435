"""OpenTelemetry traces as events, for `POST /v1/traces`.

Each request is read alone, so that any replica can take it. docs/integrations.md lists what that
costs when a batch parts the spans of one run.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)

from calldebug._event import ABSENT, CALL_KINDS, Event, Kind
from handlers.translators.otlp import conventions as conventions
from handlers.translators.otlp.spans import OtlpError, Span, read_spans

__all__ = ["OtlpError", "otlp_response", "otlp_status", "translate_traces"]


def translate_traces(body: bytes, *, is_json: bool, project: str | None) -> list[dict[str, Any]]:
    """The wire events of one decompressed request, oldest first. A retry gives the same ids."""
    steps = _steps(read_spans(body, is_json=is_json))
    _separate_runs(steps)
    for step in reversed(steps):
        _fold_into_owner(step)
    for step in steps:
        _link_to_parent(step)
    timed = [pair for step in reversed(steps) if step.shown for pair in _wire_events(step, project)]
    return [wire for _, wire in sorted(timed, key=lambda pair: pair[0])]


def otlp_response(*, is_json: bool, rejected: int = 0, message: str = "") -> bytes:
    """The body of a 200, which may say that some spans were not accepted."""
    if not rejected and not message:
        return b"{}" if is_json else b""
    if is_json:
        partial = {"rejectedSpans": str(rejected), "errorMessage": message}
        return json.dumps({"partialSuccess": partial}).encode()
    success = ExportTracePartialSuccess(rejected_spans=rejected, error_message=_encodable(message))
    return bytes(ExportTraceServiceResponse(partial_success=success).SerializeToString())


def otlp_status(*, is_json: bool, message: str) -> bytes:
    """The body of a refusal: a `google.rpc.Status`."""
    if is_json:
        return json.dumps({"message": message}).encode()
    # Both types keep their text in field 2, which spares us the package that defines Status.
    return bytes(ExportTracePartialSuccess(error_message=_encodable(message)).SerializeToString())


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


@dataclass(frozen=True, slots=True)
class _Place:
    """What the request shows of the spans above one."""

    owner: "_Step | None" = None  # the nearest that matters
    agent: str | None = None
    in_agent: bool = False
    missing_id: str | None = None  # where the line breaks off before the trace's root
    missing_is_remote: bool = False


@dataclass(slots=True)
class _Step:
    """A span that matters, and the event that it becomes unless it is folded into another."""

    span: Span
    role: conventions.Role
    place: _Place
    event: Event
    shown: bool = True
    owned: list["_Step"] = field(default_factory=list)


def _steps(spans: list[Span]) -> list[_Step]:
    """The spans that matter, each after its owner."""
    steps = []
    below: dict[tuple[str, str], _Place] = {}
    for span in _parents_first(spans):
        place = below.get((span.trace_id, span.parent_id)) or _Place(
            missing_id=span.parent_id or None, missing_is_remote=span.parent_is_remote
        )
        if step := _step(span, place):
            steps.append(step)
            if place.owner:
                place.owner.owned.append(step)
            is_agent = step.role == "agent"
            place = _Place(
                step,
                step.event.name if is_agent else step.event.agent,
                place.in_agent or is_agent,
                place.missing_id,
                place.missing_is_remote,
            )
        below[span.trace_id, span.span_id] = place
    return steps


def _parents_first(spans: list[Span]) -> Iterator[Span]:
    unseen = {(span.trace_id, span.span_id): span for span in spans}
    children = defaultdict(list)
    for span in unseen.values():
        children[span.trace_id, span.parent_id].append(span)
    tops = [span for span in unseen.values() if (span.trace_id, span.parent_id) not in unseen]
    # After the tops, only spans whose parents form a loop are still unseen.
    for top in [*tops, *unseen.values()]:
        waiting = [top]
        while waiting:
            span = waiting.pop()
            if unseen.pop((span.trace_id, span.span_id), None):
                yield span
                waiting += children[span.trace_id, span.span_id]


def _step(span: Span, place: _Place) -> _Step | None:
    role = conventions.role_of(span)
    outermost = not place.in_agent and (
        place.missing_id is None
        or place.missing_is_remote
        or (place.owner is None and conventions.says_it_is_outermost(span))
    )
    if role is None or (role == "chain" and not outermost):
        return None
    if role in ("agent", "chain"):
        role = "agent"
        event = _call(span, "digest" if outermost else "agent_call")
        event.name = conventions.agent_name(span) or span.name.removeprefix("invoke_agent ")
        event.agent = event.name if outermost else place.agent
    else:
        event = _model_call(span) if role == "model" else _tool_call(span, role)
        event.agent = conventions.agent_name(span) or place.agent
    # With no agent above it there will be no digest, and a run would stay open for ever.
    if role == "agent" or place.in_agent or place.missing_id:
        event.run_id = span.trace_id
    return _Step(span, role, place, event)


def _separate_runs(steps: list[_Step]) -> None:
    """Give each outermost agent of a trace its own run, where all of its spans can find it."""
    first_to_end: dict[str, Span] = {}
    for step in sorted(steps, key=lambda step: step.span.end_ns):
        if step.event.kind == "digest":
            first_to_end.setdefault(step.span.trace_id, step.span)
    for step in steps:
        span, event, owner = step.span, step.event, step.place.owner
        if event.run_id is None:
            continue
        if owner and owner.event.run_id and event.kind != "digest":
            event.run_id = owner.event.run_id
        elif conversation := conventions.outermost_conversation(span):
            event.run_id = f"{span.trace_id}:{conversation}"
        elif event.kind == "digest":
            # If it began after a span of this request ended, no earlier request had its calls.
            first = first_to_end[span.trace_id]
            if first is not span and first.end_ns <= span.start_ns:
                event.run_id = f"{span.trace_id}:{span.span_id}"


def _call(span: Span, kind: Kind) -> Event:
    event = Event(kind, input=conventions.input_of(span), output=conventions.output_of(span))
    event.status, event.error = conventions.outcome_of(span, event.output)
    event.call_id = span.span_id if kind in CALL_KINDS else None
    return event


def _tool_call(span: Span, role: conventions.Role) -> Event:
    event = _call(span, "mcp_call" if role == "mcp" else "tool_call")
    event.name = conventions.tool_name(span)
    event.server = conventions.server_name(span) if role == "mcp" else None
    return event


def _model_call(span: Span) -> Event:
    model = conventions.model_name(span)
    event = Event("model_call", name=model or span.name, model=model)
    event.usage = conventions.usage_of(span)
    event.status, event.error = conventions.outcome_of(span, None)
    return event


def _fold_into_owner(step: _Step) -> None:
    """Called on children first: hide the step if another one tells the same story."""
    step.owned.sort(key=lambda owned: owned.span.end_ns)
    if step.role == "agent":
        _borrow_from_last_speaker(step)
    elif step.role == "model":
        # Two instrumentations of one request would count its tokens twice.
        for inner in step.owned:
            if inner.role == "model" and step.event.usage:
                inner.shown = False
    else:
        _absorb_mcp_layers(step)
        _absorb_wrapped_agent(step)
    if step.role == "mcp" and _is_empty(step.event) and conventions.is_mcp_transport(step.span):
        step.shown = step.span.parent_id != step.place.missing_id


def _is_empty(event: Event) -> bool:
    return event.input is None and event.output is ABSENT


def _borrow_from_last_speaker(step: _Step) -> None:
    """OpenInference wraps agents in a workflow, and leaves their answers on the model's spans."""
    event = step.event
    for inner in step.owned:
        if inner.role == "agent" and inner.event.input is None and inner.event.status == "ok":
            inner.shown = conventions.output_of(inner.span) is not ABSENT
    last = step.owned[-1] if step.owned else None
    if last is None or event.output is not ABSENT or event.status != "ok":
        return
    if last.role == "model":
        event.output = conventions.answer_of(last.span) or ABSENT
    elif last.role == "agent":
        event.output, event.status, event.error = (
            last.event.output,
            last.event.status,
            last.event.error,
        )
        if event.kind == "digest" and not conventions.agent_name(step.span):
            event.name = event.agent = last.event.name


def _absorb_mcp_layers(step: _Step) -> None:
    event = step.event
    # A framework may put the server's name in front of the tool's.
    layers = [
        inner
        for inner in step.owned
        if inner.role == "mcp" and (event.name or "").endswith(inner.event.name or "")
    ]
    # Layers with data of their own are separate calls if there are several; empty ones are retries.
    if not layers or (len(layers) > 1 and not all(_is_empty(inner.event) for inner in layers)):
        return
    for inner in layers:
        inner.shown = False
    last = layers[-1].event
    event.kind, event.server = "mcp_call", event.server or last.server
    if event.input is None:
        event.input = last.input
    if event.output is ABSENT:
        event.output = last.output
    if event.status == "ok":
        event.status, event.error = last.status, last.error


def _absorb_wrapped_agent(step: _Step) -> None:
    if step.event.kind != "tool_call" or len(step.owned) != 1:
        return
    event, inner = step.event, step.owned[0]
    agent = inner.event
    same_result = agent.output in (ABSENT, event.output) and agent.status == event.status
    if agent.kind != "agent_call" or not same_result:
        return
    inner.shown = False
    event.error = event.error or agent.error
    event.extra = {"tool": event.name} | ({} if agent.input is None else {"prompt": agent.input})
    # The agent's own calls, which may have come earlier, name its span as their parent.
    event.kind, event.name, event.call_id = "agent_call", agent.name, agent.call_id


def _link_to_parent(step: _Step) -> None:
    """Called on owners first."""
    owner = step.place.owner
    if step.event.kind == "digest":
        return
    if owner is None:
        step.event.parent_id = step.place.missing_id
    else:
        call_id = owner.event.call_id if owner.shown else None
        step.event.parent_id = call_id or owner.event.parent_id


def _wire_events(step: _Step, project: str | None) -> Iterator[tuple[int, dict[str, Any]]]:
    span, event = step.span, step.event
    event.event_id = f"otlp:{span.trace_id}:{span.span_id}"
    if 0 < span.start_ns <= span.end_ns:
        event.duration_ms = (span.end_ns - span.start_ns) / 1e6
    # An SDK that was given no name calls the service `unknown_service`, or `unknown_service:node`.
    if named := project or ("" if span.service.startswith("unknown_service") else span.service):
        event.project = named
    if event.kind == "digest":
        start = Event("run", "running", project=event.project, run_id=event.run_id)
        start.event_id, start.name, start.agent = f"{event.event_id}:run", event.name, event.agent
        start.input, event.input = event.input, None
        yield span.start_ns - 1, _wire(start, span.start_ns)
    yield span.end_ns, _wire(event, span.end_ns)


def _wire(event: Event, nanoseconds: int) -> dict[str, Any]:
    return event.to_wire() | {"time": nanoseconds / 1e9 or None}
