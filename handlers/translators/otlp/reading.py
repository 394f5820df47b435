"""Read each span as an operation, by the tables in `conventions`."""

import json
import zlib
from contextlib import suppress
from typing import Any, Final

from calldebug._event import ABSENT, DEFAULT_PROJECT, MAX_BODY_BYTES, Event, is_mcp_error
from calldebug._masking.masker import Masker
from domain.conversation import last_said, plain_messages
from domain.json_values import MAX_VALUES
from domain.replies import bad_reason, is_empty_reply
from handlers.translators.otlp.conventions import (
    GENAI,
    OPENINFERENCE,
    Convention,
    Field,
    Fields,
    field_of,
)
from handlers.translators.otlp.frameworks import (
    CREWAI,
    GOOGLE_ADK,
    LANGCHAIN,
    PYDANTIC_AI,
    SMOLAGENTS,
    VERCEL_AI,
)
from handlers.translators.otlp.operation import Operation, Role
from handlers.translators.otlp.spans import Span, read_spans
from handlers.translators.otlp.trace import trim

PAYLOAD_BYTES: Final = MAX_BODY_BYTES // 4  # so that an exported event can be posted again
_FEWEST_VALUES: Final = 100  # a span may decode this many after its request has had MAX_VALUES

# Where two disagree, the earlier wins.
_CONVENTIONS: Final = (
    PYDANTIC_AI, GOOGLE_ADK, LANGCHAIN, SMOLAGENTS, CREWAI, GENAI, OPENINFERENCE, VERCEL_AI,
)  # fmt: skip
_PAYLOADS: Final = ("input", "output", "system", "prompt", "reply", "tools")
_AMOUNTS: Final[tuple[Field, ...]] = (
    "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens",
    "reasoning_tokens", "cost_usd",
)  # fmt: skip
# Attributes of a span or of its resource. The earlier wins.
_RUN_TAGS: Final = {
    "session_id": (
        "session.id", "ai.telemetry.metadata.sessionId", "pydantic_ai.root_conversation_id",
        "gen_ai.conversation.id", "traceloop.association.properties.session_id",
    ),
    "user_id": (
        "user.id", "enduser.id", "ai.telemetry.metadata.userId",
        "traceloop.association.properties.user_id",
    ),
    "release": ("service.version", "vcs.ref.head.revision"),
}  # fmt: skip
_FINISH_REASONS: Final = (
    "gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason",
    "anthropic.message.stop_reason",
)  # fmt: skip
_CANCELLATIONS: Final = ("CancelledError", "KeyboardInterrupt", "RunCancelled", "AbortError")
_LARGEST_AMOUNT: Final = 1e15


def read_operations(
    body: bytes, *, is_json: bool, project: str | None, masker: Masker
) -> dict[tuple[str, str], list[Operation]]:
    """Return a request's operations, by project and trace."""
    traces: dict[tuple[str, str], list[Operation]] = {}
    values_left = MAX_VALUES
    for span in read_spans(body, is_json=is_json):
        span.values_left = max(values_left, _FEWEST_VALUES)
        # An SDK that was given no name calls the service `unknown_service:node`, or the like.
        service = "" if span.service.startswith("unknown_service") else span.service
        key = project or service or DEFAULT_PROJECT, span.trace_id
        traces.setdefault(key, []).append(op := _read_operation(span))
        values_left = span.values_left
        if len(body) > PAYLOAD_BYTES:
            trim(op, PAYLOAD_BYTES, masker)
    return traces


def _read_operation(span: Span) -> Operation:
    conventions = [each for each in _CONVENTIONS if span.scope.startswith(each.scope)]
    event = Event("tool_call", name=span.name)
    role = _role(span, conventions)
    op = Operation(span.span_id, span.parent_id, span.start_ns, span.end_ns, role, event)
    op.parent_is_remote = span.parent_is_remote
    _read_outcome(span, event)
    for tag, keys in _RUN_TAGS.items():
        values = (span.attributes.get(key, span.resource.get(key)) for key in keys)
        setattr(event, tag, next((str(one) for one in values if type(one) in (str, int)), None))
    fields = _read_fields(span, conventions) if role or "mcp.method.name" in span.attributes else {}
    for convention in reversed(conventions):
        if convention.amend:
            convention.amend(span, fields, op)
    if op.role == "model":
        _fill_model(span, fields, op)
    elif op.role in ("agent", "chain"):
        _fill_agent(span, fields, op)
    elif op.role:
        _fill_tool(span, fields, op)
    if span.dropped_attributes:
        event.extra["dropped_attributes"] = span.dropped_attributes
    op.is_empty = event.input is None and event.output is ABSENT
    if op.role in ("agent", "chain", "tool") and event.output is not ABSENT:
        op.result_hash = _result_hash(event.output)
    return op


def _role(span: Span, conventions: list[Convention]) -> Role:
    for convention in conventions:
        for key, roles in convention.roles.items():
            value = span.attributes.get(key) if key else span.name.partition(" ")[0]
            if isinstance(value, str) and (role := roles.get(value.lower())):
                return role
    return None


