"""A stand-in for the bot's webhook, on loopback, that keeps what it is sent.

with Recorder() as bot, bot.connected():    # or give a subprocess CALL_URL=bot.url
    calldebug.emit("note")
    assert bot.flushed()[0].kind == "note"
"""

import contextlib
import gzip
import json
import socket
import ssl
import subprocess
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import calldebug
from calldebug._event import MAX_BATCH_EVENTS, MAX_BODY_BYTES, EventError, parse_event

MODES = ("up", "down", "hanging")


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes


class Recorder:
    """`mode` is "up", "down" (connections are refused) or "hanging" (no answer until "up")."""

    def __init__(self, mode="up", *, token=None, max_body=MAX_BODY_BYTES):
        self.token = token
        self.max_body = max_body
        self.requests = []
        self.events = []  # accepted, without duplicates
        self.rejected = []
        self.heartbeats = []  # the runs that each named
        self.refusals = []  # (status, headers) to answer the next requests with
        self._seen = set()
        self._connections = set()
        self._changed = threading.Condition()
        self._answering = threading.Event()
        self._server = self._bind(0)
        self._listening = False
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.set_mode(mode)

    def __enter__(self):
        return self

    def __exit__(self, *raised):
        self.close()

    def set_mode(self, mode):
        assert mode in MODES
        if mode == "down" and self._listening:
            self.close()
            self._server = self._bind(self.port)
        elif mode != "down" and not self._listening:
            self._server.server_activate()
            threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
            self._listening = True
        if mode == "hanging":
            self._answering.clear()
        else:
            self._answering.set()

    def use_tls(self, name):
        """Before it is up. Its self-signed certificate goes to cert.pem."""
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        files = f"-keyout key.pem -out cert.pem -subj /CN={name} -addext subjectAltName=DNS:{name}"
        subprocess.run([*command.split(), *files.split()], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("cert.pem", "key.pem")
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)

    def close(self):
        if self._listening:
            self._server.shutdown()
        self._listening = False
        self._server.server_close()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._answering.set()

    @contextlib.contextmanager
    def connected(self, **settings):
        """Point this process's client here, and switch it off again afterwards."""
        calldebug.configure(**{"url": self.url, "token": self.token, **settings})
        try:
            yield self
        finally:
            calldebug.configure()

    def flushed(self):
        """The events, once this process's client has delivered all of its own."""
        assert calldebug.flush(timeout=20), self.rejected
        return self.events

    def wait_for(self, count, timeout=20):
        """The events, once there are this many."""
        with self._changed:
            assert self._changed.wait_for(lambda: len(self.events) >= count, timeout), self.events
        return self.events

    def _bind(self, port):
        # Bound but not listening, the port refuses connections and stays ours.
        server = ThreadingHTTPServer(("127.0.0.1", port), _Handler, bind_and_activate=False)
        server.handle_error = lambda *details: None  # clients hang up on purpose
        server.recorder = self
        server.server_bind()
        return server

    def _answer(self, request):
        if self.refusals:
            status, headers = self.refusals.pop(0)
            return status, headers, {"error": "refused", "message": "Told to refuse."}
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return 401, {}, {"error": "unauthorized", "message": "Wrong token."}
        if request.path == "/v1/alive":
            self.heartbeats.append(json.loads(request.body)["runs"])
            return 204, {}, None
        if request.path.startswith("/v1/hooks/"):
            return 204, {}, None
        if request.path.partition("?")[0] != "/v1/events":
            return 404, {}, {"error": "not_found", "message": "No such route."}
        body = request.body
        if request.headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        try:
            batch = _decoded(body)
        except ValueError:
            return 400, {}, {"error": "unreadable", "message": "Not JSON."}
        if len(body) > self.max_body or len(batch) > MAX_BATCH_EVENTS:
            return 413, {}, {"error": "too_large", "message": "Send less."}
        return self._store(batch)

    def _store(self, batch):
        answer = {"accepted": 0, "duplicates": 0, "rejected": []}
        for index, raw in enumerate(batch):
            try:
                event = parse_event(raw, now=time.time())
            except EventError as error:
                answer["rejected"].append({"index": index, "error": str(error)})
                continue
            if event.event_id and (event.project, event.event_id) in self._seen:
                answer["duplicates"] += 1
                continue
            self._seen.add((event.project, event.event_id))
            self.events.append(event)
            answer["accepted"] += 1
        self.rejected += answer["rejected"]
        return 422 if batch and len(answer["rejected"]) == len(batch) else 202, {}, answer


def _decoded(body):
    try:
        value = json.loads(body)
    except ValueError:
        return [json.loads(line) for line in body.splitlines() if line.strip()]
    return value if isinstance(value, list) else [value]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self):
        self.server.recorder._connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.recorder._connections.discard(self.connection)

    def do_GET(self):
        self.server.recorder._answering.wait()
        self._reply(200 if self.path == "/healthz" else 404, {}, {})

    def do_POST(self):
        recorder = self.server.recorder
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, body)
        recorder.requests.append(request)
        recorder._answering.wait()
        with recorder._changed:
            answer = recorder._answer(request)
            recorder._changed.notify_all()
        self._reply(*answer)

    def _reply(self, status, headers, answer):
        body = b"" if answer is None else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *details):
        pass
