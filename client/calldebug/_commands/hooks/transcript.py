"""Read what is new in a coding agent's transcript, and keep the records that the bot uses.

A saved offset says where to start. It stays one reply behind, as the bot needs that reply as
history. A record that is sent twice does no harm, so hooks may run at the same time.
"""

import io
import json
import os
import stat
from collections.abc import Iterator
from typing import Any

from calldebug._input import decode_text

Fields = dict[str, Any]

_MOST_BYTES = 16 * 1024 * 1024
_MOST_LINES = 2000
_TAIL_BYTES = 1024 * 1024  # where to look for a run's start, if no mark gives it
_CLAUDE_TYPES = ("user", "assistant", "cost-state", "queue-operation", "api-request-shape")
_CLAUDE_FIELDS = (
    "type", "timestamp", "message", "isApiErrorMessage", "error", "toolDenialKind", "totalCostUSD",
    "shape", "operation", "content",
)  # fmt: skip
_CODEX_TYPES = ("session_meta", "turn_context", "response_item", "token_usage_record", "event_msg")
_CODEX_EVENTS = ("task_started", "task_complete", "turn_aborted", "item_completed")
_CODEX_BULK = ("encrypted_content", "internal_chat_message_metadata_passthrough")
_PREAMBLES = ("api-request-shape", "session_meta")  # these hold the system prompt


def text(fields: object, name: str) -> str:
    value = fields.get(name) if isinstance(fields, dict) else None
    return value if isinstance(value, str) else ""


def first_mark(path: str, turn_id: str, earlier: Fields) -> Fields:
    """A mark at the first line that names the turn, or at the end if none does yet."""
    mark = {"path": path, "offset": 0, "preamble": 0}
    is_same_file = earlier.get("path") == path
    try:
        with _open(path) as file:
            start = max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES)
            file.seek(start)
            tail = file.read(_TAIL_BYTES)
    except (OSError, ValueError):
        return mark
    found = tail.find(json.dumps(turn_id).encode()) if turn_id else -1
    begins = tail.rfind(b"\n", 0, len(tail) if found < 0 else found) + 1
    if (shape := tail.rfind(b'{"type":"api-request-shape"', 0, begins)) >= 0:
        mark["preamble"] = start + shape
    elif is_same_file:
        mark["preamble"] = earlier.get("preamble", 0)
    return mark | {"offset": start + begins}


def read_new(
    mark: Fields, *, until: int | None = None, with_content: bool
) -> tuple[Fields, Fields]:
    """The excerpt for the bot, and the mark for next time."""
    start, mark = mark["offset"], dict(mark)
    try:
        with _open(mark["path"]) as file:
            size = file.seek(0, os.SEEK_END)
            start = min(start, size)  # it has been rewritten
            lines, first = _lines(file, start, size if until is None else until)
            is_continued = first == start and mark.get("continued", False)
            if not is_continued and mark["preamble"] < first and with_content:
                file.seek(mark["preamble"])
                preamble = _kept(file.readline(_TAIL_BYTES), with_content)
            else:
                preamble = {}
    except (OSError, ValueError):
        return {"records": []}, mark
    records = [preamble] if preamble.get("type") in _PREAMBLES else []
    replies: dict[object, int] = {}
    offset, usages = first, 0
    for line in lines:
        if record := _kept(line, with_content):
            records.append(record)
            if (reply := _reply_of(record, usages)) is not None:
                replies.setdefault(reply, offset)
            if record["type"] == "token_usage_record":
                usages += 1
            if record["type"] in _PREAMBLES:
                mark["preamble"] = offset
            if _is_unattended(record.get("payload", {})):
                mark["unattended"] = True
        offset += len(line) + 1
    mark |= {"offset": first, "continued": is_continued, "size": size}
    if len(replies) > 1:
        mark |= {"offset": list(replies.values())[-2], "continued": True}
    return {"records": records, "continued": is_continued, "skipped": first - start}, mark


def has_grown(mark: Fields) -> bool:
    try:
        return os.stat(mark["path"]).st_size != mark.get("size")  # noqa: PTH116
    except (OSError, ValueError):
        return False


