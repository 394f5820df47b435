"""LangChain and LangGraph through OpenInference, shown as `calldebug.instrument()` shows them."""

import ast
from typing import Any

from domain.conversation import text_of
from handlers.translators.otlp.conventions.base import Convention, Fields, field_of
from handlers.translators.otlp.operation import Operation
from handlers.translators.otlp.spans import Span

_LONGEST_PARSED = 20_000


def _amend(span: Span, fields: Fields, op: Operation) -> None:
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
    amend=_amend,
)
