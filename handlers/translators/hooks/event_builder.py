"""Build the events of a coding agent or one of its subagents.

One fact always gets the same event id, whether a hook or a transcript reports it. The store drops
the duplicates, so nobody has to remember what was sent.
"""

import hashlib
from dataclasses import dataclass, replace
from typing import Final, Self

from handlers.translators.hooks.fields import Wire, mapping, text, timestamp

# `calldebug-bot mcp`. Reported, what it reads from the store would be stored again.
_OWN_SERVER: Final = "calldebug"
_OWN_TOOLS: Final = ("list_runs", "list_issues", "get", "find", "diff")


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A tool call that the model asks for."""

    id: str | None
    name: str
    arguments: object = None
    server: str | None = None
    subagent: str | None = None  # the name of the subagent that it starts

    @classmethod
    def named(cls, call_id: object, name: str, arguments: object, server: str | None) -> Self:
        """Split `mcp__server__tool`. `server` says where, if its name contains `__`."""
        if server and name.startswith(prefix := f"mcp__{server}__"):
            return cls(text(call_id), name.removeprefix(prefix), arguments, server)
        server, _, tool = name.removeprefix("mcp__").partition("__")
        if name.startswith("mcp__") and server and tool:
            return cls(text(call_id), tool, arguments, server)
        return cls(text(call_id), name, arguments)

    @property
    def label(self) -> str:
        return f"{self.server}:{self.name}" if self.server else self.name

    @property
    def is_own(self) -> bool:
        return self.server == _OWN_SERVER and self.name in _OWN_TOOLS


@dataclass(frozen=True, slots=True)
class EventBuilder:
    program: str
    session: str | None
    turn: str | None
    time: float | None
    subagent: Wire  # empty for the main agent, else `call_id`, `name`, and the same of its `caller`

    def at(self, time: object) -> Self:
        return replace(self, time=timestamp(time) or self.time)

    @property
    def name(self) -> str:
        return (text(self.subagent.get("name")) or "subagent") if self.subagent else self.program

    def event(self, kind: str, subject: str | None, phase: str, **fields: object) -> list[Wire]:
        run_id = ":".join(part for part in (self.session, self.turn) if part) or None
        subject = subject or (f"{kind}@{self.time}" if self.time else None)
        event = {
            "kind": kind,
            "event_id": f"{run_id}:{subject}:{phase}" if subject else None,
            "run_id": run_id,
            "session_id": self.session,
            "time": self.time,
            "agent": self.name,
            "parent_id": text(self.subagent.get("call_id")),
            **fields,
        }
        return [{name: it for name, it in event.items() if it is not None or name == "output"}]

    def run_started(self, prompt: object, model: str | None, folder: str | None) -> list[Wire]:
        fields = {"input": prompt, "model": model, "extra": folder and {"cwd": folder}}
        subject = self.turn and "prompt"
        return self.event("run", subject, _fingerprint(prompt), name=self.program, **fields)

    def prompt_added(self, prompt: object) -> list[Wire]:
        return self.event(
            "note", self.turn and "prompt", _fingerprint(prompt), name="prompt", input=prompt
        )

    def call_started(self, call: ToolCall) -> list[Wire]:
        return self._call(call, "start", status="running")

    def call_ended(self, call: ToolCall, **outcome: object) -> list[Wire]:
        return self._call(call, "end", **outcome)

    def subagent_answered(self, call: ToolCall, answer: object) -> list[Wire]:
        """A subagent that is resumed answers again, so the answer is part of the id."""
        return self._call(call, _fingerprint(answer), status="ok", output=answer)

    def answered(self, answer: object) -> list[Wire]:
        if self.subagent:
            return self._caller.subagent_answered(self._launch, answer)
        output = {} if answer is None else {"output": answer}
        return self._digest("ok", _fingerprint(answer), status="ok", **output)

    def stopped(self, status: str, error: object) -> list[Wire]:
        """A subagent that fails or is interrupted ends its own call, and not the run."""
        if self.subagent:
            return self._caller.call_ended(self._launch, status=status, error=error)
        return self._digest("early", "end", status=status, error=error)

    def waiting(self, need: str | None, question: object) -> list[Wire]:
        return self.event("attention", None, "wait", name=need, input=question)

    @property
    def _caller(self) -> Self:
        return replace(self, subagent=mapping(self.subagent.get("caller")))

    @property
    def _launch(self) -> ToolCall:
        return ToolCall(text(self.subagent.get("call_id")), self.name, subagent=self.name)

    def _digest(self, subject: str, phase: str, **outcome: object) -> list[Wire]:
        return self.event("digest", self.turn and subject, phase, name=self.program, **outcome)

    def _call(self, call: ToolCall, phase: str, **outcome: object) -> list[Wire]:
        if call.is_own:
            return []
        kind = "agent_call" if call.subagent else "mcp_call" if call.server else "tool_call"
        names = {"call_id": call.id, "name": call.subagent or call.name, "server": call.server}
        return self.event(kind, call.id, phase, input=call.arguments, **names, **outcome)


def failed(error: object) -> Wire:
    return {"status": "error", "error": error}


def denied(reason: str) -> Wire:
    return failed({"type": "Denied", "message": reason})


def exited(code: object, output: str) -> Wire:
    """Return a command's outcome. A failure is worded as in Claude Code."""
    if code == 0:
        return {"status": "ok", "output": output}
    return failed(f"Exit code {code}\n{output}".rstrip())


def _fingerprint(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
