"""LangChain and LangGraph: runs, subagents, model calls, tools and MCP tools."""

import asyncio
import functools
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType
from typing import Any, Final
from uuid import UUID

from langchain_core.callbacks.base import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from calldebug._adapters.langchain_messages import (
    answer,
    as_message,
    comparison_key,
    finish_reason,
    is_resume,
    question,
    requested_calls,
    tool_names,
    tool_replies,
    usage,
)
from calldebug._client import (
    adapters_are_on,
    milliseconds_since,
    raise_if_stopped,
    state,
    submit,
    submit_model_call,
)
from calldebug._imports import when_imported
from calldebug._scope import Scope, context_scope, scope
from calldebug._spans import Span, requested_id
from calldebug._warn import never_raises

_LAYER: Final = "langchain"
_GRAPH_STEP_TAG: Final = "graph:step:"


def install() -> None:
    handler = _Handler()  # as the default, it is there in every thread and task
    register_configure_hook(ContextVar("calldebug", default=handler), inheritable=True)
    state.find_scope = _running_scope
    state.model_reporters.append(_is_reporting_request)
    when_imported("langgraph.pregel._loop", _watch_breakpoints)


@never_raises
def _watch_breakpoints(module: str) -> None:
    """A graph that stops at `interrupt_before` or `interrupt_after` tells no global callback."""
    loop_class = sys.modules[module].PregelLoop
    if original := getattr(loop_class, "_suppress_interrupt", None):
        loop_class._suppress_interrupt = functools.partialmethod(_on_loop_exit, original)


def _on_loop_exit(loop: Any, original: Callable[..., Any], /, *raised: Any) -> Any:
    _note_breakpoint(loop)
    return original(loop, *raised)


@never_raises
def _note_breakpoint(loop: Any) -> None:
    step = _runnables.get(getattr(loop.manager, "run_id", None))  # type: ignore[arg-type]
    if step and step.parent is None and loop.status in ("interrupt_before", "interrupt_after"):
        step.interrupt = step.interrupt or [loop.status]


class _Runnable:
    """A chain, a tool or a model call that has started.

    Every prompt, parser and graph node is a chain, so a chain is reported only once it proves to
    be an agent: a graph that takes a step, or an outermost chain that calls a model or a tool.
    """

    __slots__ = (
        "children", "interrupt", "model_call", "name", "origin", "parent", "payload",
        "requests", "resume_key", "scope_at_start", "span", "started", "tags", "tokens",
    )  # fmt: skip

    def __init__(self, parent: "_Runnable | None", name: str, payload: Any) -> None:
        self.parent = parent
        self.name = name
        self.payload = payload
        self.scope_at_start = scope.get()
        self.origin = self.scope_at_start if parent else context_scope()
        self.started = time.perf_counter()
        self.span: Span | None = None
        self.model_call: dict[str, Any] | None = None
        self.children: set[UUID] = set()
        self.interrupt: Any = None
        self.tokens: list[str] = []  # what a model's stream has said so far
        self.resume_key: str | None = None
        self.tags: dict[str, Any] = {}  # the session and the user
        # On a root: the tool calls that a model has asked for and no tool has started on, by id.
        self.requests: dict[str, dict[str, Any]] = {}

    def outer(self) -> Scope:
        # A changed variable means that the program has opened a run or a call since the parent.
        if self.parent is None or self.scope_at_start is not self.parent.scope_at_start:
            return self.origin
        return self.parent.inner()

    def inner(self) -> Scope:
        return self.outer() if self.span is None else self.span.inner

    def root(self) -> "_Runnable":
        return self if self.parent is None else self.parent.root()

    def end_model_call(self, **outcome: Any) -> None:
        if self.model_call is None:
            return
        outcome["duration_ms"] = milliseconds_since(self.started)
        fields, within = self.model_call | outcome, self.outer()
        # Outside any chain, the recorder knows more: it makes a run of the conversation.
        recorder = None if within.run_id else state.recorder
        if not (recorder and recorder.deduplicate_model_call(fields, within, is_richer=False)):
            submit_model_call(fields, within, as_message, comparison_key)

    def report_as_agent(self) -> None:
        if self.span is None:
            fields = {"input": question(self.payload), **self.tags}
            if self.resume_key and is_resume(self.payload):
                fields["resume_key"] = self.resume_key
            self.span = Span("run", self.name, fields, _LAYER).start(self.outer())

    def pause(self) -> None:
        self.report_as_agent()  # a breakpoint may come before the first step
        if self.span is not None:
            self.span.pause("question", {"waiting_for_input": self.interrupt}, self.resume_key)


