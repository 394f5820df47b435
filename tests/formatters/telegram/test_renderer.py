"""Whole messages, as Telegram's parser reads them."""

import dataclasses
import decimal
import json
import runpy
from pathlib import Path

import pytest
import yaml

from calldebug._event import Event, parse_event
from formatters.html import utf16_length
from formatters.telegram import renderer
from formatters.telegram.failures import EventContext
from formatters.telegram.renderer import Renderer
from formatters.yaml_view import pruning
from tests.support.tdlib import parse_html

BULK = "a line of text\n" * 2000


def event(kind="tool_call", **fields):
    return parse_event({"kind": kind, **fields}, now=100)


def text_of(message):
    return parse_html(message.html)[0]


def test_an_agent_call_is_a_header_over_a_yaml_block_with_no_blank_first_line():
    call = event("agent_call", name="Planner", agent="Triage", input={"input": "день", "x": None})
    message = Renderer().render(12, call)
    assert message.html == (
        "🛠️ <code>Planner</code> /12\nfrom <code>Triage</code>\n\n"
        '<pre><code class="language-yaml">input: день\nx: null</code></pre>'
    )
    assert parse_html(message.html)[1][-1]["language"] == "yaml"
    assert not message.cut


@pytest.mark.parametrize(
    ("kind", "fields", "text"),
    [
        (
            "mcp_call",
            {"server": "fs", "output": "hi", "duration_ms": 340},
            "✅ fs:f /7 · 340ms\n\nhi",
        ),
        ("tool_call", {"output": None}, "✅ f /7\n\nnull"),
        ("tool_call", {"error": "boom", "output": None}, "❌ f: boom\n/7"),
        ("tool_call", {"error": {"code": 5}}, "❌ f: 5\n/7\n\ncode: 5"),
        ("tool_call", {"error": {"type": "KeyError", "message": "a"}}, "❌ f: KeyError: a\n/7"),
        ("tool_call", {"status": "cancelled", "input": 1}, "🚫 f /7 · cancelled\n\ninput\n1"),
        ("tool_call", {"input": 1, "output": 2}, "✅ f /7\n\ninput\n1\n\noutput\n2"),
        ("mcp_call", {"name": None}, "🛠️ MCP call /7"),
        ("note", {"input": [1]}, "📝 f /7\n\n- 1"),
        ("note", {"extra": {"cwd": "/x"}}, "📝 f /7\n\nextra\ncwd: /x"),
        ("attention", {"input": "Allow?"}, "🔔 Waiting for you: f /7\n\nAllow?"),
        ("run", {"input": "Why?", "agent": "f"}, "▶️ f started /7\n\nWhy?"),
        ("digest", {"output": "Because."}, "📰 f finished /7\n\nBecause."),
        ("digest", {"name": None, "error": "boom"}, "❌ Run: boom\n/7"),
        ("digest", {"status": "cancelled"}, "🚫 f cancelled /7"),
        (
            "model_call",
            {"name": None, "model": "m", "error": "429", "usage": {"input_tokens": 1200}},
            "❌ m: 429\n/7 · 1,200 tokens",
        ),
    ],
)
def test_each_kind_and_status_has_its_message(kind, fields, text):
    assert text_of(Renderer().render(7, event(kind, **{"name": "f"} | fields))) == text


def test_figures_go_under_a_digests_outcome():
    message = Renderer().render(
        1, event("digest", name="f", output="Hi"), EventContext("<b>3</b> calls")
    )
    assert text_of(message) == "📰 f finished /1\n3 calls\n\nHi"


def test_markup_in_any_field_stays_text():
    query = "qty <> 7 </code></pre> Map<K,V> ?a=1&lt=2"
    text = text_of(Renderer().render(1, event(name="a<b>", agent="qa<2>", input={"q": query})))
    assert text == f"🛠️ a<b> /1\nfrom qa<2>\n\nq: {query}"


@pytest.mark.parametrize("shift", range(9))
def test_text_is_cut_before_it_is_escaped(shift):
    text = text_of(Renderer().render(1, event(output="x" * shift + "a&b<" * 1500)))
    assert "&l" not in text
    assert "&a" not in text
    assert text.endswith("a&b<\ncut to fit")


