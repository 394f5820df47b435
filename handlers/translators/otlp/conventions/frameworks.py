"""The attributes of CrewAI, Google's ADK, Pydantic AI, smolagents and the Vercel AI SDK."""

import json
from contextlib import suppress

from domain.conversation import last_said, plain_messages
from handlers.translators.otlp.conventions.base import Convention, Fields, field_of
from handlers.translators.otlp.operation import Operation, Role
from handlers.translators.otlp.spans import Span, identifier


def _amend_crewai(span: Span, fields: Fields, op: Operation) -> None:
    """A crew is a run, and each task is a call of its agent."""
    if op.role not in ("agent", "chain"):
        return
    fields.setdefault("agent", span.name.rpartition(".")[0])
    result = fields.get("output")
    if "task_id" in span.attributes:  # its input is the agent's whole definition
        fields["input"], op.depth = field_of(result, "description"), 1
    if (text := field_of(result, "raw")) is not None:
        fields["output"] = field_of(result, "json_dict") or field_of(result, "pydantic") or text


CREWAI = Convention(
    scope="openinference.instrumentation.crewai",
    keys={"agent": ("graph.node.id",), "input": ("crew_inputs",)},
    amend=_amend_crewai,
)


def _amend_google_adk(span: Span, fields: Fields, op: Operation) -> None:
    """Its first schema keeps content under its own attribute names."""
    if fields.get("tool") == "(merged tools)":  # the results of parallel calls, once more
        op.role = None
    if str(fields.get("call_id")).startswith("adk-"):  # made up, and not the one in the messages
        del fields["call_id"]
    if span.status_message == "TOOL_ERROR":  # the result has the cause
        op.event.error = {"message": field_of(fields.get("output"), "error") or "TOOL_ERROR"}
    if op.role != "model":
        return
    op.is_duplicate = span.name != "call_llm" and "prompt" not in fields
    request = span.decode(span.attributes.get("gcp.vertex.agent.llm_request"))
    response = span.decode(span.attributes.get("gcp.vertex.agent.llm_response"))
    if prompt := field_of(request, "contents"):
        fields["prompt"] = prompt
        fields["system"] = field_of(request, "config", "system_instruction")
    if isinstance(groups := field_of(request, "config", "tools"), list):
        declared = (field_of(group, "function_declarations") for group in groups)
        fields["tools"] = [tool for tools in declared if isinstance(tools, list) for tool in tools]
    if reply := field_of(response, "content"):
        fields["reply"] = [reply]


GOOGLE_ADK = Convention(
    scope="gcp.vertex.agent",
    roles={"": {"call_llm": "model"}},
    keys={
        "input": ("gcp.vertex.agent.tool_call_args",),
        "output": ("gcp.vertex.agent.tool_response",),
    },
    amend=_amend_google_adk,
)


def _amend_pydantic_ai(span: Span, fields: Fields, op: Operation) -> None:
    """Every span says which run it belongs to."""
    outer = span.attributes.get("pydantic_ai.root_conversation_id")
    op.is_outermost = outer is None
    op.conversation = identifier(outer or span.attributes.get("gen_ai.conversation.id"))
    # The list holds earlier turns, then the prompt, then all that the run added.
    messages = span.decode(span.attributes.get("pydantic_ai.all_messages"))
    if isinstance(messages, list):
        start = span.attributes.get("pydantic_ai.new_message_index")
        new = plain_messages(messages[start if isinstance(start, int) else 0 :])
        fields.setdefault("input", last_said(new[::-1], "user"))


PYDANTIC_AI = Convention(scope="pydantic-ai", amend=_amend_pydantic_ai)


def _amend_smolagents(span: Span, fields: Fields, op: Operation) -> None:
    given = fields.get("input")
    if op.role == "agent":
        fields["agent"], fields["input"] = span.name.removesuffix(".run"), field_of(given, "task")
    elif op.role == "chain":
        op.role = _smolagents_role(span)
        op.is_nameless = True
        fields["agent"], fields["tool"], fields["input"] = "smolagents", "step", None
    elif op.role == "tool" and fields.get("tool") == "final_answer" and not span.failed:
        op.role = None
    elif op.role == "tool" and isinstance(named := field_of(given, "kwargs"), dict):
        positional = field_of(given, "args")
        fields["input"] = {"args": positional, **named} if positional else named


def _smolagents_role(span: Span) -> Role:
    raised = span.exception
    # This ends the agent, whose own span the instrumentor (0.1.43) then leaves open for ever.
    if str(raised.get("exception.type")).endswith("AgentGenerationError"):
        return "agent"
    # Where the model's code or its call is at fault, no tool has failed: only the step says so.
    is_reported = str(raised.get("exception.message")).startswith("Error executing")
    return "tool" if span.failed and not is_reported else None


SMOLAGENTS = Convention(scope="openinference.instrumentation.smolagents", amend=_amend_smolagents)


def _amend_vercel_ai(span: Span, fields: Fields, op: Operation) -> None:
    """Version 7 follows the GenAI conventions instead of these attributes."""
    attributes = span.attributes
    is_vercel = "ai.operationId" in attributes
    if op.role == "tool" and (is_vercel or span.scope == "gen_ai"):
        with suppress(KeyError, TypeError, ValueError, RecursionError):
            if fields["output"][:1] == '"':  # every result is JSON, a plain text too
                fields["output"] = json.loads(fields["output"])
    if not is_vercel:
        return
    said = attributes.get("ai.response.text") or attributes.get("ai.response.object")
    if op.role == "agent":
        asked = span.decode(attributes.get("ai.prompt"))
        prompt = field_of(asked, "messages") or field_of(asked, "prompt")
        fields["prompt" if isinstance(prompt, list) else "input"] = prompt
    elif op.role == "model" and (said or "ai.response.toolCalls" in attributes):
        calls = span.decode(attributes.get("ai.response.toolCalls"))
        reply = {"content": said, "reasoning": attributes.get("ai.response.reasoning")}
        fields["reply"] = [{"role": "assistant", "tool_calls": calls, **reply}]


VERCEL_AI = Convention(
    roles={
        "ai.operationId": {
            "ai.generatetext": "agent",
            "ai.streamtext": "agent",
            "ai.generateobject": "agent",
            "ai.streamobject": "agent",
            "ai.generatetext.dogenerate": "model",
            "ai.streamtext.dostream": "model",
            "ai.generateobject.dogenerate": "model",
            "ai.streamobject.dostream": "model",
            "ai.toolcall": "tool",
        }
    },
    keys={
        "agent": ("ai.telemetry.functionId",),
        "tool": ("ai.toolCall.name",),
        "call_id": ("ai.toolCall.id",),
        "input": ("ai.toolCall.args",),
        "output": ("ai.toolCall.result", "ai.response.text", "ai.response.object"),
        "prompt": ("ai.prompt.messages",),
        "tools": ("ai.prompt.tools",),
        "cached_input_tokens": (
            "ai.usage.cachedInputTokens",
            "ai.usage.inputTokenDetails.cacheReadTokens",
        ),
        "cache_write_tokens": ("ai.usage.inputTokenDetails.cacheWriteTokens",),
        "reasoning_tokens": (
            "ai.usage.reasoningTokens",
            "ai.usage.outputTokenDetails.reasoningTokens",
        ),
    },
    amend=_amend_vercel_ai,
)
