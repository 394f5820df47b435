"""What one hook needs to know from the hooks before it.

Payloads leave out which turn a subagent belongs to and what it was asked, and some leave out the
turn altogether. Each such fact is a small file of its own, so parallel hooks need no lock.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

MOST_FILES = 500
_LARGEST_FACT = 128 * 1024
_LAUNCH_TOOLS = ("Agent", "Task")


def recall(payload: dict[str, Any]) -> dict[str, Any]:
    """Remember this payload, and return what the bot's translator can't see in it."""
    if (session_id := _text(payload, "session_id")) is None:
        return {}
    try:
        return _recall(_Session(session_id), payload)
    except (OSError, RuntimeError):
        return {}  # with no home or a read-only one, the payload is still worth sending


def state_folder() -> Path:
    """Outside any project, and not under ~/.config, which people keep in git too."""
    home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(home).absolute() / "calldebug"


class _Session:
    def __init__(self, session_id: str) -> None:
        self._folder = state_folder() / "hooks"
        self._prefix = f"{_file_name(session_id)}."

    def _path(self, kind: str, key: str) -> Path:
        return self._folder / f"{self._prefix}{kind}.{_file_name(key)}"

    def read(self, kind: str, key: str) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            if isinstance(fact := json.loads(self._path(kind, key).read_bytes()), dict):
                return fact
        return {}

    def write(self, kind: str, key: str, fact: dict[str, Any]) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._folder / f"draft-{os.getpid()}"
        draft.write_text(json.dumps(fact), encoding="ascii")
        draft.replace(self._path(kind, key))
        self._prune()

    def forget(self, kind: str, key: str) -> None:
        self._path(kind, key).unlink(missing_ok=True)

    def known(self, kind: str) -> list[str]:
        prefix = f"{self._prefix}{kind}."
        names = [path.name for path in self._folder.iterdir()] if self._folder.is_dir() else []
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    def _prune(self) -> None:
        paths = list(self._folder.iterdir())
        if len(paths) > MOST_FILES:
            with suppress(FileNotFoundError):  # another hook is pruning too
                for path in sorted(paths, key=os.path.getmtime)[: -MOST_FILES // 2]:
                    path.unlink()


def _recall(session: _Session, payload: dict[str, Any]) -> dict[str, Any]:
    event, agent_id = payload.get("hook_event_name"), _text(payload, "agent_id")
    turn = _turn(session, payload)
    facts: dict[str, Any] = {"turn": turn}
    if event == "SubagentStart" and agent_id:
        facts["launch"] = _claim_launch(session, agent_id, payload.get("agent_type"), turn)
    elif event == "SubagentStop" and agent_id:
        facts["launch"] = session.read("agent", agent_id).get("caller")
        session.forget("agent", agent_id)
    elif event in ("UserPromptSubmit", "Stop") and not agent_id:
        for key in session.known("launch"):  # denied, or they would have been claimed
            session.forget("launch", key)
    elif payload.get("tool_name") in _LAUNCH_TOOLS:
        facts["launched"] = _follow_launch(session, payload, turn)
    return {name: fact for name, fact in facts.items() if fact}


def _turn(session: _Session, payload: dict[str, Any]) -> str | None:
    if agent_id := _text(payload, "agent_id"):
        # A subagent may outlive its turn, and in Codex it has turn ids of its own.
        first_turn = _text(session.read("agent", agent_id), "turn")
        return (
            first_turn or _text(payload, "prompt_id") or _text(session.read("turn", "latest"), "id")
        )
    stated = _text(payload, "prompt_id") or _text(payload, "turn_id")
    if payload.get("hook_event_name") != "UserPromptSubmit":
        return stated or _text(session.read("turn", "latest"), "id")
    turn = stated or os.urandom(8).hex()
    session.write("turn", "latest", {"id": turn})
    return turn


def _claim_launch(
    session: _Session, agent_id: str, agent_type: object, turn: str | None
) -> dict[str, Any]:
    """The tool call that started this subagent, if only one can have."""
    waiting = [session.read("launch", key) for key in session.known("launch")]
    if session.read("agent", agent_id):
        return {}  # the launch has returned already, and has reported the prompt
    matches = [launch for launch in waiting if launch.get("type") == agent_type]
    launch = matches[0] if len(matches) == 1 else {}
    caller = launch.get("caller", {})
    session.write("agent", agent_id, {"turn": turn, "caller": caller})
    if launch:
        session.write("launched", launch["id"], {"agent_id": agent_id})
        session.forget("launch", launch["id"])
    return {**caller, "tool_input": launch["input"]} if launch else {}


def _follow_launch(session: _Session, payload: dict[str, Any], turn: str | None) -> str | None:
    """Track a call of the tool that starts subagents. Returns the subagent that it started."""
    call_id = _text(payload, "tool_use_id") or ""
    caller = {name: payload[name] for name in ("agent_id", "agent_type") if name in payload}
    if payload.get("hook_event_name") == "PreToolUse":
        arguments = payload.get("tool_input")
        launch = {
            "id": call_id,
            "type": _text(arguments, "subagent_type") or "general-purpose",
            "input": arguments if len(json.dumps(arguments)) <= _LARGEST_FACT else None,
            "caller": caller,
        }
        session.write("launch", call_id, launch)
        return None
    response = payload.get("tool_response")
    if (agent_id := _text(response, "agentId")) and _text(response, "status") != "completed":
        session.write("agent", agent_id, {"turn": turn, "caller": caller})
    launched = _text(session.read("launched", call_id), "agent_id")
    session.forget("launch", call_id)
    session.forget("launched", call_id)
    return launched


def _text(fields: object, name: str) -> str | None:
    value = fields.get(name) if isinstance(fields, dict) else None
    return value or None if isinstance(value, str) else None


def _file_name(key: str) -> str:
    return "".join(char if char.isascii() and char.isalnum() else "-" for char in key[-80:])