def test_emoji_under_a_long_name_fit_and_fill_the_message():
    message = Renderer().render(1, event(name="n" * 200, output="🦊" * 3990))
    assert message.cut
    assert 3800 < utf16_length(text_of(message)) <= 4096 - 150


@pytest.mark.parametrize("field", ["error", "output"])
def test_a_long_failure_keeps_its_last_line(field):
    failure = {"type": "OSError", "message": "disk", "traceback": BULK + "the cause"}
    message = Renderer().render(1, event(input=BULK, status="error", **{field: failure}))
    assert message.cut
    assert "the cause" in text_of(message)
    assert "OSError" in text_of(message)


def test_blocks_keep_to_their_own_caps():
    def longest_block(message):
        return max(entity["length"] for entity in parse_html(message.html)[1])

    assert 250 < longest_block(Renderer(300, 600).render(1, event(input=BULK))) <= 300
    assert 550 < longest_block(Renderer(300, 600).render(1, event(output=BULK))) <= 600


def test_bulky_extra_fields_are_shown_in_part_and_flagged():
    message = Renderer().render(1, event(output="ok", trace=BULK, attempt=2))
    assert message.cut
    assert "attempt: 2" in text_of(message)


def test_a_masked_secret_is_shown_as_it_was_stored_with_no_note():
    message = Renderer().render(1, event(input={"Authorization": "[masked]"}))
    assert text_of(message).endswith("\n\nAuthorization: '[masked]'")


def test_a_start_and_its_end_share_one_header():
    start = event(name="f", agent="a", input={"q": 1}, time=100)
    message = Renderer().render_call(3, start, event(output="ok", time=101.2))
    assert text_of(message) == "✅ f /3 · 1.2s\nfrom a\n\ninput\nq: 1\n\noutput\nok"


def test_a_call_that_does_not_fit_is_only_joined_when_squeezed():
    start, end = event(name="f", input=BULK), event(output=BULK, error="boom", status="cancelled")
    assert Renderer().render_call(3, start, end) is None
    message = Renderer().render_call(3, start, end, squeeze=True)
    assert message.cut
    assert "error\nboom" in text_of(message)
    assert 3700 < len(text_of(message)) <= 4096 - 150


def test_half_a_call_is_rendered_alone():
    start = event(name="f", input=1)
    assert Renderer().render_call(3, start, None) == Renderer().render(3, start)
    assert Renderer().render_call(3, None, None) is None


def test_extra_fields_of_a_start_and_an_end_never_overwrite_each_other():
    message = Renderer().render_call(1, event(step="first"), event(output=1, step="last"))
    assert "start:\n  step: first\nend:\n  step: last" in text_of(message)


def test_when_yaml_fails_the_message_arrives_as_json_and_then_as_repr(monkeypatch):
    reasons = []

    def last_block(value):
        html = Renderer(on_fallback=reasons.append).render(1, event(input=value)).html
        text, entities = parse_html(html)
        return text.partition("\n\n")[2], entities[-1].get("language")

    monkeypatch.setattr(pruning, "key_label", None)
    assert last_block({"a": "<b>"}) == ("a: <b>", "yaml")
    monkeypatch.setattr(yaml, "safe_dump", None)
    assert last_block({"a": "<b>"}) == ('{\n  "a": "<b>"\n}', "json")
    assert last_block({(1, 2): 3}) == ("{(1, 2): 3}", None)
    assert [reason.rpartition(" ")[2] for reason in reasons] == ["yaml", "json", "repr"]


def test_an_event_that_breaks_the_renderer_still_gives_a_message():
    reasons = []
    broken = Event("note", input="<hi>", duration_ms=float("nan"))
    message = Renderer(on_fallback=reasons.append).render(1, broken)
    assert "<hi>" in text_of(message)
    assert message.cut
    assert len(reasons) == 1


def test_a_digest_that_breaks_markdown_arrives_as_text(monkeypatch):
    reasons = []
    monkeypatch.setattr(renderer, "digest_prose", None)
    message = Renderer(on_fallback=reasons.append).render(1, event("digest", output="**hi**"))
    assert text_of(message).endswith("**hi**")
    assert reasons == ["Markdown raised TypeError; shown as text"]


READ = event("mcp_call", server="fs", name="read_file", output={"a": 1})


