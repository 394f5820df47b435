"""The ways in which the readable view may differ from the value, and its cap."""

import base64
import json
import re
from random import Random

import pytest

from formatters.html import utf16_length
from formatters.yaml_view.readable import readable_view
from formatters.yaml_view.shaping import Shaper
from tests.formatters.awkward import load_11

NOISE = base64.b64encode(Random(1).randbytes(3072)).decode()
TEXT_BLOCK = {"type": "text", "text": "hello"}


def shown(value, cap=4000):
    view = readable_view(value, cap)
    assert view.fallback is None
    return load_11(view.text), view.notes


def test_a_string_that_is_wholly_json_is_shown_as_structure():
    value = {"a": ' {"b": "[1, 2]"}\n'}
    assert shown(value) == ({"a": {"b": [1, 2]}}, ("JSON text unpacked",))
    assert not readable_view(value, 200).hides_data


@pytest.mark.parametrize("text", ['{"a": 1} x', '{"a": ', "12", '"a"', '{"a":1,"a":2}', "[masked]"])
def test_other_strings_stay_strings(text):
    assert shown({"k": text}) == ({"k": text}, ())


def test_unpacked_numbers_keep_their_text():
    assert readable_view("[1.10, 1e400]", 200).text == "- 1.10\n- 1e400\n"


def test_a_wrapped_agent_input_shows_its_fields_at_the_top():
    assert shown({"input": '{"city": "Riga"}'})[0] == {"city": "Riga"}
    assert shown({"input": '{"city": "Riga"}', "n": 1})[0] == {"input": {"city": "Riga"}, "n": 1}
    assert shown({"input": {"city": "Riga"}})[0] == {"input": {"city": "Riga"}}


@pytest.mark.parametrize(
    ("text", "decoded"),
    [
        (r"# Plan\n\n- say \"hi\"\n- it\'s C:\\tmp", '# Plan\n\n- say "hi"\n- it\'s C:\\tmp'),
        (r"line one\nline two\nline three", "line one\nline two\nline three"),
        (r"It's done.\r\nIt's late", "It's done.\nIt's late"),
        (r"def f():\n\treturn 1", "def f():\n    return 1"),
        (r"{\"a\": 1}", {"a": 1}),
    ],
)
def test_text_that_was_plainly_escaped_twice_is_decoded(text, decoded):
    value, notes = shown({"k": text})
    assert value == {"k": decoded}
    assert "escapes decoded" in notes


@pytest.mark.parametrize(
    "text",
    [
        r"C:\new\notes",
        r"open C:\new folder\new notes\today",
        r"src\tests\new",
        r"\\nas\reports\new",
        r"^\t+\n\n$",
        r"a[^\n]* b\n",
        r"\r?\n\r?\n",
        r"printf 'a\nb\n'",
        r"printf Hello,\nWorld",
        r'print("a\nb")',
        r"print('Done.\n\nBye', end='')",
        r"use `\n\n` between them",
        r"lines end in \n on Linux",
        r"\newcommand \alpha\n\nB",
        "real\nbreak and a literal\\n\\nOne",
    ],
)
def test_in_doubt_backslashes_stay(text):
    assert shown({"k": text}) == ({"k": text}, ())


@pytest.mark.parametrize("key", ["structuredContent", "structured_content"])
def test_duplicate_content_is_left_out_at_any_depth_in_either_spelling(key):
    value = {"result": [{"content": [TEXT_BLOCK], key: {"result": "hello"}}]}
    assert shown(value) == (
        {"result": [{key: {"result": "hello"}}]},
        ("duplicate content left out",),
    )
    assert not readable_view(value, 4000).hides_data
    assert "content" in value["result"][0]


def test_content_that_is_no_duplicate_is_flagged_as_hidden():
    view = readable_view({"content": [TEXT_BLOCK], "structuredContent": {"ok": False}}, 4000)
    assert view.notes == ("content left out",)
    assert view.hides_data


@pytest.mark.parametrize(
    "value",
    [
        {"content": [TEXT_BLOCK], "structuredContent": {"ok": False}, "isError": True},
        {"content": [TEXT_BLOCK], "structured_content": {"ok": False}, "is_error": True},
        {"content": [TEXT_BLOCK], "structuredContent": {}},
        {"content": [{"type": "resource_link", "uri": "a://b"}], "structuredContent": {"a": 1}},
    ],
)
def test_an_errors_text_and_blocks_that_are_not_text_stay(value):
    assert shown(value) == (value, ())


def test_only_the_text_blocks_are_left_out():
    link = {"type": "resource_link", "uri": "a://b"}
    assert shown({"content": [TEXT_BLOCK, link], "structuredContent": [1]})[0]["content"] == [link]


