"""Seeded properties of the two views and of whole messages."""

import json
from random import Random

import tdjson
from hypothesis import given, settings
from hypothesis import strategies as st

from calldebug._event import ABSENT, KINDS, STATUSES, Event
from formatters.html import measure, plain_text, utf16_length
from formatters.telegram.failures import EventContext
from formatters.telegram.renderer import Renderer
from formatters.yaml_view.exact import exact_yaml
from formatters.yaml_view.readable import readable_view
from tests.formatters import awkward
from tests.support.tdlib import parse_html

TEXT = st.text() | st.lists(st.sampled_from(awkward.PIECES), max_size=8).map("".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=10,
)
MARKDOWN = [
    *("**", "*", "_", "__", "~~", "`", "\n```\n", "\n```py\n", "\n", "\n\n", " ", " ", "    "),
    *("\n> ", "\n> > ", "\n- ", "\n  - ", "\n1. ", "\n# ", "\n---\n", "\n- [x] ", "\\", "\t"),
    *("\n|a|b|\n|-|-|\n", "|", "[", "]", "(", ")", "![", "](https://example.com/a?b=1&c=2)"),
    *("](http://localhost/x)", "](tg://user?id=1)", "](javascript:x)", "](../a.md)", "<", ">"),
    *("@", "someone", "@someone", "/", "stop", "/stop", "main.py", ".", "com", "a@example.com"),
    *("https://example.com", "http://grafana/", "tg://resolve", "ftp://example.com", ":", "-"),
    *("<b>", "&lt;", "&#64;", "&#27;", "&#xD800;", "&#13;", "word", "день", "🦊", "\x1b", "\u030a"),
    *("<tool_call>", "</tool_call>", '{"name": "f"}', "\n```tool_code\n", "10.0.0.1", "\u200b"),
]


def markdown(random):
    source = "".join(random.choices(MARKDOWN, k=random.randint(1, 30)))
    return source * random.choice([1] * 30 + [8, 100])


def tappable_outside_code(text, entities):
    """What Telegram would find in the text by itself, other than hashtags and amounts."""
    request = json.dumps({"@type": "getTextEntities", "text": text}, ensure_ascii=False)
    found = json.loads(tdjson.td_execute(request.encode()))["entities"]
    shields = [entity for entity in entities if entity["type"] in ("code", "pre", "text_link")]
    return [
        entity
        for entity in found
        if entity["type"]["@type"].endswith(("Mention", "BotCommand", "Url", "EmailAddress"))
        and not any(
            shield["offset"] < entity["offset"] + entity["length"]
            and entity["offset"] < shield["offset"] + shield["length"]
            for shield in shields
        )
    ]


def utf16_slice(text, entity):
    start, end = entity["offset"] * 2, (entity["offset"] + entity["length"]) * 2
    return text.encode("utf-16-le")[start:end].decode("utf-16-le")


def assert_is_a_good_message(html):
    text, entities = parse_html(html)
    size = measure(html)
    assert utf16_length(text) <= size.units <= 4096 - 150
    assert len(entities) <= size.entities <= 100 - 5
    # The message's own number is the one thing to tap.
    tappable = tappable_outside_code(text, entities)
    found = [utf16_slice(text, entity) for entity in tappable]
    assert found and set(found) <= {"/1", f"/{10**12}"}
    links = [entity["url"].lower() for entity in entities if entity["type"] == "text_link"]
    assert all(link.startswith(("http://", "https://")) for link in links)


@settings(max_examples=150)
@given(JSON)
def test_exact_view_of_any_json_loads_back_equal_in_yaml_11_and_12(value):
    document = exact_yaml(value)
    assert json.dumps(awkward.load_11(document)) == json.dumps(value)
    assert json.dumps(awkward.load_12(document)) == json.dumps(value)


def test_exact_view_of_awkward_text_loads_back_equal_in_every_position(seed=1, rounds=500):
    random = Random(seed)
    for _ in range(rounds):
        text = awkward.text(random, 5)[:1100]
        for value in (text, {text: [text, {"key": text}], "last": text}):
            document = exact_yaml(value)
            assert awkward.load_11(document) == value
            assert awkward.load_12(document) == value
            assert "\ud83d" in text or awkward.load_quickly(document) == value


def test_readable_view_at_any_cap_is_within_it_and_still_loads(seed=2, rounds=400):
    random = Random(seed)
    for turn in range(rounds):
        value = awkward.structure(random, random.randint(1, 4))
        cap = random.choice([200, 1500, 4000, random.randint(200, 4000)])
        view = readable_view(value, cap)
        assert view.fallback is None
        assert utf16_length(view.text) <= cap
        # The YAML 1.2 loader is slow, but it also refuses a repeated key.
        loaded = (awkward.load_quickly if turn % 8 else awkward.load_12)(view.text)
        assert type(loaded) is type(value) or (view.cut and loaded.startswith("... "))


def test_readable_view_with_no_rule_to_apply_is_the_exact_view(seed=3, rounds=200):
    random = Random(seed)
    compared = 0
    for _ in range(rounds):
        value = awkward.structure(random, 2)
        view, exact = readable_view(value, None), exact_yaml(value)
        if not view.notes and "\\e" not in exact and "\\r\\n" not in exact:
            assert view.text == exact
            compared += 1
    assert compared > rounds / 4


def test_every_message_with_any_text_in_any_field_passes_tdlib(seed=4, rounds=250):
    random = Random(seed)
    fallbacks = []

    def sometimes(make, otherwise=None):
        return make(random) if random.random() < 0.6 else otherwise

    def traceback(random):
        return {name: awkward.text(random) for name in ("type", "message", "traceback")}

    def event():
        return Event(
            kind=random.choice(KINDS),
            status=random.choice(STATUSES),
            **{name: sometimes(awkward.text) for name in ("name", "agent", "server", "model")},
            input=sometimes(awkward.value),
            output=sometimes(random.choice([awkward.value, markdown]), ABSENT),
            error=sometimes(random.choice([awkward.text, traceback])),
            duration_ms=random.choice([None, 0, 1e15]),
            usage=random.choice([{}, {"input_tokens": 1e15, "cost_usd": 1e15}]),
            extra=sometimes(lambda random: {"key": awkward.value(random, 1)}, {}),
        )

    for turn in range(rounds):
        caps = random.choice([(200, 200), (1500, 4000), (4000, 4000)])
        renderer = Renderer(*caps, on_fallback=fallbacks.append)
        figures = random.choice(["", f"/1 · <b>{'9' * 200}</b>"])
        assert_is_a_good_message(renderer.render(10**12, event(), EventContext(figures)).html)
        if turn % 4 == 0 and (call := renderer.render_call(1, event(), event(), turn % 8 == 0)):
            assert_is_a_good_message(call.html)
    assert fallbacks == []


def test_any_markdown_passes_tdlib_and_pings_nobody(seed=5, rounds=800):
    random = Random(seed)
    fallbacks = []
    renderer = Renderer(on_fallback=fallbacks.append)
    for _ in range(rounds):
        assert_is_a_good_message(renderer.render(1, Event("digest", output=markdown(random))).html)
    assert fallbacks == []


def test_markdown_loses_no_word_unless_it_says_it_was_cut(seed=6, rounds=500):
    random = Random(seed)
    for _ in range(rounds):
        words = [f"w{number}x" for number in range(random.randint(1, 12))]
        source = "".join(
            "".join(random.choices(MARKDOWN, k=random.randint(0, 4))) + f" {word} "
            for word in words
        )
        message = Renderer().render(1, Event("digest", output=source))
        shown = plain_text(message.html)
        assert message.cut or all(word in shown for word in words), source
