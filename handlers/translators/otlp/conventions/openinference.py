"""OpenInference, which spreads a list of messages over attributes such as `a.0.role`."""

from typing import Any, cast

from domain.usage import read_usage
from handlers.translators.otlp.conventions.base import Convention, Fields, field_of
from handlers.translators.otlp.operation import Operation
from handlers.translators.otlp.spans import Span

_LONGEST_PATH = 12


def _amend(span: Span, fields: Fields, op: Operation) -> None:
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
    amend=_amend,
)
