"""A cost is estimated offline, and never passes for more than it is."""

import socket

import pytest

from calldebug._event import Event
from domain.runs import Run
from domain.usage import estimate, wants_price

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
