"""Translate Claude Code's hooks, and its transcript, which has model calls and some failures."""

import re
from dataclasses import replace
from typing import Final

from handlers.translators.hooks.conversation import Conversation
from handlers.translators.hooks.event_builder import EventBuilder, ToolCall, denied, failed
from handlers.translators.hooks.fields import (
    Wire,
    amount,
    content_text,
    mapping,
    mappings,
    text,
    timestamp,
)
from handlers.translators.hooks.hook import Excerpt, Hook

_LAUNCH_TOOLS: Final = ("Agent", "Task")  # Task is the older name
_WHOLE_FILES: Final = ("originalFile", "originalFileContents", "original_file", "updated_file")
_NEVER_RAN: Final = re.compile(r"<tool_use_error>(.*)</tool_use_error>", re.DOTALL)
_DENIAL: Final = re.compile(r"Claude requested permissions? to |Permission to use \S+ .*denied")
_NEEDS: Final = {
    "permission": "permission",
    "_dialog": "question",
    "needs_input": "question",
    "review": "review",
}


def translate(payload: Wire) -> list[Wire]:
    hook = Hook("Claude Code", payload)
    events: list[Wire] = []
    own = _Transcript(Excerpt(hook.builder, {}, hook))
    for excerpt in hook.excerpts:
        transcript = _Transcript(excerpt)
        events += transcript.events()
        own = transcript if excerpt.is_current_agent else own
    return events + _hook_events(hook, own)


class _Transcript:
    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        self._speaker = excerpt.builder
        self._failures: list[Wire] = []
        self._cost: Wire = {}
        is_interrupted = excerpt.is_current_agent and excerpt.hook.event == "Interrupt"
        self._interruption = excerpt.hook.text("reason") if is_interrupted else None
        self.conversation = excerpt.conversation()
        self.early_end: list[Wire] = []
        for record in excerpt.records:
            self._read(record, self._speaker.at(record.get("timestamp")))

    def events(self) -> list[Wire]:
        excerpt, replies = self._excerpt, self.conversation.replies
        has_stopped = excerpt.is_current_agent and excerpt.hook.event in ("Stop", "SubagentStop")
        if replies and (has_stopped or excerpt.is_cut_off):
            replies[-1].is_complete = True
        events = excerpt.model_calls(self.conversation) + self._failures
        if self._interruption == "permission_denied" and (
            call := _call_awaiting_permission(self.conversation)
        ):
            events += self._speaker.call_ended(call, **denied("The user refused it."))
        events += excerpt.ending(self.conversation, self.early_end)
        if excerpt.hook.event == "SessionEnd" and (cost := amount(self._cost.get("totalCostUSD"))):
            # Not as usage: it covers every run of the session, and their replies are priced.
            # It has the time of the last reply, or the run would seem to have gone on till now.
            builder = self._speaker.at(replies[-1].ended_at if replies else None)
            output = {"cost_usd": round(cost, 6)}
            events += builder.event("note", "cost", "session", name="session total", output=output)
        return events

    def _read(self, record: Wire, builder: EventBuilder) -> None:
        message = mapping(record.get("message"))
        match record.get("type"):
            case "assistant" if record.get("isApiErrorMessage"):
                error = _api_error(record.get("error"), content_text(message.get("content")))
                self.early_end = builder.stopped("error", error)
            case "assistant" if message.get("model") != "<synthetic>":
                self.early_end = []
                self._read_reply(message, timestamp(record.get("timestamp")))
            case "user":
                self._read_user_record(record, message.get("content"), builder)
            case "api-request-shape":
                shape = mapping(record.get("shape"))
                self.conversation.system_prompt = content_text(shape.get("system"))
                names = (text(tool.get("name")) for tool in mappings(shape.get("tools")))
                self.conversation.tools = list(filter(None, names))
            case "cost-state":
                self._cost = record

    def _read_reply(self, message: Wire, time: float | None) -> None:
        """Add a block to its reply. Only a reply's last record is sure to have the usage."""
        replies = self.conversation.replies
        if not replies or replies[-1].id != text(message.get("id")):
            self.conversation.begin_reply()
        reply = replies[-1]
        reply.id, reply.model = text(message.get("id")), text(message.get("model"))
        reply.usage, reply.ended_at = _usage(mapping(message.get("usage"))), time
        for block in mappings(message.get("content")):
            reply.texts.append(text(block.get("text")) or "")
            reply.thoughts.append(text(block.get("thinking")) or "")
            if block.get("type") == "tool_use" and (name := text(block.get("name"))):
                call = ToolCall.named(block.get("id"), name, block.get("input"), None)
                self.conversation.add_call(_as_launch(call))
        reason = message.get("stop_reason")
        reply.is_complete = bool(reply.calls if reason == "tool_use" else reason)

    def _read_user_record(self, record: Wire, content: object, builder: EventBuilder) -> None:
        time = timestamp(record.get("timestamp"))
        results = [block for block in mappings(content) if block.get("type") == "tool_result"]
        for block in results:
            call_id, result = text(block.get("tool_use_id")), content_text(block.get("content"))
            self.conversation.add_result(call_id, result, time)
            # A call that works always has a hook, which knows more.
            if block.get("is_error") and (call := self.conversation.calls.get(call_id)):
                outcome = denied(result) if record.get("toolDenialKind") else _failure(result)
                if record.get("toolDenialKind") and self._interruption == "stop":
                    outcome = {"status": "cancelled"}  # Esc is written down as a refusal
                self._failures += builder.call_ended(call, **outcome)
        if not results:
            self.conversation.add_message("user", said := content_text(content), time)
            if said.startswith("[Request interrupted by user"):
                self.early_end = builder.stopped("cancelled", None)