def subagent_details(path: str) -> Fields:
    """Claude Code keeps them beside the subagent's transcript."""
    try:
        with _open(f"{path.removesuffix('.jsonl')}.meta.json") as file:
            return _parsed(file.read(_TAIL_BYTES))
    except (OSError, ValueError):
        return {}


def _open(path: str) -> io.BufferedReader:
    if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
        raise OSError  # a pipe would never answer
    return open(path, "rb")  # noqa: PTH123


def _lines(file: io.BufferedReader, start: int, end: int) -> tuple[list[bytes], int]:
    """The last lines, up to a limit, and where they begin. A half-written line is left."""
    first = max(start, end - _MOST_BYTES)
    file.seek(first)
    *lines, _ = file.read(max(0, end - first)).rsplit(b"\n", _MOST_LINES + 1)
    if len(lines) > _MOST_LINES or (lines and first > start):
        first += len(lines.pop(0)) + 1
    return lines, first


def _parsed(line: bytes) -> Fields:
    try:
        record = json.loads(decode_text(line, errors="replace"), object_hook=_without_image)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _without_image(block: Fields) -> Fields:
    is_image = block.get("type") in ("image", "input_image", "document")
    has_data = is_image and ("image_url" in block or isinstance(block.get("source"), dict))
    return {"type": block["type"]} if has_data else block


def _kept(line: bytes, with_content: bool) -> Fields:
    record = _parsed(line)
    if with_content and text(record.get("attachment"), "type") == "queued_command":
        record |= {"type": "user", "message": {"content": record["attachment"].get("prompt")}}
    if record.get("type") in _CLAUDE_TYPES:
        return _kept_of_claude(record, with_content)
    if record.get("type") in _CODEX_TYPES and isinstance(record.get("payload"), dict):
        return _kept_of_codex(record, with_content)
    return {}


def _kept_of_claude(record: Fields, with_content: bool) -> Fields:
    record = {name: record[name] for name in _CLAUDE_FIELDS if name in record}
    if isinstance(shape := record.pop("shape", None), dict):
        tools = [{"name": text(tool, "name")} for tool in _items(shape, "tools")]
        record["shape"] = {"system": shape.get("system") if with_content else [], "tools": tools}
    message = record.get("message")
    if isinstance(message, dict) and not with_content and not record.get("isApiErrorMessage"):
        blocks = _items(message, "content")
        message["content"] = [block for block in blocks if text(block, "type").startswith("tool_")]
    if "content" in record:  # of a prompt that is queued
        record["content"] = text(record, "content")[:19]
    return record


def _kept_of_codex(record: Fields, with_content: bool) -> Fields:
    payload = {name: value for name, value in record["payload"].items() if name not in _CODEX_BULK}
    kind, item = payload.get("type"), payload.get("item")
    if record["type"] == "event_msg" and kind not in _CODEX_EVENTS:
        return {}
    if isinstance(item, dict):
        if "status" not in item:
            return {}  # a message, which has a record of its own
        item.pop("changes", None)  # whole files
    if not with_content and (kind in ("message", "reasoning") or record["type"] in _PREAMBLES):
        return {}
    return {"type": record["type"], "timestamp": record.get("timestamp"), "payload": payload}


def _reply_of(record: Fields, usages: int) -> object:
    """Which reply the record is part of. Codex's have no id until their usage ends them."""
    message, payload = record.get("message"), record.get("payload")
    if record["type"] == "assistant":
        is_made_up = record.get("isApiErrorMessage") or text(message, "model") == "<synthetic>"
        return None if is_made_up else text(message, "id")
    is_said = text(payload, "role") == "assistant"
    is_said |= text(payload, "type").endswith(("reasoning", "_call"))
    return usages if is_said or record["type"] == "token_usage_record" else None


def _is_unattended(payload: Fields) -> bool:
    """Whether Codex settles a request for permission with nobody asked."""
    is_exec = text(payload.get("turn_attribution"), "turn_trigger") == "exec"
    return is_exec or text(payload, "approvals_reviewer") not in ("", "user")


def _items(fields: Fields, name: str) -> Iterator[object]:
    return iter(fields[name] if isinstance(fields.get(name), list) else ())
