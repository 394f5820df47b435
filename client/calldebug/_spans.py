"""Runs and calls: a start event, a scope for what happens inside, and an end event."""

import inspect
import os
import sys
import time
from types import FrameType
from typing import Any, Final, Self

from calldebug._client import (
    current_scope,
    is_on,
    milliseconds_since,
    new_id,
    raise_if_stopped,
    run_key,
    state,
    submit,
    submit_model_call,
)
from calldebug._event import ABSENT, CALL_KINDS
from calldebug._history import History
from calldebug._pools import flush_if_pool_worker, keep_scope_in_pools
from calldebug._scope import OUTSIDE, Scope, SpanInfo, in_generators, scope

MANUAL: Final = "hand"
_YIELDS: Final = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


class Span(SpanInfo):
    """A run or a call. Set `output`, `error`, `status`, `usage` or `links` before it ends."""

    __slots__ = (
        "_fields", "_generator", "_outer", "_started", "_stated_duration",
        "error", "inner", "links", "output", "status", "usage",
    )  # fmt: skip

    def __init__(self, kind: str, name: str, fields: dict[str, Any], layer: str = MANUAL) -> None:
        super().__init__(fields.pop("kind", kind), name, layer)
        self.output: Any = fields.pop("output", ABSENT)
        self.error: Any = fields.pop("error", None)
        self.usage: dict[str, Any] | None = fields.pop("usage", None)
        self.links: Any = fields.pop("links", None)
        self.inner = self._outer = OUTSIDE
        self.status: str | None = fields.pop("status", None)
        self._stated_duration = fields.pop("duration_ms", None)
        self._fields = fields
        self._started = 0.0
        self._generator: FrameType | None = None

    def start(self, outer: Scope) -> Self:
        """Report the start, and set `inner`, the scope inside. Doesn't enter that scope."""
        keep_scope_in_pools()
        fields, is_private = self._fields, outer.is_private
        if fields.get("run_id", outer.run_id) == outer.run_id and (
            outer.run_id or self.kind != "run"
        ):
            raise_if_stopped(outer, is_tool=self.kind != "model_call")
        recorded_id = None
        if state.recorder and self.kind in CALL_KINDS and not fields.get("run_id"):
            placed = state.recorder.scope_for_call(self.name, fields.get("call_id"), outer)
            outer, recorded_id = placed or (outer, None)
            fields["call_id"] = recorded_id or fields.get("call_id")
        project = fields.get("project") or outer.project
        run_id = fields.pop("run_id", None) or outer.run_id
        is_root = self.kind == "run" and (run_id is None or run_id != outer.run_id)
        if is_root:
            agent = fields.get("agent") or self.name
            run_id, history = run_id or new_id(), History()
            self.inner = Scope(run_id, None, agent, project, history, os.getpid(), is_private)
            outer = self.inner._replace(process=outer.process)
            if state.worker is not None:  # a run that was stopped may start again with its id
                state.worker.heartbeats.stopped.discard(run_key(outer))
        else:
            if run_id != outer.run_id:
                outer = Scope(run_id, project=project, process=outer.process, is_private=is_private)
            if self.kind == "run":
                self.kind = "agent_call"
            if outer.history and fields.get("resume_key"):
                outer.history.is_paused = False
            fields["call_id"] = call_id = fields.get("call_id") or new_id()
            agent = self.name if self.kind == "agent_call" else fields.get("agent") or outer.agent
            self.inner = Scope(
                run_id, call_id, agent, project, outer.history, os.getpid(), is_private, self
            )
        self._outer = outer
        fields["kind"] = self.kind
        fields["name"] = self.name
        if self.kind != "model_call":
            opening = {**fields, "status": "running"}
            if self.links is not None:
                opening["links"] = self.links
            if not recorded_id:
                submit(opening, outer)
            for key in ("input", "time", "event_id"):
                fields.pop(key, None)
        elif isinstance(fields.get("input"), list):
            # It is one event, at its end. By then the reply may have joined the list.
            fields["input"] = fields["input"].copy()
        self._started = time.perf_counter()
        self.is_open = True
        return self

    def end(self, raised: BaseException | None = None, **fields: Any) -> None:
        """Report the end, once."""
        if not self.is_open:
            return
        status, duration_ms = self.status, self._stated_duration
        if duration_ms is None:
            duration_ms = milliseconds_since(self._started)
        self.is_open = False
        error, output = self.error, self.output
        if self.mcp_result is not None and (output is ABSENT or self.layer != MANUAL):
            output = self.mcp_result
        if isinstance(raised, Exception) or (isinstance(raised, SystemExit) and raised.code):
            status, error = "error", raised
        elif raised is not None and not isinstance(raised, SystemExit):
            status = "cancelled"
        elif self._is_paused_inside() and error is None:
            status = status or "paused"
        elif output is ABSENT and error is None:
            # Otherwise the bot works the status out, and sees a failure in the result too.
            status = status or "ok"
        event = {**self._fields, **fields, "duration_ms": duration_ms}
        if self.kind == "run":
            event["kind"] = "run" if status == "paused" else "digest"
            if state.recorder:  # the bot must have the last reply before the end
                state.recorder.send_held_of_run(self.inner.run_id)
        if output is not ABSENT:
            event["output"] = output
        stated = ("status", status), ("error", error), ("usage", self.usage), ("links", self.links)
        for key, value in stated:
            if value is not None:
                event[key] = value
        (submit_model_call if self.kind == "model_call" else submit)(event, self._outer)
        if self._outer.process != os.getpid():
            flush_if_pool_worker()
        # They would keep the agent's payloads, and the run's history, for as long as the span.
        self.inner = self._outer = OUTSIDE

    def _is_paused_inside(self) -> bool:
        is_own_block = (self.kind, self.layer) == ("run", MANUAL)
        return is_own_block and self.inner.history is not None and self.inner.history.is_paused

    def pause(self, need: str, details: Any, resume_key: str | None = None) -> None:
        """Pause a run for a person. A run that starts with the same `resume_key` continues it."""
        submit({"kind": "attention", "name": need, "input": details}, self.inner)
        self.output, self.status = ABSENT, "paused"
        if self.inner.history:
            self.inner.history.is_paused = True
        self.end(resume_key=resume_key)

    def __enter__(self) -> Self:
        return self._enter(sys._getframe(1)) if is_on() else self

    def _enter(self, caller: FrameType) -> Self:
        self.restore = scope.get()
        scope.set(self.start(current_scope()).inner)
        if caller.f_code.co_flags & _YIELDS:
            self._generator = caller
            in_generators.setdefault(caller, []).append(self.inner)
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        if (generator := self._generator) is not None:
            self._generator = None
            if others := in_generators.pop(generator, [])[:-1]:
                in_generators[generator] = others
        if not self.is_open:
            return
        # Not ContextVar.reset, which raises when a generator is closed from another context.
        current = scope.get()
        while current is not self.inner and current.call is not None:
            current = current.call.restore  # a call that a suspended generator left open
        if current is self.inner:
            scope.set(self.restore)
        self.end(raised)

    async def __aenter__(self) -> Self:
        return self._enter(sys._getframe(1)) if is_on() else self

    async def __aexit__(self, kind: object, raised: BaseException | None, trace: object) -> None:
        self.__exit__(kind, raised, trace)


def run(name: str, **fields: Any) -> Span:
    """Report an agent's run, whose `output` is the digest. Inside a run, it is an agent call.

    `session_id`, `user_id` and `release` say which conversation, whose and which version it is.
    """
    return Span("run", name, fields)


def call(name: str, **fields: Any) -> Span:
    """Report a tool call, or with `server` an MCP call."""
    return Span("mcp_call" if fields.get("server") else "tool_call", name, fields)


def requested_id(call_id: str | None, within: Scope) -> dict[str, Any]:
    """The fields that tie a call to the model's request for it."""
    if not call_id:
        return {}
    if within.history is not None and within.history.claim(call_id):
        return {"call_id": call_id}
    return {"tool_call_id": call_id}  # two calls with one id would show as one
