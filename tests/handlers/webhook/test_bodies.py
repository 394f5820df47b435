import gzip
import json
import math
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calldebug import _json_splitter
from domain import json_values
from domain.json_values import count_values
from handlers.webhook.bodies import decode_values, decompress
from handlers.webhook.refusals import Refusal

EVENTS = [{"kind": "note", "input": {"день": [1, {"a": "😀\u2028"}]}}, {"kind": "run"}]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)
GOOD = '{"kind":"note"}'
DEEP = '{"input":' + "[" * 100_000 + '"]"' + "]" * 100_000 + "}"
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def outline(body):
    values = decode_values(body if isinstance(body, bytes) else body.encode())
    return [value.code if isinstance(value, Refusal) else value for value in values]


@pytest.mark.parametrize(
    "body",
    [
        LINES,
        LINES.rstrip(),
        LINES.replace("\n", "\r\n\r\n"),
        LINES.replace("\n", "\r"),
        LINES.replace("\n", ",\n"),
        LINES.replace("\n", "\n\ufeff"),
        *(LINES.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        json.dumps(EVENTS),
        json.dumps(EVENTS, indent=2).replace("\n", "\r\n").encode("utf-16"),
        "\n".join(json.dumps(event, indent=2) for event in EVENTS),
        "".join(json.dumps(event) for event in EVENTS),
    ],
)
def test_every_ordinary_form_of_a_body_gives_the_same_events(body):
    assert outline(body) == EVENTS


@pytest.mark.parametrize(
    "broken",
    [
        '{"kind":"no',
        '{"kind":',
        "{'kind':'note'}",
        "[INFO] started",
        "2025-01-02 up",
        '{"a":' + "[" * 9999,
    ],
    ids=lambda text: text[:16],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\n    "])
def test_a_broken_line_costs_only_itself(broken, line_end):
    values = decode_values(line_end.join(["", GOOD, broken, GOOD, broken, GOOD]).encode())
    assert values[::2] == [{"kind": "note"}] * 3
    assert [type(value) for value in values[1::2]] == [Refusal, Refusal]


def test_a_broken_pretty_printed_event_is_one_rejection_that_names_its_line():
    pretty = json.dumps(EVENTS[0], indent=2)
    first, broken, last = decode_values(f"{GOOD}\n{pretty.replace('1', 'x')}\n{pretty}".encode())
    assert (first, last) == ({"kind": "note"}, EVENTS[0])
    assert "on line 2 is not JSON at line 6, column 7" in str(broken)


@pytest.mark.parametrize(
    "form",
    [
        "[G,{oops},G]",
        "[\nG,\nG",
        "[\noops,\nG\n]",
        "",
    ],
)
def test_a_broken_array_or_an_empty_body_is_refused_whole(form):
    with pytest.raises(Refusal) as refusal:
        outline(form.replace("G", GOOD))
    assert refusal.value.status == 400


@pytest.mark.parametrize("form", ["[G G]", "[G,G,]", "[,G,,G]", "[G][G]", "[\nG,\nG\n]\n[ ]"])
def test_a_missing_or_extra_comma_in_an_array_loses_no_event(form):
    assert outline(form.replace("G", GOOD)) == [{"kind": "note"}] * 2


@pytest.mark.parametrize(
    ("bad", "code"), [(DEEP, "too_deep"), (f'{{"a":{"9" * 4301}}}', "unreadable")], ids=len
)
def test_a_value_that_python_cannot_parse_is_refused_alone_or_with_its_array(bad, code):
    assert outline(f"{GOOD}\n{bad}\n{GOOD}") == [{"kind": "note"}, code, {"kind": "note"}]
    with pytest.raises(Refusal) as refusal:
        outline(f"[{GOOD},{bad},{GOOD}]")
    assert refusal.value.code == code


def test_many_broken_lines_do_not_each_parse_the_rest_again(monkeypatch):
    monkeypatch.setattr(_json_splitter, "_MOST_PARSED_AGAIN", 10_000)
    values = outline('{"a":[\n' * 100 + " " + "0," * 3000 + f"oops\n{GOOD}")
    assert values == ["unreadable", "unreadable", {"kind": "note"}]


@pytest.mark.parametrize("number", ["1e400", "-1E+400", "1e-400"], ids=len)
def test_a_number_that_python_would_spoil_is_kept_as_text(number):
    assert outline(f'{{"input":{number}}}') == [{"input": number}]


def test_other_numbers_stay_numbers_and_nan_is_taken():
    [event] = outline(f'{{"input":[NaN,-Infinity,0.0,-0e5,1e308,{"9" * 4300}]}}')
    assert math.isnan(event["input"][0])
    assert event["input"][1:] == [-math.inf, 0, 0, 1e308, 10**4300 - 1]


def test_raw_control_characters_and_half_a_pair_are_kept():
    body = b'{"input":"a\tb\nc\0 \\u0000 \\ud83d"}'
    assert outline(body) == [{"input": "a\tb\nc\0 \0 \ud83d"}]


def test_a_legacy_encoding_is_read_if_named_and_never_guessed():
    body = f'{GOOD}\n{{"input":"день"}}'.encode("cp1251")
    assert decode_values(body, "windows-1251")[1] == {"input": "день"}
    for charset in (None, "utf-8", "ascii"):
        good, garbled = decode_values(body, charset)
        assert good == {"kind": "note"}
        assert "not UTF-8" in str(garbled)


@pytest.mark.parametrize("charset", ["no-such", "zlib", "punycode", "idna", "a\0"])
def test_a_charset_that_is_none_is_named_as_the_cause(charset):
    with pytest.raises(Refusal, match="the charset in its Content-Type"):
        decode_values(LINES.encode(), charset)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_bom_is_read_though_the_header_says_utf8(encoding):
    assert decode_values(LINES.encode(encoding), "UTF-8") == EVENTS


def test_values_are_counted_before_they_are_decoded_and_text_is_not(monkeypatch):
    monkeypatch.setattr(json_values, "MAX_VALUES", 1000)
    within = {"a": [0] * 990, "b": '\\"[{,' * 5000}
    assert outline(json.dumps(within)) == [within]
    with pytest.raises(Refusal, match="values: send fewer") as refusal:
        outline(json.dumps({"a": [0] * 1001}))
    assert refusal.value.status == 413


@given(JSON_VALUES)
def test_text_adds_nothing_to_the_count_of_values(value):
    def count(one):
        members = one.values() if isinstance(one, dict) else one if isinstance(one, list) else None
        if members is None:
            return 0
        return isinstance(one, dict) + max(len(members), 1) + sum(map(count, members))

    assert count_values(json.dumps(value)) == count(value)


@pytest.mark.parametrize("form", [json.dumps, lambda events: "\n".join(map(json.dumps, events))])
def test_a_request_holds_a_thousand_events_and_no_more(form):
    assert len(outline(form([{}] * 1000))) == 1000
    with pytest.raises(Refusal, match="over 1000 events"):
        outline(form([{}] * 1001))


def test_a_long_text_that_is_not_json_is_called_that():
    with pytest.raises(Refusal, match="not JSON at line 1, column 1"):
        outline("<p>\n" * 5000)


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_inflating_stops_at_the_limit_and_notices_a_cut(compress):
    assert decompress(compress(b"x" * 1000), "deflate", 1000) == b"x" * 1000
    assert decompress(compress(b"x" * 1001), "deflate", 1000) is None
    with pytest.raises(Refusal, match="cut short"):
        decompress(compress(b"x" * 1000)[:-3], "deflate", 1000)


def test_joined_gzip_files_are_read_whole():
    assert decompress(gzip.compress(b"a") + gzip.compress(b"b"), "", 100) == b"ab"


@settings(max_examples=40)
@given(st.lists(st.dictionaries(st.text(), JSON_VALUES), min_size=1, max_size=3), st.data())
def test_any_objects_come_back_equal_around_any_line_cut_short(objects, data):
    lines = [json.dumps(one, ensure_ascii=False) for one in objects]
    cut = lines[0][: data.draw(st.integers(1, len(lines[0]) - 1))]
    assert outline("\n".join([*lines, cut, *lines])) == [*objects, "unreadable", *objects]


@given(st.binary(max_size=30) | st.text('[]{}",:\\ \r\n1e-', max_size=30).map(str.encode))
def test_any_bytes_give_values_or_a_refusal(body):
    try:
        assert isinstance(decode_values(body), list)
    except Refusal as refusal:
        assert refusal.status == 400
