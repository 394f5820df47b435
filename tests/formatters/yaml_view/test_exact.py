"""The exact view, and the ways in which a naive YAML dump changes data."""

import datetime
import decimal
import json
import math

import pytest

from formatters.yaml_view import exact
from formatters.yaml_view.exact import exact_yaml
from formatters.yaml_view.readable import readable_view
from tests.formatters.awkward import load_11, load_12


@pytest.mark.parametrize(
    ("text", "written"),
    [
        pytest.param(r"C:\new\table", r"C:\new\table", id="windows path"),
        pytest.param(r"a\\.b", r"a\\.b", id="regex"),
        pytest.param(r'print("a\nb")', r'print("a\nb")', id="code"),
        pytest.param(r'{"a":"say \"hi\""}', r"""'{"a":"say \"hi\""}'""", id="json in a string"),
        pytest.param("p1\n\np2", "|-\n  p1\n\n  p2", id="blank line"),
        pytest.param("a  \nb", "|-\n  a  \n  b", id="trailing spaces"),
        pytest.param("x" * 100, "x" * 100, id="longest plain line"),
        pytest.param("x" * 101, "|-\n  " + "x" * 101, id="long line gains no newline"),
        pytest.param("x " * 2000, "|-\n  " + "x " * 2000, id="never wrapped"),
        pytest.param("a\n", "|\n  a", id="last newline"),
        pytest.param("a\n\n", "|+\n  a\n", id="last newlines"),
        pytest.param("  a\nb", "|2-\n    a\n  b", id="indented first line"),
        pytest.param("```\n\t{{x}}\n```", "|-\n  ```\n  \t{{x}}\n  ```", id="fence and template"),
        pytest.param("\x1b[31mF\nx", r'"\e[31mF\nx"', id="colour"),
        pytest.param("a\0\nb", r'"a\0\nb"', id="nul"),
        pytest.param("a\rb\nc", r'"a\rb\nc"', id="carriage return"),
        pytest.param("a\r\nb", r'"a\r\nb"', id="crlf"),
        pytest.param("a\x85b", r'"a\Nb"', id="next line"),
        pytest.param("a\u2028b\nc", r'"a\Lb\nc"', id="line separator"),
        pytest.param("a\ud83d\nb", r'"a\uD83D\nb"', id="half a surrogate pair"),
        pytest.param("\ta\nb", r'"\ta\nb"', id="opening tab"),
        *((text, f"'{text}'") for text in ("1e3", "0o17", "089", "12e45678", "no", "12:30", "y")),
        *((text, f"'{text}'") for text in ("", "2026-01-01", "-x", "@a", "{{x}}", "a: b", "a #b")),
        *((text, text) for text in ("день 😀", "1.2.3", "it's", "https://a.b/c#d", "a:b")),
        pytest.param("'a' b", "'''a'' b'", id="opening apostrophe"),
        pytest.param("ENOENT: open 'x'", "|-\n  ENOENT: open 'x'", id="apostrophes not doubled"),
    ],
)
def test_text_is_written_unchanged_in_the_plainest_style(text, written):
    for value, after in (({"k": text, "z": 1}, "z: 1\n"), ({"k": text}, "")):
        document = exact_yaml(value)
        assert document == f"k: {written}\n{after}"
        assert load_11(document) == load_12(document) == value


def test_numbers_keep_their_type_and_value():
    value = [10**30, 1e17, 1e-7, -0.0, math.inf, -math.inf, True, None]
    assert repr(load_11(exact_yaml(value))) == repr(load_12(exact_yaml(value))) == repr(value)
    assert math.isnan(load_11(exact_yaml(math.nan)))


def test_any_key_loads_back():
    value = {"k" * 2000: {"a": 1}, "a\nb": [1], "<<": 1, "": 2, 3: 4, None: 5, "y": 6}
    assert load_11(exact_yaml([value])) == load_12(exact_yaml([value])) == [value]


@pytest.fixture(params=["exact", "uncut", "capped"])
def write(request):
    cap = 4000 if request.param == "capped" else None
    return exact_yaml if request.param == "exact" else lambda value: readable_view(value, cap).text


def test_a_shared_value_is_repeated_without_anchors(write):
    shared, day = {"a": 1}, datetime.date(2026, 1, 2)
    assert write([shared, shared, day, day]) == "- a: 1\n- a: 1\n- '2026-01-02'\n- '2026-01-02'\n"


def nested(depth):
    value = 1
    for _ in range(depth):
        value = [value]
    return value


def test_depth_500_gets_a_marker(write):
    assert write({"deep": nested(500), "ok": True}).endswith(
        ("- <nested over 256 deep>\nok: true\n", "- ... 1 item\nok: true\n")
    )


def test_the_deepest_storable_value_is_exact():
    assert load_11(exact_yaml(nested(200))) == nested(200)


@pytest.mark.parametrize("bottom", [[0] * 50_000, "a\n" * 50_000], ids=["list", "text"])
def test_a_deep_and_wide_value_does_not_cost_its_depth_for_each_line(bottom):
    value = bottom
    for _ in range(190):
        value = {"k": value}
    assert len(exact_yaml(value)) < 2 * len(json.dumps(value))


def test_what_is_written_on_one_line_loads_back(monkeypatch):
    monkeypatch.setattr(exact, "_MOST_INDENTATION", 0)
    texts = ["a, b]", "x\ny", "\ud83d", "no", "", "день"]
    keys = {"k" * 2000: {}, "a,b": [[]], "<<": 1, 3: 4, None: 5}
    value = [texts, keys, [1e17, math.inf, True, None], "a\nb"]
    for _ in range(9):
        value = {"k": [value, "after"]}
    assert '["a, b]", "x\\ny"' in exact_yaml(value)
    assert load_11(exact_yaml(value)) == load_12(exact_yaml(value)) == value


def test_want_of_memory_is_not_hidden_in_a_file_that_holds_nothing(monkeypatch):
    def refuse(*_):
        raise MemoryError

    monkeypatch.setattr(exact, "key_label", refuse)
    with pytest.raises(MemoryError):
        exact_yaml({"a": 1})


def test_a_failing_writer_falls_back_to_stock_yaml_then_json(monkeypatch):
    monkeypatch.setattr(exact, "key_label", None)
    assert exact_yaml({"b": "день", "a": 1}) == "b: день\na: 1\n"
    assert json.loads(exact_yaml({"a": decimal.Decimal(1)})) == {"a": "Decimal('1')"}
