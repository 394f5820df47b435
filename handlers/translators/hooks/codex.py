"""Translate Codex's hooks, and its transcript, which says whether a call failed."""

import re
from dataclasses import replace
from typing import Final

from domain.json_values import json_or_same
from handlers.translators.hooks.conversation import Reply
from handlers.translators.hooks.event_builder import EventBuilder, ToolCall, denied, exited, failed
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

_LAUNCH_TOOL: Final = "spawn_agent"
_USAGE: Final = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cached_input_tokens": "cached_input_tokens",
    "cache_write_tokens": "cache_write_input_tokens",
    "reasoning_tokens": "reasoning_output_tokens",
}
# A result has no flag for a failure. These are Codex's own words, which come before a tool's.
_HEAD: Final = 300
_PROCESS: Final = re.compile(
    r"(?:\w[\w ]*: .*\n)*?(?:Process running with|(?:Process exited with code|Exit code:) (-?\d+))"
)
_ABORTED: Final = re.compile(r"(?:Wall time: .*\n)?aborted by user")
_FAILURE: Final = re.compile(r"unsupported |failed to |unable to |invalid |(?:\w+ ){1,3}failed\b")
_DENIAL: Final = re.compile(r"\bRejected\(|\brejected by |^patch rejected|^approval policy is ")


def translate(payload: Wire) -> list[Wire]:
    hook = Hook("Codex", _from_notify(payload) or payload)
    events: list[Wire] = []
    own = _Transcript(Excerpt(hook.builder, {}, hook))
    for excerpt in hook.excerpts:
        transcript = _Transcript(excerpt)
        events += transcript.events()
        own = transcript if excerpt.is_current_agent else own
    # These are duplicates if the transcript has caught up.
    for held in mappings(hook.client_context.get("held")):
        events += _hook_events(Hook("Codex", held), own)
    return events + _hook_events(hook, own)


def _from_notify(payload: Wire) -> Wire | None:
    """Convert the payload of the older `notify` command to a Stop hook."""
    if payload.get("type") != "agent-turn-complete":
        return None
    return {
        "hook_event_name": "Stop",
        "session_id": payload.get("thread-id"),
        "turn_id": payload.get("turn-id"),
        "last_assistant_message": payload.get("last-assistant-message"),
    }


class _Transcript:
    def __init__(self, excerpt: Excerpt) -> None:
        self._excerpt = excerpt
        self._conversation = excerpt.conversation()
        self._ends: list[Wire] = []
        self._last_end: list[Wire] = []
        self.items: dict[str | None, Wire] = {}
        for record in excerpt.records:
            builder = excerpt.builder.at(record.get("timestamp"))
            payload, time = mapping(record.get("payload")), timestamp(record.get("timestamp"))
            match record.get("type"):
                case "session_meta":
                    instructions = mapping(payload.get("base_instructions")).get("text")
                    self._conversation.system_prompt = text(instructions) or ""
                case "response_item":
                    self._read_item(payload, builder, time)
                case "token_usage_record":
                    self._read_usage(payload, time)
                case "event_msg":
                    self._read_event(payload, builder)

    def events(self) -> list[Wire]:
        excerpt = self._excerpt
        events = excerpt.model_calls(self._conversation) + self._ends
        if excerpt.builder.subagent:
            events += self._last_end  # one that fails has no hook
        return events + excerpt.ending(self._conversation, self._last_end)

    def _read_item(self, item: Wire, builder: EventBuilder, time: float | None) -> None:
        kind, role = text(item.get("type")) or "", text(item.get("role"))
        if kind.endswith("_output"):
            call_id, result = text(item.get("call_id")), content_text(item.get("output"))
            self._conversation.add_result(call_id, result, time)
            if call := self._conversation.calls.get(call_id):
                item = self.items.get(call_id, {})
                self._ends += _result_events(builder, _with_hook_names(call), result, item)
        elif role and role != "assistant":
            self._conversation.add_message(role, content_text(item.get("content")), time)
        elif role:
            self._reply().texts.append(content_text(item.get("content")))
        elif kind == "reasoning":
            self._reply().thoughts += [
                content_text(item.get("summary")),
                content_text(item.get("content")),
            ]
        elif kind.endswith("_call"):
            self._reply()
            if item.get("call_id"):
                self._conversation.add_call(_call(item, kind))

    def _read_usage(self, record: Wire, time: float | None) -> None:
        reply, usage = self._reply(), mapping(record.get("usage"))
        reply.id, reply.model = text(record.get("response_id")), text(record.get("model"))
        reply.usage = {ours: amount(usage.get(theirs)) for ours, theirs in _USAGE.items()}
        reply.ended_at, reply.is_complete = time, True

    def _reply(self) -> Reply:
        replies = self._conversation.replies
        if not replies or replies[-1].is_complete:
            return self._conversation.begin_reply()
        return replies[-1]

    def _read_event(self, event: Wire, builder: EventBuilder) -> None:
        match event.get("type"):
            case "item_completed":
                item = mapping(event.get("item"))
                self.items[text(item.get("id"))] = item
                # A command that the user typed is no call.
                if item.get("exit_code") is not None and item.get("source") != "user_shell":
                    self._read_exit(item, builder, text(event.get("turn_id")))
            case "task_started":
                self._last_end = []
            case "task_complete" if error := mapping(event.get("error")):
                self._last_end = builder.stopped("error", _api_error(error))
            case "task_complete":
                self._last_end = builder.answered(event.get("last_agent_message"))
            case "turn_aborted":
                self._last_end = builder.stopped("cancelled", text(event.get("reason")))

    def _read_exit(self, item: Wire, builder: EventBuilder, turn: str | None) -> None:
        """End a command, which may outlive the reply that asked for it, and the run too."""
        call_id, code = text(item.get("id")), item["exit_code"]
        call = _with_hook_names(self._conversation.calls.get(call_id) or ToolCall(call_id, "Bash"))
        output = content_text(item.get("aggregated_output"))
        was_killed = code == -1
        outcome = {"status": "cancelled", "output": output} if was_killed else exited(code, output)
        if turn and not builder.subagent:
            builder = replace(builder, turn=turn)
        self._ends += builder.call_ended(call, **outcome)


