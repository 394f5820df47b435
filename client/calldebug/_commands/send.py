"""`calldebug send`: post every event of a file, or say which ones the bot doesn't have."""

import io
import json
import os
import select
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

from calldebug._commands.target import CommandError, Target, printable
from calldebug._event import MAX_BATCH_EVENTS, MAX_BODY_BYTES
from calldebug._input import decode_chunks
from calldebug._json_splitter import BrokenValue, JsonSplitter, Value
from calldebug._sending.spool import EVENTS_ROUTE, Outcome
from calldebug._sending.transport import HttpResult, Transport

RETRY_PAUSES = (0.2, 1, 2, 4, 8, 15)
_BATCH_BYTES = 4 * 1024 * 1024
_CHUNK_BYTES = 512 * 1024
_PAUSE_SECONDS = 0.1


class _Line(NamedTuple):
    number: int
    body: bytes


def send(file: str, target: Target, *, store_only: bool) -> int:
    route = target.path(EVENTS_ROUTE, **({"deliver": "0"} if store_only else {}))
    with _open(file) as stream:
        upload = _Upload(target, route, "stdin" if file == "-" else file)
        for item in read_values(stream, on_pause=upload.flush):
            if isinstance(item, BrokenValue):
                rest = "; the rest of this array was not read" if item.in_array else ""
                upload.reject(item.line, item.problem + rest)
            elif isinstance(item.data, dict):
                upload.add(item)
            else:
                upload.reject(item.line, 'not an event: use an object such as {"kind": "note"}')
        upload.flush()
    print(f"{upload.accepted} accepted, {upload.duplicates} duplicate, {upload.rejected} rejected")
    return 1 if upload.rejected else 0


def _open(file: str) -> io.BufferedReader:
    if file == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise CommandError("name a file of events, or pipe them in")
        return cast(io.BufferedReader, sys.stdin.buffer)
    try:
        return Path(file).open("rb")
    except OSError as error:
        raise CommandError(f"can't read {file}: {error.strerror}") from error


def read_values(
    stream: io.BufferedReader, on_pause: Callable[[], None]
) -> Iterator[Value | BrokenValue]:
    """Read without holding the whole file. `on_pause` is called when a pipe has no more for now."""
    splitter, line = JsonSplitter(json.JSONDecoder()), 1
    try:
        # Bytes that aren't UTF-8 become lone surrogates, which spoil only their own event.
        for text in decode_chunks(_read_chunks(stream, on_pause), "surrogateescape"):
            yield from splitter.split(text, is_last=False)
            line += text.count("\n")
    except UnicodeDecodeError as error:
        on_pause()
        problem = f"stopped at line {line}, as what follows is not {error.encoding}"
        raise CommandError(f"{problem}: save the file as UTF-8") from None
    yield from splitter.split("")


def _read_chunks(stream: io.BufferedReader, on_pause: Callable[[], None]) -> Iterator[bytes]:
    data = b""
    while chunk := stream.read1(_CHUNK_BYTES):
        data += chunk
        has_paused = not _has_more(stream)
        if has_paused or len(data) >= _CHUNK_BYTES:
            yield data
            data = b""
        if has_paused:
            on_pause()
    yield data


def _has_more(stream: io.BufferedReader) -> bool:
    try:
        return bool(select.select([stream], [], [], _PAUSE_SECONDS)[0])
    except (OSError, ValueError):
        return True  # Windows can't tell, and sends when a batch is full


class _Upload:
    def __init__(self, target: Target, route: str, source: str) -> None:
        self.accepted = self.duplicates = self.rejected = 0
        self._transport = Transport(target.url, target.token)
        self._route = route
        self._target = target
        self._source = source
        self._batch: list[_Line] = []
        self._batch_bytes = 0
        self._bot_has_answered = False

    def add(self, event: Value) -> None:
        try:
            body = _as_line(event)
        except UnicodeEncodeError:
            self.reject(event.line, "not UTF-8 or UTF-16: save the file as one of those")
            return
        if len(body) > MAX_BODY_BYTES:
            self.reject(event.line, "the event is over 16 MiB: shorten its input or output")
            return
        if len(self._batch) == MAX_BATCH_EVENTS or self._batch_bytes + len(body) > _BATCH_BYTES:
            self.flush()
        self._batch.append(_Line(event.line, body))
        self._batch_bytes += len(body)

    def reject(self, line: int, problem: object) -> None:
        self.rejected += 1
        print(printable(f"calldebug: {self._source}, line {line}: {problem}"), file=sys.stderr)

    def flush(self) -> None:
        batch, self._batch, self._batch_bytes = self._batch, [], 0
        if batch:
            self._deliver(batch)

    def _deliver(self, batch: list[_Line]) -> None:
        reply = self._post(batch)
        answer = reply.json()
        why = answer.get("message") or f"HTTP {reply.status}"
        if _is_receipt(answer, len(batch)):
            self.accepted += answer["accepted"]
            self.duplicates += answer["duplicates"]
            for rejection in answer["rejected"]:
                self.reject(batch[rejection["index"]].number, rejection.get("error"))
        elif reply.status in (400, 413) and len(batch) > 1:
            # Halving finds the event at fault, and gets under a proxy's smaller limit.
            self._deliver(batch[: len(batch) // 2])
            self._deliver(batch[len(batch) // 2 :])
        elif reply.status in (400, 413):
            self.reject(batch[0].number, why)
        elif reply.status == 401:
            raise self._stop(
                batch, "the bot needs its token: pass --token or set CALL_WEBHOOK_TOKEN"
            )
        elif "message" in answer:
            raise self._stop(batch, f"the bot answered {reply.status}: {why}")
        else:
            raise self._stop(batch, f"{self._target.url} is not a working bot ({why}): check --url")

    def _post(self, batch: list[_Line]) -> HttpResult:
        body = b"".join(line.body for line in batch)
        for pause in (*RETRY_PAUSES, None):
            reply = self._transport.post(self._route, body)
            self._bot_has_answered |= reply.status != 0
            # A bot that has answered may be restarting. One that never has isn't there.
            may_pass = reply.outcome is Outcome.RETRY and reply.status not in (401, 500)
            if pause is None or not (may_pass and self._bot_has_answered):
                break
            time.sleep(reply.retry_after or pause)
        if not reply.status:
            problem = f"no bot answers at {self._target.url} ({reply.error}). {reply.hint}"
            raise self._stop(batch, problem)
        return reply

    def _stop(self, batch: list[_Line], problem: str) -> CommandError:
        done = self.accepted + self.duplicates
        return CommandError(
            f"{problem.rstrip('.')}. Stopped at line {batch[0].number} of {self._source}, "
            f"with {done} stored before it"
        )


def _as_line(event: Value) -> bytes:
    # In JSON a raw line break is never inside a string.
    text = event.text.replace("\r", "").replace("\n", "")
    has_id = event.data.get("event_id") not in (None, "")
    if not has_id and (members := text[1:-1].strip()):
        # With an id, a retry can't store the event twice. As the last key, it beats a null one.
        text = f'{{{members},"event_id":"{os.urandom(12).hex()}"}}'
    return f"{text}\n".encode()


def _is_receipt(answer: dict[str, Any], sent: int) -> bool:
    """Whether the answer accounts for every event."""
    try:
        indexes = [rejection["index"] for rejection in answer["rejected"]]
        counted: int = answer["accepted"] + answer["duplicates"] + len(indexes)
    except (KeyError, TypeError):
        return False
    return counted == sent and all(index in range(sent) for index in indexes)
