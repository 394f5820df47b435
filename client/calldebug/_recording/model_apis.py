"""The little that the recorder must know of the four model APIs. The bot reads the rest.

recorder.cjs has the same rules for Node.
"""

import json
import marshal
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Final, NamedTuple

Json = dict[str, Any]

_LIST_KEYS: Final = {
    "chat": "messages", "anthropic": "messages", "responses": "input", "gemini": "contents",
}  # fmt: skip
_SYSTEM_KEYS: Final = ("system", "instructions", "systemInstruction", "system_instruction")
_LIMIT_KEYS: Final = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# The calls that the program runs. The provider runs the others itself.
_CALL_TYPES: Final = (
    "tool_use", "function_call", "custom_tool_call", "computer_call", "local_shell_call",
    "shell_call", "apply_patch_call", "mcp_approval_request",
)  # fmt: skip
# The keys that lead from a response, or from a chunk of one, to its tool calls.
_CONTAINERS: Final = (
    "choices", "candidates", "message", "delta", "tool_calls", "function", "content",
    "content_block", "parts", "response", "output", "item",
)  # fmt: skip
# What a response keeps when prompts and replies are not to leave the process.
_NOT_CONTENT: Final = (
    "id", "call_id", "type", "index", "output_index", "name", "model", "modelVersion", "status",
    "role", "usage", "usageMetadata", "service_tier", "error", "finish_reason", "finishReason",
    "stop_reason", "incomplete_details", "promptFeedback",
)  # fmt: skip
_ARGUMENTS: Final = ("arguments", "input", "partial_json", "functionCall", "function_call")
_ANSWER_TOOLS: Final = re.compile("final_(result|answer)")  # Pydantic AI's and smolagents'
# A quote inside a JSON string is escaped, so a model's own words can't match these.
_NAMES_A_CALL: Final = re.compile(rb'"(?:name|call_id)":')
_IS_NOT_CONTENT: Final = re.compile(
    rb'"(?:name|call_id|arguments|partial_json|usage|usageMetadata|error|content_block'
    rb'|finish_reason|finishReason|stop_reason|refusal)": ?[^n ]'
)
_STREAM_END: Final = re.compile(
    rb'"(?:finish_reason|finishReason|stop_reason|blockReason)": ?"(?!error)'
    rb'|"response\.(?:completed|incomplete)"'
)
_STREAM_ERROR: Final = re.compile(rb'^data: ?\{"error"|^event: ?error|"response\.failed"', re.M)
_ERROR_BODY: Final = re.compile(rb'\s*\{\s*"error": ?[^n ]')
_GOES_ON: Final = re.compile(rb'"stop_reason": ?"pause_turn"')
NAMES_A_USER: Final = re.compile(rb'"(?:user|user_id|safety_identifier)": ?"')
_RESPONSE_ID: Final = re.compile(rb'"id": ?"([^"]+)"')
_LAST_BYTES: Final = 16 * 1024  # of a stream, in which its end is looked for


class ModelRequest(NamedTuple):
    api: str
    model: str | None
    messages: list[Any]  # the system prompt first
    hashes: list[int]  # one for each message
    tools: list[str]
    user: str | None
    previous: str | None  # the response or conversation that the provider keeps
    forces_tool: bool  # the model must call the only tool, whose arguments are then its answer
    max_tokens: int | None = None

    def last_reply(self) -> range:
        """The places of the model's latest messages, which in Responses may be several."""
        end = len(self.messages)
        while end and not _is_from_model(self.messages[end - 1]):
            end -= 1
        start = end
        while start and _is_from_model(self.messages[start - 1]):
            start -= 1
        return range(start, end)


class ModelResponse(NamedTuple):
    is_complete: bool
    calls: list[Json]  # each with an id, which may be empty, and a name
    ends_run: bool
    id: str


def read_request(api: str, path: str, body: bytes) -> ModelRequest | None:
    """None if the body is not a request of that API."""
    try:
        body = zlib.decompress(body, wbits=31) if body.startswith(b"\x1f\x8b") else body
        request = json.loads(body.decode())
        messages = request.get(_LIST_KEYS[api], [] if api == "responses" else None)
    except (ValueError, AttributeError, RecursionError, zlib.error):
        # These paths are a model's, whatever the body. The bot marks a request with no messages.
        is_model = api in ("chat", "gemini")
        return ModelRequest(api, None, [], [], [], None, None, False) if is_model else None
    model = request.get("model") or path.rpartition("/")[2].rpartition(":")[0]  # or in the path
    if isinstance(messages, str) and api == "responses":
        messages = [{"role": "user", "content": messages}]
    if not isinstance(messages, list) or not all(isinstance(one, dict) for one in messages):
        return None
    if api in ("anthropic", "responses") and not (model or request.get("prompt")):
        return None  # many other services have a /messages or /responses
    if system := next(filter(None, map(request.get, _SYSTEM_KEYS)), None):
        messages.insert(0, {"role": "system", "content": system})
    has_marks = api == "anthropic" or b"cache_control" in body
    compared = map(_without_cache_marks, messages) if has_marks else messages
    offered = request.get("tools") or request.get("functions")
    tools = list(_tool_names(offered)) if offered else []
    user = request.get("safety_identifier") or request.get("user")
    conversation, thread = request.get("conversation"), request.get("thread")
    previous = request.get("previous_response_id") or _field(thread, "previous_message_id")
    choice = request.get("tool_choice") or request.get("function_call")
    return ModelRequest(
        api,
        model or None,
        messages,
        [hash(marshal.dumps(message, 2)) for message in compared],
        tools,
        user or (request.get("metadata") or {}).get("user_id"),
        previous or _field(conversation, "id") or conversation,
        len(tools) == 1 and bool(_field(_field(choice, "function") or choice, "name")),
        next(filter(None, map(request.get, _LIMIT_KEYS)), None)
        or _field(request.get("generationConfig"), "maxOutputTokens"),
    )


