"""Escaping, measuring and durations."""

import pytest

from formatters.html import Size, code, escape, fits, measure, plain_text, pre
from formatters.text import duration_text
from tests.support.tdlib import parse_html


def test_control_characters_are_shown_rather_than_sent():
    html = escape("a\x1b\x00\r\u202e\ud83d <&> a\u030a")
    assert parse_html(html)[0] == "a␛␀␍�� <&> å"


def test_code_is_one_clipped_line():
    assert code("a\n\tb <c>") == "<code>a b &lt;c&gt;</code>"
    assert code("🦊" * 9, 6) == "<code>🦊🦊…</code>"
    assert code("x" * 6, 6) == "<code>xxxxxx</code>"
    assert code(" ") == "<code>␣</code>"


def test_a_block_keeps_its_language_and_its_indentation():
    text, (entity,) = parse_html(pre("a\n\tb\n", "c++"))
    assert (text, entity["language"]) == ("a\n    b", "c++")


def test_measure_agrees_with_telegrams_parser():
    html = f"<b>🦊</b> {code('&lt;')}\n{pre('a', 'yaml')}{pre('b')}"
    text, entities = parse_html(html)
    assert plain_text(html) == text
    assert measure(html) == Size(len(text) + 1, len(entities), len(html.encode()))
    assert measure(html) + measure(html) == measure(html * 2)


def test_fits_holds_all_three_limits():
    link = f'<a href="https://example.com/{"x" * 400}">x</a>'
    assert [fits("🦊" * count) for count in (2048, 2049)] == [True, False]
    assert [fits("<b>x</b> " * count) for count in (100, 101)] == [True, False]
    assert [fits(link * count) for count in (70, 90)] == [True, False]


@pytest.mark.parametrize(
    ("ms", "text"),
    [
        (0.2, "0ms"),
        (340, "340ms"),
        (999.6, "1.0s"),
        (1234, "1.2s"),
        (9960, "10s"),
        (47_000, "47s"),
        (59_600, "1m00s"),
        (372_000, "6m12s"),
        (7_380_000, "2h03m"),
    ],
)
def test_a_duration_is_short(ms, text):
    assert duration_text(ms) == text
