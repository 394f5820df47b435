"""Collect part of a transcript's messages, and turn its replies into model calls."""

from dataclasses import dataclass, field
from typing import Final

from handlers.translators.hooks.event_builder import EventBuilder, ToolCall
from handlers.translators.hooks.fields import Wire

_OWN_RESULT: Final = "[left out: read from calldebug]"


@dataclass(slots=True)
class Reply:
    new_messages: list[Wire]  # the messages since the reply before
    asked_at: float | None
    ended_at: float | None = None
    id: str | None = None
    model: str | None = None
    usage: Wire = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    is_complete: bool = False

    @property
    def message(self) -> Wire:
        message: Wire = {"role": "assistant", "content": "\n\n".join(filter(None, self.texts))}
        if reasoning := "\n\n".join(filter(None, self.thoughts)):
            message["reasoning"] = reasoning
        if self.calls:
            message["tool_calls"] = [
                {"id": call.id, "name": call.label, "arguments": call.arguments}
                for call in self.calls
            ]
        return message


class Conversation:
    def __init__(self, *, is_continued: bool) -> None:
        """If it is continued, its first reply was reported before, and is here as history."""
        self._is_continued = is_continued
        self._pending: list[Wire] = []
        self._pending_at: float | None = None
        self.system_prompt = ""
        self.tools: list[str] = []
        self.replies: list[Reply] = []
        self.calls: dict[str | None, ToolCall] = {}
        self.answered: set[str | None] = set()

    def add_message(self, role: str, content: str, time: float | None) -> None:
        self._pending.append({"role": role, "content": content})
        self._pending_at = time

    def add_result(self, call_id: str | None, result: str, time: float | None) -> None:
        is_own = call_id in self.calls and self.calls[call_id].is_own
        self.add_message("tool", _OWN_RESULT if is_own else result, time)
        self._pending[-1]["tool_call_id"] = call_id
        self.answered.add(call_id)

    def begin_reply(self) -> Reply:
        if self.replies:
            self.replies[-1].is_complete = True
        self.replies.append(Reply(self._pending, self._pending_at))
        self._pending, self._pending_at = [], None
        return self.replies[-1]

    def add_call(self, call: ToolCall) -> None:
        self.replies[-1].calls.append(call)
        self.calls[call.id] = call

    @property
    def open_calls(self) -> list[ToolCall]:
        return [call for call in self.calls.values() if call.id not in self.answered]

    def model_calls(self, builder: EventBuilder, *, with_content: bool) -> list[Wire]:
        events = []
        for earlier, reply in zip([None, *self.replies], self.replies, strict=False):
            if not (reply.is_complete and reply.id) or (earlier is None and self._is_continued):
                continue
            usage = {name: count for name, count in reply.usage.items() if count}
            fields: Wire = {"call_id": reply.id, "model": reply.model, "usage": usage}
            if reply.asked_at and reply.ended_at:
                fields["duration_ms"] = max(0, round((reply.ended_at - reply.asked_at) * 1000))
            if self.tools and earlier is None:
                fields["extra"] = {"tools": self.tools}
            if with_content:
                fields |= {**self._input(earlier, reply), "output": reply.message}
            events += builder.at(reply.ended_at).event("model_call", reply.id, "reply", **fields)
        return events

    def _input(self, earlier: Reply | None, reply: Reply) -> Wire:
        if earlier is not None:
            return {
                "continues": {"call_id": earlier.id},
                "input": [earlier.message, *reply.new_messages],
            }
        system = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        return {"input": [*system, *reply.new_messages]}
