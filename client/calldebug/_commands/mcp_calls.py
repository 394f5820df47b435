"""Read both directions of an MCP conversation, and report its tool calls."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from calldebug._input import decode_text

MOST_WAITING = 10_000  # requests that a server never answers must not pile up
_META = "io.modelcontextprotocol/"
# SDKs write a reply's id before its result, or last of all.
_ID = rb'"id"\s*:\s*(-?\d{1,20}|"[^"\\]*")'
_VERSION = rb'"jsonrpc"\s*:\s*"2\.0"'
_ID_FIRST = re.compile(rb'\s*\{\s*(?:%s\s*,\s*)?%s\s*,\s*(?!\s*"method")' % (_VERSION, _ID))
_ID_LAST = re.compile(rb"%s\s*(?:,\s*%s\s*)?\}\s*$" % (_ID, _VERSION))


@dataclass(slots=True)
class _Call:
    call_id: str
    name: str | None
    arguments: object
    started: float


class CallTracker:
    """Pairs each `tools/call` with its final result, however many requests that takes."""

    def __init__(self, emit: Callable[..., None], name: str | None, fallback_name: str) -> None:
        self._emit = emit
        self._given_name = name
        self._server = name or fallback_name
        self._client: str | None = None
        self._open: dict[str, _Call] = {}
        self._requests: dict[object, tuple[str, _Call]] = {}  # by id: the method, and its call
        self._tasks: dict[object, _Call] = {}
        self._awaiting_input: dict[object, _Call] = {}

    def from_client(self, line: bytes, now: float) -> None:
        for message in _messages(line):
            method, params = message.get("method"), _object(message.get("params"))
            self._client = _stated_name(params, "clientInfo") or self._client
            call = None
            if method == "tools/call" and _key(message.get("id")) is not None:
                call = self._resumed(params) or self._start(params, now)
            elif method in ("tasks/get", "tasks/result", "tasks/cancel"):
                call = self._tasks.get(_key(params.get("taskId")))
            elif method == "notifications/cancelled":
                self._cancel(params, now)
            if call is not None:
                _put_bounded(self._requests, _key(message.get("id")), (method, call))

    def from_server(self, line: bytes, now: float) -> None:
        for message in _messages(line):
            if "method" in message:
                continue  # the server's own request, whose id may equal one of the client's
            if not self._given_name:
                stated = _stated_name(_object(message.get("result")), "serverInfo")
                self._server = stated or self._server
            if waiting := self._requests.pop(_key(message.get("id")), None):
                self._answer(*waiting, message, now)

    def oversized_reply(self, head: bytes, tail: bytes, size: int, now: float) -> None:
        """End the call whose reply was too long to keep a copy of."""
        found = _ID_FIRST.match(head) or _ID_LAST.search(tail)
        if found and (waiting := self._requests.pop(json.loads(found[1]), None)):
            self._end(waiting[1], now, output=f"... {size:,} bytes left out: too large to report")

    def close(self, now: float, **outcome: object) -> None:
        """End every call that is still open."""
        for call in list(self._open.values()):
            self._end(call, now, **outcome)

    def _start(self, params: dict[str, Any], now: float) -> _Call:
        name = params.get("name") if isinstance(params.get("name"), str) else None
        call = _Call(os.urandom(8).hex(), name, params.get("arguments"), now)
        _put_bounded(self._open, call.call_id, call)
        self._report(call, now, status="running", input=call.arguments)
        return call

    def _resumed(self, params: dict[str, Any]) -> _Call | None:
        """After `input_required`, the same call comes back under a new id."""
        if "inputResponses" not in params and "requestState" not in params:
            return None
        for call in self._awaiting_input.values():
            if (call.name, call.arguments) == (params.get("name"), params.get("arguments")):
                return self._awaiting_input.pop(call.call_id)
        return None

    def _cancel(self, params: dict[str, Any], now: float) -> None:
        waiting = self._requests.pop(_key(params.get("requestId")), None)
        if waiting and waiting[0] == "tools/call":
            self._end(waiting[1], now, status="cancelled", error=params.get("reason"))

    def _answer(self, method: str, call: _Call, reply: dict[str, Any], now: float) -> None:
        result = _object(reply.get("result"))
        task = result if result.get("resultType") == "task" else _object(result.get("task"))
        if reply.get("error") is not None:
            if method in ("tools/call", "tasks/result"):  # a failed poll says nothing of the call
                self._end(call, now, error=_error(reply["error"]))
        elif method == "tasks/cancel":
            self._end(call, now, status="cancelled")
        elif method == "tasks/get":
            self._follow_task(call, result, now)
        elif result.get("resultType") == "input_required":
            _put_bounded(self._awaiting_input, call.call_id, call)
            asked = result.get("inputRequests")
            self._report(
                call,
                now,
                kind="note",
                call_id=None,
                parent_id=call.call_id,
                input={"input_required": asked},
            )
        elif _key(task.get("taskId")) is not None:
            _put_bounded(self._tasks, task["taskId"], call)
        else:
            self._end(call, now, output=reply.get("result"))

    def _follow_task(self, call: _Call, task: dict[str, Any], now: float) -> None:
        status = task.get("status")
        if status == "completed" and "result" in task:  # else `tasks/result` will bring it
            self._end(call, now, output=task["result"])
        elif status == "failed":
            error = task.get("error") or task.get("statusMessage")
            self._end(call, now, status="error", error=_error(error))
        elif status == "cancelled":
            self._end(call, now, status="cancelled")

    def _end(self, call: _Call, now: float, **outcome: object) -> None:
        if self._open.pop(call.call_id, None) is not None:
            self._report(call, now, duration_ms=max(now - call.started, 0) * 1000, **outcome)
            call.arguments = None  # a task's entry outlives its call

    def _report(self, call: _Call, now: float, **fields: object) -> None:
        about = {"call_id": call.call_id, "name": call.name, "server": self._server}
        self._emit(**{"kind": "mcp_call"} | about | fields, agent=self._client, time=now)


def _messages(line: bytes) -> list[dict[str, Any]]:
    try:
        parsed = json.loads(decode_text(line, errors="replace"))
    except (ValueError, RecursionError):
        return []
    batch = parsed if isinstance(parsed, list) else [parsed]
    return [message for message in batch if isinstance(message, dict)]


def _stated_name(fields: dict[str, Any], key: str) -> str | None:
    """The name from the handshake. Protocol 2026-07-28 has none, and puts it in `_meta`."""
    info = fields.get(key) or _object(fields.get("_meta")).get(_META + key)
    name = _object(info).get("name")
    return name if isinstance(name, str) else None


def _error(error: object) -> object:
    if isinstance(error, dict) and "code" in error:
        return {"type": f"JSON-RPC error {error['code']}", **error}
    return error


def _put_bounded(table: dict[Any, Any], key: object, value: object) -> None:
    table[key] = value
    if len(table) > MOST_WAITING:
        del table[next(iter(table))]


def _key(identifier: object) -> object:
    return identifier if isinstance(identifier, str | int | float) else None


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
