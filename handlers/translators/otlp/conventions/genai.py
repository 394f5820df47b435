"""OpenTelemetry's GenAI and MCP conventions, with the older names that are still sent."""

from domain.conversation import text_of
from handlers.translators.otlp.conventions.base import Convention, Fields
from handlers.translators.otlp.operation import Operation, Role
from handlers.translators.otlp.spans import Span

_OPERATIONS: dict[str, Role] = {
    "invoke_agent": "agent",
    "invoke_workflow": "agent",
    "execute_tool": "tool",
    "retrieval": "tool",
    "chat": "model",
    "text_completion": "model",
    "generate_content": "model",
    "embeddings": "model",
}
_MESSAGE_EVENTS = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}


def _amend(span: Span, fields: Fields, op: Operation) -> None:
    if method := span.attributes.get("mcp.method.name"):
        op.role = "mcp" if method == "tools/call" else None
        op.is_duplicate = span.is_server or span.scope in ("mcp-python-sdk", "fastmcp")
    elif span.scope.startswith("com.anthropic.sdk"):  # beneath any instrumentor's own span
        op.is_duplicate = "prompt" not in fields
    if op.role:
        _read_events(span, fields, op)


def _read_events(span: Span, fields: Fields, op: Operation) -> None:
    """Read content from span events, as Strands sends it."""
    prompt, reply = [], []
    for name, attributes in span.events:
        if name in _MESSAGE_EVENTS:
            prompt.append({"role": _MESSAGE_EVENTS[name], "content": attributes.get("content")})
        elif name == "gen_ai.choice":
            reply.append({"role": "assistant", "content": attributes.get("message")})
    for message in prompt + reply:
        message["content"] = span.decode(message["content"])
    if op.role in ("tool", "mcp"):
        if prompt:
            fields.setdefault("input", prompt[0]["content"])
        if reply:
            fields.setdefault("output", reply[0]["content"])
        if span.scope.startswith("strands") and "output" in fields:
            fields["output"] = text_of(fields["output"])
        return
    if prompt:
        fields.setdefault("prompt", prompt)
    if reply:
        fields.setdefault("reply", reply)


GENAI = Convention(
    roles={
        "gen_ai.operation.name": _OPERATIONS,
        "": {"invoke_agent": "agent", "execute_tool": "tool"},
    },
    keys={
        "agent": ("gen_ai.agent.name", "gen_ai.workflow.name"),
        "tool": ("gen_ai.tool.name",),
        "call_id": ("gen_ai.tool.call.id",),
        "server": ("mcp.server.name", "fastmcp.server.name", "server.address"),
        "model": ("gen_ai.response.model", "gen_ai.request.model"),
        "input": ("gen_ai.tool.call.arguments", "tool_arguments"),
        "output": ("gen_ai.tool.call.result", "tool_response", "final_result"),
        "system": ("gen_ai.system_instructions",),
        "prompt": ("gen_ai.input.messages",),
        "reply": ("gen_ai.output.messages",),
        "tools": ("gen_ai.tool.definitions",),
        "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        "cached_input_tokens": (
            "gen_ai.usage.cache_read.input_tokens",
            "gen_ai.usage.cache_read_input_tokens",
        ),
        "cache_write_tokens": (
            "gen_ai.usage.cache_write.input_tokens",
            "gen_ai.usage.cache_creation.input_tokens",
            "gen_ai.usage.cache_write_input_tokens",
        ),
        "reasoning_tokens": (
            "gen_ai.usage.reasoning.output_tokens",
            "gen_ai.usage.details.reasoning_tokens",
        ),
        "cost_usd": ("operation.cost", "gen_ai.usage.cost"),
    },
    amend=_amend,
)
