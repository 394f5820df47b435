"""CrewAI through OpenInference: a crew is a run, and each task a call of its agent."""

from handlers.translators.otlp.conventions.table import Convention, Facts, field_of
from handlers.translators.otlp.spans import Span
from handlers.translators.otlp.steps import Step


def _amend(span: Span, facts: Facts, step: Step) -> None:
    if step.role not in ("agent", "chain"):
        return
    facts.setdefault("agent", span.name.rpartition(".")[0])
    result = facts.get("output")
    if "task_id" in span.attributes:  # its input is the agent's whole definition
        facts["input"], step.depth = field_of(result, "description"), 1
    if (text := field_of(result, "raw")) is not None:
        facts["output"] = field_of(result, "json_dict") or field_of(result, "pydantic") or text


CREWAI = Convention(
    scope="openinference.instrumentation.crewai",
    keys={"agent": ("graph.node.id",), "input": ("crew_inputs",)},
    amend=_amend,
)
