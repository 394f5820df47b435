"""Read the spans of an OTLP/HTTP request, in protobuf or JSON, and write the response."""

import base64
import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Final

from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from calldebug._event import MAX_NESTING
from calldebug._input import decode_text
from domain.json_values import has_too_many_values, is_deeper_than, without_repeats
from handlers.translators.otlp import limits
from handlers.translators.otlp.limits import OtlpError

_STATUS_ERROR: Final = 2
_KIND_SERVER: Final = 2
_REMOTE_PARENT_FLAGS: Final = 0x300
_DEEPEST_ATTRIBUTE: Final = 64  # protobuf's own parser gives up sooner
# Room for the message and the event around a payload, and for the batch around the event.
_DEEPEST_PAYLOAD: Final = MAX_NESTING // 2 - 8
_HEX_ID: Final = re.compile("[0-9a-f]{1,32}")


@dataclass(slots=True)
class Span:
    trace_id: str
    span_id: str
    parent_id: str  # empty for the root of a trace
    parent_is_remote: bool
    is_server: bool
    name: str
    scope: str
    resource: dict[str, Any]
    start_ns: int
    end_ns: int
    attributes: dict[str, Any]
    dropped_attributes: int
    failed: bool
    status_message: str
    events: list[tuple[str, dict[str, Any]]]  # each a name and attributes
    values_left: int = 0  # how many more values `decode` may make

    @property
    def service(self) -> str:
        return _text(self.resource.get("service.name"))

    @property
    def exception(self) -> dict[str, Any]:
        """The attributes of the last exception that was recorded."""
        return next((fields for name, fields in self.events[::-1] if name == "exception"), {})

    def decode(self, value: Any) -> Any:
        """Decode JSON text as an object or array, unless that would lose something."""
        if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
            return value
        containers = value.count("[") + value.count("{")
        if (most := containers + value.count(",")) > self.values_left:
            return value
        try:
            decoded = json.loads(
                value, object_pairs_hook=without_repeats, parse_float=_real, parse_constant=_real
            )
        except (ValueError, RecursionError):
            return value
        self.values_left -= most
        is_deep = containers > _DEEPEST_PAYLOAD and is_deeper_than(decoded, _DEEPEST_PAYLOAD)
        return value if is_deep else decoded


def read_spans(body: bytes, *, is_json: bool) -> Iterator[Span]:
    for count, span in enumerate((_json_spans if is_json else _protobuf_spans)(body)):
        if count == limits.MAX_SPANS:
            raise limits.TooMany("spans")
        for name, fields in span.events:
            if name == "gen_ai.client.inference.operation.details":
                span.attributes = fields | span.attributes
        if not span.span_id or not span.trace_id:
            # A hand-written span may lack ids. Its content gives the same ones on a retry.
            made_up = hashlib.sha256(ascii(span).encode()).hexdigest()
            span.trace_id = span.trace_id or made_up[:32]
            span.span_id = span.span_id or made_up[:16]
        yield span


def _protobuf_spans(body: bytes) -> Iterator[Span]:
    try:
        limits.check_protobuf(body, ExportTraceServiceRequest.DESCRIPTOR)
        request = ExportTraceServiceRequest.FromString(body)
    except limits.TooMany:
        raise
    except (DecodeError, ValueError):
        raise OtlpError(
            "the body is not an OTLP trace request in protobuf: "
            "if it is JSON, send Content-Type: application/json"
        ) from None
    for resource in request.resource_spans:
        shared = _protobuf_attributes(resource.resource.attributes)
        for scope in resource.scope_spans:
            for span in scope.spans:
                yield Span(
                    trace_id=identifier(span.trace_id.hex()),
                    span_id=identifier(span.span_id.hex()),
                    parent_id=identifier(span.parent_span_id.hex()),
                    parent_is_remote=_has_remote_parent(span.flags),
                    is_server=span.kind == _KIND_SERVER,
                    name=span.name,
                    scope=scope.scope.name,
                    resource=shared,
                    start_ns=span.start_time_unix_nano,
                    end_ns=span.end_time_unix_nano,
                    attributes=_protobuf_attributes(span.attributes),
                    dropped_attributes=span.dropped_attributes_count,
                    failed=span.status.code == _STATUS_ERROR,
                    status_message=span.status.message,
                    events=[(e.name, _protobuf_attributes(e.attributes)) for e in span.events],
                )


def _protobuf_attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _protobuf_value(pair.value) for pair in pairs}


