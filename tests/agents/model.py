"""A model on loopback that answers from a script, in the stream format of each coding agent."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CACHED_TOKENS = 300
REASONING_TOKENS = 5


@dataclass
class Call:
    id: str
    name: str
    arguments: dict | str  # text, for Codex's `apply_patch`
    namespace: str | None = None


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    reasoning: str = ""
    refusal: int | None = None  # an HTTP status, with `text` as its message
    pause: float = 0  # seconds before each block, in which the agent may start the tools so far


class ScriptedModel:
    """`scripts` maps a prompt to its replies. The last one is repeated, if more are asked for."""

    def __init__(self, scripts):
        self._scripts = {prompt: list(replies) for prompt, replies in scripts.items()}
        self._lock = threading.Lock()
        self.requests = []
        self.usages = []  # input and output tokens of each reply
        self.strays = []  # what came here as to a proxy, and was refused
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        said = [m for m in request.get("messages") or request["input"] if m.get("role") == "user"]
        text = json.dumps(said)
        prompt = max(self._scripts, key=text.rfind)
        with self._lock:
            self.requests.append(request)
            script = self._scripts[prompt]
            reply = script.pop(0) if len(script) > 1 else script[0]
            number = len(self.requests)
            usage = (1000 + 100 * number, 20 + number)
            if not reply.refusal:
                self.usages.append(usage)
        return reply, number, usage


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        stream = _STREAMS.get(self.path.partition("?")[0])
        if stream is None:
            return self.do_GET()
        request = json.loads(body)
        reply, number, usage = self.server.model.answer(request)
        self.send_response(reply.refusal or 200)
        kind = "application/json" if reply.refusal else "text/event-stream"
        self.send_header("Content-Type", kind)
        self.end_headers()
        if reply.refusal:
            error = {"type": "invalid_request_error", "message": reply.text}
            return self.wfile.write(json.dumps({"type": "error", "error": error}).encode())
        for event in stream(reply, number, *usage, request["model"]):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return self.wfile.write(b"data: [DONE]\n\n" if stream is _chat else b"")

    def do_GET(self):
        if not self.path.startswith("/"):
            self.server.model.strays.append(self.path)
        self.send_error(404)

    do_CONNECT = do_HEAD = do_GET

    def log_message(self, *_):
        pass


def _messages(reply, number, told, said, model):
    usage = {"input_tokens": told - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model}
    message |= {"content": [], "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message}
    blocks = [
        ({"type": kind, kind: ""}, {"type": f"{kind}_delta", kind: text})
        for kind, text in (("thinking", reply.reasoning), ("text", reply.text))
        if text
    ]
    for call in reply.calls:
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        blocks.append((block, delta))
    for index, (block, delta) in enumerate(blocks):
        time.sleep(reply.pause)
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": said}}
    yield {"type": "message_stop"}


def _responses(reply, number, told, said, _model):
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    items = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        items.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text}]
        items.append(
            {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
        )
    for call in reply.calls:
        item = {"call_id": call.id, "name": call.name, "namespace": call.namespace}
        if isinstance(call.arguments, str):
            items.append(item | {"type": "custom_tool_call", "input": call.arguments})
        else:
            items.append(item | {"type": "function_call", "arguments": json.dumps(call.arguments)})
    for item in items:
        time.sleep(reply.pause)
        yield {"type": "response.output_item.done", "item": item}
    usage = {
        "input_tokens": told,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": said,
        "output_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
        "total_tokens": told + said,
    }
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


def _chat(reply, number, told, said, model):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {"id": f"chat_{number}", "model": model, "choices": [choice]}

    for name, text in (("reasoning_content", reply.reasoning), ("content", reply.text)):
        if text:
            yield chunk({"role": "assistant", name: text})
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        wanted = {"index": index, "id": call.id, "type": "function", "function": function}
        time.sleep(reply.pause)
        yield chunk({"tool_calls": [wanted]})
    usage = {
        "prompt_tokens": told,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": said,
        "completion_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
    }
    yield chunk({}, "tool_calls" if reply.calls else "stop") | {"usage": usage}


_STREAMS = {"/v1/messages": _messages, "/v1/responses": _responses, "/v1/chat/completions": _chat}
