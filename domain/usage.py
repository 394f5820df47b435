"""Read a model call's tokens from any provider's usage object, and estimate its cost.

Prices come from the list that is installed with genai-prices. Nothing is fetched.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic.alias_generators import to_camel

from calldebug._event import Event
from domain.calls import Incoming

# Each amount is the first of these that is there. A dot steps into a nested object.
_INPUT = ("input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "promptTokenCount",
          "prompt_token_count", "prompt_eval_count", "tokens.input_tokens")  # fmt: skip
_OUTPUT = ("output_tokens", "completion_tokens", "outputTokens", "completionTokens",
           "candidatesTokenCount", "candidates_token_count", "eval_count",
           "responseTokenCount", "response_token_count", "tokens.output_tokens")  # fmt: skip
# These are parts of the input or the output above...
_CACHED = ("cached_input_tokens", "prompt_tokens_details.cached_tokens",
           "input_tokens_details.cached_tokens", "input_token_details.cache_read",
           "input_token_details.cached_tokens", "inputTokenDetails.cacheReadTokens",
           "cache_read_tokens", "prompt_cache_hit_tokens", "cachedInputTokens",
           "cachedContentTokenCount", "cached_content_token_count")  # fmt: skip
_WRITTEN = ("cache_write_tokens", "input_token_details.cache_creation",
            "prompt_tokens_details.cache_write_tokens", "inputTokenDetails.cacheWriteTokens",
            "input_tokens_details.cache_write_tokens")  # fmt: skip
_REASONING = ("reasoning_tokens", "completion_tokens_details.reasoning_tokens",
              "output_tokens_details.reasoning_tokens", "output_token_details.reasoning",
              "output_tokens_details.thinking_tokens", "reasoning_output_tokens",
              "reasoningTokens", "outputTokenDetails.reasoningTokens")  # fmt: skip
# ...and these Anthropic, Bedrock and Gemini count separately.
_CACHED_SEPARATE = ("cache_read_input_tokens", "cacheReadInputTokens")
_WRITTEN_SEPARATE = ("cache_creation_input_tokens", "cacheWriteInputTokens")
_TOOL_PROMPT_SEPARATE = ("toolUsePromptTokenCount", "tool_use_prompt_token_count")
_THOUGHTS_SEPARATE = ("thoughtsTokenCount", "thoughts_token_count")
_LARGEST = 1e15  # sums of many must still fit a 64-bit column
_TOTAL = ("total_tokens", "totalTokens", "totalTokenCount", "total_token_count")
_COST = ("cost_usd", "cost", "cost.total_cost")  # ours, OpenRouter's and Perplexity's

# genai-prices reads the parts that have rates of their own, such as audio. A key tells whose
# usage object this is, and so which of its readers fits.
_READERS = {
    "promptTokenCount": ("google", "default"),
    "prompt_tokens": ("openai", "chat"),
    "inputTokens": ("aws", "default"),
    "input_token_details": ("openai", "realtime"),
    "input_tokens_details": ("openai", "images"),
    "input_tokens": ("anthropic", "default"),
}
_PRICE_CONTEXT = ("service_tier", "speed")
_LONGEST_NAME = 200
_PROVIDER_BY_NAME = (
    (re.compile(r"arn:|([a-z-]+\.)?[a-z]+\.[a-z]"), "aws"),  # also us.anthropic.claude-…
    (re.compile("ft:"), "openai"),
)
# openai/gpt-4o or openai:gpt-4o. Ollama's deepseek-r1:8b fits too, and so rightly finds no price.
_PROVIDER_FIRST = re.compile(r"([\w.-]+)[:/](.+)")
_DATE_OR_LATEST = re.compile(r"-(?:\d{4}-?\d\d-?\d\d|latest)$")


class Usage(NamedTuple):
    """Cached and written tokens are part of the input, and reasoning is part of the output."""

    input_tokens: float = 0
    output_tokens: float = 0
    cached_input_tokens: float = 0
    cache_write_tokens: float = 0
    reasoning_tokens: float = 0
    cost_usd: float | None = None
    unsplit_tokens: float = 0  # a total that came without its parts, and so has no price

    @property
    def tokens(self) -> float:
        return self.input_tokens + self.output_tokens + self.unsplit_tokens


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
    tokens_in, tokens_out = amount(_INPUT) + beside, amount(_OUTPUT) + thoughts
    return Usage(
        tokens_in,
        tokens_out,
        cached or amount(_CACHED),
        written or amount(_WRITTEN),
        thoughts or amount(_REASONING),
        _stated_cost(stated),
        0 if tokens_in or tokens_out else amount(_TOTAL),
    )


def _stated_cost(stated: Mapping[str, Any]) -> float | None:
    cost = _first(stated, _COST)
    if cost is None and (ticks := _first(stated, ("cost_in_usd_ticks",))):  # xAI's
        return ticks / 1e10
    if stated.get("is_byok") is True and cost is not None:  # then OpenRouter's is only its fee
        return cost + (_first(stated, ("cost_details.upstream_inference_cost",)) or 0)
    return cost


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
    return bool(event.usage and event.model) and _stated_cost(event.usage) is None


def add_estimates(batch: Iterable[Incoming]) -> None:
    """Set each event's estimated cost. The first takes a second, to load the prices."""
    for incoming in batch:
        incoming.estimated_usd = estimate(incoming.event)


