"""A model on loopback that speaks the four APIs, streamed or not.

The user's last text is its script. It first calls `stock` and `reserve` with that text, then
answers "Done: " and the text. Words in the text change that: see `plan`.
"""

import gzip
import itertools
import json
import re
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

THOUGHT = "I should look."
OVERLOADED = "Overloaded"
TOO_LONG = "maximum context length exceeded"
TOKENS_IN, TOKENS_CACHED, TOKENS_OUT = 100, 40, 20
_serials = itertools.count(1)


@dataclass
class Plan:
    pieces: list[str] = field(default_factory=list)
    calls: list[tuple[str, str, dict]] = field(default_factory=list)
    thought: str = ""
    searches: bool = False
    breaks: bool = False
    is_cut: bool = False
    is_refused: bool = False
    is_filtered: bool = False
    id: str = field(default_factory=lambda: f"resp_{next(_serials)}")

    @property
    def text(self):
        return "".join(self.pieces)


def plan(question, rounds_done, tools):
    rounds = int(found[1]) if (found := re.search(r"rounds=(\d+)", question)) else 1
    if tools and rounds_done < rounds:
        names = [name for name in ("stock", "reserve") if name in tools] or tools[:1]
        calls = [(f"call_{next(_serials)}", name, {"sku": question}) for name in names]
        return Plan(calls=calls, thought=THOUGHT, is_cut="midcall" in question)
    if "final_answer" in tools:
        return Plan(calls=[(f"call_{next(_serials)}", "final_answer", {"answer": "Done"})])
    pieces = ["Done: ", question] + [" word"] * (1998 if "long" in question else 0)
    words = ("search" in question, "break" in question, "cut" in question, "refuse" in question)
    return Plan([] if "empty" in question else pieces, [], "", *words, "filter" in question)


