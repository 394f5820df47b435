"""What a model was told and what it said, from our shape or a provider's."""

import json
from dataclasses import dataclass, field
from typing import Any

from calldebug._event import ABSENT, Event
from domain.text.inner_json import json_or_same

SPEAKERS = {"system": "System prompt", "user": "User", "assistant": "Model", "tool": "Result"}
_ROLES = {
    "system": "system", "developer": "system", "user": "user", "human": "user",
    "assistant": "assistant", "ai": "assistant", "model": "assistant",
    "tool": "tool", "function": "tool",
}  # fmt: skip
# The `type` of a part of a message, or of an item of OpenAI's Responses, by what it is.
_TEXTS = ("text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal")
_THOUGHTS = ("thinking", "reasoning", "redacted_thinking")
_REQUESTS = ("_call", "tool_use")  # these two are endings: `web_search_call`, `mcp_tool_use`
_RESULTS = ("_call_output", "tool_result", "tool_call_response")


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Any


@dataclass
class Message:
    role: str  # system, user, assistant or tool
    content: Any = ""  # text, but a tool's result is any JSON
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    tool_call_id: str = ""

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return json.dumps(self.content, ensure_ascii=False)


@dataclass(frozen=True)
class Turn:
    """A model call. A side is empty if it was kept out, and None if its shape is unknown."""

    input: list[Message] | None
    output: list[Message] | None

    @property
    def system(self) -> list[Message]:
        return [message for message in self.input or [] if message.role == "system"]

    @property
    def told(self) -> list[Message]:
        """What came after the model last spoke, but for the system prompt."""
        told: list[Message] = []
        for message in reversed(self.input or []):
            if message.role == "assistant" and told:
                break
            if message.role in ("user", "tool"):
                told.append(message)
        return told[::-1]

    @property
    def said(self) -> str:
        return _paragraphs([one.text for one in self.output or [] if one.role == "assistant"])

    @property
    def reasoning(self) -> str:
        return _paragraphs([message.reasoning for message in self.output or []])

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [call for message in self.output or [] for call in message.tool_calls]


class _UnknownShape(Exception):
    pass


def read_turn(event: Event) -> Turn:
    return Turn(_side(event.input, "user"), _side(event.output, "assistant"))


def read_messages(value: Any) -> list[Message] | None:
    """Messages, one message, or a whole request or response. None for any other JSON.

    The shapes are ours, OpenAI's Chat Completions and Responses, Anthropic's and OpenTelemetry's.
    """
    messages: list[Message] = []
    try:
        was_item = False
        for entry in _entries(json_or_same(value)):
            if not isinstance(entry, dict):
                return None
            is_item = "role" not in entry or entry.get("type") == "message"
            for message in _messages(entry):
                # Responses lists one reply as several items.
                if is_item and was_item and messages[-1].role == message.role == "assistant":
                    _extend(messages[-1], message)
                else:
                    messages.append(message)
            was_item = is_item
    except (_UnknownShape, RecursionError):
        return None
    return messages


def _side(value: Any, role: str) -> list[Message] | None:
    if value is None or value is ABSENT:
        return []
    messages = read_messages(value)
    return [Message(role, value)] if messages is None and isinstance(value, str) else messages


def _entries(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        raise _UnknownShape
    if isinstance(choices := value.get("choices"), list) and choices:
        return [_first(choice, "message") for choice in choices[:1]]
    if "role" in value:
        return [value]
    if isinstance(value.get("message"), dict):
        return [value["message"]]
    listed = _first(value, "messages", "output", "input")
    if isinstance(listed, str) and "input" in value and value.keys() & {"instructions", "model"}:
        listed = [{"role": "user", "content": listed}]
    if not isinstance(listed, list) or not listed:
        return [value]
    system = _first(value, "system", "instructions") if "output" not in value else None
    return [{"role": "system", "content": system}, *listed] if system else listed


def _messages(entry: dict[str, Any]) -> list[Message]:
    """Anthropic and OpenTelemetry put results inside a message. Each becomes one of its own."""
    if "role" not in entry:
        if not _kind(entry).endswith((*_THOUGHTS, *_REQUESTS, *_RESULTS, *_TEXTS)):
            raise _UnknownShape
        entry = {"role": "assistant", "content": [entry]}
    role = _ROLES.get(str(entry["role"]).lower())
    content = _first(entry, "content", "parts", "refusal")
    calls = entry.get("tool_calls") or [entry.get("function_call")]
    thoughts = _first(entry, "reasoning", "reasoning_content", "thinking")
    is_bare = content is None and not thoughts and calls == [None]
    if role is None or not isinstance(calls, list) or (is_bare and "content" not in entry):
        raise _UnknownShape
    message = Message(role, "", _text(thoughts), [_tool_call(call) for call in calls if call])
    if role == "tool" and "parts" not in entry:
        return [_result(entry)]
    if not isinstance(content, list) or not all(_kind(part) for part in content):
        message.content = _text(content)
        return [message]
    results, texts = [], []
    for part in content:
        if (kind := _kind(part)).endswith(_RESULTS):
            results.append(_result(part))
        elif kind.endswith(_REQUESTS):
            message.tool_calls.append(_tool_call(part))
        elif kind in _THOUGHTS:
            thought = part.get("summary") or _first(part, *_THOUGHTS, "content", "text")
            message.reasoning = _paragraphs([message.reasoning, _text(thought)])
        else:
            texts.append(_text([part]))
    message.content = _paragraphs(texts)
    says_more = message.content or message.reasoning or message.tool_calls
    return [*results, message] if says_more or not results else results


def _result(part: dict[str, Any]) -> Message:
    result = _first(part, "content", "output", "response", "result")
    if isinstance(result, list) and result and all(_kind(one) in _TEXTS for one in result):
        result = _text(result)
    call_id = _first(part, "tool_call_id", "tool_use_id", "call_id", "id")
    return Message("tool", result, tool_call_id=_text(call_id))


def _tool_call(call: Any) -> ToolCall:
    if not isinstance(call, dict):
        raise _UnknownShape
    named = _first(call, "function", "custom") or call
    return ToolCall(
        _text(_first(call, "call_id", "id")),
        _text(_first(named, "name")) or _kind(call).removesuffix("_call"),
        json_or_same(_first(named, "arguments", "input", "args", "action")),
    )


def _text(content: Any) -> str:
    """A part that isn't text, such as an image, is named in brackets."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list) or not all(_kind(part) for part in content):
        return json.dumps(content, ensure_ascii=False)
    return _paragraphs(
        [
            _text(_first(part, "text", "content", "refusal")) if kind in _TEXTS else f"[{kind}]"
            for part in content
            for kind in [_kind(part)]
        ]
    )


def _extend(message: Message, more: Message) -> None:
    message.content = _paragraphs([message.content, more.content])
    message.reasoning = _paragraphs([message.reasoning, more.reasoning])
    message.tool_calls += more.tool_calls


def _paragraphs(texts: list[str]) -> str:
    return "\n\n".join(filter(None, texts))


def _kind(part: Any) -> str:
    kind = part.get("type") if isinstance(part, dict) else None
    return kind if isinstance(kind, str) else ""


def _first(fields: Any, *names: str) -> Any:
    if not isinstance(fields, dict):
        return None
    return next((fields[name] for name in names if fields.get(name) is not None), None)
