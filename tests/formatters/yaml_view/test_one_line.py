import pytest

from formatters.yaml_view.readable import one_line_view

META = {"io.modelcontextprotocol/serverInfo": {"name": "orders"}}


@pytest.mark.parametrize(
    ("value", "line"),
    [
        ([], "empty: []"),
        ("[]", "empty: []"),
        (" \n", 'empty: ""'),
        (None, "empty: null"),
        (0, "0"),
        ("None", "None"),
        ("two\nlines", "two lines"),
        ([{"id": 1}, {"ok": True}], "2 items: {id: 1}, {ok: true}"),
        ('{"total": 1.10}', "total: 1.10"),
        ({"took": 3, "query": {"q": "x"}, "rows": []}, "rows: [], took: 3, query: {q: x}"),
        ({"took": 3, "data": {"rows": []}}, "data: {rows: []}, took: 3"),
        ({"rows": [1], "tags": []}, "rows: [1], tags: []"),
        ({"id": 1, "errors": []}, "id: 1, errors: []"),
        ({"id": 1, "error": "locked"}, "error: locked, id: 1"),
        ({"_meta": META, "content": [{"type": "text", "text": "[]"}]}, "empty: []"),
        ({"content": [{"type": "text", "text": "x"}], "structuredContent": {"n": 1}}, "n: 1"),
    ],
)
def test_a_value_is_one_line_that_opens_with_what_tells_most(value, line):
    assert one_line_view(value) == line


def test_a_large_value_is_read_no_further_than_a_line_needs():
    assert len(one_line_view([{"text": "word " * 10_000}] * 10_000)) < 1000
