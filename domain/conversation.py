"""The one reader of providers' messages: a model call's prompt and reply, in any known format.

The formats are ours, OpenAI's Chat Completions and Responses, Anthropic's, Gemini's, Bedrock's,
OpenTelemetry's, OpenInference's and the Vercel AI SDK's. They differ in names more than structure.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from calldebug._event import ABSENT, Event
from domain.json_values import json_or_same

SPEAKERS = {"system": "System prompt", "user": "User", "assistant": "Model", "tool": "Result"}
_ROLES = {
    "system": "system", "developer": "system", "user": "user", "human": "user",
    "assistant": "assistant", "ai": "assistant", "model": "assistant", "tool-call": "assistant",
    "tool": "tool", "function": "tool", "tool-response": "tool",
}  # fmt: skip
# The `type` of a message's part, or of an item of OpenAI's Responses.
_TEXTS = ("text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal")
_THOUGHTS = ("thinking", "reasoning", "redacted_thinking")
# These two list endings, to cover `web_search_call` or `mcp_tool_use`.
_CALLS = ("_call", "tool_use", "tool-call", "mcp_approval_request")
_RESULTS = ("_call_output", "tool_result", "tool-result", "_call_response", "_call_result")
# Gemini and Bedrock give a part no type, and wrap it in one of these keys instead.
_WRAPPERS = {
    **dict.fromkeys(("functionCall", "function_call", "toolUse", "toolCall"), "tool_call"),
    **dict.fromkeys(("executableCode", "executable_code"), "code_execution_call"),
    **dict.fromkeys(
        ("functionResponse", "function_response", "toolResult", "toolResponse"), "tool_result"
    ),
    **dict.fromkeys(("codeExecutionResult", "code_execution_result"), "tool_result"),
    **dict.fromkeys(("inlineData", "inline_data", "fileData", "file_data"), "file"),
    **{kind: kind for kind in ("image", "document", "video")},
    "reasoningContent": "reasoning",
    "cachePoint": "text",
}
_CALL_IDS = ("call_id", "callId", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_NOT_ARGUMENTS = {*_CALL_IDS, "type", "name", "status", "provider_data"}
_HOSTED_RESULTS = ("error", "output", "outputs", "results", "result")
_DATA_URL = re.compile(r"data:([\w.+/-]{0,80})[^,]{0,100};base64,")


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
    is_error: bool = False  # the format flags this result as a failure
    name: str = field(default="", compare=False)  # of the tool, for a result that may have no id

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return json.dumps(self.content, ensure_ascii=False)

    def to_wire(self) -> dict[str, Any]:
        optional = {
            "reasoning": self.reasoning,
            "tool_calls": [vars(call).copy() for call in self.tool_calls],
            "tool_call_id": self.tool_call_id,
            "is_error": self.is_error,
        }
        wire = {"role": self.role, "content": self.content}
        return wire | {name: value for name, value in optional.items() if value}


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
    return Turn(_side(event.input, "user"), read_output(event))


def read_output(event: Event) -> list[Message] | None:
    return _side(event.output, "assistant")


def read_messages(value: Any) -> list[Message] | None:
    """Read a list of messages, one message, or a whole request or response. Other JSON is None."""
    messages: list[Message] = []
    try:
        entries = _entries(json_or_same(value))
        if entries and not any(map(_is_known, entries)):
            return None
        was_item = False
        for entry in entries:
            if not isinstance(entry, dict):
                return None
            is_item = "role" not in entry or "type" in entry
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


def plain_messages(value: Any) -> Any:
    """Convert a list of messages to our own format. Any other value is returned as it is."""
    messages = read_messages(value) if isinstance(value, list) else None
    return value if messages is None else [message.to_wire() for message in messages]


def last_said(messages: Any, role: str) -> Any:
    """The content of this role's last message, among those that `plain_messages` returned."""
    for message in reversed(messages) if isinstance(messages, list) else ():
        if isinstance(message, dict) and message.get("role") == role and message.get("content"):
            return message["content"]
    return None


