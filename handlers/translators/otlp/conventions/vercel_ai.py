"""The Vercel AI SDK's own spans. Version 7 follows the GenAI conventions instead."""

import json
from contextlib import suppress

from handlers.translators.otlp.conventions.table import Convention, Facts, field_of
from handlers.translators.otlp.spans import Span
from handlers.translators.otlp.steps import Step


def _amend(span: Span, facts: Facts, step: Step) -> None:
    attributes = span.attributes
    is_ours = "ai.operationId" in attributes
    if step.role == "tool" and (is_ours or span.scope == "gen_ai"):
        with suppress(KeyError, TypeError, ValueError, RecursionError):
            if facts["output"][:1] == '"':  # every result is JSON, a plain text too
                facts["output"] = json.loads(facts["output"])
    if not is_ours:
        return
    said = attributes.get("ai.response.text") or attributes.get("ai.response.object")
    if step.role == "agent":
        asked = span.decode(attributes.get("ai.prompt"))
        prompt = field_of(asked, "messages") or field_of(asked, "prompt")
        facts["prompt" if isinstance(prompt, list) else "input"] = prompt
    elif step.role == "model" and (said or "ai.response.toolCalls" in attributes):
        calls = span.decode(attributes.get("ai.response.toolCalls"))
        reply = {"content": said, "reasoning": attributes.get("ai.response.reasoning")}
        facts["reply"] = [{"role": "assistant", "tool_calls": calls, **reply}]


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
    amend=_amend,
)
