"""The bodies with which `POST /v1/traces` answers."""

import json

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)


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
