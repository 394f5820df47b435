"""What a model call cost, by the price list that comes with genai-prices. Nothing is fetched."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from calldebug._event import Event
from domain.calls import Incoming
from domain.usage import read_usage

_LONGEST_NAME = 200
_BEDROCK_ID = re.compile(r"([a-z-]+\.)?[a-z]+\.[a-z]")  # us.anthropic.claude-…
# openai/gpt-4o or openai:gpt-4o. Ollama's deepseek-r1:8b fits too, and so rightly finds no price.
_PROVIDER_FIRST = re.compile(r"([\w.-]+)[:/](.+)")


def wants_price(event: Event) -> bool:
    return bool(event.usage and event.model) and "cost_usd" not in event.usage


def add_estimates(batch: Iterable[Incoming]) -> None:
    """The first price takes about a second, to load the list."""
    for incoming in batch:
        incoming.estimated_usd = estimate(incoming.event)


def estimate(event: Event) -> float | None:
    """None for a model that the list lacks, or for counts that contradict each other."""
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