def _read_fields(span: Span, conventions: list[Convention]) -> Fields:
    fields: Fields = {}
    for convention in conventions:
        for name, keys in convention.keys.items():
            key = next((key for key in keys if key in span.attributes), None)
            if key is None or name in fields:
                continue
            fields[name] = span.attributes[key]
            mime_type = span.attributes.get(key.removesuffix("value") + "mime_type")
            if name in _PAYLOADS and mime_type != "text/plain":
                fields[name] = span.decode(fields[name])
    return fields


def _read_outcome(span: Span, event: Event) -> None:
    error_type = span.attributes.get("error.type")
    if not span.failed and not error_type:
        return
    error = {
        "type": span.exception.get("exception.type") or error_type,
        "message": span.exception.get("exception.message") or span.status_message,
        "traceback": span.exception.get("exception.stacktrace"),
    }
    event.status = "cancelled" if str(error["type"]).endswith(_CANCELLATIONS) else "error"
    event.error = {name: value for name, value in error.items() if value} or None


def _fill_tool(span: Span, fields: Fields, op: Operation) -> None:
    event = op.event
    after_verb = span.name.rpartition("tools/call ")[2].removeprefix("execute_tool ")
    event.name, event.agent = _text(fields, "tool") or after_verb, _text(fields, "agent")
    event.input, event.output = fields.get("input"), fields.get("output", ABSENT)
    event.call_id = _text(fields, "call_id")
    if op.role == "mcp":
        event.kind, event.server = "mcp_call", _text(fields, "server")
    if event.status == "ok" and is_mcp_error(event.output):
        event.status = "error"


def _fill_agent(span: Span, fields: Fields, op: Operation) -> None:
    event = op.event
    event.kind = "agent_call"
    event.name = _text(fields, "agent") or span.name.removeprefix("invoke_agent ")
    prompt = plain_messages(fields.get("prompt"))
    reply = plain_messages(fields.get("reply"))
    given = fields.get("input")
    event.input = (last_said(prompt, "user") or prompt) if given in (None, "") else given
    event.output = fields.get("output", last_said(reply, "assistant") or reply or ABSENT)


def _fill_model(span: Span, fields: Fields, op: Operation) -> None:
    event = op.event
    event.kind = "model_call"
    event.model, event.agent = _text(fields, "model"), _text(fields, "agent")
    event.name = event.model or span.name
    event.usage = {name: n for name in _AMOUNTS if (n := _amount(fields.get(name))) is not None}
    prompt, reply = fields.get("prompt", fields.get("input")), fields.get("reply")
    if fields.get("system") and isinstance(prompt, list | None):
        prompt = [{"role": "system", "content": fields["system"]}, *(prompt or ())]
    event.input = plain_messages(prompt)
    op.question = last_said(event.input, "user")
    if isinstance(offered := fields.get("tools"), list):
        tools = map(span.decode, offered)
        names = [field_of(field_of(tool, "function") or tool, "name") for tool in tools]
        event.extra = {"tools": [name for name in names if isinstance(name, str)]}
    if reason := _bad_finish_reason(span, fields):
        event.extra |= {"finish_reason": reason}
    if isinstance(reply := plain_messages(reply), list) and reply:
        reply, *others = reply
        event.extra |= {"other_replies": others} if others else {}
    if reply or event.status == "ok":
        event.output = reply or fields.get("output", ABSENT)
    if op.question is None and is_empty_reply(event):  # the exporter leaves content out
        event.output = ABSENT
    if isinstance(calls := field_of(reply, "tool_calls"), list):
        asks = ([field_of(call, "id"), field_of(call, "name")] for call in calls)
        op.requested_calls = [ask for ask in asks if all(isinstance(part, str) for part in ask)]
    else:
        op.is_final_reply, op.answer = True, field_of(reply, "content")


def _bad_finish_reason(span: Span, fields: Fields) -> str | None:
    """Read it from an attribute, a span event or the raw response, as conventions differ."""
    stated = [span.decode(span.attributes.get(key)) for key in _FINISH_REASONS]
    reasons = [
        {"finish_reason": one[0] if isinstance(one, list) and one else one} for one in stated
    ]
    choices = [attributes for name, attributes in span.events if name == "gen_ai.choice"]
    places = [fields.get("reply"), fields.get("output"), choices, *reasons]
    return next(filter(None, map(bad_reason, places)), None)


def _text(fields: Fields, name: Field) -> str | None:
    value = fields.get(name)
    return value if isinstance(value, str) and value else None


def _amount(value: Any) -> float | None:
    if isinstance(value, str):
        with suppress(ValueError):
            value = int(value)
    is_valid = isinstance(value, int | float) and 0 <= value <= _LARGEST_AMOUNT
    return value + 0 if is_valid else None  # a bool becomes a number


def _result_hash(output: Any) -> int:
    """Hash an agent's answer and a tool's result alike, if the tool only passes it on."""
    if isinstance(output, dict) and output.keys() == {"result"}:
        output = output["result"]
    return 1 + zlib.crc32(
        json.dumps(output.strip() if isinstance(output, str) else output).encode()
    )
