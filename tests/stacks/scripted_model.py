"""A model on loopback that speaks OpenAI's and Anthropic's APIs, and a collector of spans.

Its first turn calls every tool on offer, for 100 + 10 tokens. Its second answers, for 150 + 20,
of which 40 are cached and 5 are reasoning. It refuses a prompt that holds the word "overflow".
"""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = "14 in stock, but I could not reserve one."
CLERKS_ANSWER = "It costs 6.50 EUR."
THOUGHT = "The warehouse is closed."
REFUSAL = "maximum context length exceeded"


def has_result(message):
    """When a step fails, smolagents keeps only the error, and adds it to the user's message."""
    return message["role"] == "assistant" or "Error executing" in str(message["content"])


def next_turn(request):
    """The text and the calls, each an id, a name and arguments."""
    tools = {
        spec["name"]: spec.get("parameters") or spec["input_schema"]
        for spec in (tool.get("function", tool) for tool in request.get("tools", ()))
    }
    if not any(has_result(message) for message in request["messages"]):
        return None, [
            (f"call_{name}", name, dict.fromkeys(schema["required"][:1], "TEA-1"))
            for name, schema in tools.items()
            if name != "final_answer"
        ]
    answer = CLERKS_ANSWER if "price" in tools else ANSWER
    if "final_answer" in tools:  # how smolagents ends
        return None, [("call_end", "final_answer", {"answer": answer})]
    return answer, []


def openai_reply(text, calls):
    is_first = bool(calls) and calls[0][1] != "final_answer"
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(args)},
            }
            for id, name, args in calls
        ]
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    if not is_first:
        usage = {"prompt_tokens": 150, "completion_tokens": 20, "total_tokens": 170}
        usage["prompt_tokens_details"] = {"cached_tokens": 40}
        usage["completion_tokens_details"] = {"reasoning_tokens": 5}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def anthropic_reply(text, calls):
    content = [{"type": "tool_use", "id": id, "name": n, "input": args} for id, n, args in calls]
    usage = {"input_tokens": 100, "output_tokens": 10}
    if text:
        thought = {"type": "thinking", "thinking": THOUGHT, "signature": "s"}
        content = [thought, {"type": "text", "text": text}]
        usage = {"input_tokens": 110, "cache_read_input_tokens": 40, "output_tokens": 20}
    reply = {"type": "message", "role": "assistant", "content": content, "usage": usage}
    return reply | {"stop_reason": "tool_use" if calls else "end_turn"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.read_body()
        if self.path == "/v1/traces":
            self.server.exported.append((self.headers["Content-Type"], body))
            return self.answer(200, None)
        request = json.loads(body)
        if "overflow" in json.dumps(request["messages"]):
            return self.answer(
                400, {"error": {"type": "invalid_request_error", "message": REFUSAL}}
            )
        reply = anthropic_reply if self.path.endswith("/messages") else openai_reply
        return self.answer(
            200, {"id": "r", "model": request["model"], **reply(*next_turn(request))}
        )

    def read_body(self):
        if "Content-Length" in self.headers:
            body = self.rfile.read(int(self.headers["Content-Length"]))
        else:  # Node's exporter sends chunks
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def answer(self, status, reply):
        body = b"" if reply is None else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def scripted_model():
    """Gives its address, and the list to which it adds each export's content type and body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.exported = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.exported
        finally:
            server.shutdown()