_runnables: Final[dict[UUID, _Runnable]] = {}


@never_raises
def _running_scope() -> Scope | None:
    """The scope of the node or tool whose code is running, for the program's own events."""
    config = sys.modules["langchain_core.runnables.config"].var_child_runnable_config.get()
    step = _runnables.get(getattr(config and config.get("callbacks"), "parent_run_id", None))  # type: ignore[arg-type]
    return step.inner() if step is not None and step.scope_at_start is scope.get() else None


def _is_reporting_request(within: Scope) -> bool:
    scopes = (step.outer() for step in _runnables.copy().values() if step.model_call)
    place = within.run_id, within.parent_id
    return bool(within.run_id) and any((one.run_id, one.parent_id) == place for one in scopes)


def _running_function() -> Any:
    """The function that the innermost tool is running. Callbacks aren't given the tool."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("langchain_core.tools."):
            attribute = "coroutine" if frame.f_code.co_name == "_arun" else "func"
            return getattr(frame.f_locals.get("self"), attribute, None)
        frame = frame.f_back
    return None


def _begin(serialized: Any, payload: Any, details: dict[str, Any]) -> _Runnable:
    parent = _runnables.get(details.get("parent_run_id"))  # type: ignore[arg-type]
    name = details.get("name") or (serialized or {}).get("name") or "chain"
    step = _runnables[details["run_id"]] = _Runnable(parent, name, payload)
    if parent is not None:
        parent.children.add(details["run_id"])
    elif metadata := details.get("metadata"):
        session = metadata.get("session_id") or metadata.get("thread_id")
        step.tags = {"session_id": session, "user_id": metadata.get("user_id")}
        if (thread := metadata.get("thread_id")) is not None:
            step.resume_key = f"{name}:{thread}"
    return step


def _begin_work(serialized: Any, payload: Any, details: dict[str, Any]) -> _Runnable:
    step = _begin(serialized, payload, details)
    if step.parent is not None:
        step.root().report_as_agent()
    return step


def _finish(run_id: UUID) -> _Runnable | None:
    step = _runnables.pop(run_id, None)
    if step is not None:
        if step.parent is not None:
            step.parent.children.discard(run_id)
        # A cancelled task doesn't always get its callback.
        for child_id in list(step.children):
            if child := _finish(child_id):
                child.end_model_call(status="cancelled")
                if child.span is not None:
                    child.span.end(asyncio.CancelledError())
    return step


def _claim_request(step: _Runnable, call_id: str | None) -> str | None:
    """Find the id of the model's request for this tool, as a custom node may not pass it on."""
    requests = step.root().requests
    named = [key for key, request in requests.copy().items() if request.get("name") == step.name]
    exact = [key for key in named if requests.get(key, {}).get("args") == step.payload]
    call_id = call_id or next(iter(exact or named), None)
    requests.pop(call_id or "", None)
    return call_id


@never_raises
def _report_refused_calls(step: _Runnable, outputs: Any) -> None:
    """Report calls of unknown tools, and those that middleware stops. Neither has a callback."""
    if not (requests := step.root().requests):
        return
    for reply in tool_replies(outputs):
        request = requests.pop(reply.tool_call_id, None)
        if request is not None and reply.status == "error":
            call = {"kind": "tool_call", "name": request.get("name"), "input": request.get("args")}
            call |= requested_id(reply.tool_call_id, step.inner())
            submit({**call, "status": "error", "error": str(reply.text)}, step.inner())


