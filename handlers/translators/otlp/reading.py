"""From spans to steps, by the tables in `conventions`. Each span is read alone."""

import json
import zlib
from contextlib import suppress
from typing import Any, Final

from calldebug._event import ABSENT, DEFAULT_PROJECT, MAX_BODY_BYTES, Event, is_mcp_error
from calldebug._masking.masker import Masker
from domain.conversation import last_said, plain_messages
from handlers.translators.otlp.conventions.crewai import CREWAI
from handlers.translators.otlp.conventions.genai import GENAI
from handlers.translators.otlp.conventions.google_adk import GOOGLE_ADK
from handlers.translators.otlp.conventions.langchain import LANGCHAIN
from handlers.translators.otlp.conventions.openinference import OPENINFERENCE
from handlers.translators.otlp.conventions.pydantic_ai import PYDANTIC_AI
from handlers.translators.otlp.conventions.smolagents import SMOLAGENTS
from handlers.translators.otlp.conventions.table import Convention, Fact, Facts, field_of
from handlers.translators.otlp.conventions.vercel_ai import VERCEL_AI
from handlers.translators.otlp.spans import Span, read_spans
from handlers.translators.otlp.steps import Role, Step
from handlers.translators.otlp.trimming import memory_of, trim

PAYLOAD_BYTES: Final = MAX_BODY_BYTES // 4  # so that an exported event can be posted again
# As a request's payloads fill this, later JSON stays text. Past it, they are cut short.
MEMORY_BYTES: Final = 128 * 1024 * 1024
_CRAMPED_PAYLOAD_BYTES: Final = 16 * 1024
_BYTES_A_VALUE: Final = 100
_FEWEST_VALUES: Final = 100

# Where two disagree, the earlier wins.
_CONVENTIONS: Final = (
    PYDANTIC_AI, GOOGLE_ADK, LANGCHAIN, SMOLAGENTS, CREWAI, GENAI, OPENINFERENCE, VERCEL_AI,
)  # fmt: skip
_PAYLOADS: Final = ("input", "output", "system", "prompt", "reply", "tools")
_AMOUNTS: Final[tuple[Fact, ...]] = (
    "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens",
    "reasoning_tokens", "cost_usd",
)  # fmt: skip
_CANCELLATIONS: Final = ("CancelledError", "KeyboardInterrupt", "RunCancelled", "AbortError")
_LARGEST_AMOUNT: Final = 1e15