def test_the_last_matching_formatter_wins():
    custom = (
        Renderer()
        .register("fs:*", lambda payload: "first")
        .register("fs:read_*", lambda payload: '{"as": "<text>"}', language="json")
        .register("git:*", lambda payload: "other")
        .register("fs:*", lambda payload: "input", on="input")
    )
    message = custom.render(1, READ)
    assert text_of(message).endswith('\n\n{"as": "<text>"}\ncustom view')
    assert 'class="language-json"' in message.html
    assert message.cut


def test_a_formatter_may_return_a_value_or_decline():
    doubled = Renderer().register("read_file", lambda payload: [payload, payload])
    assert "- a: 1\n- a: 1" in text_of(doubled.render(1, READ))
    declining = Renderer().register("*", lambda payload: None)
    assert declining.render(1, READ) == Renderer().render(1, READ)


def test_a_formatters_result_becomes_json_and_a_foreign_object_its_repr():
    @dataclasses.dataclass
    class Point:
        x: int

    value = {"price": decimal.Decimal("1.10"), "at": Point(1), "pair": ("\ud83d", b"a"), "of": int}
    shown = text_of(Renderer().register("*", lambda payload: value).render(1, READ))
    assert """price: '1.10'\nat:\n  x: 1\npair:\n- "\\uD83D"\n- a\nof: <class 'int'>""" in shown


def test_a_formatters_result_with_a_cycle_gives_the_default_view_and_a_reason():
    cycle, reasons = [], []
    cycle.append(cycle)
    renderer = Renderer(on_fallback=reasons.append).register("*", lambda payload: cycle)
    assert text_of(renderer.render(1, READ)).endswith("\n\na: 1")
    assert "Circular reference" in reasons[0]


def test_a_formatters_output_is_capped_and_its_language_is_checked():
    custom = Renderer(200, 200).register("*", lambda payload: BULK, language='"><b>')
    assert len(text_of(custom.render(1, READ))) < 260


@pytest.mark.parametrize("error", [KeyError("edits"), SystemExit(1)])
def test_a_formatter_that_raises_gives_the_unharmed_default_view_and_a_reason(error):
    def broken(payload):
        payload.clear()
        raise error

    reasons = []
    message = Renderer(on_fallback=reasons.append).register("fs:*", broken).render(1, READ)
    assert text_of(message).endswith("\n\na: 1")
    (reason,) = reasons
    assert "'fs:*'" in reason
    assert repr(error) in reason


async def later(payload):
    return payload


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("*", "name"), "not callable"),
        (("*", later), "async"),
        (("*", str, "result"), "use input or output"),
        ((str, "*"), "use a string"),
    ],
)
def test_a_bad_registration_fails_at_once(arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Renderer().register(*arguments)


def test_patterns_that_matched_no_tool_are_named():
    custom = Renderer().register("fs:raed_*", str).register("fs:*", str, on="input")
    assert custom.unmatched_patterns([]) == ["fs:raed_*", "fs:*"]
    assert custom.unmatched_patterns([READ.label]) == ["fs:raed_*"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Edit", {"file_path": "a.py", "old_string": "x\ny = 1", "new_string": "x\ny = 2"}),
        ("edit_file", {"path": "a.py", "edits": [{"oldText": "x\ny = 1", "newText": "x\ny = 2"}]}),
    ],
)
def test_the_example_shows_an_edit_as_a_diff(name, arguments):
    custom = Renderer()
    runpy.run_path(Path(__file__).parents[3] / "examples" / "diff_formatter.py")["setup"](custom)
    message = custom.render(1, event(name=name, input=arguments))
    assert '<code class="language-diff">a.py\n@@\n x\n-y = 1\n+y = 2</code>' in message.html
    other = event(name=name, input=json.dumps(arguments))
    assert custom.render(1, other) == Renderer().render(1, other)


def test_the_example_leaves_an_edit_of_a_masked_secret_to_the_default_view():
    custom = Renderer()
    runpy.run_path(Path(__file__).parents[3] / "examples" / "diff_formatter.py")["setup"](custom)
    same = {"file_path": ".env", "old_string": "KEY=[masked]", "new_string": "KEY=[masked]"}
    edit = event(name="Edit", input=same)
    assert custom.render(1, edit) == Renderer().render(1, edit)