def text_of(parts: Any) -> Any:
    """Join a list of text and media parts. Any other value is returned as it is."""
    typed = _typed_parts(parts)
    if typed and all(part["type"] in _TEXTS or _media(part) for part in typed):
        return _text(typed)
    return parts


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
    if isinstance(choices := _first(value, "choices", "candidates"), list) and choices:
        reply = _first(choices[0], "message", "content")
        return [{"role": "assistant"} | reply if isinstance(reply, dict) else reply]
    if "role" in value:
        return [value]
    if message := _fields(value.get("message") or _first(value.get("output"), "message")):
        return [message]
    listed = _first(value, "messages", "output", "input", "contents")
    if isinstance(listed, str) and "input" in value and value.keys() & {"instructions", "model"}:
        listed = [{"role": "user", "content": listed}]
    if not isinstance(listed, list) or not listed:
        return [value]
    system = _first(value, "system", "instructions", "systemInstruction", "system_instruction")
    if system and "output" not in value:
        return [{"role": "system", "content": system}, *listed]
    return listed


def _is_known(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return False
    is_item = str(entry.get("type")).endswith((*_THOUGHTS, *_CALLS, *_RESULTS, *_TEXTS))
    return is_item or "role" in entry or "parts" in entry


def _messages(entry: dict[str, Any]) -> list[Message]:
    """Several formats put tool results inside a message. Each becomes a message of its own."""
    if entry.get("type", "message") != "message" and not ("role" in entry and "content" in entry):
        entry = {"role": "assistant", "content": [entry]}
    role = _ROLES.get(str(entry.get("role", "user" if "parts" in entry else "")).lower())
    content = _first(entry, "parts", "contents", "content", "refusal")
    content = _first(content, "parts") or content  # Gemini's system instruction
    if audio := _fields(entry.get("audio")):
        content = [_text(content), _first(audio, "transcript") or "", {"type": "audio", **audio}]
    calls = entry.get("tool_calls") or [entry.get("function_call")]
    thoughts = _first(entry, "reasoning", "reasoning_content", "thinking")
    is_bare = content is None and not thoughts and calls == [None]
    if role is None or not isinstance(calls, list) or (is_bare and "content" not in entry):
        raise _UnknownShape
    parts = _typed_parts(content)
    if role == "tool" and not any(part["type"].endswith(_RESULTS) for part in parts or ()):
        return [_result(entry | {"content": content})]
    message = Message(role, "", _text(thoughts), [_tool_call(call) for call in calls if call])
    if parts is None:
        message.content = _text(content)
        return [message]
    results, texts, listed_calls = [], [], message.tool_calls.copy()
    for part in parts:
        if part["type"].endswith(_RESULTS):
            results.append(_result(part))
        elif part["type"].endswith(_CALLS):
            if not listed_calls:  # OpenInference gives Anthropic's calls in both places
                message.tool_calls.append(_tool_call(part))
            if _first(part, *_HOSTED_RESULTS) is not None or part.get("status") == "failed":
                results.append(_result(part))  # OpenAI ran this tool itself
        elif part["type"] in _THOUGHTS:
            thought = part.get("summary") or _first(part, *_THOUGHTS, "content", "text")
            thought = _first(part.get("reasoningText"), "text") or thought
            message.reasoning = _paragraphs([message.reasoning, _text(thought)])
        else:
            texts.append(_text([part]))
    message.content = _paragraphs(texts)
    if results and not (message.content or message.reasoning or message.tool_calls):
        return results
    return [message, *results] if role == "assistant" else [*results, message]


def _typed_parts(content: Any) -> list[dict[str, Any]] | None:
    """The parts of a message's content, each with a `type`. None if it is no list of parts."""
    if not isinstance(content, list):
        return None
    parts = [_typed(part) for part in content]
    return parts if all(isinstance(part.get("type"), str) for part in parts) else None


def _typed(part: Any) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if not isinstance(part, dict):
        return {}
    if isinstance(inner := part.get("message_content"), dict):  # OpenInference
        return inner | _fields(part.get("tool_call"))
    if isinstance(kind := part.get("type"), str):
        is_wrapped = kind.startswith("server_tool_call")  # OpenTelemetry
        return part | _fields(part.get(kind)) | {"type": kind} if is_wrapped else part
    if key := next((key for key in _WRAPPERS if isinstance(part.get(key), dict)), None):
        return _fields(part[key]) | {"type": _WRAPPERS[key]}
    if isinstance(part.get("text"), str):
        return part | {"type": "reasoning" if part.get("thought") else "text"}
    present = [key for key in part if part[key] is not None]
    return {"type": "text"} if present in (["thoughtSignature"], ["thought_signature"]) else part


def _result(part: dict[str, Any]) -> Message:
    result = _first(part, "content", "response", *_HOSTED_RESULTS)
    if result is None and str(part.get("type")).startswith("server_"):
        result = _fields(part.get(part["type"]))
    is_error = (
        part.get("is_error") is True
        or part.get("status") in ("failed", "error")
        or part.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
        or bool(part.get("error") or _first(part.get("response"), "error"))
        or str(_first(result, "type")).endswith(("_tool_result_error", "error-text", "error-json"))
    )
    if part.get("type") == "image_generation_call":
        result = {"type": "image", "url": f"data:image;base64,{result}"} if result else None
    if isinstance(result, dict) and len(result) == 2 and isinstance(text := text_of([result]), str):
        result = text  # one part, such as a screenshot
    if isinstance(result, list) and not all(isinstance(item, str) for item in result):
        result = text_of(result)
    call_id, name = _text(_first(part, *_CALL_IDS)), _text(part.get("name"))
    return Message("tool", result, tool_call_id=call_id, is_error=is_error, name=name)


def _tool_call(call: Any) -> ToolCall:
    if not isinstance(call, dict):
        raise _UnknownShape
    call = _fields(call.get("tool_call")) or call
    named = _fields(_first(call, "function", "custom")) or call
    arguments = _first(named, "arguments", "input", "args", "action")
    if arguments is None:  # a built-in tool has fields of its own
        own = named.keys() - _NOT_ARGUMENTS - set(_HOSTED_RESULTS) - {named.get("type")}
        arguments = {key: value for key, value in named.items() if key in own} or None
    name = _first(named, "name", "toolName", "toolType") or call.get("type")
    if "name" not in named:
        name = _text(name).removesuffix("_call")
    return ToolCall(_text(_first(call, *_CALL_IDS)), _text(name), json_or_same(arguments))


def _text(content: Any) -> str:
    """A part that isn't text, such as an image, is named in brackets."""
    if content is None or isinstance(content, str):
        return content or ""
    if (parts := _typed_parts(content)) is None:
        return json.dumps(content, ensure_ascii=False)
    texts = []
    for part in parts:
        if part["type"] in _TEXTS:
            texts.append(_text(_first(part, "text", "content", "refusal")))
        else:
            texts.append(f"[{_media(part) or part['type']}]")
    return _paragraphs(texts)


def _media(part: dict[str, Any]) -> str:
    """The type and size of the image, sound or file in a part, or else nothing."""
    inner = _fields(_first(part, "source", part["type"])) or part
    data = _first(
        inner, "data", "url", "image_url", "file_data", "image", "content", "bytes", "base64"
    )
    if not isinstance(data, str):
        return ""
    media_type = _first(inner, "media_type", "mime_type", "mimeType", "mediaType")
    if "bytes" in inner:  # Bedrock's
        media_type = f"{part['type']}/{part.get('format')}"
    if url := _DATA_URL.match(data):
        media_type, data = url[1], data[url.end() :]
    elif "://" in data[:10] or not (media_type or part["type"].endswith("audio")):
        return ""
    size = len(data) * 3 // 4
    size_text = f"{size / 1024:,.1f} KB" if size >= 1024 else f"{size} B"
    return f"{media_type or part['type'].removeprefix('input_')}, {size_text}"


def _extend(message: Message, more: Message) -> None:
    message.content = _paragraphs([message.content, more.content])
    message.reasoning = _paragraphs([message.reasoning, more.reasoning])
    message.tool_calls += more.tool_calls


def _paragraphs(texts: list[str]) -> str:
    return "\n\n".join(filter(None, texts))


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _first(fields: Any, *names: str) -> Any:
    if not isinstance(fields, dict):
        return None
    return next((fields[name] for name in names if fields.get(name) is not None), None)
