"""The OpenAI Agents SDK: runs, model calls, tools, agents as tools and handoffs.

Its public hooks can't do this alone: they don't reach a nested run, miss a run that raises and
never see a tool's or a model's exception. So the runner and those invocations are wrapped too.
"""

import asyncio
import contextlib
import functools
import inspect
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any, Final

import agents.tool
from agents import FunctionTool, RunState
from agents.lifecycle import RunHooksBase
from agents.models.chatcmpl_helpers import ChatCmplHelpers
from agents.models.chatcmpl_stream_handler import ChatCmplStreamHandler
from agents.run import AgentRunner
from agents.run_internal import run_loop, tool_execution

from calldebug._adapters.openai_messages import (
    as_message,
    decoded,
    hosted_call,
    includes_sensitive_data,
    reply,
    resume_key,
    run_setting,
    server_label,
    session_id,
    token_usage,
    turns,
)
from calldebug._client import (
    adapters_are_on,
    current_scope,
    milliseconds_since,
    raise_if_stopped,
    state,
    submit,
    submit_model_call,
)
from calldebug._scope import Scope, UseScope
from calldebug._spans import Span, requested_id
from calldebug._warn import never_raises

_LAYER: Final = "openai-agents"
_HOSTED_TOOLS: Final = ("mcp_call", "web_search_call", "file_search_call", "code_interpreter_call")
_HOOK_NAMES: Final = [name for name in vars(RunHooksBase) if name.startswith("on_")]

_Async = Callable[..., Awaitable[Any]]
_tool_call: Final[ContextVar[Span | None]] = ContextVar("calldebug_tool_call", default=None)
_this_run: Final["ContextVar[_Run | None]"] = ContextVar("calldebug_run", default=None)


def install() -> None:
    invoke = "_invoke_function_tool_with_metadata"
    handle_error = "maybe_invoke_function_tool_failure_error_function"
    patches: list[tuple[Any, str, Callable[[Any], Any], set[str]]] = [
        (AgentRunner, "run", _reported_run, {"starting_agent", "input"}),
        (AgentRunner, "run_streamed", _reported_stream, {"starting_agent", "input"}),
        (tool_execution, invoke, _reported_tool, {"function_tool", "context", "arguments"}),
        (agents.tool, handle_error, _reported_failure, {"error"}),
    ]
    # All or nothing: half an adapter would show failed calls as successes.
    for owner, name, _, parameters in patches:
        if not parameters <= inspect.signature(getattr(owner, name)).parameters.keys():
            raise TypeError(f"{name} takes other parameters")
    for owner, name, wrap, _ in patches:
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(wrap(original)))
    state.model_reporters.append(_is_reporting_request)
    # Each of these only adds to a model call, so a version without one is still reported.
    additions: dict[str, Callable[[Any], Any]] = {
        "get_model": _passing_result_to(_Run.note_model),
        "resolve_tool_name_collisions": _passing_result_to(_Run.note_tools),
        "get_response_with_retry": _reported_request,
        "stream_response_with_retry": _keeping_text,
    }
    for name, wrap in additions.items():
        if original := getattr(run_loop, name, None):
            setattr(run_loop, name, functools.wraps(original)(wrap(original)))
    # The SDK drops Chat Completions' finish reason, and only these two functions see it.
    if original := getattr(ChatCmplStreamHandler, "handle_stream", None):
        ChatCmplStreamHandler.handle_stream = _noting_in_stream(original)  # type: ignore[method-assign]
    if original := getattr(ChatCmplHelpers, "content_filter_refusal", None):
        ChatCmplHelpers.content_filter_refusal = _noting_finish_reason(original)  # type: ignore[method-assign]


def _noting_in_stream(handle: Callable[..., Any]) -> Any:
    async def noted(stream: Any, this: "_Run") -> AsyncIterator[Any]:
        async for chunk in stream:
            for choice in getattr(chunk, "choices", None) or ():
                this.note_finish_reason(getattr(choice, "finish_reason", None))
            yield chunk

    def wrapper(response: Any, stream: Any, *args: Any, **kwargs: Any) -> Any:
        this = _this_run.get()
        return handle(response, noted(stream, this) if this else stream, *args, **kwargs)

    return staticmethod(wrapper)


def _noting_finish_reason(check: Callable[..., Any]) -> Any:
    def wrapper(finish_reason: str | None, *args: Any, **kwargs: Any) -> Any:
        if this := _this_run.get():
            this.note_finish_reason(finish_reason)
        return check(finish_reason, *args, **kwargs)

    return staticmethod(wrapper)


def _is_reporting_request(within: Scope) -> bool:
    this = _this_run.get()
    return bool(this and this.request and this.scope.parent_id == within.parent_id)


def _hook(method: Callable[..., None]) -> Any:
    """Make a method a coroutine, as the SDK awaits its hooks, and one that never raises."""
    guarded = never_raises(method)

    async def hook(*args: Any, **kwargs: Any) -> None:
        guarded(*args, **kwargs)

    return hook


