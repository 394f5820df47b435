import json
import math
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from formatters.export.formats import FORMATS, FormatError, convert

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
AWKWARD = st.lists(st.sampled_from([*"ab |\\`*_[]<>&#~-\"'\n\r\x1b\x9b\u202eя😀", "```"])).map(
    "".join
)
VALUES = st.recursive(
    AWKWARD | st.booleans() | st.integers(-(2**63), 2**63 - 1),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(AWKWARD, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(AWKWARD, VALUES, max_size=3))
def test_json_and_toml_load_back_equal_and_no_format_lets_a_control_through(value):
    assert json.loads(convert(value, "json")) == value
    assert tomllib.loads(convert(value, "toml")) == value
    for name in FORMATS:
        assert not set(convert(value, name)) & set("\r\x1b\x9b")


@pytest.mark.parametrize(
    ("value", "name", "reason"),
    [
        ({"a": [1, None]}, "toml", "can't hold null at .a[1]"),
        ([1], "toml", "a bare list"),
        ({"a": 2**63}, "toml", "over 64 bits at .a"),
        ({"a": "\ud83d"}, "toml", "surrogate"),
        ({"a": math.nan}, "json", "can't hold nan at .a"),
        ("text", "table", "needs a list or an object"),
        (1, "xml", "use one of yaml, json"),
    ],
)
def test_a_format_that_cannot_hold_the_value_fails_with_the_reason(value, name, reason):
    with pytest.raises(FormatError) as refusal:
        convert(value, name)
    assert reason in str(refusal.value)


def test_a_format_may_be_named_in_any_case_or_by_its_extension():
    assert convert([1], "YML") == "- 1\n"


def test_columns_are_all_keys_in_first_seen_order_padded_by_display_width():
    rows = [{"name": "日本語"}, {"n": None, "name": "😀"}, {"name": "a|b\nc", "ok": [True]}]
    assert convert(rows, "table") == (
        "| name    | n    | ok     |\n"
        "| ------- | ---- | ------ |\n"
        "| 日本語  |      |        |\n"
        "| 😀      | null |        |\n"
        "| a\\|b\\nc |      | [true] |\n"
    )


def test_rows_are_cut_before_they_are_formatted_and_the_cut_is_told():
    class Unprintable:
        def __str__(self):
            raise AssertionError

    text = convert([{"a": 1}, {"b": Unprintable()}], "markdown", max_lines=1)
    assert text == "| a   | b   |\n| --- | --- |\n| 1   |     |\n\nThe first 1 of 2 rows.\n"


def test_a_record_is_a_bullet_list():
    text = convert({"file_name": "*a*", "tags": ["# b", -1], "none": {}}, "markdown")
    assert text == "- **file_name**: \\*a\\*\n- **tags**:\n\n  - \\# b\n  - -1\n\n- **none**: {}\n"


@pytest.mark.parametrize("name", ["markdown", "table"])
def test_an_empty_list_says_so(name):
    assert convert([], name) == "An empty list.\n"


@pytest.mark.parametrize(
    ("limit", "expected"),
    [(2, "The first 2 of 3 lines:\n\n```\na\nb\n```\n"), (0, "3 lines:\n\n```\na\nb\nc\n```\n")],
)
def test_text_is_fenced_under_its_total(limit, expected):
    assert convert("a\nb\nc\n", "markdown", max_lines=limit) == expected


def test_text_cannot_close_its_fence():
    text = "```\n# a\n`````\n"
    fences = [t.content for t in MARKDOWN.parse(convert(text, "markdown")) if t.type == "fence"]
    assert fences == [text]


@given(AWKWARD.filter(lambda text: text.isprintable() and text.strip()))
def test_a_cell_renders_as_the_text_that_it_holds(text):
    tokens = MARKDOWN.parse(convert([{"a": text, "b": "end"}], "markdown"))
    cells = [[(c.type, c.content) for c in t.children] for t in tokens if t.type == "inline"]
    assert cells[2:] == [[("text", text.strip())], [("text", "end")]]


def test_a_table_stays_aligned_beside_a_long_cell():
    rows = [{"text": "a b " * length, "n": 1} for length in (1, 15, 100)]
    assert len({len(line) for line in convert(rows, "table").splitlines()}) == 1


def test_deep_json_is_no_larger_than_it_came():
    text = '{"k": ' * 190 + str([0] * 1000) + "}" * 190
    assert convert(json.loads(text), "json") == text + "\n"
