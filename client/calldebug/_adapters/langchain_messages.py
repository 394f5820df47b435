"""Convert LangChain's messages and LangGraph's states to plain values."""

import sys
from collections.abc import Iterator
from typing import Any, Final

_ROLES: Final = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
_FINISH_KEYS: Final = ("reason", "finish_reason", "stop_reason", "stopReason", "done_reason")
_CALL_BLOCKS: Final = ("tool_call", "tool_call_chunk", "invalid_tool_call")


def question(inputs: Any) -> Any:
    if isinstance(inputs, dict) and inputs.keys() == {"messages"}:
        messages = inputs["messages"]
        if not isinstance(messages, list):
            return _content(messages)
        return (
            _content(messages[0]) if len(messages) == 1 else [_with_role(one) for one in messages]
        )
    if _is_command(inputs):  # how a paused graph is resumed
        parts = {"resume": inputs.resume, "update": inputs.update, "goto": inputs.goto or None}
        return {name: part for name, part in parts.items() if part is not None}
    return inputs


def is_resume(inputs: Any) -> bool:
    return inputs is None or _is_command(inputs)


def finish_reason(choice: Any) -> Any:
    """The provider's word for how a reply ended. Each integration keeps it in its own place."""
    message = choice.message
    parts = message.content if isinstance(message.content, list) else []
    if any(
        one.get("refusal") for one in (message.additional_kwargs, *parts) if isinstance(one, dict)
    ):
        return "refusal"
    stated = (choice.generation_info or {}) | message.response_metadata
    stated |= stated.get("incomplete_details") or {}
    return next(filter(None, map(stated.get, _FINISH_KEYS)), None)


def answer(outputs: Any) -> Any:
    if isinstance(outputs, dict):
        if outputs.get("structured_response") is not None:
            return outputs["structured_response"]
        if (messages := outputs.get("messages")) and isinstance(messages, list):
            return _content(messages[-1])
    return _content(outputs) if _is_message(outputs) else outputs


def tool_replies(outputs: Any) -> Iterator[Any]:
    """The tool messages in what a node returned. Those before a model's message are history."""
    for update in outputs if isinstance(outputs, list) else [outputs]:
        state = update.update if _is_command(update) else update
        messages = state.get("messages") if isinstance(state, dict) else state
        for message in reversed(messages) if isinstance(messages, list) else [messages]:
            if getattr(message, "type", None) != "tool":
                break
            yield message


def as_message(message: Any) -> dict[str, Any]:
    """A message in the form that the bot reads. A model that only completes text has none."""
    if isinstance(message, str):
        return {"role": "user", "content": message}
    role = getattr(message, "role", None) or _ROLES.get(message.type, message.type)
    # The standard blocks are the same for every provider, wherever it puts its reasoning.
    blocks = message.content_blocks
    parts = [block for block in blocks if block["type"] not in ("reasoning", *_CALL_BLOCKS)]
    is_text = all(part["type"] == "text" for part in parts)
    converted = {"role": role, "content": "".join(p["text"] for p in parts) if is_text else parts}
    thoughts = [block.get("reasoning") for block in blocks if block["type"] == "reasoning"]
    beside = message.additional_kwargs.get("reasoning_content")
    if thought := "\n\n".join(filter(None, thoughts)) or beside:
        converted["reasoning"] = thought
    if calls := requested_calls(message):
        converted["tool_calls"] = [
            {"id": call.get("id"), "name": call.get("name"), "arguments": call.get("args")}
            for call in calls
        ]
    if call_id := getattr(message, "tool_call_id", None):
        converted["tool_call_id"] = call_id
    return converted


def comparison_key(message: Any) -> Any:
    """All that `as_message` reads, without the metadata and the artifacts."""
    if isinstance(message, str):
        return message
    get = vars(message).get  # far quicker than a missing attribute
    calls = get("tool_calls"), get("invalid_tool_calls"), get("tool_call_id")
    return message.type, get("role"), message.content, message.additional_kwargs, calls


def requested_calls(message: Any) -> list[Any]:
    return [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]


def usage(message: Any) -> dict[str, Any]:
    counts = getattr(message, "usage_metadata", None) or {}
    if counts.get("total_cost") == 0:  # how LangChain marks a hit, which repeats the paid counts
        return {"cost_usd": 0, "from_cache": True}
    read, written = (counts.get(f"{side}_token_details") or {} for side in ("input", "output"))
    # Anthropic's adapter may list cache writes by their lifetime instead.
    lifetimes = {name: n for name, n in read.items() if name.startswith("ephemeral_") and n}
    about = message.response_metadata
    raw = about.get("usage") or about.get("token_usage")
    raw = raw if isinstance(raw, dict) else {}
    tier = about.get("service_tier") or raw.get("service_tier")
    details = {
        # OpenAI's adapter puts a service tier before these names.
        "cached_input_tokens": read.get("cache_read") or read.get(f"{tier}_cache_read"),
        "cache_write_tokens": read.get("cache_creation") or sum(lifetimes.values()),
        "reasoning_tokens": written.get("reasoning") or written.get(f"{tier}_reasoning"),
        "cache_creation": lifetimes,
        "service_tier": counts and tier,
        **{name: raw.get(name) for name in ("server_tool_use", "speed", "cost")},
    }
    if read.get("audio") or written.get("audio"):
        details["input_token_details"] = {"audio_tokens": read.get("audio")}
        details["output_token_details"] = {"audio_tokens": written.get("audio")}
    totals = {name: counts[name] for name in ("input_tokens", "output_tokens") if name in counts}
    return totals | {name: count for name, count in details.items() if count}


def tool_names(parameters: Any) -> list[str]:
    """The tools on offer, from the request's parameters, which are in the provider's own form."""
    offered = [tool for tool in parameters.get("tools") or () if isinstance(tool, dict)]
    names = (tool.get("function", tool).get("name") or tool.get("type") for tool in offered)
    return [name for name in names if name]


def _is_command(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("langgraph.types"), "Command", ()))


def _is_message(value: Any) -> bool:
    return isinstance(value, sys.modules["langchain_core.messages.base"].BaseMessage)


def _with_role(message: Any) -> Any:
    return {"role": message.type, "content": _content(message)} if _is_message(message) else message


def _content(message: Any) -> Any:
    if _is_message(message):
        return str(message.text) or getattr(message, "tool_calls", None) or message.content
    if isinstance(message, dict):
        return message.get("content", message)
    return message[1] if isinstance(message, tuple) and len(message) == 2 else message
