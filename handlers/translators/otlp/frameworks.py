"""The attributes of CrewAI, Google's ADK, LangChain, Pydantic AI, smolagents and the Vercel AI SDK.

To add a framework, write a `Convention` here (`CREWAI` is a short one) and list it in `reading.py`.
Then add a program to `tests/stacks/programs/`, and record it with `tests/stacks/record.py`.
"""

import ast
import json
from contextlib import suppress
from typing import Any

from domain.conversation import last_said, plain_messages, text_of
from handlers.translators.otlp.conventions import Convention, Fields, field_of
from handlers.translators.otlp.operation import Operation, Role
from handlers.translators.otlp.spans import Span, identifier

_LONGEST_PARSED = 20_000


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


def _amend_langchain(span: Span, fields: Fields, op: Operation) -> None:
    """Show LangChain and LangGraph as `calldebug.instrument()` shows them."""
    metadata = span.decode(span.attributes.get("metadata"))
    if isinstance(graphs := field_of(metadata, "langgraph_checkpoint_ns"), str):
        op.depth = graphs.count("|") + 1
    # LangGraph also raises to pause and to pass control on, and neither is a failure.
    raised = str(span.exception.get("exception.type"))
    if raised.endswith(("GraphInterrupt", "NodeInterrupt")):
        op.pause = _questions(str(span.exception.get("exception.message")))
        op.event.status, op.event.error = "cancelled", None
    elif raised.endswith("ParentCommand"):
        op.event.status, op.event.error = "ok", None
    if op.role == "chain":
        _unwrap_state(fields)
    elif op.role == "model":
        fields["model"] = fields.get("model") or field_of(metadata, "ls_model_name")
    elif op.role == "tool":
        fields.setdefault("call_id", field_of(metadata, "lc_tool_call_id"))
        _unwrap_result(fields, op)


def _unwrap_state(fields: Fields) -> None:
    asked, state = fields.get("input"), fields.get("output")
    if isinstance(asked, dict) and asked.keys() == {"messages"}:
        messages = asked["messages"]
        is_one = isinstance(messages, list) and len(messages) == 1
        fields["input"] = _message_text(messages[0]) if is_one else messages
    if (structured := field_of(state, "structured_response")) is not None:
        fields["output"] = structured
    elif isinstance(messages := field_of(state, "messages"), list) and messages:
        fields["output"] = _message_text(messages[-1])
    elif field_of(state, "type") == "ai":
        fields["output"] = _message_text(state)
    if fields.get("output") == "":  # the last message only asks for tools
        del fields["output"]


def _unwrap_result(fields: Fields, op: Operation) -> None:
    message = field_of(fields.get("output"), "data") or fields.get("output")
    if field_of(message, "type") != "tool" or not isinstance(message, dict):
        return
    fields["call_id"], content = message.get("tool_call_id"), text_of(message.get("content"))
    if message.get("status") == "error":
        op.event.status, op.event.error = "error", {"message": content}
        del fields["output"]
    elif (artifact := message.get("artifact")) is None:
        fields["output"] = content
    else:
        fields["output"] = {"content": content, "artifact": artifact}


def _message_text(message: Any) -> Any:
    if isinstance(message, list) and len(message) == 2:  # a role and its text
        return message[1]
    content = field_of(field_of(message, "data") or message, "content")
    return message if content is None else text_of(content)


def _questions(text: str) -> list[Any]:
    """Read the interrupts' values from their `repr`, which is all that the span has."""
    try:
        nodes = ast.walk(ast.parse(text[:_LONGEST_PARSED], mode="eval"))
        values = [n.value for n in nodes if isinstance(n, ast.keyword) and n.arg == "value"]
        return list(map(_literal, values)) or [text]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return [text]


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {str(key and _literal(key)): _literal(value) for key, value in pairs}
    if isinstance(node, ast.List | ast.Tuple):
        return list(map(_literal, node.elts))
    if isinstance(node, ast.Constant) and isinstance(node.value, str | int | float | None):
        return node.value
    return ast.unparse(node)


LANGCHAIN = Convention(
    scope="openinference.instrumentation.langchain",
    # It calls any chain an agent that has "agent" in its name, as a graph's model node has.
    roles={"openinference.span.kind": {"agent": "chain"}},
    amend=_amend_langchain,
)
