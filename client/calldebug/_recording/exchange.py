"""One model request with its response, and the two events that report it."""

import json
import re
import time
from collections import deque
from collections.abc import Callable
from typing import Final

from calldebug._client import milliseconds_since, state
from calldebug._history import shared_length
from calldebug._recording import model_apis
from calldebug._recording.conversations import Conversation
from calldebug._recording.model_apis import Json, ModelRequest, ModelResponse
from calldebug._warn import never_raises

MAX_BYTES = 6 * 1024 * 1024  # of a response, and of the messages that a request adds
_TAIL_BYTES: Final = 256 * 1024  # kept of a longer response, as its end has the usage
_SMALL_BYTES: Final = 16 * 1024  # not worth measuring
_FAILURE_BYTES: Final = 8 * 1024
_QUERY: Final = re.compile(r"\?\S+")
_FINISH_REASON: Final = re.compile(r'"(?:(?:finish_|stop_)?reason|finishReason)": ?"(\w+)"')


class Exchange:
    """A client's wrapper calls `add` for each chunk that the program reads, then `finish`."""

    def __init__(
        self,
        request: ModelRequest,
        conversation: Conversation,
        on_finished: Callable[["Exchange", ModelResponse], object],
        is_private: bool,
    ) -> None:
        self.request = request
        self.conversation = conversation
        self.http_status = 0
        self.decompress: Callable[[bytes], bytes] | None = None
        self.is_finished = self.was_sent = self.can_be_dropped = False
        self.was_cancelled = False  # with its task, as when another task has crashed
        self._on_finished = on_finished
        self._is_private = is_private  # prompts and replies are not to leave the process
        self._fields: Json = {}
        self._started = time.perf_counter()
        self._head: list[bytes] = []
        self._tail: deque[bytes] = deque()
        self._room, self._tail_size = MAX_BYTES, 0
        self._events: list[tuple[Json, int]] = []  # not yet sent, each with its size

    def describe_request(self, fields: Json, size: int) -> None:
        """Make the first event, with only the messages that the bot doesn't have."""
        request, conversation, worker = self.request, self.conversation, state.worker
        earlier, self._fields = conversation.shared_fields, fields
        is_same_run = earlier.get("run_id") == fields["run_id"] and conversation.state != "answered"
        opens_run = not (is_same_run or conversation.is_in_explicit_run)
        loss_marker = worker and (id(worker), worker.queue.trimmed_or_lost)
        record: Json = {"messages": request.messages, "tools": request.tools}
        record["max_tokens"] = request.max_tokens
        if is_same_run and conversation.pending:
            record |= {"pending": conversation.pending.copy(), "answers": conversation.asked_by}
        if self._is_private:
            news = request.messages[request.last_reply().stop :] if "pending" in record else []
            record |= {"messages": model_apis.only_results(news), "private": True}
            loss_marker = None
        elif earlier and loss_marker == conversation.loss_marker:
            record |= _new_messages(request, conversation)
        if size > _SMALL_BYTES:
            size = len(json.dumps(record["messages"]))
        if not request.messages:
            record["trimmed"] = "its prompt was empty, or could not be read"
        elif size > MAX_BYTES:
            record |= {"messages": [], "trimmed": f"{size:,} bytes of its prompt were not copied"}
            loss_marker, size = None, 0
        event = fields | {"kind": "run" if opens_run else "model_call", "status": "running"}
        self._add_event(event | {"model": request.model}, record, size)
        self.can_be_dropped = "pending" not in record and (
            opens_run or conversation.is_in_explicit_run
        )
        conversation.shared_fields, conversation.hashes = fields, request.hashes
        conversation.loss_marker, conversation.failure = loss_marker, None

    def add(self, chunk: bytes) -> None:
        if self._room > 0:
            self._room -= len(chunk)
            self._head.append(chunk)
        elif not self.is_finished:
            self._tail.append(chunk)
            self._tail_size += len(chunk)
            while self._tail_size - len(self._tail[0]) > _TAIL_BYTES:
                self._tail_size -= len(self._tail.popleft())

    def finish_if_complete(self) -> None:
        body, _ = self._body()
        # Another task may be in the middle of reading a body that is no stream.
        is_complete = model_apis.read_response(self.request, body).is_complete
        if (is_complete and model_apis.is_stream(body)) or self.http_status >= 300:
            self.finish()

    @never_raises
    def finish(self, error: BaseException | None = None) -> None:
        """Make the second event. Only the first call counts."""
        if self.is_finished:
            return
        self.is_finished, self.was_cancelled = True, type(error).__name__ == "CancelledError"
        event: Json = self._fields | {"duration_ms": milliseconds_since(self._started)}
        body, trimmed = self._body()
        self._head, self._tail, self._room = [], deque(), 0
        response = model_apis.read_response(self.request, body)
        is_success = 200 <= self.http_status < 300
        # A stream that has reached its last event is whole, whatever happens to it afterwards.
        if not is_success or (error and not model_apis.is_stream(body)):
            response = ModelResponse(False, [], False, "")
        text = body.decode(errors="replace")
        record: Json = {"api": self.request.api, "http_status": self.http_status}
        if self._is_private:
            record["private"] = True
            text = model_apis.without_content(body, response) if body else ""
        record |= {"body": text, "trimmed": trimmed, "calls": self._named(response.calls)}
        conversation = self.conversation
        if response.is_complete:
            conversation.pending, conversation.asked_by = record["calls"].copy(), event["call_id"]
        else:
            record["unfinished"] = True
            if isinstance(error, Exception):  # a URL's query may hold the key
                cause = _QUERY.sub("", str(error))
                record["error"] = {"type": type(error).__name__, "message": cause}
            end = record | {"body": text[-_FAILURE_BYTES:]}
            conversation.failure = event | {"kind": "digest", "_recorded": end}
        ends_run = response.is_complete and response.ends_run
        event["kind"] = (
            "digest" if ends_run and not conversation.is_in_explicit_run else "model_call"
        )
        self._add_event(event, record | {"is_answer": ends_run}, len(text))
        self._on_finished(self, response)

    def finish_reason(self) -> str | None:
        """The provider's word for how the reply ended, while the events are unsent."""
        found = _FINISH_REASON.findall(self._events[-1][0]["_recorded"]["body"])
        return found[-1] if found else None

    def send(self) -> None:
        self.was_sent = True
        events, self._events = self._events, []
        for event, size in events:
            if state.worker is not None:
                state.worker.put(event, size)

    def _add_event(self, event: Json, record: Json, size: int) -> None:
        event |= {"time": time.time(), "_recorded": record}
        self._events.append((event, size + 1000))

    def _body(self) -> tuple[bytes, str]:
        """What the program has read so far, and a note if that is not all of it."""
        body, note = b"".join(self._head), ""
        if self._tail_size > _TAIL_BYTES or (self._tail and self.decompress):
            body, note = body + b"\n", f"a response is copied only up to {MAX_BYTES:,} bytes"
        body += b"".join(self._tail)
        if self.decompress is not None:
            try:
                body = self.decompress(body)
            except Exception:  # it is damaged, or it was cut
                return b"", "its response could not be decompressed"
        if len(body) > MAX_BYTES + 2 * _TAIL_BYTES:
            body = body[:MAX_BYTES] + b"\n" + body[-_TAIL_BYTES:]
            note = f"a response is copied only up to {MAX_BYTES:,} bytes"
        return body, note

    def _named(self, calls: list[Json]) -> list[Json]:
        """Each call with an id, and with its place among the calls of the same tool."""
        named: list[Json] = []
        for place, call in enumerate(calls):
            call_id = call["id"] or f"{self._fields['call_id']}-{place}"
            nth = sum(one["name"] == call["name"] for one in named)
            named.append({"id": call_id, "name": call["name"], "nth": nth})
        return named


def _new_messages(request: ModelRequest, conversation: Conversation) -> Json:
    continues = {name: conversation.shared_fields[name] for name in ("call_id", "run_id")}
    shared = shared_length(conversation.hashes, request.hashes)
    if not request.previous:
        continues["messages"] = shared
    elif shared and conversation.state != "failed":
        # The provider keeps the history, and the request repeats at most the system prompt.
        shared = int(request.messages[0].get("role") == "system")
    if not (shared or request.previous):
        return {}
    return {"messages": request.messages[shared:], "continues": continues}
