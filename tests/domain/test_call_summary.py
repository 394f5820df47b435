import json

import pytest

from calldebug._event import Event
from domain.call_summary import failure_cause, identifiers, main_argument
from domain.failures import failure_of

API_ERROR = {"message": "Validation Failed", "errors": [{"message": "No commits between"}]}


@pytest.mark.parametrize(
    ("payload", "hint"),
    [
        ({"timeout": 5, "command": "cd /srv/" + "pkg/" * 80 + " && make deploy"}, "make deploy"),
        ({"input": json.dumps({"query": "late\norders"})}, "late orders"),
        ({"job": 1}, "job: 1"),
        ({"verbose": True}, ""),
        ("a" * 5000 + "/the/end", "a" * 40 + "…" + "a" * 31 + "/the/end"),
    ],
    ids=range(5),
)
def test_the_telling_argument_is_the_one_that_sets_a_call_apart(payload, hint):
    assert main_argument(Event("tool_call", input=payload)) == hint


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"error": "noise\n" * 5000 + "\x1b[31mKeyError: 'x'\x1b[m\n=====\n"}, "KeyError: 'x'"),
        ({"error": {"type": "KeyError", "message": "'pr_url'"}}, "KeyError: 'pr_url'"),
        ({"error": {"type": "TimeoutError", "message": ""}}, "TimeoutError"),
        ({"output": {"content": [{"text": json.dumps(API_ERROR)}]}}, "No commits between"),
        ({"status": "ok", "output": "fine"}, ""),
        ({"error": "Too long. " + "x" * 99}, "Too long. " + "x" * 69 + "…"),
    ],
    ids=range(6),
)
def test_a_failures_cause_is_its_most_specific_line(fields, cause):
    event = Event("tool_call", **{"status": "error", **fields})
    assert failure_cause(failure_of(event) if event.status == "error" else None) == cause


def test_identifiers_are_the_one_word_arguments_with_digits_first():
    arguments = {"cabin": "economy", "note": "two words", "legs": '{"id": "HAT136"}', "ok": True}
    assert identifiers(arguments | {"n": 2, "order": 48213}) == ["HAT136", "48213", "economy"]