def chat(reply, request):
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": 120}
    usage["prompt_tokens_details"] = {"cached_tokens": TOKENS_CACHED}
    calls = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for id_, name, args in reply.calls
    ]
    reason = "length" if reply.is_cut else "tool_calls" if calls else "stop"
    reason = "content_filter" if reply.is_filtered else reason
    key = "refusal" if reply.is_refused else "content"
    head = {"id": reply.id, "created": 1, "model": request["model"]}
    if not request.get("stream"):
        message = {"role": "assistant", "content": None, key: reply.text or None}
        message |= {"reasoning_content": reply.thought, "tool_calls": calls} if calls else {}
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return head | {"object": "chat.completion", "choices": [choice], "usage": usage}

    def chunk(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return head | {"object": "chat.completion.chunk", "choices": [choice], "usage": None}

    events = [chunk({"role": "assistant", "reasoning_content": reply.thought})]
    events += [chunk({key: piece}) for piece in reply.pieces]
    for index, call in enumerate(calls):
        text, call["function"]["arguments"] = call["function"]["arguments"], ""
        events.append(chunk({"tool_calls": [{"index": index, **call}]}))
        for half in (text[:4], text[4:]):
            events.append(
                chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
            )
    if reply.breaks:
        return [*events, {"error": {"type": "server_error", "message": OVERLOADED}}]
    events.append(chunk({}, reason))
    if (request.get("stream_options") or {}).get("include_usage"):
        events.append(chunk({}) | {"choices": [], "usage": usage})
    return [*events, "[DONE]"]


def responses(reply, request):
    items = []
    if reply.thought:
        summary = [{"type": "summary_text", "text": reply.thought}]
        items.append({"type": "reasoning", "id": f"rs_{reply.id}", "summary": summary})
    if reply.searches:
        action = {"type": "search", "query": "tea"}
        items.append({"type": "web_search_call", "id": "ws_1", "action": action})
    for id_, name, args in reply.calls:
        call = {"call_id": id_, "name": name, "arguments": json.dumps(args)}
        items.append({"type": "function_call", "id": f"fc_{id_}", **call})
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    part = {"type": "refusal", "refusal": reply.text} if reply.is_refused else part
    if reply.pieces:
        items.append({"type": "message", "id": "msg_1", "role": "assistant", "content": [part]})
    items = [item | {"status": "completed"} for item in items]
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": 120}
    usage["input_tokens_details"] = {"cached_tokens": TOKENS_CACHED}
    usage["output_tokens_details"] = {"reasoning_tokens": 5}
    head = {"id": reply.id, "object": "response", "created_at": 1, "model": request["model"]}
    head |= {"tools": request.get("tools", []), "instructions": request.get("instructions")}
    whole = head | {"status": "completed", "error": None, "output": items, "usage": usage}
    if reply.is_cut or reply.is_filtered:
        reason = "max_output_tokens" if reply.is_cut else "content_filter"
        whole |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    if not request.get("stream"):
        return whole
    events = [{"type": "response.created", "response": head | {"output": [], "error": None}}]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"], "content_index": 0}
        is_message = item["type"] == "message"
        added = item | {"content": []} if is_message else item
        events.append({"type": "response.output_item.added", "item": added, **at})
        if is_message:
            empty = {"type": "output_text", "text": "", "annotations": []}
            events.append({"type": "response.content_part.added", "part": empty, **at})
            kind = "response.output_text.delta"
            events += [{"type": kind, "delta": one, "logprobs": [], **at} for one in reply.pieces]
            if reply.breaks:
                error = {"code": "server_error", "message": OVERLOADED}
                failed = head | {"status": "failed", "output": [], "error": error}
                events.append({"type": "response.failed", "response": failed})
                break
        events.append({"type": "response.output_item.done", "item": item, **at})
    else:
        events.append({"type": f"response.{whole['status']}", "response": whole})
    return [event | {"sequence_number": place} for place, event in enumerate(events)]


def anthropic(reply, request):
    blocks = []  # each as it starts, with the kind of its deltas, their key and their texts
    if reply.thought:
        start = {"type": "thinking", "thinking": "", "signature": ""}
        blocks.append((start, "thinking", "thinking", [reply.thought]))
    calls = [("tool_use", *call) for call in reply.calls]
    calls += [("server_tool_use", "ws_1", "web_search", {"query": "tea"})] * reply.searches
    for kind, id_, name, args in calls:
        start, text = {"type": kind, "id": id_, "name": name, "input": {}}, json.dumps(args)
        blocks.append((start, "input_json", "partial_json", [text[:4], text[4:]]))
    if reply.searches:
        found = {"type": "web_search_tool_result", "tool_use_id": "ws_1", "content": []}
        blocks.append((found, "", "", []))
    if reply.pieces:
        blocks.append(({"type": "text", "text": ""}, "text", "text", reply.pieces))
    usage = {"input_tokens": TOKENS_IN - TOKENS_CACHED, "cache_read_input_tokens": TOKENS_CACHED}
    reason = "tool_use" if reply.calls else "max_tokens" if reply.is_cut else "end_turn"
    ending = {"stop_reason": "refusal" if reply.is_refused else reason, "stop_sequence": None}
    head = {"id": reply.id, "type": "message", "role": "assistant", "model": request["model"]}
    if not request.get("stream"):
        content = []
        for start, _, key, texts in blocks:
            text = "".join(texts)
            filled = {"input": json.loads(text)} if key == "partial_json" else {key: text}
            filled |= {"signature": "s"} if key == "thinking" else {}
            content.append(start | filled if key else start)
        return head | ending | {"content": content, "usage": usage | {"output_tokens": TOKENS_OUT}}
    message = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": message}]
    for index, (start, kind, key, texts) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        for text in texts:
            delta = {"type": f"{kind}_delta", key: text}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        if kind == "thinking":
            delta = {"type": "signature_delta", "signature": "s"}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    if reply.breaks:
        error = {"type": "overloaded_error", "message": OVERLOADED}
        return [*events, {"type": "error", "error": error}]
    last = {"type": "message_delta", "delta": ending, "usage": {"output_tokens": TOKENS_OUT}}
    return [*events, last, {"type": "message_stop"}]


def gemini(reply, request):
    parts = [{"text": reply.thought, "thought": True}] if reply.thought else []
    parts += [{"functionCall": {"name": name, "args": args}} for _, name, args in reply.calls]
    if reply.searches:
        parts.append({"executableCode": {"language": "PYTHON", "code": "print('tea')"}})
        parts.append({"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "tea"}})
    parts += [{"text": piece} for piece in (reply.pieces if request["stream"] else [reply.text])]
    parts = [part for part in parts if part != {"text": ""}] or [{"text": ""}]
    usage = {"promptTokenCount": TOKENS_IN, "cachedContentTokenCount": TOKENS_CACHED}
    usage |= {"candidatesTokenCount": 15, "thoughtsTokenCount": 5, "totalTokenCount": 120}
    reason = "MAX_TOKENS" if reply.is_cut else "SAFETY" if reply.is_filtered else "STOP"

    def chunk(parts, **ending):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
        return {"candidates": [candidate], "modelVersion": request["model"], "usageMetadata": usage}

    if not request["stream"]:
        return chunk(parts, finishReason=reason)
    events = [chunk([part]) for part in parts[:-1]]
    if reply.breaks:
        error = {"code": 503, "status": "UNAVAILABLE", "message": OVERLOADED}
        return [*events, chunk(parts[-1:]), {"error": error}]
    return [*events, chunk(parts[-1:], finishReason=reason)]


_APIS = {"/completions": chat, "/responses": responses, "/messages": anthropic, "Content": gemini}
_QUESTION = re.compile(r"Q[^\"\\]*\?")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        self.answer(200, {"rows": []})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        body = body.decode(errors="replace")
        path = self.path.partition("?")[0]
        api = next((api for end, api in _APIS.items() if path.endswith(end)), None)
        if api is None:
            return self.answer(200, {"rows": []})
        request = json.loads(body)
        if api is gemini:
            request["model"], _, method = path.rpartition("/")[2].partition(":")
            request["stream"] = method.startswith("stream")
        server = self.server
        server.requests.append(body)
        # A question opens with Q and ends with a question mark. Its rounds are counted here.
        thread = request.get("thread", {})
        previous = request.get("previous_response_id") or thread.get("previous_message_id")
        asked = _QUESTION.findall(body) or [server.questions[previous]]
        question = asked[-1]
        if "overflow" in question:
            error = {"type": "invalid_request_error", "code": 400, "message": TOO_LONG}
            return self.answer(400, {"error": error})
        if "flaky" in question and len(server.requests) % 2:
            return self.answer(503, {"error": {"message": OVERLOADED}}, {"Retry-After-Ms": "1"})
        if "garbled" in question:
            return self.answer(200, "<html>a proxy's page</html>")
        time.sleep(0.3 * ("slow" in question))
        tools = re.findall(r'"name": "(\w+)"', json.dumps(request.get("tools", [])))
        reply = plan(question, server.rounds.get(question, 0), tools)
        server.rounds[question] = server.rounds.get(question, 0) + 1 if reply.calls else 0
        server.questions[reply.id] = question
        return self.answer(200, api(reply, request), is_gzipped="gzip" in question)

    def answer(self, status, reply, headers=None, is_gzipped=False):
        is_stream = isinstance(reply, list)
        pieces = map(_event, reply) if is_stream else [json.dumps(reply).encode()]
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        if is_gzipped:
            self.send_header("Content-Encoding", "gzip")
            packed = gzip.compress(b"".join(pieces), mtime=0)
            pieces = [packed[:20], packed[20:]]
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [*pieces, b""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.flush()

    def log_message(self, *_):
        pass


def _event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        if not isinstance(sys.exception(), ConnectionError):  # a stream was abandoned
            raise


@contextmanager
def scripted_model():
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.rounds, server.questions = [], {}, {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
