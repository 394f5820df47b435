"""Convert the items of OpenAI's Responses API, which the Agents SDK uses, to messages."""

import json
from collections.abc import Iterable
from typing import Any, Final

_TEXT_KEYS: Final = {"input_text": "text", "output_text": "text", "refusal": "refusal"}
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