@pytest.mark.parametrize(
    ("value", "summary"),
    [
        ({"data": NOISE}, "<base64, 3.0 KB>"),
        ({"data": base64.encodebytes(base64.b64decode(NOISE)).decode()}, "<base64, 3.0 KB>"),
        ({"data": "data:image/gif;base64,R0lG"}, "<base64 image/gif, 3 B>"),
        ({"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}, "<base64 audio/wav, 3 B>"),
    ],
)
def test_base64_becomes_its_type_and_size(value, summary):
    assert shown(value) == (value | {"data": summary}, ("base64 left out",))
    assert readable_view(value, 4000).hides_data


@pytest.mark.parametrize("text", ["x" * 400, "9f86d081" * 64, "ACGT" * 100, NOISE[:88], "a/B" * 99])
def test_hashes_ids_and_long_words_are_not_base64(text):
    assert shown({"data": text}) == ({"data": text}, ())


def test_line_ends_colours_and_tabs_are_tidied_without_a_note():
    value = {"log": "\x1b[1;31mFAIL\x1b[0m\r\n\tat x"}
    assert shown(value) == ({"log": "FAIL\n    at x"}, ())
    assert shown(value, None) == ({"log": "FAIL\n\tat x"}, ())


def test_just_text_is_shown_as_text():
    view = readable_view("a: b\n- c", 200)
    assert (view.text, view.language, view.cut) == ("a: b\n- c", None, False)


@pytest.mark.parametrize(("value", "text"), [("", "''"), (" \n", r'" \n"'), (None, "null\n")])
def test_an_empty_payload_is_spelled_out(value, text):
    assert readable_view(value, 200).text == text


def test_a_view_that_just_fits_is_not_cut():
    value = {"k": "word " * 38 + "x"}
    assert len(readable_view(value, None).text) == 200
    assert not readable_view(value, 200).cut
    assert readable_view({"kk": value["k"]}, 200).cut


def test_over_the_cap_blank_lines_go_first():
    value = {"k": "line\n\n\n" * 25}
    assert shown(value, 200) == ({"k": "line\n" * 25}, ("blank lines removed",))
    assert shown(value, 400) == (value, ())


@pytest.mark.parametrize("length", [1000, 10_000_000])
def test_long_text_keeps_head_and_tail_and_counts_the_rest(length):
    text = "start" + "x" * length + "end"
    for cut in (shown({"k": text}, 500)[0]["k"], readable_view(text, 500).text):
        head, missing, tail = re.fullmatch(
            r"(.*)\n\.\.\. (\S+) more characters \.\.\.\n(.*)", cut
        ).groups()
        assert head.startswith("start")
        assert tail.endswith("end")
        assert len(head) + int(missing.replace(",", "")) + len(tail) == len(text)


def test_a_number_beside_bulky_text_is_never_cut():
    assert shown({"pad": "x" * 3990, "amount": 1234567890})[0]["amount"] == 1234567890


@pytest.mark.parametrize("cap", range(200, 212))
def test_a_number_within_text_is_never_cut(cap):
    cut = readable_view("1234567890x" * 100, cap).text
    assert set(re.findall(r"\d+", re.sub(r"\.\.\. .* \.\.\.", "", cut))) == {"1234567890"}


def test_a_number_that_cannot_fit_is_replaced_whole():
    assert shown({"n": 10**300}, 200)[0] == {"n": "... 301 digits"}


@pytest.mark.parametrize("cap", [200, 1500, 4000])
def test_a_long_list_keeps_its_ends_and_its_small_siblings(cap):
    rows = [{"id": number, "name": "x"} for number in range(5000)]
    value, notes = shown({"rows": rows, "isError": True}, cap)
    (gap,) = (index for index, row in enumerate(value["rows"]) if isinstance(row, str))
    head, tail = value["rows"][:gap], value["rows"][gap + 1 :]
    assert head
    assert head + tail == rows[: len(head)] + rows[-len(tail) :]
    assert value["rows"][gap] == f"... {5000 - len(head) - len(tail):,} more items"
    assert (value["isError"], notes) == (True, ("cut to fit",))
    assert len(readable_view({"rows": rows}, cap).text) > cap * 0.85


def test_a_huge_mapping_keeps_its_ends_and_its_outcome():
    keys = [f"key{number}" for number in range(10_000)]
    keys[5000] = "isError"
    value, _ = shown(dict.fromkeys(keys, True), 300)
    assert {"key0", "isError", "key9999"} <= value.keys()
    assert value["..."] == f"{10_001 - len(value):,} more keys"


def test_the_marker_never_takes_the_name_of_a_real_key():
    value, _ = shown({"...": "mine"} | {f"key{number}": 1 for number in range(99)}, 200)
    assert value["..."] == "mine"
    assert value["...."].endswith("more keys")


def test_a_medium_value_is_whole_beside_a_huge_one():
    value, _ = shown({"stdout": "out\n" * 9000, "stderr": "err\n" * 100})
    assert value["stderr"] == "err\n" * 100


def test_the_cap_counts_utf16_units():
    for value in ("😀" * 5000, {"k": "😀" * 5000}):
        assert 3800 < utf16_length(readable_view(value, 4000).text) <= 4000


def test_deep_nesting_does_not_fill_the_message_with_spaces():
    value = 1
    for _ in range(100):
        value = {"key": value}
    view = readable_view(value, 4000)
    assert view.cut
    assert len(view.text) < 600


def test_the_work_done_follows_the_cap_and_not_the_payload(monkeypatch):
    visits, read_text = [], Shaper.text

    def counted(shaper, text):
        visits.append(text)
        return read_text(shaper, text)

    monkeypatch.setattr(Shaper, "text", counted)
    doubling = ["leaf"]
    for _ in range(15):
        doubling = [doubling, doubling]
    for value in (doubling, ["leaf"] * 100_000, dict.fromkeys(range(100_000), "leaf")):
        visits.clear()
        assert readable_view(value, 4000).cut
        assert 0 < len(visits) < 1500


def test_no_cap_cuts_nothing():
    value = {"rows": list(range(5000)), "text": "a b\n\n" * 5000}
    assert readable_view(json.dumps(value), None).text == readable_view(value, None).text
    assert not readable_view(value, None).cut
    assert "- 4999\n" in readable_view(value, None).text


SERVER_INFO = {"io.modelcontextprotocol/serverInfo": {"name": "orders"}}


@pytest.mark.parametrize(
    ("fields", "kept"),
    [
        ({"_meta": SERVER_INFO, "resultType": "complete"}, {}),
        ({"meta": SERVER_INFO | {"id": 7}, "result_type": "complete"}, {"meta": {"id": 7}}),
        ({"_meta": SERVER_INFO, "resultType": "task"}, {"resultType": "task"}),
    ],
)
def test_what_every_mcp_result_repeats_is_left_out_and_needs_no_file(fields, kept):
    result = {"content": [TEXT_BLOCK] * 2, **fields}
    stored = json.dumps(result)
    assert shown(result) == ({"content": [TEXT_BLOCK] * 2, **kept}, ("protocol fields left out",))
    assert not readable_view(result, 4000).hides_data
    assert json.dumps(result) == stored


@pytest.mark.parametrize(
    "value",
    [
        {"resultType": "complete"},
        {"content": "an essay", "resultType": "complete"},
        {"content": [], "_meta": {"id": 7}},
    ],
)
def test_fields_that_only_resemble_the_protocols_stay(value):
    assert shown(value) == (value, ())


@pytest.mark.parametrize("wrapping", [{}, {"structuredContent": {"ok": True}, "isError": False}])
def test_an_mcp_result_of_one_text_block_is_that_text_or_its_json(wrapping):
    block = {"type": "text", "text": '{"ok": true}', "annotations": None}
    view = readable_view({"content": [block], "_meta": SERVER_INFO, **wrapping}, 4000)
    assert (view.text, view.language, view.notes) == ("ok: true\n", "yaml", ())
    assert readable_view({"content": [TEXT_BLOCK]}, 4000).text == "hello"


@pytest.mark.parametrize("more", [{"_meta": {"id": 7}}, {"structuredContent": {"rows": 2}}])
def test_an_mcp_result_that_says_more_keeps_its_wrapping(more):
    assert next(iter(more)) in readable_view({"content": [TEXT_BLOCK], **more}, 4000).text


def test_json_at_the_end_of_a_message_shows_its_letters():
    view = readable_view("HTTP 404: " + json.dumps({"detail": "нет 🦊", "path": "\\u0431"}), 4000)
    assert view.text == 'HTTP 404: {"detail": "нет 🦊", "path": "\\\\u0431"}'
    assert view.notes == ("escapes decoded",)


@pytest.mark.parametrize(
    "code", ['x = {"a": "\\u043d"}', 'return {"a": "\\u043d"}', 's("\\u043d")']
)
def test_escapes_in_source_code_stay(code):
    assert readable_view(code, 4000).text == code


@pytest.mark.parametrize("rest", [" (request 7)", "\nTry again.", '. See {"a": 1}'])
def test_escapes_are_decoded_in_json_that_more_text_follows(rest):
    text = readable_view("HTTP 404: " + json.dumps({"detail": "нет"}) + rest, 4000).text
    assert text == 'HTTP 404: {"detail": "нет"}' + rest
