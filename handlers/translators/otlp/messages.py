"""Messages in the shapes that spans carry, as `{role, content, reasoning, tool_calls}`.

The shapes differ in their names, not their structure: GenAI, OpenInference, OpenAI, Anthropic,
Gemini, Bedrock and the Vercel AI SDK.
"""

from collections.abc import Callable, Iterator
from typing import Any, Final

Message = dict[str, Any]

_ROLES: Final = {
    "model": "assistant", "ai": "assistant", "tool-call": "assistant",
    "human": "user", "tool-response": "tool",
}  # fmt: skip
# A part is known by its `type`, or else by the one key that wraps it.
_KINDS: Final = {
    **dict.fromkeys(("text", "input_text", "output_text"), "content"),
    **dict.fromkeys(("reasoning", "thinking", "reasoningContent"), "reasoning"),
    **dict.fromkeys(("tool_call", "tool-call", "tool_use", "toolUse", "function_call"), "call"),
    **dict.fromkeys(
        ("tool_call_response", "tool-result", "tool_result", "toolResult", "function_response"),
        "result",
    ),
}
_CALL_ID: Final = ("toolCallId", "toolUseId", "tool_use_id", "tool_call_id", "id")


def plain_messages(given: Any, decode: Callable[[Any], Any]) -> Any:
    """`decode` reads arguments that are JSON text. What is in no known shape stays as it is."""
    if not isinstance(given, list) or not all(isinstance(each, dict) for each in given):
        return given
    return [plain for each in given for plain in _plain(each, decode)]


def last_said(messages: Any, role: str) -> Any:
    for message in reversed(messages) if isinstance(messages, list) else ():
        if isinstance(message, dict) and message.get("role") == role and message.get("content"):
            return message["content"]
    return None


def text_of(blocks: Any) -> Any:
    """The text of a list of blocks that hold nothing else. Any other value is left alone."""
    if isinstance(blocks, list) and blocks:
        parts = list(map(_part, blocks))
        if all(kind == "content" and isinstance(value, str) for kind, value in parts):
            return "\n\n".join(value for _, value in parts)
    return blocks


def _plain(given: Message, decode: Callable[[Any], Any]) -> Iterator[Message]:
    role = given.get("role")
    if not isinstance(role, str):
        yield given
        return
    found: dict[str, list[Any]] = {"content": [], "reasoning": [], "call": [], "result": []}
    for kind, value in map(_part, _listed(_first(given, "parts", "contents", "content"))):
        found[kind].append(value)
    for result in found["result"]:
        content = text_of(_first(result, "response", "result", "output", "content"))
        yield {"role": "tool", "content": content, "tool_call_id": _first(result, *_CALL_ID)}
    message: Message = {"role": _ROLES.get(role, role), "content": _joined(found["content"])}
    if reasoning := _joined(found["reasoning"]) or _first(given, "reasoning", "reasoning_content"):
        message["reasoning"] = reasoning
    # OpenInference gives Anthropic's calls in both places.
    if calls := _listed(given.get("tool_calls")) or found["call"]:
        message["tool_calls"] = [_call(call, decode) for call in calls if isinstance(call, dict)]
    if given.get("tool_call_id"):
        message["tool_call_id"] = given["tool_call_id"]
    if not found["result"] or message["content"] or calls:
        yield message


def _part(part: Any) -> tuple[str, Any]:
    if not isinstance(part, dict):
        return "content", part
    if isinstance(part.get("message_content"), dict):
        part = part["message_content"] | _fields(part.get("tool_call"))
    name = part.get("type") or next((key for key in part if key in _KINDS), None)
    kind = "reasoning" if part.get("thought") is True else _KINDS.get(str(name))
    inner = part if "type" in part else _fields(part.get(name)) or part
    if kind in ("call", "result"):
        return kind, inner
    text = _first(_fields(inner.get("reasoningText")) or inner, "text", "content", "thinking")
    return (kind, text) if kind and isinstance(text, str) else (kind or "content", part)


def _call(call: dict[str, Any], decode: Callable[[Any], Any]) -> dict[str, Any]:
    call = _fields(call.get("tool_call")) or call
    function = _fields(call.get("function")) or call
    return {
        "id": _first(call, *_CALL_ID),
        "name": _first(function, "name", "toolName"),
        "arguments": decode(_first(function, "arguments", "input", "args")),
    }


def _joined(parts: list[Any]) -> Any:
    return "\n\n".join(parts) if all(isinstance(part, str) for part in parts) else parts


def _first(fields: dict[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