def _hook_events(hook: Hook, transcript: _Transcript) -> list[Wire]:
    builder, fields = hook.builder, hook.fields
    match hook.event:
        case "PreToolUse" | "PostToolUse" | "PostToolUseFailure" if call := hook.call:
            return _tool_events(hook, _as_launch(call))
        case "PostToolBatch":
            return _never_ran(hook)
        case "UserPromptSubmit" if hook.client_context.get("joined"):
            return _background_task_ended(hook)
        case "SubagentStop" if transcript.early_end:
            return transcript.early_end
        case "StopFailure":
            details = fields.get("error_details") or fields.get("last_assistant_message")
            return builder.stopped("error", _api_error(fields.get("error"), details))
        case "Notification":
            return _notification(hook, transcript.conversation)
        case "PermissionRequest":
            question = {"tool": hook.text("tool_name"), "input": fields.get("tool_input")}
            return builder.waiting("permission", question)
    return hook.shared_events()


def _as_launch(call: ToolCall) -> ToolCall:
    if call.server or call.name not in _LAUNCH_TOOLS:
        return call
    arguments = mapping(call.arguments)
    name = text(arguments.get("description")) or text(arguments.get("subagent_type"))
    return replace(call, subagent=name or "general-purpose")


def _tool_events(hook: Hook, call: ToolCall) -> list[Wire]:
    builder, response = hook.builder, hook.fields.get("tool_response")
    agent_id = text(mapping(response).get("agentId")) if call.subagent else None
    if call.subagent and not hook.links_subagents:
        # The subagent's id, which is all that its own hooks carry, has to stand for its call.
        if hook.event == "PreToolUse":
            return []
        call = replace(call, id=agent_id or call.id)
    if hook.event == "PreToolUse":
        return builder.call_started(call)
    if hook.event == "PostToolUseFailure":
        status = "cancelled" if hook.fields.get("is_interrupt") is True else "error"
        return builder.call_ended(
            call, status=status, error=hook.fields.get("error"), **hook.duration
        )
    if agent_id is None:
        status_stated = {} if call.server else {"status": "ok"}  # an MCP result may say otherwise
        return builder.call_ended(call, output=_result(response), **status_stated, **hook.duration)
    if mapping(response).get("status") != "completed":
        return builder.call_started(call)  # it goes on in the background
    answer = content_text(mapping(response).get("content"))
    return builder.call_started(call) + (
        [] if hook.client_context.get("done") else builder.subagent_answered(call, answer)
    )


