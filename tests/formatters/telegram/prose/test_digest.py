"""A run's final output: Markdown, JSON and the tool calls that a local model leaves in it."""

import pytest

from calldebug._event import Event
from formatters.html import plain_text
from formatters.telegram.renderer import Renderer
from tests.support.tdlib import parse_html

YAML_BLOCK = '<pre><code class="language-yaml">{}</code></pre>'


def digest(output):
    return Renderer().render(1, Event("digest", output=output))


def body(output):
    html = digest(output).html
    parse_html(html)
    return html.partition("\n\n")[2]


@pytest.mark.parametrize(
    ("source", "html"),
    [
        ("# Title\n*a* ~~b~~ `c<d`", "<b>Title</b>\n\n<i>a</i> <s>b</s> <code>c&lt;d</code>"),
        ("***x** y*", "<i><b>x</b></i><i> y</i>"),
        ("- a\n  - b\n- [x] c\n- [ ] d", "• a\n   ◦ b\n☑ c\n☐ d"),
        ("3. a\n7. b", "3. a\n7. b"),
        ("> a\n>> b", "<blockquote>a\n\nb</blockquote>"),
        ("```py\nif a < b:\n```", '<pre><code class="language-py">if a &lt; b:</code></pre>'),
        ("[doc](https://a.io/?a&b)", '<a href="https://a.io/?a&amp;b">doc</a>'),
        ("At https://a.io/@x.", 'At <a href="https://a.io/@x">https://a.io/@x</a>.'),
        ("[me](tg://user?id=1)", "me (<code>tg://user?id=1</code>)"),
        ("[@bob](http://grafana/)", "<code>@bob</code> (<code>http://grafana/</code>)"),
        ("Ask @**bob**, or /stop", "Ask <code>@bob</code>, or <code>/stop</code>"),
        ("Fixed src/main.py.", "Fixed <code>src/main.py</code>."),
        ("See __init__.py", "See <code>__init__.py</code>"),
        ("|a|b|\n|-|-|\n|日本|2|", "<pre>a     b\n────  ─\n日本  2</pre>"),
    ],
)
def test_markdown_becomes_telegrams_html(source, html):
    assert body(source) == html
    assert not digest(source).cut


@pytest.mark.parametrize(
    "text",
    [
        "if a < b, List<int>",
        "<thinking>hm</thinking> <b>hi</b>",
        "$HOME/$USER || 2*3*4 and/or e.g. snake_case_name",
        "[1]: notes",
        "A <tool_call> tag is XML.",
    ],
)
def test_ordinary_text_is_not_taken_for_markup(text):
    assert plain_text(body(text)) == text


def test_a_wide_table_becomes_one_labelled_group_per_row():
    cell = "twenty-five letters, then"
    source = f"|Name|Note|\n|-|-|\n|{cell}|{cell}|\n|b|`c`|"
    assert body(source) == (
        f"<b>Name: {cell}</b>\nNote: {cell}\n\n<b>Name: b</b>\nNote: <code>c</code>"
    )


@pytest.mark.parametrize("source", ["> " * 30 + "deep", "|a|\n|-|\n|1|lost|", "---"])
def test_text_that_markdown_would_lose_goes_as_it_is(source):
    assert plain_text(body(source)) == source


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ('{"t":"List<int>"}', "t: List<int>"),
        ('{"a":"<b>hi</b>","u":"?a=1&lt=2"}', "a: <b>hi</b>\nu: '?a=1&lt=2'"),
        ("[1.10,1e400]", "- 1.10\n- 1e400"),
    ],
)
def test_a_json_digest_becomes_a_yaml_block(source, text):
    assert body(source).startswith('<pre><code class="language-yaml">')
    assert plain_text(body(source)) == text + "\nJSON text unpacked"


@pytest.mark.parametrize("source", ['{"a":1,"a":2}', '{"a": "**b**", "c":', '[{"a": 1},'])
def test_broken_json_and_repeated_keys_go_as_they_are(source):
    assert body(source) == f"<pre>{source}</pre>"


@pytest.mark.parametrize(
    "output", ["**A line** of prose.\n" * 900, "```\n" + "code\n" * 9000, [{"a": "b"}] * 900]
)
def test_a_long_digest_is_cut_and_says_so(output):
    text, _ = parse_html(digest(output).html)
    assert digest(output).cut
    assert 3600 < len(text) <= 4096
    assert " more " in text
    assert text.endswith("cut to fit")


def test_too_many_entities_cost_the_emphasis_but_no_text_or_guard():
    assert body("**a** @bob " * 60) == " ".join(["a <code>@bob</code>"] * 60)
    assert body("@bob " * 200) == f"<pre>{'@bob ' * 200}</pre>"


def test_a_digest_that_was_escaped_twice_is_decoded_and_says_so():
    assert body(r"# Done\n\nAll good") == "<b>Done</b>\n\nAll good\n<i>escapes decoded</i>"


@pytest.mark.parametrize(
    "call",
    [
        "<tool_call>\n{}\n</tool_call>",
        "<function_call>{}</function_call>",
        "<|tool_call|>{}<|/tool_call|>",
        "<|tool_call|>{}</|tool_call|>",
        "<|tool_call|>{}<|tool_call|>",
        "\n```tool_code\n{}\n```\n",
    ],
)
def test_a_tool_call_left_in_a_digest_is_a_yaml_block(call):
    source = "Before " + call.format('{"name": "f", "arguments": {"a": 1}}') + " after"
    block = YAML_BLOCK.format("tool_call:\n  name: f\n  arguments:\n    a: 1")
    assert body(source) == f"Before\n\n{block}\n\nafter"


def test_an_unclosed_or_malformed_tool_call_is_shown_as_its_text():
    assert body('<tool_call>{"name": ') == YAML_BLOCK.format("""tool_call: '{"name":'""")


def test_tool_call_tags_in_code_are_left_alone():
    call = "<tool_call>{}</tool_call>"
    assert plain_text(body(f"```\n{call}\n```\nor `{call}`")) == f"{call}\n\nor {call}"
