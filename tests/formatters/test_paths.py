import json
import random

import pytest

from formatters.paths import PathError, select

ITEMS = [{"name": "a", "n": 1}, {"name": "b", "n": 2, "tags": []}]
CALL = {
    "input": json.dumps({"query": {"text": "день"}}),
    "output": {"items": ITEMS, "odd key": None, "it’s": 1, "content-type": "x", "404": "gone"},
    "ключ": "[not json",
}


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (".", CALL),
        ("$", CALL),
        (" .output.items[0].name ", "a"),
        ("output.items[-1].n", 2),
        (".output.items.0.name", "a"),
        (".output.items.[0].name", "a"),
        (".output.404", "gone"),
        (".output.items[].name", ["a", "b"]),
        (".output.items[1:].name", ["b"]),
        (".output.items[].tags", [[]]),
        (".output.items[1].tags[]", []),
        ('.output."odd key"', None),
        ('.output["odd key"]', None),
        (".output.“odd key”", None),
        (".output.«odd key»", None),
        ("$.output[‘odd key’]", None),
        (".output.“it’s”", 1),
        ('.output."it’s"', 1),
        (".output.content-type", "x"),
        (".ключ", "[not json"),
        (".input", CALL["input"]),
        (".input.query.text", "день"),
        ("$.input.query.text", "день"),
        ("$..text", ["день"]),
        ("..name", ["a", "b"]),
        ("$.output.items[?@.n > 1].name", ["b"]),
        (".output.items[?@.name == “b”].n", [2]),
        ("$.output.items[?@.n > 5]", []),
        ("$.output.items[?count(@.*) == 3].name", ["b"]),
        ("$.output.items[?@.n == $.output.items[0].n].name", ["a"]),
    ],
)
def test_a_path_selects(path, expected, bounded):
    assert select(CALL, path, bounded=bounded) == expected


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (".output.itms[0]", '.itms at .output\nKeys there: items, "odd key"'),
        (".output.items[].nme", ".nme at .output.items[]\nKeys there: name, n, tags."),
        ("$.nope", "at $\nKeys there: input, output, ключ."),
        (".input.nope", "Keys there: query."),
        (".output.items[2]", "a list of 2: use [0] to [1]"),
        (".ключ[0:2]", "It is text"),
        (".output.items[0].n.x", "It is 1, with nothing inside"),
        (".__class__", "Nothing matches"),
        (".output[0", "never closed"),
        (".output | keys", "from ' | keys'"),
        ("$[?@ =~ /a/]", "Can't read the path"),
    ],
)
def test_a_wrong_path_says_where_it_stopped_and_what_is_there(path, message):
    with pytest.raises(PathError) as refusal:
        select(CALL, path, bounded=True)
    assert message in str(refusal.value)


@pytest.mark.parametrize("function", ["match", "search"])
def test_regular_expressions_work_only_unbounded(function):
    path = f"$.output.items[?{function}(@.name, '[b-z]')].n"
    assert select(CALL, path, bounded=False) == [2]
    with pytest.raises(PathError, match="only on the command line"):
        select(CALL, path, bounded=True)


DEEP = json.loads("[" * 100 + "]" * 100)


@pytest.mark.parametrize(
    ("value", "path"),
    [
        (DEEP, "$" + "..*" * 8),
        (DEEP, "$" + "[0,0,0,0]" * 30),
        (DEEP, "$[?@" + "..*" * 8 + "]"),
        (DEEP, "$[?@[?count(@" + "..*" * 8 + ") > 1]]"),
        (list(range(2000)), "$[?$[?@ == 1]]"),
        (["x" * 1_000_000], "$[" + ",".join("0" * 50) + "]"),
        ([["x" * 1_000_000]] * 100, "$[?@ == $[0]].a"),
    ],
    ids=range(7),
)
@pytest.mark.slow
def test_a_costly_path_is_refused_in_a_chat(value, path):
    with pytest.raises(PathError, match="too much work"):
        select(value, path, bounded=True)


def test_a_large_payload_can_still_be_queried_in_a_chat():
    rows = [{"id": n, "name": "x"} for n in range(200_000)]
    assert select({"rows": rows}, ".rows[-1].id", bounded=True) == 199_999
    assert select(rows[:20_000], "$[?@.id == 7].name", bounded=True) == ["x"]


def test_any_path_gives_a_value_or_a_path_error():
    pieces = [
        *".$@[]()*?,:'\"\\-!<|&~^#“’ 0\n\0\ud83d",
        *["..", "[]", "[?", "[?@", "==", "&&", ".output", ".items", ".input", "[0]", "1e999"],
        *["9" * 30, "length(", "count(", "value(", "search(@,", "null", "\\u12", "'a'", ")]"],
    ]
    generator = random.Random(7)
    answered = 0
    for _ in range(6000):
        path = generator.choice(["", ".", "$", "$[?", "$..[?@"])
        path += "".join(generator.choices(pieces, k=generator.randrange(6)))
        try:
            select(CALL, path, bounded=generator.random() < 0.5)
            answered += 1
        except PathError as error:
            assert str(error).replace("\n", "").isprintable()
    assert answered > 300


def test_a_chat_does_not_open_a_string_of_too_many_values(monkeypatch):
    monkeypatch.setattr("domain.json_values.MAX_VALUES", 10)
    value = {"text": json.dumps([7] * 11)}
    assert select(value, ".text[0]", bounded=False) == 7
    with pytest.raises(PathError, match="too much work"):
        select(value, ".text[0]", bounded=True)
