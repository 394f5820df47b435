import json

import pytest

from domain.comparison import KnownShape, line_diff

ROWS = {"rows": [{"id": 1, "total": 2.5}, {"id": 2, "total": 3, "note": "late"}]}


def in_mcp(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}], "isError": False}


@pytest.mark.parametrize("wrapped", [lambda value: value, json.dumps, in_mcp])
@pytest.mark.parametrize(
    ("result", "changes"),
    [
        ({"rows": [{"id": 9, "total": 1}]}, []),
        ({"rows": [{"id": 9, "amount": 1}]}, [".rows[].total is gone", ".rows[].amount is new"]),
        ({"rows": [{"id": 9, "total": "1"}]}, [".rows[].total is text, was a number"]),
        ({"rows": [{"id": 9, "total": None}]}, [".rows[].total is null, was a number"]),
        ({"rows": []}, [".rows is empty"]),
        ([1], ["the result is a list, was an object"]),
    ],
)
def test_only_a_change_of_shape_is_one(wrapped, result, changes):
    known = KnownShape()
    known.learn(wrapped(ROWS))
    assert list(known.changes(wrapped(result))) == changes


def test_keys_that_are_data_and_a_list_that_was_empty_say_nothing():
    known = KnownShape()
    known.learn({"2026-01-01": 1, "rows": []})
    assert list(known.changes({"2026-01-02": 2, "rows": [{"id": 1}]})) == []


def test_a_diff_has_only_what_changed_also_within_a_long_line():
    assert line_diff("a\nb\nc", "a\nB\nc\nd") == ["-b", "+B", "+d"]
    old, new = line_diff(*("word " * 99 + word + " more" * 99 for word in ("never", "always")))
    assert "never" in old and "always" in new and len(new) < 60
    assert line_diff("same", "same") == []
