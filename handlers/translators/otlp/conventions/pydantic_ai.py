"""Pydantic AI, whose every span says which run it belongs to."""

from domain.conversation import last_said, plain_messages
from handlers.translators.otlp.conventions.table import Convention, Facts
from handlers.translators.otlp.spans import Span, identifier
from handlers.translators.otlp.steps import Step


def _amend(span: Span, facts: Facts, step: Step) -> None:
    outer = span.attributes.get("pydantic_ai.root_conversation_id")
    step.is_outermost = outer is None
    step.conversation = identifier(outer or span.attributes.get("gen_ai.conversation.id"))
    # The list holds earlier turns, then the prompt, then all that the run added.
    messages = span.decode(span.attributes.get("pydantic_ai.all_messages"))
    if isinstance(messages, list):
        start = span.attributes.get("pydantic_ai.new_message_index")
        new = plain_messages(messages[start if isinstance(start, int) else 0 :])
        facts.setdefault("input", last_said(new[::-1], "user"))


PYDANTIC_AI = Convention(scope="pydantic-ai", amend=_amend)