def _protobuf_value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_protobuf_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _protobuf_attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case "double_value":
            return _finite(value.double_value)
        case name:
            return getattr(value, name)


def _json_spans(body: bytes) -> Iterator[Span]:
    """Not with protobuf's JSON parser, which is slow and refuses half a surrogate pair."""
    try:
        if has_too_many_values(text := decode_text(body)):
            raise limits.TooMany("values")
        request = json.loads(text)
        del text  # it may take four times the body's memory
    except limits.TooMany:
        raise
    except (ValueError, RecursionError):
        raise OtlpError(
            "the body is not readable JSON: "
            "if it is protobuf, send Content-Type: application/x-protobuf"
        ) from None
    if not isinstance(request, dict) or (request and "resourceSpans" not in request):
        raise OtlpError("the body has no resourceSpans: send OTLP traces here, not logs or events")
    for resource in _objects(request, "resourceSpans"):
        shared = _json_attributes(_object(resource, "resource"))
        for scope in _objects(resource, "scopeSpans"):
            for span in _objects(scope, "spans"):
                yield _json_span(span, _text(_object(scope, "scope").get("name")), shared)


def _json_span(span: dict[str, Any], scope: str, resource: dict[str, Any]) -> Span:
    status = _object(span, "status")
    return Span(
        trace_id=identifier(span.get("traceId")),
        span_id=identifier(span.get("spanId")),
        parent_id=identifier(span.get("parentSpanId")),
        parent_is_remote=_has_remote_parent(_unsigned(span.get("flags"))),
        is_server=span.get("kind") in (_KIND_SERVER, "SPAN_KIND_SERVER"),
        name=_text(span.get("name")),
        scope=scope,
        resource=resource,
        start_ns=_unsigned(span.get("startTimeUnixNano")),
        end_ns=_unsigned(span.get("endTimeUnixNano")),
        attributes=_json_attributes(span),
        dropped_attributes=_unsigned(span.get("droppedAttributesCount")),
        failed=status.get("code") in (_STATUS_ERROR, "STATUS_CODE_ERROR"),
        status_message=_text(status.get("message")),
        events=[(_text(e.get("name")), _json_attributes(e)) for e in _objects(span, "events")],
    )


def _json_attributes(
    owner: dict[str, Any], field: str = "attributes", depth: int = 0
) -> dict[str, Any]:
    pairs = _objects(owner, field)
    return {_text(pair.get("key")): _json_value(pair.get("value"), depth) for pair in pairs}


def _json_value(value: object, depth: int) -> Any:
    if depth > _DEEPEST_ATTRIBUTE:
        raise OtlpError(f"an attribute is over {_DEEPEST_ATTRIBUTE} levels deep: send it as text")
    if isinstance(value, list):
        return [_json_value(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return _finite(value)
    if "arrayValue" in value:
        return _json_value(_objects(_object(value, "arrayValue"), "values"), depth)
    if "kvlistValue" in value:
        return _json_attributes(_object(value, "kvlistValue"), "values", depth + 1)
    scalar = next(iter(value.values()), None)
    if "intValue" in value and isinstance(scalar, str):
        try:
            return int(scalar)
        except ValueError:
            return scalar
    return _json_value(scalar, depth + 1)


def _object(owner: dict[str, Any], field: str) -> dict[str, Any]:
    value = owner.get(field) or {}
    if not isinstance(value, dict):
        raise OtlpError(f"{field} is not an object: send OTLP/JSON as an exporter writes it")
    return value


def _objects(owner: dict[str, Any], field: str) -> list[dict[str, Any]]:
    value = owner.get(field) or []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise OtlpError(
            f"{field} is not a list of objects: send OTLP/JSON as an exporter writes it"
        )
    return value


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def identifier(value: object) -> str:
    """Normalise an id. All zeros means none. Ids aren't masked, so other text is hashed."""
    if not (text := _text(value).lower()).strip("0"):
        return ""
    return (
        text if _HEX_ID.fullmatch(text) else hashlib.sha256(ascii(text).encode()).hexdigest()[:16]
    )


def _unsigned(value: object) -> int:
    try:
        number = int(value) if isinstance(value, int | float | str) else 0
    except (ValueError, OverflowError):
        return 0
    return number if 0 <= number < 2**64 else 0


def _finite(value: object) -> object:
    """Write NaN and infinity as text, as OTLP/JSON does."""
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _real(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("not a JSON number")
    return number


def _has_remote_parent(flags: int) -> bool:
    return flags & _REMOTE_PARENT_FLAGS == _REMOTE_PARENT_FLAGS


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
