"""A cost is estimated offline, and never passes for more than it is."""

import socket

import pytest

from calldebug._event import Event
from domain.runs import Run
from domain.usage import estimate, read_usage, wants_price
from handlers.translators.hooks import claude_code

MILLION = {"input_tokens": 1_000_000}
MAY_2025 = 1_747_000_000


def call(model="gpt-4o", kind="model_call", **usage):
    return Event(kind, time=MAY_2025, run_id="r", model=model, usage=usage)


def spent(*events):
    run = Run(1, "default", "r", MAY_2025, MAY_2025, MAY_2025, MAY_2025)
    for event in events:
        run.add_event(event, MAY_2025, estimate(event) if wants_price(event) else None)
    return run.cost_usd, run.cost_is_estimate, run.cost_is_partial


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it tried to connect"))


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        ("gpt-4o-2024-08-06", 2.5),
        ("openai/gpt-4o", 2.5),
        ("openai:gpt-4o", 2.5),
        ("gpt-4.1", 2),
        ("litellm/anthropic/claude-3-5-haiku-20241022", 0.8),
        ("us.anthropic.claude-3-5-haiku-20241022-v1:0", 0.8),
        ("models/gemini-2.0-flash", 0.1),
        ("our-own-model", None),
        ("ollama/deepseek-r1", None),
        ("deepseek-r1:8b", None),
    ],
)
def test_a_model_is_priced_by_any_of_its_usual_names_or_not_at_all(model, dollars):
    assert estimate(call(model, **MILLION)) == pytest.approx(dollars)


def test_cached_tokens_are_priced_as_such():
    assert estimate(call(**MILLION, cached_input_tokens=1_000_000)) == 1.25
    anthropics = {"cache_read_input_tokens": 1e6, "cache_creation_input_tokens": 1e6}
    assert estimate(call("claude-3-5-haiku-20241022", **anthropics)) == pytest.approx(0.08 + 1)


def test_counts_that_contradict_each_other_have_no_price():
    assert estimate(call(input_tokens=10, cached_input_tokens=20)) is None


def test_a_total_says_whether_it_is_estimated_and_whether_it_is_whole():
    stated, known, unknown = call(**MILLION, cost_usd=1), call(**MILLION), call("own", **MILLION)
    assert spent(stated) == (1, False, False)
    assert spent(stated, known) == (3.5, True, False)
    assert spent(known, unknown) == (2.5, True, True)
    assert spent(unknown) == (None, False, True)


def test_a_runs_own_bill_takes_the_place_of_the_estimates():
    assert spent(call(**MILLION), call(None, "digest", cost_usd=2)) == (2, False, False)


def priced(model, **usage):
    return estimate(Event("model_call", time=1_798_700_000, model=model, usage=usage))


COUNTS = {"input_tokens": 100_000, "output_tokens": 1000}
SONNET = "claude-sonnet-4-5"
PROFILE = (
    "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0"
)


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        ("qwen/qwen3-coder", 0.031),
        ("openrouter/qwen/qwen3-coder", 0.031),
        ("z-ai/glm-4.6", 0.062),
        ("meta-llama/llama-3.3-70b-instruct", 0.060),
        ("deepseek/deepseek-chat-v3.1", 0.028),
        ("deepseek/deepseek-r1:free", 0),
        ("new/unlisted:free", 0),
        (PROFILE, 0.3465),
        (f"bedrock/{PROFILE}", 0.3465),
        ("ft:gpt-4o-mini-2024-07-18:acme::abc123", 0.0312),
        ("openai/gpt-5", 0.135),
    ],
)
def test_the_name_says_who_bills(model, dollars):
    assert priced(model, **COUNTS) == pytest.approx(dollars, rel=0.02)


def written(lifetime):
    by_lifetime = {f"ephemeral_{lifetime}_input_tokens": 100_000}
    counts = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 100_000}
    return counts | {"cache_creation": by_lifetime}


