"""Seeded makers of awkward text and values, and the loaders that judge what we write."""

import yaml
from ruamel.yaml import YAML

PIECES = [
    *"\n\n\n   \t\r\x00\x1b\x7f\x85\xa0\u2028\u202e\u2066\ufeff\u200b\u030a\ud83d\uffff",
    *"-?:,[]{}#&*!|>'\"%@`\\<=~._+0179eExoyn",
    *("\r\n", "\n\n", ": ", " #", "- ", "---", "...", "<<", "\\n", '\\"', "\x1b[31m", "```"),
    *("null", "true", "No", "1e3", "0o17", "0x1f", "089", "1_0", "12:30", ".inf", "2026-01-01"),
    *("word", "two words", "день", "日本", "🦊", "</code></pre>", "&lt", "&amp;", "{{name}}"),
    *('{"a": 1.10}', "[1, 2]", "@someone", "/stop", "main.py", "1234567890", "[masked]"),
]


def text(random, most=12):
    pieces = "".join(random.choices(PIECES, k=random.randint(0, most)))
    return pieces * random.choice([1] * 12 + [5, 40, 900])


def value(random, depth=3):
    roll = random.random()
    if depth and roll < 0.45:
        return structure(random, depth)
    if roll < 0.8:
        return text(random)
    return random.choice([None, True, False, 0, -7, 10**30, 10**400, 1.5, 1e17, 1e-7, float("inf")])


def structure(random, depth=3):
    count = random.choice([0, 1, 1, 2, 3, 5, 60 if depth == 1 else 8])
    if random.random() < 0.5:
        return [value(random, depth - 1) for _ in range(count)]
    return {text(random, 4): value(random, depth - 1) for _ in range(count)}


def load_11(document):
    return yaml.safe_load(document)


def load_12(document):
    return YAML(typ="safe", pure=True).load(document)


def load_quickly(document):
    """libyaml, which is stricter and far faster, but can't hold half a surrogate pair."""
    if not yaml.__with_libyaml__:
        return load_11(document)
    return yaml.load(document.replace("\\uD83D", "\\uFFFD"), yaml.CSafeLoader)
