"""Translate the `reports` that our OpenCode plugin sends."""

import re
from typing import Final

from handlers.translators.hooks.conversation import Conversation
from handlers.translators.hooks.event_builder import EventBuilder, ToolCall, denied, exited, failed
from handlers.translators.hooks.fields import Wire, amount, mapping, mappings, text, timestamp

_DENIALS: Final = ("The user rejected permission", "The user has specified a rule")
_TASK_RESULT: Final = re.compile(r"<task_result>\n(.*)\n</task_result>", re.DOTALL)


def translate(payload: Wire) -> list[Wire]:
    # An MCP tool is named `server_tool`, so only the servers' names tell it from another.
    servers = sorted(mapping(payload.get("servers")), key=len, reverse=True)
    events = []
    for report in mappings(payload.get("reports")):
        session, turn = text(report.get("session")), text(report.get("turn"))
        time, subagent = timestamp(report.get("time")), mapping(report.get("subagent"))
        events += _events(EventBuilder("OpenCode", session, turn, time, subagent), report, servers)
    return events


def _events(builder: EventBuilder, report: Wire, servers: list[str]) -> list[Wire]:
    match report.get("type"):
        case "prompt":
            model, folder = text(report.get("model")), text(report.get("folder"))
            return builder.run_started(report.get("text"), model, folder)
        case "tool":
            return _tool(builder, report, _call(mapping(report.get("part")), servers))
        case "step":
            return _model_call(builder, report, servers)
        case "waiting":
            return builder.waiting(text(report.get("need")), report.get("question"))
        case "end" if report.get("error"):
            return builder.stopped(**_error(mapping(report["error"])))
        case "end" if report.get("finished"):
            return builder.answered(text(report.get("answer")))
        case "end":
            return builder.stopped("cancelled", "It stopped before it had an answer.")
    return []


def _call(part: Wire, servers: list[str]) -> ToolCall:
    call_id, name = text(part.get("callID")), text(part.get("tool")) or "tool"
    arguments = mapping(part.get("state")).get("input")
    if name == "invalid":
        name, arguments = text(mapping(arguments).get("tool")) or name, None
    if name == "task":
        subagent = text(mapping(arguments).get("description")) or "subagent"
        return ToolCall(call_id, name, arguments, subagent=subagent)
    server = next((server for server in servers if name.startswith(f"{server}_")), None)
    return ToolCall(call_id, name.removeprefix(f"{server}_") if server else name, arguments, server)


def _tool(builder: EventBuilder, report: Wire, call: ToolCall) -> list[Wire]:
    part = mapping(report.get("part"))
    state = mapping(part.get("state"))
    if state.get("status") == "running":
        return builder.call_started(call)
    details, output = mapping(state.get("metadata")), text(state.get("output")) or ""
    outcome: Wire = {"output": text(details.get("diff")) or output}
    if part.get("tool") == "invalid":
        outcome = failed(mapping(state.get("input")).get("error") or output)
    elif details.get("interrupted") or "User aborted the command" in output[-100:]:
        outcome = {"status": "cancelled"}
    elif state.get("status") == "error":
        error = text(state.get("error")) or ""
        outcome = denied(error) if error.startswith(_DENIALS) else failed(error)
    elif report.get("error"):  # the subagent's
        outcome = _error(mapping(report["error"]))
    elif "exit" in details:
        is_killed = details["exit"] is None  # by its timeout, which the output names
        outcome = failed(output) if is_killed else exited(details["exit"], output)
    elif not call.server:
        found = _TASK_RESULT.match(output, output.find("<task_result>")) if call.subagent else None
        outcome = {"status": "ok", "output": found[1] if found else outcome["output"]}
    return builder.call_ended(call, **outcome)


def _model_call(builder: EventBuilder, report: Wire, servers: list[str]) -> list[Wire]:
    """Read OpenCode's step: a reply and its tools' results. The one before is its history."""
    earlier, step = mapping(report.get("earlier")), mapping(report.get("step"))
    conversation = Conversation(is_continued=bool(earlier))
    conversation.system_prompt = text(report.get("system")) or ""
    for one in filter(None, (earlier, step)):
        for prompt in mappings(one.get("prompts")):
            conversation.add_message("user", text(prompt.get("text")) or "", None)
        _read_model_call(conversation, one, servers)
    return conversation.model_calls(builder, with_content=report.get("content") is not False)


def _read_model_call(conversation: Conversation, step: Wire, servers: list[str]) -> None:
    reply = conversation.begin_reply()
    reply.id, reply.model, reply.is_complete = text(step.get("id")), text(step.get("model")), True
    reply.asked_at, reply.ended_at = timestamp(step.get("asked")), timestamp(step.get("replied"))
    reply.usage = _usage(mapping(step.get("tokens")), step.get("cost"))
    for part in mappings(step.get("parts")):
        if part.get("type") == "tool":
            conversation.add_call(call := _call(part, servers))
            state = mapping(part.get("state"))
            result = text(state.get("error")) or text(state.get("output")) or ""
            conversation.add_result(call.id, result, None)
        else:
            said = reply.thoughts if part.get("type") == "reasoning" else reply.texts
            said.append(text(part.get("text")) or "")


def _usage(tokens: Wire, cost: object) -> Wire:
    read, written = (amount(mapping(tokens.get("cache")).get(way)) for way in ("read", "write"))
    reasoning = amount(tokens.get("reasoning"))
    return {
        "input_tokens": amount(tokens.get("input")) + read + written,
        "output_tokens": amount(tokens.get("output")) + reasoning,
        "cached_input_tokens": read,
        "cache_write_tokens": written,
        "reasoning_tokens": reasoning,
        "cost_usd": amount(cost),  # zero, and so left out, where OpenCode knows no price
    }


def _error(error: Wire) -> Wire:
    if error.get("name") == "MessageAbortedError":
        return {"status": "cancelled", "error": None}
    details = mapping(error.get("data"))  # with the response's headers, which stay out
    status = amount(details.get("statusCode"))
    message = f"HTTP {status}: {details.get('message')}" if status else details.get("message")
    return failed({"type": error.get("name"), "message": message})
