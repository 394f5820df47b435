"""The events that a coding agent, or one of its subagents, gives rise to.

An event's id is the same for the same fact, whether a hook or a transcript tells of it, and
however often. So the first telling is stored, and nobody has to remember what was sent.
"""

import hashlib
from dataclasses import dataclass, replace
from typing import Final, Self

from handlers.translators.hooks.fields import Wire, mapping, moment, text

# `calldebug-bot mcp`. Reported, what it reads from the store would be stored again.
_OWN_SERVER: Final = "calldebug"
_OWN_TOOLS: Final = ("list_runs", "list_issues", "get", "find", "diff")


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call that the model asks for."""

    id: str | None
    name: str
    arguments: object = None
    server: str | None = None
    subagent: str | None = None  # the name of the one that it starts

    @classmethod
    def named(cls, call_id: object, name: str, arguments: object, server: str | None) -> Self:
        """`mcp__server__tool` is split. A stated server settles where, if it has `__` itself."""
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
class Speaker:
    program: str
    session: str | None
    turn: str | None
    time: float | None
    subagent: Wire  # empty for the main agent, else `call_id`, `name`, and the same of its `caller`

    def at(self, time: object) -> Self:
        return replace(self, time=moment(time) or self.time)

    @property
    def name(self) -> str:
        return (text(self.subagent.get("name")) or "subagent") if self.subagent else self.program

    def event(self, kind: str, subject: str | None, step: str, **fields: object) -> list[Wire]:
        run_id = ":".join(part for part in (self.session, self.turn) if part) or None
        subject = subject or (f"{kind}@{self.time}" if self.time else None)
        event = {
            "kind": kind,
            "event_id": f"{run_id}:{subject}:{step}" if subject else None,
            "run_id": run_id,
            "time": self.time,
            "agent": self.name,
            "parent_id": text(self.subagent.get("call_id")),
            **fields,
        }
        return [{name: it for name, it in event.items() if it is not None or name == "output"}]

    def begins(self, prompt: object, model: str | None, folder: str | None) -> list[Wire]:
        fields = {"input": prompt, "model": model, "extra": folder and {"cwd": folder}}
        subject = self.turn and "prompt"
        return self.event("run", subject, _fingerprint(prompt), name=self.program, **fields)

    def is_told(self, prompt: object) -> list[Wire]:
        return self.event(
            "note", self.turn and "prompt", _fingerprint(prompt), name="prompt", input=prompt
        )

    def starts(self, call: Call) -> list[Wire]:
        return self._call(call, "start", status="running")

    def ends(self, call: Call, **outcome: object) -> list[Wire]:
        return self._call(call, "end", **outcome)

    def hears(self, call: Call, answer: object) -> list[Wire]:
        """A subagent's answer. One that is resumed answers again."""
        return self._call(call, _fingerprint(answer), status="ok", output=answer)

    def answers(self, answer: object) -> list[Wire]:
        if self.subagent:
            return self._caller.hears(self._launch, answer)
        output = {} if answer is None else {"output": answer}
        return self._digest("ok", _fingerprint(answer), status="ok", **output)

    def stops(self, status: str, error: object) -> list[Wire]:
        """A subagent that fails or is interrupted ends its own call, and not the run."""
        if self.subagent:
            return self._caller.ends(self._launch, status=status, error=error)
        return self._digest("early", "end", status=status, error=error)

    def waits(self, need: str | None, question: object) -> list[Wire]:
        return self.event("attention", None, "wait", name=need, input=question)

    @property
    def _caller(self) -> Self:
        return replace(self, subagent=mapping(self.subagent.get("caller")))

    @property
    def _launch(self) -> Call:
        return Call(text(self.subagent.get("call_id")), self.name, subagent=self.name)

    def _digest(self, subject: str, step: str, **outcome: object) -> list[Wire]:
        return self.event("digest", self.turn and subject, step, name=self.program, **outcome)

    def _call(self, call: Call, step: str, **outcome: object) -> list[Wire]:
        if call.is_own:
            return []
        kind = "agent_call" if call.subagent else "mcp_call" if call.server else "tool_call"
        names = {"call_id": call.id, "name": call.subagent or call.name, "server": call.server}
        return self.event(kind, call.id, step, input=call.arguments, **names, **outcome)


def failed(error: object) -> Wire:
    return {"status": "error", "error": error}


def denied(reason: str) -> Wire:
    return failed({"type": "Denied", "message": reason})


def exited(code: object, output: str) -> Wire:
    """A failure is worded as Claude Code words it."""
    if code == 0:
        return {"status": "ok", "output": output}
    return failed(f"Exit code {code}\n{output}".rstrip())


def _fingerprint(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
