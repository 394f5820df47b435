"""Google's Agent Development Kit. Its first schema keeps content under names of its own."""

from handlers.translators.otlp.conventions.table import Convention, Facts, field_of
from handlers.translators.otlp.spans import Span
from handlers.translators.otlp.steps import Step


def _amend(span: Span, facts: Facts, step: Step) -> None:
    if facts.get("tool") == "(merged tools)":  # the results of parallel calls, once more
        step.role = None
    if str(facts.get("call_id")).startswith("adk-"):  # made up, and not the one in the messages
        del facts["call_id"]
    if span.status_message == "TOOL_ERROR":  # the result has the cause
        step.event.error = {"message": field_of(facts.get("output"), "error") or "TOOL_ERROR"}
    if step.role != "model":
        return
    step.is_layer = span.name != "call_llm" and "prompt" not in facts
    request = span.decode(span.attributes.get("gcp.vertex.agent.llm_request"))
    response = span.decode(span.attributes.get("gcp.vertex.agent.llm_response"))
    if prompt := field_of(request, "contents"):
        facts["prompt"], facts["system"] = prompt, field_of(request, "config", "system_instruction")
    if isinstance(groups := field_of(request, "config", "tools"), list):
        declared = (field_of(group, "function_declarations") for group in groups)
        facts["tools"] = [tool for tools in declared if isinstance(tools, list) for tool in tools]
    if reply := field_of(response, "content"):
        facts["reply"] = [reply]


GOOGLE_ADK = Convention(
    scope="gcp.vertex.agent",
    roles={"": {"call_llm": "model"}},
    keys={
        "input": ("gcp.vertex.agent.tool_call_args",),
        "output": ("gcp.vertex.agent.tool_response",),
    },
    amend=_amend,
)
