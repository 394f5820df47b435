import asyncio
import json
import traceback
from pathlib import Path

import pytest

from calldebug._event import Event
from domain.failures import failure_of

STACKS = Path(__file__).parents[1] / "samples" / "stacks"
API_ERROR = {"message": "Validation Failed", "errors": [{"message": "No commits between"}]}
TOO_LONG = {"error": {"message": "This model's limit is 9.", "code": "context_length_exceeded"}}
PYTEST = "collected 2 items\n\n>   assert add(1) == 3\nE   assert 2 == 3\n\n1 failed in 0.1s"


def failed(**fields):
    return failure_of(Event("tool_call", "error", **fields))


def own(failure):
    return [frame.function for frame in failure.frames if not frame.is_library]


def raised_by(work):
    try:
        work()
    except Exception:
        return failed(error=traceback.format_exc())


@pytest.mark.parametrize(
    ("fields", "headline"),
    [
        ({"error": "noise\n" * 50_000 + "\x1b[31mKeyError: 'x'\x1b[m\n=====\n"}, "KeyError: 'x'"),
        ({"error": "Request failed with 502\n" + "<p>html</p>\n" * 900}, "Request failed with 502"),
        ({"error": {"type": "KeyError", "message": "'pr_url'"}}, "KeyError: 'pr_url'"),
        ({"error": {"type": "TimeoutError", "message": ""}}, "TimeoutError"),
        (
            {"error": {"type": "Refusal", "message": "too late\nSee the terms."}},
            "Refusal: too late",
        ),
        ({"output": {"content": [{"text": json.dumps(API_ERROR)}]}}, "No commits between"),
        ({"error": f"Exit code 1\n{PYTEST}"}, "Exit code 1: assert 2 == 3"),
        (
            {"error": "Exit code 2", "output": "In main:\na.c:1: error: no\n1 | x"},
            "Exit code 2: a.c:1: error: no",
        ),
        ({"error": "Exit code 3"}, "Exit code 3"),
        ({"error": "copying\ncp: no space left\ndone"}, "cp: no space left"),
        ({"error": "TAP version 13\nnot ok 1 - sums\n  error: |-"}, "not ok 1 - sums"),
        ({"error": f"Error code: 400 - {TOO_LONG}"}, "400 This model's limit is 9."),
        (
            {"error": f"API Error: 400 {json.dumps(TOO_LONG)}"},
            "API Error: 400 This model's limit is 9.",
        ),
        ({}, ""),
    ],
    ids=range(14),
)
def test_the_headline_is_the_line_that_says_what_went_wrong(fields, headline):
    assert failed(**fields).headline == headline


def test_the_innermost_cause_wins_over_its_wrapper():
    def tool():
        try:
            json.loads("{")
        except ValueError as error:
            raise RuntimeError("the tool failed") from error

    failure = raised_by(tool)
    assert (failure.type, failure.wrappers[-1].message) == ("JSONDecodeError", "the tool failed")
    assert own(failure)[0] == "tool" and failure.frames[0].is_library


@pytest.mark.parametrize(("words", "kind"), [("no route", "OSError"), ("lost 'id'", "KeyError")])
def test_an_error_while_handling_another_wraps_it_only_if_it_repeats_it(words, kind):
    def tool():
        try:
            {}["id"]
        except KeyError:
            raise OSError(words)  # noqa: B904

    assert raised_by(tool).type == kind


def test_a_task_group_gives_its_member_and_a_timeout_is_no_cancellation():
    async def fetch():
        async with asyncio.timeout(0):
            await asyncio.sleep(1)

    async def gather():
        async with asyncio.TaskGroup() as group:
            group.create_task(fetch())

    failure = raised_by(lambda: asyncio.run(gather()))
    assert (failure.headline, own(failure)[:3]) == ("TimeoutError", ["fetch", "fetch", "gather"])
    assert (
        next(one.code for one in failure.frames if not one.is_library) == "await asyncio.sleep(1)"
    )


def test_nodes_cause_and_the_users_frames():
    failure = failed(error=(STACKS / "node.txt").read_text())
    assert failure.headline == "TypeError: Cannot read properties of undefined (reading 'total')"
    assert own(failure)[:3] == ["addUp", "report", "main"]
    assert (failure.frames[0].file, failure.frames[0].line) == ("/srv/app/agent.js", "2")


def test_gos_panic_and_the_users_frames():
    failure = failed(error="Exit code 1\n" + (STACKS / "go.txt").read_text())
    assert failure.headline == "panic: runtime error: index out of range [6] with length 2"
    assert own(failure) == ["main.(*Report).less", "main.main"]


def test_members_that_node_did_not_print_leave_their_group_as_the_headline():
    members = "\n    [errors]: [\n      [Error],\n      [Error]\n    ]"
    cause = f"  [cause]: AggregateError [ETIMEDOUT]: \n      at x (node:net:1:1) {{{members}"
    printed = f"TypeError: fetch failed\n    at main (/app/a.js:1:1) {{\n{cause}"
    assert failed(error=printed).headline == "AggregateError [ETIMEDOUT]"


def test_a_javascript_error_with_no_stack_has_its_name_as_its_type():
    assert failed(error={"name": "RangeError", "message": "no"}).headline == "RangeError: no"
    assert failed(error={"name": "search", "message": "no"}).headline == "no"


def test_zods_headline_names_the_field():
    finding = {"expected": "number", "path": ["cart", 0, "total"], "message": "Required"}
    error = {"name": "ZodError", "message": json.dumps([finding], indent=2)}
    assert failed(error=error).headline == "ZodError: field cart.0.total: Required"


def test_a_cause_that_is_no_error_is_kept_as_the_context():
    printed = "Error: failed\n    at main (/app/a.js:1:1) {\n  [cause]: 'rate limited'\n}"
    failure = failed(error=printed)
    assert (failure.headline, failure.context.headline) == ("Error: failed", "rate limited")
