"""Turn the hook payloads of Claude Code and Codex into events.

The two tools share their field names, so one translator serves both. It keeps no state. What a
payload doesn't say, `calldebug hook` remembers on the agent's machine and adds under the key
`calldebug`; without that key, each payload is read on its own.

A subagent's call has the subagent's id, as that is all that its tools and its answer carry.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

from calldebug._event import EventError, parse_event

Wire = dict[str, Any]

_AGENT_NAMES: Final = {"claude-code": "Claude Code", "codex": "Codex"}
HOOK_TOOLS: Final[tuple[str, ...]] = tuple(_AGENT_NAMES)

_LAUNCH_TOOLS: Final = ("Agent", "Task")  # Task is the older name
# Any other notification, a new kind too, is taken to need a person.
_NEEDS_NOBODY: Final = (
    "auth_success", "agent_completed", "elicitation_complete", "elicitation_response",
    "idle_prompt",  # it follows a finished turn, whose digest has rung already
)  # fmt: skip
_NEEDS: Final = {"permission_prompt": "permission", "elicitation_dialog": "question"}


@dataclass(frozen=True, slots=True)
class _Hook:
    tool: str
    fields: dict[str, Any]

    def text(self, name: str) -> str | None:
        return _text(self.fields.get(name))

    @property
    def remembered(self) -> dict[str, Any]:
        return _object(self.fields.get("calldebug"))

    @property
    def turn(self) -> str | None:
        return _text(self.remembered.get("turn")) or self.text("prompt_id") or self.text("turn_id")

    @property
    def run_id(self) -> str | None:
        return ":".join(part for part in (self.text("session_id"), self.turn) if part) or None

    @property
    def main_agent(self) -> str:
        return _AGENT_NAMES[self.tool]

    @property
    def speaker(self) -> Wire:
        """Who acts, and under which call."""
        if (agent_id := self.text("agent_id")) is None:
            return {"agent": self.main_agent}
        return {"agent": self.text("agent_type") or "subagent", "parent_id": agent_id}

    @property
    def launches_subagent(self) -> bool:
        return self.tool == "claude-code" and self.text("tool_name") in _LAUNCH_TOOLS

    def event_id(self, subject: str | None, step: str) -> str | None:
        """The same for the same fact, so that hooks installed twice report it once."""
        return f"{self.run_id}:{subject}:{step}" if subject else None


def translate_hook(tool: str, payload: object) -> list[Wire]:
    """The events that one hook payload stands for: none, if it is unknown or malformed."""
    if tool not in _AGENT_NAMES or not isinstance(payload, dict):
        return []
    hook = _Hook(tool, _from_notify(payload) or payload)
    translate = _TRANSLATORS.get(hook.text("hook_event_name") or "")
    if translate is None or (event := translate(hook)) is None:
        return []
    event["run_id"] = hook.run_id
    return [{name: value for name, value in event.items() if value is not None or name == "output"}]


def _from_notify(payload: dict[str, Any]) -> dict[str, Any] | None:
    """Codex's older `notify` command reports only the end of a turn, in words of its own."""
    if payload.get("type") != "agent-turn-complete":
        return None
    return {
        "hook_event_name": "Stop",
        "session_id": payload.get("thread-id"),
        "turn_id": payload.get("turn-id"),
        "last_assistant_message": payload.get("last-assistant-message"),
    }


def _prompt(hook: _Hook) -> Wire:
    prompt = hook.fields.get("prompt")
    if hook.text("agent_id"):
        return {"kind": "note", "name": "prompt", "input": prompt, **hook.speaker}
    return {
        "kind": "run",
        "event_id": hook.event_id(hook.turn and "prompt", _fingerprint(prompt)),
        "name": hook.main_agent,
        "agent": hook.main_agent,
        "model": hook.text("model"),
        "input": prompt,
        "extra": {"cwd": hook.text("cwd")} if hook.text("cwd") else None,
    }


def _tool_call(hook: _Hook, step: str) -> Wire | None:
    if (name := hook.text("tool_name")) is None:
        return None
    server, name = _split_mcp_name(name, _text(_object(hook.fields.get("mcp_server")).get("name")))
    return {
        "kind": "mcp_call" if server else "tool_call",
        "event_id": hook.event_id(hook.text("tool_use_id"), step),
        "call_id": hook.text("tool_use_id"),
        "name": name,
        "server": server,
        "input": hook.fields.get("tool_input"),
        "duration_ms": _duration(hook.fields.get("duration_ms")),
        **hook.speaker,
    }


def _split_mcp_name(name: str, stated_server: str | None) -> tuple[str | None, str]:
    if stated_server and name.startswith(prefix := f"mcp__{stated_server}__"):
        return stated_server, name.removeprefix(prefix)
    server, _, tool = name.removeprefix("mcp__").partition("__")
    return (server, tool) if name.startswith("mcp__") and server and tool else (None, name)


def _tool_start(hook: _Hook) -> Wire | None:
    # A launch has no subagent id yet: its call starts when the subagent does.
    call = None if hook.launches_subagent else _tool_call(hook, "start")
    return call and call | {"status": "running"}


