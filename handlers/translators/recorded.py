"""Expand a recorder's event into the run, model call and tool calls that it stands for.

A recorder sends two events for each model request, with the provider's own JSON under `_recorded`.
The first is a `run` if the request opens one, and the second a `digest` if the response ends one.
Otherwise they are a `model_call`'s start and end. The ids of the events made here follow from the
request's id, so a record that is sent twice changes nothing.

A request's record has `messages` (only the new ones, with `continues`), `tools`, and in `pending`
the calls that it answers. A response's has `api`, `http_status`, the raw `body`, the `calls` that
the program is to run, and `unfinished` or `error`. Either may be `private` or `trimmed`.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from calldebug._event import opens_as_error
from domain.conversation import Message, read_messages
from domain.json_values import json_or_same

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
RECORDED = "_recorded"
_SHARED_FIELDS = ("project", "run_id", "parent_id", "agent", "time", "late")
_KEPT_OUT = "[The answer is left out, as CALL_MODEL_CONTENT is 0.]"
# Gemini takes only an object as a result, so its SDKs wrap any other value in one of these.
_WRAPPERS = (["result"], ["output"], ["name", "content"])
_UNREAD = "the response was empty, or the program did not read it"
_LONGEST_ERROR = 2000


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
        message["content"], reply.finish_reason = str(message["refusal"]), "refusal"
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


def translate_record(event: Any) -> list[Any]:
    """Any other event is returned as it is."""
    if not isinstance(event, dict) or RECORDED not in event:
        return [event]
    try:
        return _translated(event, event[RECORDED])
    except (AttributeError, LookupError, TypeError, RecursionError):
        # It costs only itself, and still opens or ends its run.
        status = "running" if event.get("status") == "running" else "unknown"
        return [event | {RECORDED: "this record could not be read", "status": status}]


def _translated(event: Json, record: Json) -> list[Json]:
    shared = {name: event[name] for name in _SHARED_FIELDS if name in event}
    translate = _request_events if "messages" in record else _response_events
    return [
        shared | {"event_id": f"{event['call_id']}-{suffix}"} | fields
        for suffix, fields in translate(event, record).items()
    ]


def _request_events(event: Json, record: Json) -> dict[str, Json]:
    news = _since_last_reply(read_messages(record["messages"]) or [])
    events = {}
    if event["kind"] == "run":
        question = next((one.content for one in reversed(news) if one.role == "user"), None)
        own = {name: value for name, value in event.items() if name not in (RECORDED, "call_id")}
        events["run"] = own | {"input": question, "model": None}
    for place, call in enumerate(record.get("pending", ())):
        # Named after the reply that asked, so that a retry doesn't end the call again.
        named = {"event_id": f"{record['answers']}-result-{call['id']}"}
        events[f"result-{place}"] = _tool_end(call, news, record["pending"]) | named
    request = {"kind": "model_call", "status": "running", "call_id": event["call_id"]}
    request |= _present(event, "user_id")
    request["extra"] = _present(record, "tools", "max_tokens", "trimmed")
    request["model"] = event.get("model")
    if not record.get("private"):
        request |= {"input": record["messages"]} | _present(record, "continues")
    return events | {"request": request}


def _since_last_reply(messages: list[Message]) -> list[Message]:
    replies = [place for place, message in enumerate(messages) if message.role == "assistant"]
    return messages[replies[-1] + 1 :] if replies else messages


def _tool_end(call: Json, news: list[Message], pending: list[Json]) -> Json:
    """A tool that raised often looks like one that worked, so no result is known to be good."""
    end = {"kind": "tool_call", "call_id": call["id"], "name": call["name"], "status": "unknown"}
    results = [message for message in news if message.role == "tool"]
    result = next((one for one in results if one.tool_call_id == call["id"]), None)
    if result is None:  # Gemini's calls may have no id, and its results are in their order
        ids = {one["id"] for one in pending}
        named = [one for one in results if one.name == call["name"] and one.tool_call_id not in ids]
        result = named[call.get("nth", 0)] if call.get("nth", 0) < len(named) else None
    if result is None and not results and len(pending) == 1:  # handed back as a user's text
        result = next((one for one in reversed(news) if one.role == "user"), None)
    return end if result is None else end | _outcome(result, "unknown")


def _outcome(result: Message, otherwise: str) -> Json:
    content = result.content
    if isinstance(content, dict) and list(content) in _WRAPPERS:
        content = list(content.values())[-1]
    content = json_or_same(content)  # most APIs take a result only as text
    if result.is_error:
        return {"status": "error", "output": content}
    if opens_as_error(content):
        extra = {"status_from": "judged from its text"}
        return {"status": "error", "output": content, "extra": extra}
    return {"status": otherwise, "output": content}


def _response_events(event: Json, record: Json) -> dict[str, Json]:
    reply, outcome = _read(record)
    said, starts = _assistant_message(reply, record.get("calls", []))
    end = {"kind": "model_call", "call_id": event["call_id"], "model": reply.model, **outcome}
    end |= {"duration_ms": event.get("duration_ms"), "usage": reply.usage}
    end["extra"] = _present(vars(reply), "finish_reason") | _present(record, "trimmed")
    if not reply.usage and record.get("http_status", 500) < 400:
        end["usage"] = {"partial": True}  # it was billed, and we never change a request to ask
    if (said.content or said.reasoning or said.tool_calls or outcome["status"] == "ok") and (
        not record.get("private")
    ):
        end["output"] = said.to_wire()
    events = {"response": end}
    if outcome["status"] == "ok":
        events |= _hosted_calls(reply, said, starts)
    if event["kind"] == "digest":
        # A tool may only carry the answer, as in structured output.
        answer = starts[0]["input"] if starts else said.content
        answer = _KEPT_OUT if record.get("private") else answer
        digest = {"kind": "digest", "name": event.get("name"), **outcome}
        events["digest"] = {"output": answer} | digest if "error" not in outcome else digest
    elif not record.get("is_answer"):
        events |= {f"call-{place}": start for place, start in enumerate(starts)}
    return events


def _read(record: Json) -> tuple[Reply, Json]:
    """The reply, and the status of the model call with its error."""
    body, http_status = record.get("body", ""), record.get("http_status", 0)
    reply, problem = Reply(), None
    try:
        reply = read_reply(record["api"], body)
    except ValueError as error:
        problem = error
    if failure := reply.error or (http_status >= 400 and (body[:_LONGEST_ERROR] or _UNREAD)):
        return reply, {"status": "error", "error": _api_error(failure, http_status)}
    if record.get("error"):
        return reply, {"status": "error", "error": record["error"]}
    if record.get("unfinished") and (reply.messages or not body):
        return reply, {"status": "cancelled"}
    if problem:
        return reply, {"status": "unknown", "output": f"[The response can't be read: {problem}.]"}
    return reply, {"status": "ok"}


def _api_error(error: Any, http_status: int) -> Json:
    fields = error if isinstance(error, dict) else {"message": error}
    kind = fields.get("type") or fields.get("status") or fields.get("code")
    if http_status >= 400:
        kind = f"HTTP {http_status}"
    return {"type": str(kind or "API error"), "message": fields.get("message") or error}


def _assistant_message(reply: Reply, calls: list[Json]) -> tuple[Message, list[Json]]:
    """The reply as one message, and a start for each call that the program is to run."""
    said, starts, waiting = Message("assistant"), [], calls.copy()
    parts = [message for message in reply.messages if message.role == "assistant"]
    said.content = "\n\n".join(part.text for part in parts if part.text)
    said.reasoning = "\n\n".join(part.reasoning for part in parts if part.reasoning)
    for asked in (call for part in parts for call in part.tool_calls):
        key, value = ("id", asked.id) if asked.id else ("name", asked.name)
        if call := next((one for one in waiting if one[key] == value), None):
            waiting.remove(call)
            asked = replace(asked, id=call["id"])
            start = {"kind": "tool_call", "status": "running", "call_id": asked.id}
            starts.append(start | {"name": asked.name, "input": asked.arguments})
        said.tool_calls.append(asked)
    return said, starts


def _hosted_calls(reply: Reply, said: Message, starts: list[Json]) -> dict[str, Json]:
    """Tools that the provider ran itself. Their results are in the same reply."""
    started = {start["call_id"] for start in starts}
    results = [message for message in reply.messages if message.role == "tool"]
    events = {}
    for place, call in enumerate(said.tool_calls):
        if call.id in started:
            continue
        event = {"kind": "tool_call", "name": call.name, "input": call.arguments, "status": "ok"}
        if result := next((one for one in results if one.tool_call_id == call.id), None):
            results.remove(result)
            event |= _outcome(result, "ok")
        events[f"hosted-{place}"] = event | {"call_id": call.id or None}
    return events


def _present(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names if fields.get(name)}