SEARCHES = {"input_tokens": 10_000, "output_tokens": 500}
AUDIO = {
    "input_tokens": 8000,
    "output_tokens": 1800,
    "input_token_details": {"audio_tokens": 8000, "cached_tokens": 0},
    "output_token_details": {"audio_tokens": 1800},
}
PICTURE = {
    "promptTokenCount": 0,
    "candidatesTokenCount": 1120,
    "candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 1120}],
}
PICTURE_FROM_THE_SDK = {
    "prompt_token_count": 0,
    "candidates_token_count": 1120,
    "candidates_tokens_details": [{"modality": "IMAGE", "token_count": 1120}],
    "prompt_tokens_details": None,
}
FROM_PYDANTIC_AI = {"input_tokens": 100_000, "output_tokens": 1000, "cache_read_tokens": 90_000}
FROM_VERCEL = {
    "inputTokens": 100_000,
    "outputTokens": 1000,
    "inputTokenDetails": {"cacheReadTokens": 90_000},
}
FROM_LITELLM = {
    "prompt_tokens": 100_000,
    "completion_tokens": 0,
    "cache_creation_input_tokens": 100_000,
    "prompt_tokens_details": {
        "cache_creation_token_details": {"ephemeral_1h_input_tokens": 100_000}
    },
}


@pytest.mark.parametrize(
    ("model", "usage", "dollars"),
    [
        (SONNET, written("1h"), 0.60),
        (SONNET, written("5m"), 0.375),
        (SONNET, FROM_LITELLM, 0.60),
        (SONNET, FROM_PYDANTIC_AI, 0.072),
        (SONNET, FROM_VERCEL, 0.072),
        ("gemini-2.5-flash", {"promptTokenCount": 1000, "responseTokenCount": 10_000}, 0.0253),
        (SONNET, SEARCHES | {"server_tool_use": {"web_search_requests": 5}}, 0.0875),
        (SONNET, SEARCHES | {"server_tool_use": None, "service_tier": "standard"}, 0.0375),
        (SONNET, SEARCHES | {"service_tier": "batch"}, 0.01875),
        ("gpt-5", COUNTS | {"service_tier": "flex"}, 0.0675),
        ("openai/gpt-5-2025-08-07", COUNTS | {"service_tier": "priority"}, 0.27),
        ("gpt-5", COUNTS | {"service_tier": "auto", "input_tokens_details": "odd"}, 0.135),
        ("gpt-realtime", AUDIO, 0.3712),
        ("gemini-3-pro-image-preview", PICTURE, 0.1344),
        ("gemini-3-pro-image-preview", PICTURE_FROM_THE_SDK, 0.1344),
    ],
)
def test_what_the_usage_says_about_the_bill_is_used(model, usage, dollars):
    assert priced(model, **usage) == pytest.approx(dollars)


@pytest.mark.parametrize(
    "bill",
    [
        {"cost": 0.5},
        {"cost": {"total_cost": 0.5}},
        {"cost_in_usd_ticks": 5_000_000_000},
        {"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.4}},
        {"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.4}},
    ],
)
def test_a_providers_own_bill_is_no_estimate(bill):
    assert spent(call(**MILLION, **bill)) == (0.5, False, False)


def test_a_total_with_no_parts_is_counted_and_has_no_price():
    assert spent(call(total_tokens=500)) == (None, False, True)
    run = Run(1, "default", "r", MAY_2025, MAY_2025, MAY_2025, MAY_2025)
    run.add_event(call(total_tokens=500), MAY_2025)
    assert (run.tokens, run.input_tokens) == (500, None)
    assert (
        read_usage({"input_tokens": 400, "output_tokens": 100, "total_tokens": 500}).tokens == 500
    )


def test_claude_codes_usage_keeps_what_changes_the_price():
    for lifetime, dollars in ("1h", 0.60), ("5m", 0.375):
        usage = {name: it for name, it in claude_code._usage(written(lifetime)).items() if it}
        assert priced(SONNET, **usage) == pytest.approx(dollars)