class _Handler(BaseCallbackHandler):
    run_inline = True  # in order, and with no hop to a thread

    @never_raises
    def on_chain_start(self, serialized: Any, inputs: Any, **details: Any) -> None:
        if not adapters_are_on("langchain"):
            return
        parent = _begin(serialized, inputs, details).parent
        if parent is not None and parent.span is None:
            for tag in details.get("tags") or ():
                if tag.startswith(_GRAPH_STEP_TAG):
                    parent.root().report_as_agent()
                    parent.report_as_agent()

    @never_raises
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if (step := _finish(run_id)) is None:
            return
        _report_refused_calls(step, outputs)
        if step.interrupt is not None:
            step.pause()
        elif step.span is not None:
            step.span.output = answer(outputs)
            step.span.end()

    @never_raises
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if (step := _finish(run_id)) is None:
            return
        # LangGraph also raises to pause and to pass control on, and neither is a failure.
        signals = {kind.__name__ for kind in type(error).__mro__}
        if "GraphInterrupt" in signals:
            step.root().interrupt = [interrupt.value for interrupt in error.args[0]]
            error = asyncio.CancelledError()
        if step.interrupt is not None and not isinstance(error, Exception):
            step.pause()  # the program left the stream when it saw the interrupt
        elif step.span is not None:
            step.span.end(None if "ParentCommand" in signals else error)

    on_tool_error = on_retriever_error = on_chain_error

    @never_raises
    def on_tool_start(self, serialized: Any, input_str: str, **details: Any) -> None:
        if not adapters_are_on("langchain"):
            return
        inputs = details.get("inputs")
        step = _begin_work(serialized, inputs, details)
        fields = {"input": input_str if inputs is None else inputs}
        # Metadata is inherited, so only the outermost tool that has it is the MCP tool.
        mcp = (details.get("metadata") or {}).get("mcp")
        outer = step.outer()
        fields |= requested_id(_claim_request(step, details.get("tool_call_id")), outer)
        is_mcp = isinstance(mcp, dict) and not (outer.call and outer.call.kind == "mcp_call")
        if is_mcp:
            fields["server"] = mcp.get("server", {}).get("name")  # type: ignore[union-attr]
        step.span = Span("mcp_call" if is_mcp else "tool_call", step.name, fields, _LAYER)
        step.span.find_function = _running_function
        step.span.start(outer)

    @never_raises
    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        if (step := _finish(run_id)) is None or (span := step.span) is None:
            return
        if getattr(output, "type", None) != "tool":
            span.output = output
        elif output.status == "error":
            mcp_failed = getattr(span.mcp_result, "is_error", False)
            span.error = None if mcp_failed else str(output.text)
        elif output.artifact is None:
            span.output = output.content
        else:
            span.output = {"content": output.content, "artifact": output.artifact}
        span.end()

    @never_raises
    def on_retriever_start(self, serialized: Any, query: str, **details: Any) -> None:
        if adapters_are_on("langchain"):
            step = _begin_work(serialized, None, details)
            fields = {"input": {"query": query}}
            step.span = Span("tool_call", step.name, fields, _LAYER).start(step.outer())

    def on_retriever_end(self, documents: Any, **details: Any) -> None:
        self.on_tool_end(documents, **details)

    @never_raises
    def on_llm_start(self, serialized: Any, prompts: Any, **details: Any) -> None:
        if not adapters_are_on("langchain"):
            return
        step = _begin_work(serialized, None, details)
        raise_if_stopped(step.outer())
        model = (details.get("metadata") or {}).get("ls_model_name")
        step.model_call = {"kind": "model_call", "model": model, "input": list(prompts)}
        if tools := tool_names(details.get("invocation_params") or {}):
            step.model_call["extra"] = {"tools": tools}

    def on_chat_model_start(self, serialized: Any, messages: Any, **details: Any) -> None:
        self.on_llm_start(serialized, messages[0] if messages else (), **details)

    @never_raises
    def on_llm_end(self, response: Any, *, run_id: UUID, **details: Any) -> None:
        if (step := _finish(run_id)) is None or step.model_call is None:
            return
        # Where there are several choices, each repeats the usage of the whole request.
        choice = next(iter(response.generations[0] if response.generations else ()), None)
        if (message := getattr(choice, "message", None)) is None:
            step.end_model_call(output={"role": "assistant", "content": choice and choice.text})
            return
        model = step.model_call["model"] or message.response_metadata.get("model_name")
        if reason := finish_reason(choice):
            step.model_call["finish_reason"] = reason
        step.end_model_call(model=model, output=as_message(message), usage=usage(message))
        step.root().requests.update({call.get("id"): call for call in requested_calls(message)})

    @never_raises
    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> None:
        if step := _runnables.get(run_id):
            step.tokens.append(token if isinstance(token, str) else getattr(chunk, "text", ""))

    @never_raises
    def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if (step := _finish(run_id)) is None:
            return
        choices = getattr(details.get("response"), "generations", None) or [()]
        said = "".join(step.tokens or (choice.text for choice in choices[0]))
        partial = {"output": {"role": "assistant", "content": said}} if said else {}
        if isinstance(error, Exception):
            step.end_model_call(name=step.name, error=error, **partial)
        else:
            step.end_model_call(status="cancelled", **partial)