def _call(item: Wire, kind: str) -> ToolCall:
    name = text(item.get("name")) or kind.removesuffix("_call")
    arguments = json_or_same(item.get("arguments", item.get("input")))
    call_id, namespace = text(item.get("call_id")), text(item.get("namespace")) or ""
    if namespace.startswith("mcp__"):
        return ToolCall(
            call_id, name, arguments, namespace.removeprefix("mcp__").removesuffix("__")
        )
    call = ToolCall.named(call_id, name, arguments, None)
    return replace(call, subagent="subagent") if name == _LAUNCH_TOOL else call


def _with_hook_names(call: ToolCall) -> ToolCall:
    """Rename a call as the hooks do, so that its end from the transcript matches its start."""
    if call.name == "exec_command":
        return ToolCall(call.id, "Bash", {"command": mapping(call.arguments).get("cmd")})
    if call.name == "apply_patch":
        return replace(call, arguments={"command": call.arguments})
    return call


def _result_events(builder: EventBuilder, call: ToolCall, result: str, item: Wire) -> list[Wire]:
    """Return the events for a result that was given to the model."""
    if call.subagent and (name := _launched(result)):
        return builder.call_started(replace(call, subagent=name))
    head, body, status = result[:_HEAD], result.partition("\nOutput:\n")[2], item.get("status")
    process = _PROCESS.match(head)
    outcome: Wire = {"output": result}
    if process and call.name == "write_stdin":
        outcome["status"] = "ok"  # the command reports its own end
    elif process and process[1] is None:
        return []
    elif process:
        outcome = exited(int(process[1]), body)
    elif _ABORTED.match(head):
        outcome = {"status": "cancelled"}
    elif status == "declined" or (status != "completed" and _DENIAL.search(head)):
        outcome = denied(result)
    elif status == "failed" or call.subagent or (status is None and _FAILURE.match(head)):
        outcome = failed(body or result)
    return builder.call_ended(call, **outcome)


def _launched(result: object) -> str | None:
    """Return the name of the subagent that has started."""
    fields = mapping(json_or_same(result))
    names = (text(fields.get(key)) for key in ("nickname", "task_name", "agent_id"))
    return next(filter(None, names), None)


def _api_error(error: Wire) -> object:
    response = mapping(json_or_same(error.get("message")))  # as the provider sent it
    body = mapping(response.get("error"))
    cause = text(body.get("type")) or text(error.get("codex_error_info"))
    message = body.get("message") or error.get("message")
    return {"type": cause, "message": message} if cause and cause != "other" else message


def _hook_events(hook: Hook, transcript: _Transcript) -> list[Wire]:
    builder, call = hook.builder, hook.call
    if call and call.name == _LAUNCH_TOOL and hook.links_subagents:
        name = _launched(hook.fields.get("tool_response"))
        return builder.call_started(replace(call, subagent=name)) if name else []
    match hook.event:
        case "PreToolUse" if call:
            return builder.call_started(call)
        case "PostToolUse" if call and not hook.client_context.get("is_held"):
            has_failed = transcript.items.get(call.id, {}).get("status") == "failed"
            status = "error" if has_failed else None
            return builder.call_ended(call, output=hook.fields.get("tool_response"), status=status)
        case "PermissionRequest" if not hook.client_context.get("unattended"):
            question = {"tool": hook.text("tool_name"), "input": hook.fields.get("tool_input")}
            return builder.waiting("permission", question)
        case "SubagentStart" if builder.subagent and not hook.links_subagents:
            launch = ToolCall(hook.text("agent_id"), builder.name, subagent=builder.name)
            return replace(builder, subagent={}).call_started(launch)
        case "UserPromptSubmit" if builder.subagent and not hook.links_subagents:
            return builder.prompt_added(hook.fields.get("prompt"))
    return hook.shared_events()
