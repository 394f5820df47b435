"""Read the Agents SDK's items and a run's options as plain values.

Its items are those of OpenAI's Responses API.
"""

import json
import zlib
from collections.abc import Iterable
from typing import Any, Final

from agents import RunConfig, get_current_trace

from calldebug._adapters.mcp_client import server_name

_TEXT_KEYS: Final = {"input_text": "text", "output_text": "text", "refusal": "refusal"}
_UNNAMED_SERVER: Final = ("stdio: ", "sse: ", "streamable_http: ")
_WRAPPING: Final = ("type", "id", "call_id", "name", "status", "provider_data")


def turns(instructions: str | None, items: Iterable[Any]) -> list[list[Any]]:
    """Group the items by message. A model's turn is several: its reasoning, its text, each call."""
    grouped = [[{"role": "system", "content": instructions}]] if instructions else []
    was_from_model = False
    for item in items:
        is_from_model = _is_from_model(_as_dict(item))
        if is_from_model and was_from_model:
            grouped[-1].append(item)
        else:
            grouped.append([item])
        was_from_model = is_from_model
    return grouped


def as_message(items: list[Any]) -> Any:
    item = _as_dict(items[0])
    if _is_from_model(item):
        return reply(items)
    if "role" in item:
        return {"role": item["role"], "content": _content(item.get("content"))}
    if "output" in item and "call_id" in item:
        return {
            "role": "tool",
            "content": _content(item["output"]),
            "tool_call_id": item["call_id"],
        }
    return item


def reply(items: Iterable[Any]) -> dict[str, Any]:
    parts, thoughts, calls = [], [], []
    for item in map(_as_dict, items):
        kind = item.get("type") or "message"
        if kind == "reasoning":
            thoughts += [part["text"] for part in item.get("content") or item.get("summary") or ()]
        elif kind.endswith("_call"):
            calls.append(_tool_call(item))
        elif kind != "message":
            parts.append(item)
        elif isinstance(content := item.get("content") or [], str):
            parts.append({"type": "output_text", "text": content})
        else:
            parts += content
    message = {"role": "assistant", "content": _content(parts)}
    if thoughts:
        message["reasoning"] = "\n\n".join(thoughts)
    if calls:
        message["tool_calls"] = calls
    return message


def token_usage(usage: Any) -> dict[str, int]:
    details = {
        "cached_input_tokens": usage.input_tokens_details.cached_tokens,
        "cache_write_tokens": getattr(usage.input_tokens_details, "cache_write_tokens", 0),
        "reasoning_tokens": usage.output_tokens_details.reasoning_tokens,
    }
    if not (usage.input_tokens or usage.output_tokens):  # the SDK's zeros mean "not reported"
        return {}
    totals = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    return totals | {name: count for name, count in details.items() if count}


def hosted_call(item: Any) -> dict[str, Any]:
    """A tool that the model's provider has run."""
    if item.type == "mcp_call":
        return {
            "kind": "mcp_call",
            "server": item.server_label,
            "name": item.name,
            "input": decoded(item.arguments),
            "output": item.output,
            "error": item.error,
        }
    return {
        "kind": "tool_call",
        "name": item.type.removesuffix("_call"),
        "status": "error" if item.status == "failed" else "ok",
        "output": item.model_dump(exclude={"id", "type", "status"}, exclude_none=True),
    }


def resume_key(interruptions: list[Any], responses: list[Any]) -> str:
    """What a paused run's result and its saved state share. Some servers repeat their ids."""
    asked = sorted(ascii((one.call_id, one.name, one.arguments)) for one in interruptions)
    response_id = responses[-1].response_id if responses else None
    return f"{response_id}:{zlib.crc32(''.join(asked).encode()):x}"


def run_setting(options: dict[str, Any], name: str) -> Any:
    config = options.get("run_config")  # a RunConfig, a dict of its fields or None
    return config.get(name) if isinstance(config, dict) else getattr(config, name, None)


def session_id(options: dict[str, Any]) -> Any:
    """The `group_id` of the run or of the trace around it, or else the id of its memory."""
    return (
        run_setting(options, "group_id")
        or getattr(get_current_trace(), "group_id", None)
        or getattr(options.get("session"), "session_id", None)
        or options.get("conversation_id")
    )


def includes_sensitive_data(options: dict[str, Any]) -> bool:
    """A variable sets the default."""
    name = "trace_include_sensitive_data"
    stated = run_setting(options, name)
    default: Any = RunConfig.__dataclass_fields__[name].default_factory
    return bool(default() if stated is None else stated)


def server_label(name: str, agent: Any) -> str:
    if name.startswith(_UNNAMED_SERVER):
        servers = [server for server in getattr(agent, "mcp_servers", ()) if server.name == name]
        if len(servers) == 1:
            return server_name(getattr(servers[0], "session", None)) or name
    return name


def decoded(arguments: str) -> Any:
    try:
        return json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return arguments


def _as_dict(item: Any) -> Any:
    return item if isinstance(item, dict) else item.model_dump(exclude_none=True, warnings=False)


def _is_from_model(item: dict[str, Any]) -> bool:
    kind = item.get("type") or ""
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def _content(parts: Any) -> Any:
    """Join text parts into one string, unless there is an image or a file among them."""
    if isinstance(parts, list) and all(
        isinstance(part, dict) and part.get("type") in _TEXT_KEYS for part in parts
    ):
        return "\n".join(part[_TEXT_KEYS[part["type"]]] for part in parts)
    return parts


def _tool_call(item: dict[str, Any]) -> dict[str, Any]:
    if isinstance(arguments := item.get("arguments"), str):
        arguments = decoded(arguments)
    elif arguments is None:  # a built-in tool has fields of its own
        arguments = {key: value for key, value in item.items() if key not in _WRAPPING}
    return {
        "id": item.get("call_id") or item.get("id"),
        "name": item.get("name") or item["type"].removesuffix("_call"),
        "arguments": arguments,
    }