def _tool_end(hook: _Hook) -> Wire | None:
    response = hook.fields.get("tool_response")
    if not hook.launches_subagent:
        call = _tool_call(hook, "end")
        return call and call | {"output": response}
    launch = _launch(hook)
    if (agent_id := _text(_object(response).get("agentId"))) is None:
        return launch | {"output": response}
    # Either event is dropped as a duplicate if the subagent's start already showed the prompt.
    launch["event_id"] = hook.event_id(agent_id, "start")
    if _object(response).get("status") == "completed":
        # The call has ended with the subagent's answer, and a start now would never be closed.
        return launch | {"kind": "note", "call_id": None, "parent_id": agent_id}
    return launch | {"call_id": agent_id, "status": "running"}


def _tool_failure(hook: _Hook) -> Wire | None:
    call = _launch(hook) if hook.launches_subagent else _tool_call(hook, "end")
    status = "cancelled" if hook.fields.get("is_interrupt") is True else "error"
    return call and call | {"status": status, "error": hook.fields.get("error")}


def _launch(hook: _Hook) -> Wire:
    arguments = hook.fields.get("tool_input")
    call_id = _text(hook.remembered.get("launched")) or hook.text("tool_use_id")
    return {
        "kind": "agent_call",
        "event_id": hook.event_id(call_id, "end"),
        "call_id": call_id,
        "name": _text(_object(arguments).get("subagent_type")) or "general-purpose",
        "input": arguments,
        **hook.speaker,
    }


def _subagent_call(hook: _Hook, step: str) -> Wire | None:
    # Claude Code's own housekeeping agents have an empty type.
    if hook.text("agent_id") is None or hook.fields.get("agent_type") == "":
        return None
    launch = _object(hook.remembered.get("launch"))
    return {
        "kind": "agent_call",
        "event_id": hook.event_id(hook.text("agent_id"), step),
        "call_id": hook.text("agent_id"),
        "name": hook.text("agent_type") or "subagent",
        "agent": _text(launch.get("agent_type")) or hook.main_agent,
        "parent_id": _text(launch.get("agent_id")),
        "input": launch.get("tool_input"),
    }


def _subagent_start(hook: _Hook) -> Wire | None:
    call = _subagent_call(hook, "start")
    if call is None or (hook.tool == "claude-code" and call["input"] is None):
        return None  # the launching tool's result has the prompt, and starts the call
    return call | {"status": "running"}


def _subagent_stop(hook: _Hook) -> Wire | None:
    answer = hook.fields.get("last_assistant_message")
    call = _subagent_call(hook, _fingerprint(answer))  # a resumed subagent answers again
    return call and call | {"status": "ok", "output": answer}


def _digest(hook: _Hook, status: str, content: object) -> Wire:
    return {
        "kind": "digest",
        "event_id": hook.event_id(hook.turn and status, _fingerprint(content)),
        "status": status,
        "name": hook.main_agent,
        "agent": hook.main_agent,
    }


def _stop(hook: _Hook) -> Wire:
    answer = hook.fields.get("last_assistant_message")
    return _digest(hook, "ok", answer) | ({} if answer is None else {"output": answer})


def _early_end(hook: _Hook, status: str, error: object) -> Wire | None:
    """A subagent that fails or is interrupted ends its own call, and not the turn."""
    end = _subagent_call(hook, "end") if hook.text("agent_id") else _digest(hook, status, error)
    return end and end | {"status": status, "error": error}


def _stop_failure(hook: _Hook) -> Wire | None:
    cause = hook.fields.get("error")
    details = hook.fields.get("error_details") or hook.fields.get("last_assistant_message")
    error = {"type": cause, "message": details} if cause and details else cause or details
    return _early_end(hook, "error", error)


def _interrupt(hook: _Hook) -> Wire | None:
    return _early_end(hook, "cancelled", hook.text("reason"))


def _notification(hook: _Hook) -> Wire | None:
    if (reason := hook.text("notification_type")) in _NEEDS_NOBODY:
        return None
    return {
        "kind": "attention",
        "name": reason and _NEEDS.get(reason, reason.replace("_", " ")),
        "input": hook.fields.get("message"),
        **hook.speaker,
    }


def _permission_request(hook: _Hook) -> Wire:
    return {
        "kind": "attention",
        "name": "permission",
        "input": {"tool": hook.text("tool_name"), "input": hook.fields.get("tool_input")},
        **hook.speaker,
    }


_TRANSLATORS: Final[dict[str, Callable[[_Hook], Wire | None]]] = {
    "UserPromptSubmit": _prompt,
    "PreToolUse": _tool_start,
    "PostToolUse": _tool_end,
    "PostToolUseFailure": _tool_failure,
    "SubagentStart": _subagent_start,
    "SubagentStop": _subagent_stop,
    "Stop": _stop,
    "StopFailure": _stop_failure,
    "Interrupt": _interrupt,
    "Notification": _notification,
    "PermissionRequest": _permission_request,
}


def _text(value: object) -> str | None:
    return value or None if isinstance(value, str) else None


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _duration(value: object) -> float | None:
    """A duration that the webhook would refuse must not cost the call its result."""
    try:
        return parse_event({"kind": "note", "duration_ms": value}, now=0).duration_ms
    except EventError:
        return None


def _fingerprint(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
