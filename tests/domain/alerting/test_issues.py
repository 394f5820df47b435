"""Which failures are one issue."""

import json
from pathlib import Path

import pytest

from calldebug._event import Event
from domain.alerting.issues import fingerprint_of, issue_id, occurrence_text
from domain.failures import failure_of

# What Python, Node, gcc, rustc, pytest and curl printed: two runs of each kind of mistake.
RECORDED = json.loads((Path(__file__).parents[2] / "samples" / "errors.json").read_text())


def issue(error):
    return fingerprint_of(failure_of(Event("tool_call", error=error)))


def test_real_errors_are_one_issue_for_each_kind():
    issues = {kind: {issue(error) for error in errors} for kind, errors in RECORDED.items()}
    # The two runs of these miss different names, so they are different bugs.
    two_bugs = ["python key", "python attribute", "node undefined", "node module"]
    assert [kind for kind, ids in issues.items() if len(ids) > 1] == two_bugs
    assert len(set().union(*issues.values())) == len(RECORDED) + len(two_bugs)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("seat 12A on ZX450 is taken", "seat 3C on QR7 is taken"),
        ("card voucher_881 has expired", "card credit_card_12 has expired"),
        ("no job 5f0c1e2a-9b7d-4c3e-8a11-0d6f", "no job ab12cdef-0000-4c3e-8a11-aaaa"),
        ("closed since Mon, 13 May 2024 10:00", "closed since Friday, 1 November 2025 9:30"),
        (r"can't open C:\Users\ann\a", "can't open /home/bob/notes"),
        ("Model refused to produce output: No.", "Model refused to produce output: I can't, sorry"),
        ("report.csv is locked", "prices.xlsx is locked"),
        ("no mailbox ann@example.com", "no mailbox bob@example.org"),
        ('nothing found for "pizza near me"', 'nothing found for "it"'),
        ("1 row was refused: [4]", "3 rows was refused: [4, 8, 15]"),
        ("no result for call_QwErTyUiOpAsDfGhJk", "no result for call_zXcVbNmLkJhGfDsApO"),
        ("the total is 404, but 500 was paid", "the total is 375, but 299 was paid"),
        ("timed out after 500 ms", "timed out after 30.5 ms"),
        ("KeyError: 'ord_17'", "KeyError: 'ord_2048'"),
        ("ValueError: no user with name 'ann'", "ValueError: no user with name 'bob'"),
        ("no customer cus_NffrFeUfnVpHib", "no customer cus_Qwertyuiopasdf"),
        ("no document jUKdPeTwqLmnZsRbVcXy", "no document 4UKdPeTwqLmnZsRbVcXy"),
        (f"can't parse {'a cat ' * 99!r}", f"can't parse {'the dog ' * 99!r}"),
        ("bad arguments {'q': 'a'}", "bad arguments {'q': 'b', 'page': None}"),
        ("заказ 17 не найден", "заказ 2048 не найден"),
    ],
)
def test_what_varies_makes_no_new_issue(one, other):
    assert issue(one) == issue(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("HTTP 404", "HTTP 500"),
        ("404", "500"),
        ("the API returned 502", "the API returned 503"),
        ("status_code=401", "status_code=403"),
        ("The process exited with code 1 early", "The process exited with code 137 early"),
        ("killed by signal 9", "killed by signal 15"),
        ("KeyError: 'a'", "ValueError: 'a'"),
        ("KeyError: 'total'", "KeyError: 'customer_email'"),
        ("S3Error: 'a'", "Ec2Error: 'a'"),
        ("can't read, won't wait", "can't write, won't wait"),
        ("code: 400 - {'message': 'too long'}", "code: 400 - {'message': 'no such model'}"),
        ("APIError: 429", "APIError: 500"),
        ("Unsupported parameter: 'max_tokens'", "Unsupported parameter: 'temperature'"),
        ('relation "orders" does not exist', 'relation "users" does not exist'),
        ("Command '['grep', 'x']' timed out", "Command '['cat', 'x']' timed out"),
        ("1 validation error for Order user.total", "1 validation error for Order user.email"),
        ("第3行文件不存在", "第3行权限不足"),
    ],
)
def test_statuses_exit_codes_types_and_words_tell_issues_apart(one, other):
    assert issue(one) != issue(other)


def test_the_project_the_name_and_being_a_run_tell_issues_apart():
    keys = [("a", "call", "x"), ("b", "call", "x"), ("a", "call", "y"), ("a", "run", "x")]
    assert len({issue_id(*key, "boom") for key in keys}) == 4


def test_a_remark_counts_in_english():
    remarks = [occurrence_text(nth, is_back=False) for nth in (1, 2, 3, 11, 21, 1000)]
    assert remarks == ["new", "2nd time", "3rd time", "11th time", "21st time", "1,000th time"]
