import pytest

from domain.usage import Usage, read_usage

# Each is 100 tokens in, 60 of them cached, and 30 out, 10 of them reasoning.
PROVIDERS = {
    "ours": {
        "input_tokens": 100,
        "output_tokens": 30,
        "cached_input_tokens": 60,
        "reasoning_tokens": 10,
    },
    "OpenAI chat": {
        "prompt_tokens": 100,
        "completion_tokens": 30,
        "total_tokens": 130,
        "prompt_tokens_details": {"cached_tokens": 60},
        "completion_tokens_details": {"reasoning_tokens": 10},
    },
    "OpenAI responses": {
        "input_tokens": 100,
        "output_tokens": 30,
        "input_tokens_details": {"cached_tokens": 60},
        "output_tokens_details": {"reasoning_tokens": 10},
    },
    "xAI, or Gemini in OpenAI's shape": {
        "prompt_tokens": 100,
        "completion_tokens": 20,
        "total_tokens": 130,
        "prompt_tokens_details": {"cached_tokens": 60},
    },
    "Anthropic, thinking": {
        "input_tokens": 40,
        "output_tokens": 30,
        "cache_read_input_tokens": 60,
        "output_tokens_details": {"thinking_tokens": 10},
    },
    "LangChain": {
        "input_tokens": 100,
        "output_tokens": 30,
        "input_token_details": {"cache_read": 60},
        "output_token_details": {"reasoning": 10},
    },
    "Gemini": {
        "promptTokenCount": 100,
        "candidatesTokenCount": 20,
        "cachedContentTokenCount": 60,
        "thoughtsTokenCount": 10,
        "totalTokenCount": 130,
    },
}
CACHE = {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 15}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_no_token_is_missed_or_counted_twice(provider):
    assert read_usage(PROVIDERS[provider]) == Usage(100, 30, 60, 0, 10)


@pytest.mark.parametrize(
    "stated",
    [
        {"input_tokens": 25, "output_tokens": 30, **CACHE},
        {"prompt_tokens": 100, "completion_tokens": 30, **CACHE},
        {
            "inputTokens": 25,
            "outputTokens": 30,
            "cacheReadInputTokens": 60,
            "cacheWriteInputTokens": 15,
        },
    ],
    ids=["Anthropic", "LiteLLM", "Bedrock"],
)
def test_cache_tokens_that_are_counted_apart_join_the_input(stated):
    assert read_usage(stated) == Usage(100, 30, 60, 15)


def test_what_is_no_amount_counts_for_nothing():
    odd = {"prompt_tokens": "many", "completion_tokens": -1, "prompt_tokens_details": [1]}
    assert read_usage(odd | {"eval_count": True, "inputTokens": float("nan")}) == Usage()
