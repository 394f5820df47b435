"""One request read alone, with nothing remembered."""

from handlers.masking.masker import Masker
from handlers.translators.otlp.answers import otlp_response, otlp_status
from handlers.translators.otlp.limits import OtlpError
from handlers.translators.otlp.memory import Trace
from handlers.translators.otlp.reading import read_steps
from handlers.translators.otlp.telling import CHILD_SECONDS, PARENT_SECONDS, Wire

__all__ = ["OtlpError", "otlp_response", "otlp_status", "translate_traces"]


def translate_traces(body: bytes, *, is_json: bool, project: str | None) -> list[Wire]:
    events = []
    for (name, trace_id), steps in read_steps(body, is_json=is_json, project=project).items():
        trace = Trace(name, trace_id, trace_id)
        trace.add(steps, 0)
        events += trace.advance(PARENT_SECONDS + CHILD_SECONDS, Masker())[0]
    return events
