"""smolagents through OpenInference."""

from handlers.translators.otlp.conventions.table import Convention, Facts, field_of
from handlers.translators.otlp.spans import Span
from handlers.translators.otlp.steps import Role, Step


def _amend(span: Span, facts: Facts, step: Step) -> None:
    given = facts.get("input")
    if step.role == "agent":
        facts["agent"], facts["input"] = span.name.removesuffix(".run"), field_of(given, "task")
    elif step.role == "chain":
        step.role = _role_of_step(span)
        step.is_nameless = True
        facts["agent"], facts["tool"], facts["input"] = "smolagents", "step", None
    elif step.role == "tool" and facts.get("tool") == "final_answer" and not span.failed:
        step.role = None
    elif step.role == "tool" and isinstance(named := field_of(given, "kwargs"), dict):
        positional = field_of(given, "args")
        facts["input"] = {"args": positional, **named} if positional else named


def _role_of_step(span: Span) -> Role:
    raised = span.exception
    # This ends the agent, whose own span the instrumentor (0.1.43) then leaves open for ever.
    if str(raised.get("exception.type")).endswith("AgentGenerationError"):
        return "agent"
    # Where the model's code or its call is at fault, no tool has failed: only the step says so.
    is_told = str(raised.get("exception.message")).startswith("Error executing")
    return "tool" if span.failed and not is_told else None


SMOLAGENTS = Convention(scope="openinference.instrumentation.smolagents", amend=_amend)