def read_response(request: ModelRequest, body: bytes) -> ModelResponse:
    """Find the tool calls and ids that link a response to the next request.

    In a stream, only the lines that name a tool call are decoded.
    """
    calls: list[Json] = []
    if is_stream(body):
        # The last line of a Responses stream holds the whole reply, and so may be long.
        end = body[body.rfind(b"\n", 0, max(0, len(body) - _LAST_BYTES)) + 1 :]
        has_ended = _STREAM_END.search(end) or b"data: [DONE]" in end
        is_complete = bool(has_ended) and not _STREAM_ERROR.search(end)
    else:
        end, is_complete = body, bool(body) and not _ERROR_BODY.match(body)
    has_calls = is_complete and _NAMES_A_CALL.search(body)
    for call in tool_calls(_chunks(body, _NAMES_A_CALL)) if has_calls else ():
        if not call["id"] or all(call["id"] != other["id"] for other in calls):
            calls.append(call)
    is_answer = request.forces_tool or all(_ANSWER_TOOLS.match(call["name"]) for call in calls)
    ends_run = is_complete and is_answer and not _GOES_ON.search(end)
    found = _RESPONSE_ID.search(body) if request.api in ("responses", "anthropic") else None
    return ModelResponse(is_complete, calls, ends_run, found[1].decode() if found else "")


def is_stream(body: bytes) -> bool:
    return body[:100].lstrip().startswith((b"data:", b"event:", b"id:", b":"))


def tool_calls(value: Any) -> Iterator[Json]:
    """The calls that the program is asked to run, in a response or in a request's messages."""
    if isinstance(value, list):
        for item in value:
            yield from tool_calls(item)
    elif isinstance(value, dict) and not (value.get("index") and "finish_reason" in value):
        keys = ("functionCall", "function", "custom", "function_call")
        named: Any = next(filter(None, map(value.get, keys)), None)
        if value.get("type") in _CALL_TYPES:
            name = value.get("name") or value["type"].removesuffix("_call")
            yield {"id": value.get("call_id") or value.get("id") or "", "name": name}
        elif name := _field(named, "name"):
            call_id = value.get("id") or named.get("id") or ""
            yield {"id": call_id, "name": name, "args": named.get("args")}
        else:
            yield from tool_calls([value[key] for key in _CONTAINERS if key in value])


def only_results(messages: list[Json]) -> list[Json]:
    """The tools' results among these messages, for CALL_MODEL_CONTENT=0."""
    results = []
    for message in messages:
        parts = message.get("parts") or message.get("content")
        if message.get("role") in ("tool", "function") or "call_id" in message:
            results.append(message)
        elif isinstance(parts, list):
            kept = [p for p in parts if _field(p, "functionResponse") or _field(p, "tool_use_id")]
            results.append({"role": "user", "content": kept})
    return results


def without_content(body: bytes, response: ModelResponse) -> str:
    """A response with only its tool calls, usage and outcome, for CALL_MODEL_CONTENT=0."""
    # A tool that only carries the answer has the reply as its arguments.
    may_hold_answer = not response.is_complete or (response.ends_run and response.calls)
    keys = _NOT_CONTENT if may_hold_answer else _NOT_CONTENT + _ARGUMENTS
    return json.dumps(_kept(_chunks(body, _IS_NOT_CONTENT), keys))


def _kept(value: Any, keys: tuple[str, ...]) -> Any:
    if isinstance(value, list):
        return [one for item in value if isinstance(item, dict) and (one := _kept(item, keys))]
    kept = {
        key: item if key in keys else _kept(item, keys)
        for key, item in value.items()
        if key in keys or (key in _CONTAINERS and isinstance(item, dict | list))
    }
    return kept | {"refusal": True} if value.get("refusal") else kept


def _chunks(body: bytes, marker: re.Pattern[bytes]) -> list[Any]:
    """The JSON of a whole body, or of each line of a stream that has the marker."""
    texts, end = [body], 0
    if is_stream(body):
        texts = []
        while found := marker.search(body, end):
            start = body.rfind(b"\n", 0, found.start()) + 1
            end = body.find(b"\n", found.end()) + 1 or len(body)
            texts.append(body[start:end].removeprefix(b"data:"))
    chunks: list[Any] = []
    for text in texts:
        with suppress(ValueError, RecursionError):
            value = json.loads(text)
            chunks += value if isinstance(value, list) else [value]
    return chunks


def _tool_names(tools: Any) -> Iterator[str]:
    """Only names, as the definition of a hosted tool may hold a key."""
    for tool in tools:
        if declared := tool.get("functionDeclarations") or tool.get("function_declarations"):
            yield from _tool_names(declared)
        else:
            named = tool.get("function") or tool.get("custom") or tool
            yield named.get("name") or tool.get("type") or next(iter(tool), "")


def _without_cache_marks(message: Json) -> Any:
    """Programs move Anthropic's `cache_control` to the latest message on each turn."""
    parts = message.get("content")
    if not isinstance(parts, list):
        parts = [{"type": "text", "text": parts}]
    return [message[key] for key in message if key not in ("content", "cache_control")] + [
        part.get("text") or {key: part[key] for key in part if key != "cache_control"}
        for part in parts
    ]


def _is_from_model(message: Json) -> bool:
    if "role" in message or "parts" in message:
        return message.get("role") in ("assistant", "model")
    return not str(message.get("type")).endswith(("_output", "_response"))


def _field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None
