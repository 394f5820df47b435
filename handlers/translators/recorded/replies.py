"""Put a model's response together, whether it came as one JSON body or as a stream."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from domain.conversation import Message, read_messages

Json = dict[str, Any]

_DATA_LINE = re.compile(r"^data: ?(\{.*)", re.MULTILINE)
# Where the text of each kind of delta goes, in a block of Anthropic's or an item of Responses.
_ANTHROPIC_DELTAS = ("text", "thinking", "partial_json")
_RESPONSES_DELTAS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "content",
    "response.reasoning_text.delta": "content",
    "response.reasoning_summary_text.delta": "summary",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "input",
}


@dataclass
class Reply:
    messages: list[Message] = field(default_factory=list)  # with the results of hosted tools
    model: str | None = None
    usage: Json = field(default_factory=dict)
    finish_reason: str | None = None
    error: Any = None


def read_reply(api: str, body: str) -> Reply:
    """Raises ValueError if the body is not what that API sends."""
    if not (chunks := _chunks(body)):
        raise ValueError("no JSON was found")
    reply = Reply()
    for chunk in chunks:
        reply.model = chunk.get("model") or chunk.get("modelVersion") or reply.model
        reply.error = chunk.get("error") or reply.error
        _add_usage(reply, chunk)
    try:
        messages = read_messages(_ASSEMBLERS[api](chunks, reply))
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError("the JSON has another shape") from error
    if messages is None:
        raise ValueError("the JSON has another shape")
    reply.messages = messages
    return reply


def _chunks(body: str) -> list[Json]:
    chunks: list[Any] = []
    is_json = body.lstrip().startswith(("{", "["))
    for text in [body] if is_json else _DATA_LINE.findall(body):
        with suppress(ValueError):  # a stream that was cut ends in half a line
            value = json.loads(text)
            chunks += value if isinstance(value, list) else [value]
    return [chunk for chunk in chunks if isinstance(chunk, dict)]


def _add_usage(reply: Reply, source: Json) -> None:
    usage = source.get("usage") or source.get("usageMetadata")
    if isinstance(usage, dict):
        reply.usage |= {name: value for name, value in usage.items() if value is not None}
        if tier := source.get("service_tier"):
            reply.usage["service_tier"] = tier


def _chat(chunks: list[Json], reply: Reply) -> list[Json]:
    message: Json = {"role": "assistant", "content": ""}
    calls: list[Json] = []
    by_index: dict[int, Json] = {}
    for chunk in chunks:
        for choice in chunk.get("choices") or ():
            if choice.get("index"):  # a program that asks for several goes on with the first
                continue
            reply.finish_reason = choice.get("finish_reason") or reply.finish_reason
            delta = choice.get("delta") or choice.get("message") or {}
            _append(message, delta, "content", "refusal", "reasoning", "reasoning_content")
            for name in ("audio", "function_call"):
                if delta.get(name):
                    _append(message.setdefault(name, {}), delta[name], *delta[name])
            for call in delta.get("tool_calls") or ():
                known = by_index.get(call.get("index", 0))
                # Some servers give every call the same index.
                if known is None or call.get("id") not in (None, "", known["id"]):
                    known = by_index[call.get("index", 0)] = {"id": call.get("id"), "function": {}}
                    calls.append(known)
                function = call.get("function") or call.get("custom") or {}
                known["function"].setdefault("name", function.get("name"))
                _append(known["function"], function, "arguments", "input")
    if message.get("refusal"):
        message["content"], reply.finish_reason = message["refusal"], "refusal"
    return [message | {"tool_calls": calls}]


def _responses(chunks: list[Json], reply: Reply) -> list[Json]:
    response: Json = {}
    items: dict[int, Json] = {}
    for chunk in chunks:
        kind = chunk.get("type", "")
        if kind == "error":
            reply.error = reply.error or chunk
        elif "item" in chunk:
            items[chunk.get("output_index", len(items))] = chunk["item"]
        elif kind in _RESPONSES_DELTAS and (item := items.get(chunk.get("output_index", 0))):
            name = _RESPONSES_DELTAS[kind]
            _append(item, {name: chunk.get("delta")}, name)
        elif "response" in chunk or "output" in chunk:
            response = chunk.get("response", chunk)
    _add_usage(reply, response)
    reply.model, reply.error = response.get("model"), response.get("error") or reply.error
    reply.finish_reason = (response.get("incomplete_details") or {}).get("reason")
    output: list[Json] = response.get("output") or list(items.values())
    for item in output:
        parts = item.get("content")
        if isinstance(parts, list) and any(part.get("type") == "refusal" for part in parts):
            reply.finish_reason = "refusal"
    return [{"type": "message", "role": "assistant", "content": ""}, *output]


def _anthropic(chunks: list[Json], reply: Reply) -> list[Json]:
    blocks: dict[int, Json] = {}
    for chunk in chunks:
        delta = chunk.get("delta") or {}
        reply.finish_reason = (delta or chunk).get("stop_reason") or reply.finish_reason
        if message := chunk.get("message"):
            reply.model = message.get("model")
            reply.usage = (message.get("usage") or {}) | reply.usage
        elif "content" in chunk:
            blocks = dict(enumerate(chunk["content"] or ()))
        elif "content_block" in chunk:
            blocks[chunk["index"]] = chunk["content_block"]
        elif chunk.get("index") in blocks:
            _append(blocks[chunk["index"]], delta, *_ANTHROPIC_DELTAS)
    for block in blocks.values():
        if arguments := block.pop("partial_json", None):
            block["input"] = arguments
    return [{"role": "assistant", "content": _joined_texts(list(blocks.values()))}]


def _gemini(chunks: list[Json], reply: Reply) -> list[Json]:
    parts: list[Json] = []
    for chunk in chunks:
        candidate = (chunk.get("candidates") or [{}])[0]
        blocked = (chunk.get("promptFeedback") or {}).get("blockReason")
        reply.finish_reason = candidate.get("finishReason") or blocked or reply.finish_reason
        parts += (candidate.get("content") or {}).get("parts") or ()
    return [{"role": "assistant", "parts": _joined_texts(parts)}]


def _joined_texts(parts: list[Json]) -> list[Json]:
    """Gemini splits a text wherever a chunk ends, and Anthropic around each citation."""
    joined: list[Json] = []
    for part in parts:
        last = joined[-1] if joined else {}
        if "text" in part and "text" in last and part.get("thought") == last.get("thought"):
            _append(last, part, "text")
        else:
            joined.append(part)
    return joined


def _append(whole: Json, delta: Json, *names: str) -> None:
    for name in names:
        if isinstance(more := delta.get(name), str) and isinstance(whole.get(name), str):
            whole[name] += more
        elif more is not None:
            whole[name] = more


_ASSEMBLERS: dict[str, Callable[[list[Json], Reply], list[Json]]] = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
}