class _Run(RunHooksBase[Any, Any]):
    """One run of the SDK. It is the run's hooks, and calls the program's own hooks in turn."""

    def __init__(self, agent: Any, run_input: Any, options: dict[str, Any]) -> None:
        self._own_hooks = options.get("hooks")
        self._configured_model = run_setting(options, "model")
        self._model: Any = None
        self._tools: list[str] | None = None
        self.request: tuple[float, dict[str, Any]] | None = None
        self.streamed: list[str] = []  # what the request's stream has said so far
        self._local_calls: dict[tuple[int, int], list[Span]] = {}
        self._span: Span | None = None
        outer = current_scope()
        if not includes_sensitive_data(options):
            outer = outer._replace(is_private=True)
        above = outer.call
        if above is None or (above.layer, above.kind) != (_LAYER, "agent_call"):
            fields = {"input": run_input}
            if isinstance(run_input, RunState):
                key = resume_key(run_input.get_interruptions(), run_input._model_responses)
                fields = {"resume_key": key}
            fields["session_id"] = session_id(options)
            self._span = Span("run", agent.name, fields, _LAYER).start(outer)
            outer = self._span.inner
        self.scope = outer.without_call()
        if isinstance(self._own_hooks, RunHooksBase):
            for name in _HOOK_NAMES:
                setattr(self, name, self._chained(name))
        elif self._own_hooks is not None:
            return  # for the SDK to refuse
        options["hooks"] = self

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        outer = _this_run.get()
        _this_run.set(self)
        try:
            with UseScope(self.scope):
                yield
        finally:
            _this_run.set(outer)

    def _chained(self, name: str) -> _Async:
        ours, theirs = getattr(self, name), getattr(self._own_hooks, name)

        async def both(*args: Any, **kwargs: Any) -> None:
            await ours(*args, **kwargs)
            await theirs(*args, **kwargs)

        return both

    @never_raises
    def note_model(self, model: Any) -> None:
        self._model = getattr(model, "model", None)

    def note_finish_reason(self, reason: str | None) -> None:
        if reason and self.request:
            self.request[1]["finish_reason"] = reason

    @never_raises
    def note_tools(self, offered: Any) -> None:
        tools, handoffs = offered
        self._tools = [tool.name for tool in tools] + [handoff.tool_name for handoff in handoffs]

    @_hook
    def on_llm_start(self, context: Any, agent: Any, system_prompt: Any, input_items: Any) -> None:
        raise_if_stopped(self.scope)
        configured = self._configured_model or agent.model
        model = self._model or getattr(configured, "model", configured)
        request = {"kind": "model_call", "agent": agent.name}
        request["model"] = model if isinstance(model, str) else None
        request["input"] = turns(system_prompt, input_items)
        if self._tools is not None:
            request["extra"] = {"tools": self._tools}
        self.request = time.perf_counter(), request

    def end_request(self, **outcome: Any) -> None:
        if self.request is not None:
            (started, request), self.request = self.request, None
            outcome["duration_ms"] = milliseconds_since(started)
            said, self.streamed = "".join(self.streamed), []
            if said:
                outcome.setdefault("output", {"role": "assistant", "content": said})
            submit_model_call(request | outcome, self.scope, as_message)

    @_hook
    def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        parts = (part for item in response.output for part in getattr(item, "content", None) or ())
        if any(getattr(part, "type", None) == "refusal" for part in parts):
            self.note_finish_reason("refusal")
        self.end_request(output=reply(response.output), usage=token_usage(response.usage))
        for item in response.output:
            if getattr(item, "type", None) in _HOSTED_TOOLS:
                call = hosted_call(item) | requested_id(item.id, self.scope)
                submit({**call, "agent": agent.name}, self.scope)

    @_hook
    def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        route = {"from": from_agent.name, "to": to_agent.name}
        submit(
            {"kind": "note", "name": "handoff", "agent": route["from"], "input": route}, self.scope
        )

    @_hook
    def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        """A shell, computer, patch or custom tool, which only the hooks see."""
        if not isinstance(tool, FunctionTool):
            fields = {"agent": agent.name, "input": getattr(context, "tool_arguments", None)}
            fields |= requested_id(getattr(context, "tool_call_id", None), self.scope)
            span = Span("tool_call", tool.name, fields, _LAYER).start(self.scope)
            self._local_calls.setdefault((id(context), id(tool)), []).append(span)

    @_hook
    def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        if spans := self._local_calls.get((id(context), id(tool))):
            span = spans.pop(0)
            span.output = result
            span.end()

    @never_raises
    def finish(self, result: Any, raised: BaseException | None) -> None:
        self.end_request(status="cancelled")  # by the program, a guardrail or a hook
        for spans in self._local_calls.values():
            for span in spans:
                span.end(asyncio.CancelledError())
        if self._span is None:
            return
        if raised is not None:
            self._span.end(raised)
            return
        self._span.output = result.final_output
        if result.interruptions:
            waiting = {"waiting_for_approval": [item.name for item in result.interruptions]}
            self._span.pause(
                "approval", waiting, resume_key(result.interruptions, result.raw_responses)
            )
        elif self._span.kind == "run":
            self._span.end(agent=result.last_agent.name)
        else:
            self._span.end()

    @never_raises
    def finish_stream(self, result: Any, loop: "asyncio.Task[Any]") -> None:
        raised = asyncio.CancelledError() if loop.cancelled() else loop.exception()
        if getattr(result, "_run_loop_failure_stage", None) == "model":
            self.end_request(error=raised)
        # A tripped guardrail cancels the loop, and keeps its exception for the stream's reader.
        self.finish(result, getattr(result, "_stored_exception", None) or raised)


