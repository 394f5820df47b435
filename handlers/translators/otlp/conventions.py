"""The attributes of OpenTelemetry's own conventions and of OpenInference."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from domain.conversation import text_of
from domain.usage import read_usage
from handlers.translators.otlp.operation import Operation, Role
from handlers.translators.otlp.spans import Span

Field = Literal[
    "agent", "tool", "call_id", "server", "model",
    "input", "output",  # of a tool or an agent
    "system", "prompt", "reply", "tools",  # of a model: its messages, and the tools on offer
    "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_tokens",
    "reasoning_tokens", "cost_usd",
]  # fmt: skip
Fields = dict[Field, Any]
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
_LONGEST_PATH = 12


@dataclass(frozen=True)
class Convention:
    """A table that maps one convention's attributes to our fields."""

    scope: str = ""  # it applies to the instrumentation scopes whose names start so
    # By an attribute and its value. The attribute "" stands for the first word of the span's name.
    roles: Mapping[str, Mapping[str, Role]] = field(default_factory=dict)
    keys: Mapping[Field, tuple[str, ...]] = field(default_factory=dict)  # the first present wins
    # For what a table can't say. It may change the fields, and the operation that they will fill.
    amend: Callable[[Span, Fields, Operation], None] | None = None


def field_of(value: Any, *path: str) -> Any:
    """Return a nested field, or None where the value has another shape."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _amend_genai(span: Span, fields: Fields, op: Operation) -> None:
    """The GenAI and MCP conventions. `GENAI` also lists older names that are still sent."""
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
    amend=_amend_genai,
)


def _amend_openinference(span: Span, fields: Fields, op: Operation) -> None:
    if op.role == "agent" and span.scope.endswith("openai_agents"):
        op.is_nameless = "agent" not in fields
    if op.role != "model" or "openinference.span.kind" not in span.attributes:
        return
    if "model" not in fields:  # a request that failed has no reply to name it
        asked = span.decode(span.attributes.get("llm.invocation_parameters"))
        fields["model"] = field_of(asked, "model")
    if prompt := _nested_list(span, "llm.input_messages.", "message"):
        fields["prompt"] = prompt
    if reply := _nested_list(span, "llm.output_messages.", "message"):
        fields["reply"] = reply
    if tools := _nested_list(span, "llm.tools.", "tool", "json_schema"):
        fields["tools"] = tools
    if span.dropped_attributes:
        _read_raw_exchange(fields)


def _read_raw_exchange(fields: Fields) -> None:
    """Read OpenAI's raw JSON, since the attribute limit has dropped the reply and the tokens."""
    request, response = fields.get("input"), fields.get("output")
    if not isinstance(choices := field_of(response, "choices"), list):
        return
    fields["prompt"] = field_of(request, "messages") or fields.get("prompt")
    fields["reply"] = [field_of(choice, "message") for choice in choices]
    if isinstance(stated := field_of(response, "usage"), dict):
        fields.update(
            cast(Fields, read_usage(stated)._asdict()) | {"cost_usd": fields.get("cost_usd")}
        )


def _nested_list(span: Span, prefix: str, *path: str) -> list[Any]:
    """OpenInference spreads a list over attributes such as `a.0.role`."""
    tree: dict[str, Any] = {}
    for key, value in span.attributes.items():
        if key.startswith(prefix):
            *branches, leaf = key.removeprefix(prefix).split(".", _LONGEST_PATH)
            place = tree
            for name in branches:
                if not isinstance(place.get(name), dict):
                    place[name] = {}
                place = place[name]
            place[leaf] = value
    items = _with_lists(tree)
    return [field_of(item, *path) for item in items] if isinstance(items, list) else []


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(key.isdecimal() for key in tree):
        return [_with_lists(tree[key]) for key in sorted(tree, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in tree.items()}


OPENINFERENCE = Convention(
    roles={
        "openinference.span.kind": {
            "agent": "agent",
            "chain": "chain",
            "tool": "tool",
            "retriever": "tool",
            "llm": "model",
            "embedding": "model",
        }
    },
    keys={
        "agent": ("agent.name",),
        "tool": ("tool.name",),
        "call_id": ("tool.id",),
        "model": ("llm.model_name", "llm.request.model_name", "embedding.model_name"),
        "input": ("input.value",),
        "output": ("output.value",),
        "input_tokens": ("llm.token_count.prompt",),
        "output_tokens": ("llm.token_count.completion",),
        "cached_input_tokens": ("llm.token_count.prompt_details.cache_read",),
        "cache_write_tokens": ("llm.token_count.prompt_details.cache_write",),
        "reasoning_tokens": ("llm.token_count.completion_details.reasoning",),
        "cost_usd": ("llm.cost.total",),
    },
    amend=_amend_openinference,
)
