"""LangChain and LangGraph through OpenInference, shown as `calldebug.instrument()` shows them."""

import ast
from typing import Any

from domain.conversation import text_of
from handlers.translators.otlp.conventions.table import Convention, Facts, field_of
from handlers.translators.otlp.spans import Span
from handlers.translators.otlp.steps import Step

_LONGEST_PARSED = 20_000


def _amend(span: Span, facts: Facts, step: Step) -> None:
    metadata = span.decode(span.attributes.get("metadata"))
    if isinstance(graphs := field_of(metadata, "langgraph_checkpoint_ns"), str):
        step.depth = graphs.count("|") + 1
    # LangGraph also raises to pause and to pass control on, and neither is a failure.
    raised = str(span.exception.get("exception.type"))
    if raised.endswith(("GraphInterrupt", "NodeInterrupt")):
        step.pause = _questions(str(span.exception.get("exception.message")))
        step.event.status, step.event.error = "cancelled", None
    elif raised.endswith("ParentCommand"):
        step.event.status, step.event.error = "ok", None
    if step.role == "chain":
        _unwrap_state(facts)
    elif step.role == "model":
        facts["model"] = facts.get("model") or field_of(metadata, "ls_model_name")
    elif step.role == "tool":
        facts.setdefault("call_id", field_of(metadata, "lc_tool_call_id"))
        _unwrap_result(facts, step)


def _unwrap_state(facts: Facts) -> None:
    asked, state = facts.get("input"), facts.get("output")
    if isinstance(asked, dict) and asked.keys() == {"messages"}:
        messages = asked["messages"]
        is_one = isinstance(messages, list) and len(messages) == 1
        facts["input"] = _said(messages[0]) if is_one else messages
    if (structured := field_of(state, "structured_response")) is not None:
        facts["output"] = structured
    elif isinstance(messages := field_of(state, "messages"), list) and messages:
        facts["output"] = _said(messages[-1])
    elif field_of(state, "type") == "ai":
        facts["output"] = _said(state)
    if facts.get("output") == "":  # the last message only asks for tools
        del facts["output"]


def _unwrap_result(facts: Facts, step: Step) -> None:
    message = field_of(facts.get("output"), "data") or facts.get("output")
    if field_of(message, "type") != "tool" or not isinstance(message, dict):
        return
    facts["call_id"], content = message.get("tool_call_id"), text_of(message.get("content"))
    if message.get("status") == "error":
        step.event.status, step.event.error = "error", {"message": content}
        del facts["output"]
    elif (artifact := message.get("artifact")) is None:
        facts["output"] = content
    else:
        facts["output"] = {"content": content, "artifact": artifact}


def _said(message: Any) -> Any:
    if isinstance(message, list) and len(message) == 2:  # a role and its text
        return message[1]
    content = field_of(field_of(message, "data") or message, "content")
    return message if content is None else text_of(content)


def _questions(text: str) -> list[Any]:
    """The values in the `repr` of some interrupts, which is all that the span has of them."""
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
    amend=_amend,
)