def read_steps(
    body: bytes, *, is_json: bool, project: str | None, masker: Masker
) -> dict[tuple[str, str], list[Step]]:
    """The steps of one decompressed request, by project and trace."""
    traces: dict[tuple[str, str], list[Step]] = {}
    memory = MEMORY_BYTES
    for span in read_spans(body, is_json=is_json):
        span.room = max(memory // _BYTES_A_VALUE, _FEWEST_VALUES)
        # An SDK that was given no name calls the service `unknown_service:node`, or the like.
        service = "" if span.service.startswith("unknown_service") else span.service
        key = project or service or DEFAULT_PROJECT, span.trace_id
        traces.setdefault(key, []).append(step := _step(span))
        if len(body) > PAYLOAD_BYTES:
            trim(step, PAYLOAD_BYTES if memory > 0 else _CRAMPED_PAYLOAD_BYTES, masker)
            memory -= memory_of(step.event.to_wire())
    return traces


def _step(span: Span) -> Step:
    conventions = [each for each in _CONVENTIONS if span.scope.startswith(each.scope)]
    event = Event("tool_call", name=span.name)
    role = _role(span, conventions)
    step = Step(span.span_id, span.parent_id, span.start_ns, span.end_ns, role, event)
    step.parent_is_remote = span.parent_is_remote
    _read_outcome(span, event)
    facts = _facts(span, conventions) if role or "mcp.method.name" in span.attributes else {}
    for convention in reversed(conventions):
        if convention.amend:
            convention.amend(span, facts, step)
    if step.role == "model":
        _fill_model(span, facts, step)
    elif step.role in ("agent", "chain"):
        _fill_agent(span, facts, step)
    elif step.role:
        _fill_tool(span, facts, step)
    if span.dropped_attributes:
        event.extra["dropped_attributes"] = span.dropped_attributes
    step.is_bare = event.input is None and event.output is ABSENT
    if step.role in ("agent", "chain", "tool") and event.output is not ABSENT:
        step.result_hash = _result_hash(event.output)
    return step


def _role(span: Span, conventions: list[Convention]) -> Role:
    for convention in conventions:
        for key, roles in convention.roles.items():
            value = span.attributes.get(key) if key else span.name.partition(" ")[0]
            if isinstance(value, str) and (role := roles.get(value.lower())):
                return role
    return None


def _facts(span: Span, conventions: list[Convention]) -> Facts:
    facts: Facts = {}
    for convention in conventions:
        for fact, keys in convention.keys.items():
            key = next((key for key in keys if key in span.attributes), None)
            if key is None or fact in facts:
                continue
            facts[fact] = span.attributes[key]
            mime_type = span.attributes.get(key.removesuffix("value") + "mime_type")
            if fact in _PAYLOADS and mime_type != "text/plain":
                facts[fact] = span.decode(facts[fact])
    return facts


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


def _fill_tool(span: Span, facts: Facts, step: Step) -> None:
    event = step.event
    after_verb = span.name.rpartition("tools/call ")[2].removeprefix("execute_tool ")
    event.name, event.agent = _text(facts, "tool") or after_verb, _text(facts, "agent")
    event.input, event.output = facts.get("input"), facts.get("output", ABSENT)
    event.call_id = _text(facts, "call_id")
    if step.role == "mcp":
        event.kind, event.server = "mcp_call", _text(facts, "server")
    if event.status == "ok" and is_mcp_error(event.output):
        event.status = "error"


def _fill_agent(span: Span, facts: Facts, step: Step) -> None:
    event = step.event
    event.kind = "agent_call"
    event.name = _text(facts, "agent") or span.name.removeprefix("invoke_agent ")
    prompt = plain_messages(facts.get("prompt"))
    reply = plain_messages(facts.get("reply"))
    given = facts.get("input")
    event.input = (last_said(prompt, "user") or prompt) if given in (None, "") else given
    event.output = facts.get("output", last_said(reply, "assistant") or reply or ABSENT)


def _fill_model(span: Span, facts: Facts, step: Step) -> None:
    event = step.event
    event.kind, event.model, event.agent = (
        "model_call",
        _text(facts, "model"),
        _text(facts, "agent"),
    )
    event.name = event.model or span.name
    event.usage = {name: n for name in _AMOUNTS if (n := _amount(facts.get(name))) is not None}
    prompt, reply = facts.get("prompt", facts.get("input")), facts.get("reply")
    if facts.get("system") and isinstance(prompt, list | None):
        prompt = [{"role": "system", "content": facts["system"]}, *(prompt or ())]
    event.input = plain_messages(prompt)
    step.question = last_said(event.input, "user")
    if isinstance(offered := facts.get("tools"), list):
        tools = map(span.decode, offered)
        names = [field_of(field_of(tool, "function") or tool, "name") for tool in tools]
        event.extra = {"tools": [name for name in names if isinstance(name, str)]}
    if isinstance(reply := plain_messages(reply), list) and reply:
        reply, *others = reply
        event.extra |= {"other_replies": others} if others else {}
    if reply or event.status == "ok":
        event.output = reply or facts.get("output", ABSENT)
    if isinstance(calls := field_of(reply, "tool_calls"), list):
        asks = ([field_of(call, "id"), field_of(call, "name")] for call in calls)
        step.asks = [ask for ask in asks if all(isinstance(part, str) for part in ask)]
    else:
        step.is_last_word, step.answer = True, field_of(reply, "content")


def _text(facts: Facts, name: Fact) -> str | None:
    value = facts.get(name)
    return value if isinstance(value, str) and value else None


def _amount(value: Any) -> float | None:
    if isinstance(value, str):
        with suppress(ValueError):
            value = int(value)
    is_valid = isinstance(value, int | float) and 0 <= value <= _LARGEST_AMOUNT
    return value + 0 if is_valid else None  # a bool becomes a number


def _result_hash(output: Any) -> int:
    """Equal for an agent's answer, and for what a tool that merely passes it on returns."""
    if isinstance(output, dict) and output.keys() == {"result"}:
        output = output["result"]
    return 1 + zlib.crc32(
        json.dumps(output.strip() if isinstance(output, str) else output).encode()
    )
