import asyncio
import itertools
import json
import os
import random
import runpy
import tracemalloc
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import calldebug
from calldebug import _watch as watch
from tests.support.recorder import MODES, Recorder

EXAMPLE = Path(__file__).parents[2] / "examples" / "local_model.py"
BODY = '{"name": "search", "arguments": {"q": "чай"}}'
SEARCH = ("search", {"q": "чай"})
FORMS = [
    ("<|tool_call|>", "</|tool_call|>"),
    ("<|tool_call|>", "<|/tool_call|>"),
    ("<function_call>", "</function_call>"),
    ("<tool_call>", "</tool_call>"),
    ("```tool_code", "```"),
]
PIECES = [
    *(tag for form in FORMS for tag in form),
    *(BODY, "<", "<|", "</", "<tool", "_call>", "`", '"', '"}', "\\", "\n", "\r\n", " ", "a", "😀"),
    *("f(x=1)", "{", "[", ",", "\0", "\ud800", "x" * 300),
]


def watched(chunks, tags=None):
    """The text that passes, and the name and input of each call."""
    calls = []

    def record(kind, *, name=None, input, extra=None):
        calls.append((name, input))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(watch, "emit", record)
        return "".join(calldebug.watch(chunks, tags)), calls


async def streamed(chunks):
    for chunk in chunks:
        yield chunk


@pytest.mark.parametrize(("opening", "closing"), FORMS)
def test_each_form_is_found_in_single_characters(opening, closing):
    text = f"Wait. {opening}\n{BODY}\n{closing} Done."
    assert watched(iter(text)) == (text, [SEARCH])
    assert watched(iter(text), "a") == (f"Wait. <a>\n{BODY}\n</a> Done.", [SEARCH])


@pytest.mark.parametrize(
    "text", ["a < b", "<tool_calls>{}</tool_calls>", "```python\nf()\n```", "</tool_call>", "<tool"]
)
def test_text_that_only_resembles_a_call_is_left_alone(text):
    assert watched(iter(text), "a") == (text, [])


@pytest.mark.parametrize(
    ("tags", "opening", "closing"),
    [
        ("a", "<a>", "</a>"),
        ("a,b", "<a>", "</b>"),
        (" a , b ", "<a>", "</b>"),
        ("<|go|>,<|stop|>", "<|go|>", "<|stop|>"),
        ("```json,```", "```json", "```"),
        ("<a>", "<a>", "</a>"),
        ("```json", "```json", "```"),
        ("", "<tool_call>", "</tool_call>"),
    ],
)
def test_tags_are_rewritten_as_asked(tags, opening, closing):
    assert watched([f"<tool_call>{BODY}</tool_call>"], tags)[0] == opening + BODY + closing


def test_without_tags_every_chunk_passes_as_it_is():
    chunks = ["<tool", "", None, "_call>", b"bytes", "{"]
    assert list(calldebug.watch(chunks)) == chunks


def test_with_tags_only_the_possible_start_of_a_tag_is_held_back():
    chunks = ["one <to", None, "", "y> two <tool", "_call>", '{"na', "</tool"]
    assert list(calldebug.watch(chunks, "a")) == [
        *("one ", None, "", "<toy> two ", "<a>", '{"na', "</tool")
    ]


