"""What a model call used, read from our own fields or from a provider's usage object."""

from collections.abc import Mapping
from typing import Any, NamedTuple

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
# ...and these Anthropic, Bedrock and Gemini count beside them.
_CACHED_BESIDE = ("cache_read_input_tokens", "cacheReadInputTokens")
_WRITTEN_BESIDE = ("cache_creation_input_tokens", "cacheWriteInputTokens")
_TOOL_PROMPT_BESIDE = ("toolUsePromptTokenCount", "tool_use_prompt_token_count")
_THOUGHTS_BESIDE = ("thoughtsTokenCount", "thoughts_token_count")
_LARGEST = 1e15  # sums of many must still fit a 64-bit column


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

    cached, written = amount(_CACHED_BESIDE), amount(_WRITTEN_BESIDE)
    thoughts = amount(_THOUGHTS_BESIDE)
    # In OpenAI's shape, xAI and Gemini count reasoning in the total alone.
    if {"prompt_tokens", "completion_tokens"} <= stated.keys() and not cached + written + thoughts:
        thoughts = max(amount(("total_tokens",)) - amount(_INPUT) - amount(_OUTPUT), 0)
    # LiteLLM repeats Anthropic's fields beside a `prompt_tokens` that already holds them.
    beside = 0 if "prompt_tokens" in stated else cached + written + amount(_TOOL_PROMPT_BESIDE)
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
