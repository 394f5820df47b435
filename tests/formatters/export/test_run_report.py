import pytest
from markdown_it import MarkdownIt

from calldebug._event import Event
from formatters.export.run_report import run_markdown
from tests.support.reading import run_of


def call(number, **fields):
    return number, [Event("tool_call", name=f"tool{number}", input={"n": number}, **fields)]


def headings(text):
    tokens = MarkdownIt().parse(text)
    return [tokens[i + 1].content for i, token in enumerate(tokens) if token.type == "heading_open"]


def test_failures_come_first_and_a_payload_cannot_add_a_heading():
    calls = [
        call(1, output="```\n# injected"),
        call(2, status="running", call_id="c"),
        call(3, status="error", error="refused", agent="coder"),
        (4, [Event("digest", output="Done")]),
    ]
    text = run_markdown(
        run_of(calls[:3], 9, name="release\n# bot", calls=3, failed=1, running=1), calls
    )
    assert headings(text) == [
        "release\\\\n# bot #9",
        *("Failures", "#3 tool3 · from coder · failed"),
        *("Input and result", "#4 digest · ok"),
        *("Unfinished calls", "#2 tool2 · still running"),
        *("Other calls", "#1 tool1 · ok"),
    ]
    assert "3 calls · 1 failed · 1 still running · started" in text
    assert "left out" not in text


@pytest.mark.parametrize("budget", [10_000, 60_000])
def test_a_long_run_keeps_the_cause_of_its_failure_and_says_what_it_left_out(budget):
    calls = [call(number, output="line\n" * 500) for number in range(1, 1000)]
    calls[186] = call(187, status="error", error="frame\n" * 5000 + "KeyError: the cause")
    text = run_markdown(run_of(calls), calls, budget)
    assert budget * 0.9 < len(text) <= budget
    assert "KeyError: the cause" in text
    assert f"{998 - text.count('- #'):,} earlier left out" in text


@pytest.mark.parametrize("budget", [1000, 5000])
def test_the_budget_holds_when_everything_fails(budget):
    calls = [call(n, status=("error", "running", "ok")[n % 3], output="`" * 900) for n in range(90)]
    assert len(run_markdown(run_of(calls, name="*" * 999), calls, budget)) <= budget


def test_an_ended_run_has_unfinished_calls_and_a_call_with_no_id_is_not_one():
    own = {"run_id": "r", "name": "Triage", "agent": "Triage"}
    calls = [
        (1, [Event("run", "running", **own)]),
        call(2, status="running", call_id="c", run_id="r"),
        call(3, status="running", run_id="r"),
        (4, [Event("digest", output="Done", **own)]),
    ]
    text = run_markdown(run_of(calls, calls=2, running=1), calls)
    assert headings(text)[1:] == [
        *("Input and result", "#1 Triage", "#4 Triage · ok"),
        *("Unfinished calls", "#2 tool2 · unfinished"),
        *("Other calls", "#3 tool3 · no result reported"),
    ]
    assert "2 calls · 1 unfinished · started" in text
    assert "2 calls · 1 still running · started" in run_markdown(
        run_of(calls[:3], calls=2, running=1), calls[:3]
    )