def estimate(event: Event) -> float | None:
    """Return dollars, or None for an unlisted model or counts that contradict each other."""
    usage, name = read_usage(event.usage), (event.model or "").strip()
    if not (usage.input_tokens or usage.output_tokens) or not 0 < len(name) <= _LONGEST_NAME:
        return None
    if name.endswith(":free"):
        return 0
    import genai_prices

    context = {key: str(value) for key, value in event.usage.items() if key in _PRICE_CONTEXT}
    if context.get("service_tier") == "batch":
        context["processing"] = "batch"
    counts = _priced_parts(event.usage) | {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cached_input_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
    }
    when, total = datetime.fromtimestamp(event.time, UTC), None
    for provider, model in _providers_and_models(name):
        with suppress(LookupError, ValueError):
            price = genai_prices.calc_price(
                genai_prices.Usage(**counts),
                model,
                provider_id=provider,
                genai_request_timestamp=when,
                price_context=context,
            )
            total = float(price.total_price)
            if price.model.id == _DATE_OR_LATEST.sub("", model):
                break  # otherwise only a model with a similar name was found
    return total or None  # some models are listed with no price for tokens


def _priced_parts(stated: dict[str, Any]) -> dict[str, Any]:
    import genai_prices

    stated = _camel_case(stated) if "prompt_token_count" in stated else stated
    details = stated.get("prompt_tokens_details")
    if isinstance(details, dict) and (lifetimes := details.get("cache_creation_token_details")):
        stated = {"input_tokens": 0, "cache_creation": lifetimes} | stated  # as LiteLLM moves them
    # A reader refuses an object that lacks a total, and the totals are ours to read anyway.
    usage = dict.fromkeys((*_INPUT, *_OUTPUT), 0) | stated
    response = {"usage": usage, "usageMetadata": usage, "response": {"usage": usage}}
    parts: dict[str, Any] = {}
    for key, (provider, flavor) in _READERS.items():
        if key in stated:
            with suppress(ValueError):
                read = genai_prices.extract_usage(response, provider_id=provider, api_flavor=flavor)
                parts |= {name: count for name, count in vars(read.usage).items() if count}
    return parts


def _camel_case(value: Any) -> Any:
    """Undo the renaming by Gemini's Python SDK."""
    if isinstance(value, dict):
        return {to_camel(key): _camel_case(part) for key, part in value.items()}
    return list(map(_camel_case, value)) if isinstance(value, list) else value


def _providers_and_models(name: str) -> list[tuple[str | None, str]]:
    """In `deepseek/deepseek-chat` the first part is who bills, or at OpenRouter who made it."""
    name = name.removeprefix("litellm/").removeprefix("models/")
    for pattern, provider in _PROVIDER_BY_NAME:
        if pattern.match(name):
            return [(provider, name)]
    found = _PROVIDER_FIRST.fullmatch(name)
    return [(found[1], found[2]), ("openrouter", name)] if found else [(None, name)]