def _result(response: object) -> object:
    """Reduce an edit's result to its diff, as it comes with the whole file."""
    if not isinstance(response, dict):
        return response
    lines = []
    for hunk in mappings(response.get("structuredPatch")):
        old, new = (f"{hunk.get(f'{s}Start')},{hunk.get(f'{s}Lines')}" for s in ("old", "new"))
        changes = hunk.get("lines")
        lines += [f"@@ -{old} +{new} @@", *map(str, changes if isinstance(changes, list) else [])]
    return "\n".join(lines) or {k: v for k, v in response.items() if k not in _WHOLE_FILES}


def _never_ran(hook: Hook) -> list[Wire]:
    """End the calls that were denied or invalid, which get no hook of their own."""
    events = []
    for fields in mappings(hook.fields.get("tool_calls")):
        result, call = content_text(fields.get("tool_response")), Hook("", fields).call
        if call and call.id and (_NEVER_RAN.match(result) or _DENIAL.match(result, 0, 500)):
            events += hook.builder.call_ended(_as_launch(call), **_failure(result))
    return events


def _failure(result: str) -> Wire:
    if _DENIAL.match(result, 0, 500):
        return denied(result)
    if result.startswith("Exit code 137") and "\nThis command was cut off" in result:
        return {"status": "cancelled", "error": result}  # by Claude Code's own exit
    return failed(found[1] if (found := _NEVER_RAN.match(result)) else result)


def _background_task_ended(hook: Hook) -> list[Wire]:
    """Read a background task's end from a prompt. A subagent that died has no other hook."""
    subagent, prompt = mapping(hook.client_context.get("task")), (hook.text("prompt") or "")[:4000]
    found = re.search(r"<status>(failed|killed|stopped)</status>\s*(?:<summary>([^<]*))?", prompt)
    if not (found and subagent):
        return []
    status = "error" if found[1] == "failed" else "cancelled"
    return replace(hook.builder, subagent=subagent).stopped(status, found[2])


def _notification(hook: Hook, conversation: Conversation) -> list[Wire]:
    kind, question = hook.text("notification_type"), hook.fields.get("message")
    need = next((need for word, need in _NEEDS.items() if word in (kind or "")), None)
    if kind and not need:
        return []
    if call := _call_awaiting_permission(conversation):  # its own words don't say for what
        question = {"tool": call.label, "input": call.arguments, "message": question}
    return hook.builder.waiting(need, question)


def _call_awaiting_permission(conversation: Conversation) -> ToolCall | None:
    """Return the first open call, since calls are permitted in order."""
    return next((call for call in conversation.open_calls if not call.subagent), None)


def _api_error(cause: object, details: object) -> object:
    return {"type": cause, "message": details} if cause and details else cause or details


def _usage(usage: Wire) -> Wire:
    read, written = (amount(usage.get(f"cache_{way}_input_tokens")) for way in ("read", "creation"))
    lifetimes, searches = (mapping(usage.get(key)) for key in ("cache_creation", "server_tool_use"))
    return {
        "input_tokens": amount(usage.get("input_tokens")) + read + written,
        "output_tokens": amount(usage.get("output_tokens")),
        "cached_input_tokens": read,
        "cache_write_tokens": written,
        # Only what changes the price.
        "cache_creation": lifetimes if lifetimes.get("ephemeral_1h_input_tokens") else None,
        "server_tool_use": searches if searches.get("web_search_requests") else None,
        "speed": "fast" if usage.get("speed") == "fast" else None,
        "reasoning_tokens": amount(
            mapping(usage.get("output_tokens_details")).get("thinking_tokens")
        ),
    }