@never_raises
def _begin_run(agent: Any, run_input: Any, options: dict[str, Any]) -> _Run | None:
    return _Run(agent, run_input, options) if adapters_are_on("openai_agents") else None


def _reported_run(run: _Async) -> _Async:
    async def reported(self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        this = _begin_run(starting_agent, input, options)
        if this is None:
            return await run(self, starting_agent, input, **options)
        try:
            with this.entered():
                result = await run(self, starting_agent, input, **options)
        except BaseException as error:
            this.finish(None, error)
            raise
        this.finish(result, None)
        return result

    return reported


def _reported_stream(run_streamed: Callable[..., Any]) -> Callable[..., Any]:
    @never_raises
    def follow(this: _Run, result: Any) -> None:
        result.run_loop_task.add_done_callback(functools.partial(this.finish_stream, result))

    def reported(self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        this = _begin_run(starting_agent, input, options)
        if this is None:
            return run_streamed(self, starting_agent, input, **options)
        try:
            with this.entered():  # the loop's task copies this context
                result = run_streamed(self, starting_agent, input, **options)
        except BaseException as error:
            this.finish(None, error)
            raise
        follow(this, result)
        return result

    return reported


def _passing_result_to(note: Callable[[_Run, Any], None]) -> Callable[[Any], Any]:
    def wrap(prepare: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            prepared = prepare(*args, **kwargs)
            if this := _this_run.get():
                note(this, prepared)
            return prepared

        return wrapper

    return wrap


def _reported_request(request: _Async) -> _Async:
    async def reported(*args: Any, **kwargs: Any) -> Any:
        try:
            return await request(*args, **kwargs)
        except Exception as error:
            if this := _this_run.get():
                this.end_request(error=error)
            raise

    return reported


def _keeping_text(stream: Callable[..., Any]) -> Callable[..., Any]:
    async def kept(*args: Any, **kwargs: Any) -> Any:
        this = _this_run.get()
        async with contextlib.aclosing(stream(*args, **kwargs)) as events:
            async for event in events:
                if this and getattr(event, "type", None) == "response.output_text.delta":
                    this.streamed.append(str(event.delta))
                yield event

    return kept


def _reported_tool(invoke: _Async) -> _Async:
    async def reported(*args: Any, **kwargs: Any) -> Any:
        span = _describe_call(*args, **kwargs) if adapters_are_on("openai_agents") else None
        if span is None:
            return await invoke(*args, **kwargs)
        _tool_call.set(span)  # the SDK gives each call a task, and so a context, of its own
        with span:
            result = await invoke(*args, **kwargs)
            if span.error is None:
                output = getattr(result, "output", result)
                if getattr(result, "is_sdk_generated_error", False):  # a timeout
                    span.error = output
                else:
                    span.output = output
        return result

    return reported


def _reported_failure(handle: _Async) -> _Async:
    """The SDK swaps a tool's exception for a sentence to the model. Keep the exception."""

    async def reported(*args: Any, **kwargs: Any) -> Any:
        if (span := _tool_call.get()) is not None:
            span.error = kwargs.get("error")
        return await handle(*args, **kwargs)

    return reported


@never_raises
def _describe_call(function_tool: Any, context: Any, arguments: str, **others: Any) -> Span:
    agent = context.agent
    fields = {"agent": agent and agent.name, "input": decoded(arguments)}
    fields |= requested_id(context.tool_call_id, current_scope())
    origin = agents.tool.get_function_tool_origin(function_tool)
    if origin is not None and origin.agent_name:
        return Span("agent_call", origin.agent_name, fields, _LAYER)
    if origin is not None and origin.mcp_server_name:
        fields["server"] = server_label(origin.mcp_server_name, agent)
        return Span("mcp_call", function_tool.name, fields, _LAYER)
    span = Span("tool_call", function_tool.name, fields, _LAYER)
    span.find_function = lambda: getattr(function_tool, "__wrapped__", None)
    return span