@pytest.mark.parametrize(
    ("body", "calls"),
    [
        (f"[{BODY}, {BODY}]", [SEARCH, SEARCH]),
        (f'{{"type": "function", "function": {BODY}}}', [SEARCH]),
        (BODY.replace("arguments", "parameters"), [SEARCH]),
        ('{"name": "search", "q": "чай"}', [SEARCH]),
        ('print(search(q="чай"))', [SEARCH]),
        ("[api.add(1, b=2), now()]", [("api.add", {"*": [1], "b": 2}), ("now", {})]),
        ('cut(size="12in")', [("cut", {"size": "12in"})]),
        (" \n", []),
        (r'grep(pattern="\d")', [("grep", {"pattern": r"\d"})]),
        (r"put(data=b'\N')", [("put", {"data": rb"\N"})]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_usual_ways_to_write_a_call_are_read(body, calls):
    assert watched([f"<tool_call>{body}</tool_call>"])[1] == calls


@pytest.mark.parametrize(
    "body",
    [
        '{"name": "search", "arguments": {',
        '{"name": "search}',
        '{"q": 1}',
        'search(q=open("made", "w"))',
        "f(a=" + "9" * 50 + "if 2else 3)",
        r"f(a=b'\u', b=1_0if1_0)",
        "f(a=1if 2else 3)",
        "[" * 5000,
        "-" * 5000 + "1",
    ],
    ids=lambda body: body[:20],
)
def test_an_unreadable_call_is_raw_text_and_spoils_nothing(body):
    text = f"<tool_call>{body}</tool_call> and <tool_call>{BODY}</tool_call>"
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        assert watched([text], "a") == (f"<a>{body}</a> and <a>{BODY}</a>", [(None, body), SEARCH])
    assert not warned
    assert not Path("made").exists()


@pytest.mark.parametrize(("opening", "closing"), FORMS)
@pytest.mark.parametrize("padding", [0, 2000])
def test_a_tag_quoted_in_an_argument_does_not_end_the_call(opening, closing, padding):
    arguments = {"text": f'say "{opening}", then {closing}\n' + "x" * padding}
    body = json.dumps({"name": "write", "arguments": arguments})
    assert watched(iter(opening + body + closing), "a") == (
        f"<a>{body}</a>",
        [("write", arguments)],
    )


def test_an_unclosed_call_is_reported_at_the_next_one_or_at_the_end():
    text = f"<|tool_call|>{BODY}<|tool_call|>{BODY}"
    assert watched([text], "a") == (f"<a>{BODY}<a>{BODY}", [SEARCH, SEARCH])


def test_an_endless_call_takes_bounded_memory_and_says_what_was_cut():
    tracemalloc.start()
    try:
        with Recorder() as bot, bot.connected():
            stream = calldebug.watch(["<tool_call>", *["x" * 100_000] * 500], "a")
            passed = sum(len(next(stream)) for _ in range(501))
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            stream.close()
            [call] = bot.flushed()
    finally:
        tracemalloc.stop()
    assert (passed, peak < 10_000_000) == (50_000_003, True)
    assert call.input.endswith("x\n... 49,000,000 more characters")


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_broken_stream_loses_no_text_and_keeps_its_error(is_async):
    def broken():
        yield "<tool_call>{</tool"
        raise ConnectionResetError

    passed = []
    with Recorder() as bot, bot.connected():
        with pytest.raises(ConnectionResetError):
            if is_async:
                async for text in calldebug.watch(streamed(broken()), "a"):
                    passed.append(text)
            else:
                passed.extend(calldebug.watch(broken(), "a"))
        assert [call.input for call in await asyncio.to_thread(bot.flushed)] == ["{</tool"]
    assert passed == ["<a>{", "</tool"]


async def test_an_async_stream_gives_what_a_sync_one_does():
    chunks = [None, *f"<tool_call>{BODY}</tool_call><", ""]
    with Recorder() as bot, bot.connected():
        passed = [text async for text in calldebug.watch(streamed(chunks), "a")]
        assert passed == list(calldebug.watch(chunks, "a"))
        assert [(call.name, call.input) for call in bot.flushed()] == [SEARCH, SEARCH]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.lists(st.integers(0, 400)))
def test_the_result_does_not_depend_on_where_chunks_split(text, cuts):
    edges = [0, *sorted(cuts), None]
    chunks = [text[start:end] for start, end in itertools.pairwise(edges)]
    whole = watched([text], "a,b")
    assert watched(chunks, "a,b") == watched(iter(text), "a,b") == whole
    assert watched(chunks) == (text, whole[1])


def test_any_jumble_of_tags_passes_unharmed():
    chance = random.Random(5)
    for _ in range(500):
        text = "".join(chance.choices(PIECES, k=30))
        size = chance.randint(1, 20)
        chunks = [text[start : start + size] for start in range(0, len(text), size)]
        whole = watched([text], "a")
        assert watched(chunks, "a") == whole
        assert watched(chunks) == (text, whole[1])


@pytest.mark.parametrize("mode", MODES)
def test_the_example_prints_the_same_whatever_the_bot_does(mode, capsys):
    with Recorder(mode) as bot, bot.connected():
        runpy.run_path(os.fspath(EXAMPLE), run_name="__main__")
        printed = capsys.readouterr().out
        bot.set_mode("up")
        run, call, digest = bot.flushed()
    assert printed == (
        "Let me look that up.\n"
        '<tool_call>{"name": "get_weather", "arguments": {"city": "Riga"}}</tool_call>\n'
    )
    assert (call.kind, call.name, call.input) == ("tool_call", "get_weather", {"city": "Riga"})
    assert (call.run_id, call.agent, call.call_id) == (run.run_id, "Forecaster", None)
    assert digest.output == printed


def test_a_call_that_tool_reports_is_not_counted_by_watch_too(bot):
    @calldebug.tool
    def weigh(item):
        return 3

    text = "<tool_call>weigh(item='cup')</tool_call><tool_call>unknown()</tool_call>"
    assert "".join(calldebug.watch([text])) == text
    weigh("cup")
    assert [(event.kind, event.name, event.status) for event in bot.flushed()] == [
        ("note", "weigh", "ok"),
        ("tool_call", "unknown", "running"),
        ("tool_call", "weigh", "running"),
        ("tool_call", "weigh", "ok"),
    ]
