"""What one span says under the GenAI, MCP and OpenInference conventions."""

import json
import math
from typing import Any, Final, Literal

from calldebug._event import ABSENT, MAX_NESTING, Status, is_mcp_error
from formatters.text.plain import is_deeper_than, without_repeats
from handlers.translators.otlp.spans import Span

Role = Literal["agent", "chain", "tool", "mcp", "model"]

_OPERATIONS: Final[dict[str, Role]] = {
    "invoke_agent": "agent",
    "invoke_workflow": "agent",
    "execute_tool": "tool",
    "retrieval": "tool",
    "chat": "model",
    "text_completion": "model",
    "generate_content": "model",
    "embeddings": "model",
}
_OPENINFERENCE_KINDS: Final[dict[str, Role]] = {
    "AGENT": "agent",
    "CHAIN": "chain",
    "TOOL": "tool",
    "RETRIEVER": "tool",
    "LLM": "model",
    "EMBEDDING": "model",
}
_USAGE: Final = {
    "input_tokens": (
        "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt",
    ),
    "output_tokens": (
        "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens",
        "llm.token_count.completion",
    ),
    "cost_usd": ("operation.cost", "gen_ai.usage.cost", "llm.cost.total"),
}  # fmt: skip
_CANCELLATIONS: Final = ("CancelledError", "KeyboardInterrupt", "RunCancelled", "AbortError")
_LARGEST_AMOUNT: Final = 1e15
# Room for the event around a payload, and for the batch around the event.
_DEEPEST_PAYLOAD: Final = MAX_NESTING - 4


def role_of(span: Span) -> Role | None:
    """None for a span that has nothing to do with agents."""
    if method := _first_text(span, "mcp.method.name"):
        return "mcp" if method == "tools/call" else None
    operation = _first_text(span, "gen_ai.operation.name") or ""
    kind = _first_text(span, "openinference.span.kind") or ""
    return _OPERATIONS.get(operation) or _OPENINFERENCE_KINDS.get(kind.upper())


def agent_name(span: Span) -> str | None:
    return _first_text(span, "gen_ai.agent.name", "agent.name", "gen_ai.workflow.name")


def tool_name(span: Span) -> str:
    after_verb = span.name.rpartition("tools/call ")[2].removeprefix("execute_tool ")
    return _first_text(span, "gen_ai.tool.name", "tool.name") or after_verb


def server_name(span: Span) -> str | None:
    return _first_text(span, "mcp.server.name", "fastmcp.server.name", "server.address")


def model_name(span: Span) -> str | None:
    return _first_text(span, "gen_ai.response.model", "gen_ai.request.model", "llm.model_name")


def says_it_is_outermost(span: Span) -> bool:
    """Pydantic AI marks the spans of an agent that runs inside another."""
    return span.scope == "pydantic-ai" and "pydantic_ai.root_conversation_id" not in span.attributes


def outermost_conversation(span: Span) -> str | None:
    """Pydantic AI names it on every span of a run. Other instrumentations can't be relied on to."""
    if span.scope != "pydantic-ai":
        return None
    return _first_text(span, "pydantic_ai.root_conversation_id", "gen_ai.conversation.id")


def is_mcp_transport(span: Span) -> bool:
    """Whether this MCP span, as a rule, only repeats a call that a span above it describes."""
    return span.is_server or span.scope in ("mcp-python-sdk", "fastmcp")


def usage_of(span: Span) -> dict[str, Any]:
    usage = {}
    for name, keys in _USAGE.items():
        for value in map(span.attributes.get, reversed(keys)):
            amount = int(value) if isinstance(value, str) and _is_count(value) else value
            if isinstance(amount, int | float) and 0 <= amount <= _LARGEST_AMOUNT:
                usage[name] = amount + 0  # a bool becomes a number
    return usage


def input_of(span: Span) -> Any:
    given = _payload(span, "gen_ai.tool.call.arguments", "tool_arguments", "input.value")
    if given is not ABSENT:
        return given
    messages = _payload(span, "gen_ai.input.messages", "pydantic_ai.all_messages")
    if not isinstance(messages, list):
        return None if messages is ABSENT else messages
    # Pydantic AI's list holds earlier turns, then the prompt, then all that the run added.
    start = span.attributes.get("pydantic_ai.new_message_index")
    if "pydantic_ai.all_messages" in span.attributes:
        return _said(messages[start if isinstance(start, int) else 0 :], "user")
    return _said(messages[::-1], "user") or messages


def output_of(span: Span) -> Any:
    given = _payload(
        span, "gen_ai.tool.call.result", "tool_response", "final_result", "output.value"
    )
    if given is not ABSENT:
        return given
    return answer_of(span) or _payload(span, "gen_ai.output.messages")


def answer_of(span: Span) -> str | None:
    """The text that a model or an agent ended with."""
    messages = _payload(span, "gen_ai.output.messages")
    if isinstance(messages, list):
        return _said(messages[::-1], "assistant")
    return _first_text(
        span,
        "llm.output_messages.0.message.content",
        "llm.output_messages.0.message.contents.0.message_content.text",
    )


def outcome_of(span: Span, output: object) -> tuple[Status, dict[str, Any] | None]:
    error_type = span.attributes.get("error.type")
    if not span.failed and not error_type:
        return "error" if is_mcp_error(output) else "ok", None
    error = {
        "type": span.exception.get("exception.type") or error_type,
        "message": span.exception.get("exception.message") or span.status_message,
        "traceback": span.exception.get("exception.stacktrace"),
    }
    cancelled = str(error["type"]).endswith(_CANCELLATIONS)
    stated = {name: value for name, value in error.items() if value}
    return "cancelled" if cancelled else "error", stated or None


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 16


def _first_text(span: Span, *keys: str) -> str | None:
    values = map(span.attributes.get, keys)
    return next((value for value in values if isinstance(value, str) and value), None)


def _said(messages: list[Any], role: str) -> str | None:
    """The text of the first message in this role that has any."""
    for message in messages:
        if not isinstance(message, dict) or message.get("role") != role:
            continue
        parts = message.get("parts")
        texts = [
            part["content"]
            for part in (parts if isinstance(parts, list) else [])
            if isinstance(part, dict)
            and part.get("type") == "text"
            and isinstance(part.get("content"), str)
        ]
        if texts:
            return "\n\n".join(texts)
    return None


def _payload(span: Span, *keys: str) -> Any:
    for key in keys:
        if key in span.attributes:
            mime_type = span.attributes.get(key.removesuffix("value") + "mime_type")
            value = span.attributes[key]
            return value if mime_type == "text/plain" else _structured(value)
    return ABSENT


def _structured(value: object) -> Any:
    """Attributes carry objects and arrays as JSON text. Text that wouldn't survive stays text."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        decoded = json.loads(
            value, object_pairs_hook=without_repeats, parse_float=_finite, parse_constant=_finite
        )
    except (ValueError, RecursionError):
        return value
    return value if is_deeper_than(decoded, _DEEPEST_PAYLOAD) else decoded


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("not a JSON number")
    return number
