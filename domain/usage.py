"""Read a model call's tokens from any provider's usage object, and estimate its cost.

Prices come from the list that is installed with genai-prices. Nothing is fetched.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from calldebug._event import Event
from domain.calls import Incoming

# Each amount is the first of these that is there. A dot steps into a nested object.
_INPUT = ("input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "promptTokenCount",
          "prompt_token_count", "prompt_eval_count", "tokens.input_tokens")  # fmt: skip
_OUTPUT = ("output_tokens", "completion_tokens", "outputTokens", "completionTokens",
           "candidatesTokenCount", "candidates_token_count", "eval_count",
           "tokens.output_tokens")  # fmt: skip
# These are parts of the input or the output above...
_CACHED = ("cached_input_tokens", "prompt_tokens_details.cached_tokens",
           "input_tokens_details.cached_tokens", "input_token_details.cache_read",
           "prompt_cache_hit_tokens", "cachedInputTokens", "cachedContentTokenCount",
           "cached_content_token_count")  # fmt: skip
_WRITTEN = ("cache_write_tokens", "input_token_details.cache_creation",
            "prompt_tokens_details.cache_write_tokens",
            "input_tokens_details.cache_write_tokens")  # fmt: skip
_REASONING = ("reasoning_tokens", "completion_tokens_details.reasoning_tokens",
              "output_tokens_details.reasoning_tokens", "output_token_details.reasoning",
              "output_tokens_details.thinking_tokens", "reasoning_output_tokens",
              "reasoningTokens")  # fmt: skip
# ...and these Anthropic, Bedrock and Gemini count separately.
_CACHED_SEPARATE = ("cache_read_input_tokens", "cacheReadInputTokens")
_WRITTEN_SEPARATE = ("cache_creation_input_tokens", "cacheWriteInputTokens")
_TOOL_PROMPT_SEPARATE = ("toolUsePromptTokenCount", "tool_use_prompt_token_count")
_THOUGHTS_SEPARATE = ("thoughtsTokenCount", "thoughts_token_count")
_LARGEST = 1e15  # sums of many must still fit a 64-bit column

_LONGEST_NAME = 200
_BEDROCK_ID = re.compile(r"([a-z-]+\.)?[a-z]+\.[a-z]")  # us.anthropic.claude-…
# openai/gpt-4o or openai:gpt-4o. Ollama's deepseek-r1:8b fits too, and so rightly finds no price.
_PROVIDER_FIRST = re.compile(r"([\w.-]+)[:/](.+)")


class Usage(NamedTuple):
    """Cached and written tokens are part of the input, and reasoning is part of the output."""

    input_tokens: float = 0
    output_tokens: float = 0
    cached_input_tokens: float = 0
    cache_write_tokens: float = 0
    reasoning_tokens: float = 0
    cost_usd: float | None = None

    @property
    def tokens(self) -> float:
        return self.input_tokens + self.output_tokens


def read_usage(stated: Mapping[str, Any]) -> Usage:
    def amount(names: tuple[str, ...]) -> float:
        return _first(stated, names) or 0

    cached, written = amount(_CACHED_SEPARATE), amount(_WRITTEN_SEPARATE)
    thoughts = amount(_THOUGHTS_SEPARATE)
    # In OpenAI's shape, xAI and Gemini count reasoning in the total alone.
    if {"prompt_tokens", "completion_tokens"} <= stated.keys() and not cached + written + thoughts:
        thoughts = max(amount(("total_tokens",)) - amount(_INPUT) - amount(_OUTPUT), 0)
    # LiteLLM repeats Anthropic's fields beside a `prompt_tokens` that already holds them.
    beside = 0 if "prompt_tokens" in stated else cached + written + amount(_TOOL_PROMPT_SEPARATE)
    return Usage(
        amount(_INPUT) + beside,
        amount(_OUTPUT) + thoughts,
        cached or amount(_CACHED),
        written or amount(_WRITTEN),
        thoughts or amount(_REASONING),
        _first(stated, ("cost_usd",)),
    )


def _first(stated: Mapping[str, Any], names: tuple[str, ...]) -> float | None:
    for name in names:
        outer, _, inner = name.partition(".")
        if (value := stated.get(outer)) is None:
            continue
        if inner:
            value = value.get(inner) if isinstance(value, dict) else None
        if isinstance(value, int | float) and value is not True and 0 <= value <= _LARGEST:
            return value
    return None


def wants_price(event: Event) -> bool:
    return bool(event.usage and event.model) and "cost_usd" not in event.usage


def add_estimates(batch: Iterable[Incoming]) -> None:
    """Set each event's estimated cost. The first takes a second, to load the prices."""
    for incoming in batch:
        incoming.estimated_usd = estimate(incoming.event)


def estimate(event: Event) -> float | None:
    """Return dollars, or None for an unlisted model or counts that contradict each other."""
    usage = read_usage(event.usage)
    if not (usage.tokens and event.model and len(event.model) <= _LONGEST_NAME):
        return None
    import genai_prices

    provider, model = _provider_and_model(event.model)
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_input_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    when = datetime.fromtimestamp(event.time, UTC)
    try:
        price = genai_prices.calc_price(
            counts, model, provider_id=provider, genai_request_timestamp=when
        )
    except (LookupError, ValueError):
        return None
    return float(price.total_price) or None  # some models are listed with no price for tokens


def _provider_and_model(name: str) -> tuple[str | None, str]:
    name = name.strip().removeprefix("litellm/").removeprefix("models/")
    if _BEDROCK_ID.match(name):
        return "aws", name
    found = _PROVIDER_FIRST.fullmatch(name)
    return (found[1], found[2]) if found else (None, name)
