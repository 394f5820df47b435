"""Parse JSON, JSON Lines, YAML or TOML, and work out which it is."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, Final

from calldebug._event import MAX_NESTING
from calldebug._input import decode_text
from calldebug._json_splitter import BrokenValue, JsonSplitter
from domain.json_values import is_deeper_than

_BY_SUFFIX: Final = {
    ".json": "JSON",
    ".jsonl": "JSON Lines",
    ".ndjson": "JSON Lines",
    ".yaml": "YAML",
    ".yml": "YAML",
    ".toml": "TOML",
}
_TOML_START: Final = re.compile(
    r"(?:\s++|#[^\n]*+)*+(?:\[\[?[\w .\"'-]++\]\]?[ \t]*+[\n#]|[\w .\"'-]++=)"
)
_DEEP_TOML_KEY: Final = re.compile(
    rf"""^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MAX_NESTING}}}""",
    re.MULTILINE,
)
_FENCE: Final = re.compile(r"\s*+(```++)[\w ]*+\n")
_JSON_STRING: Final = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT: Final = re.compile(rf"({_JSON_STRING})|//[^\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA: Final = re.compile(rf"({_JSON_STRING})|,(?=\s*+[\]}}])", re.DOTALL)
_TOO_DEEP: Final = f"it is nested more than {MAX_NESTING} deep"


class ReadError(ValueError):
    """Input that can't be read. The text names the cause."""


@dataclass(frozen=True)
class Parsed:
    value: Any
    syntax: str
    repeated_keys: list[str]  # of each, only the last value is kept


def read_value(data: bytes, suffix: str = "") -> Parsed:
    """Several JSON values or YAML documents become a list. A known `suffix` settles the syntax."""
    text = _unfenced(_decoded(data))
    if not text.strip():
        raise ReadError("it is empty")
    named = _BY_SUFFIX.get(suffix.lower())
    problems = {}
    for syntax in [named] if named else _candidates(text):
        repeated_keys: list[str] = []
        try:
            value = _parse(syntax, text, repeated_keys)
        except RecursionError:
            raise ReadError(_TOO_DEEP) from None
        except ValueError as error:
            problems[syntax] = str(error).partition(": value has")[0]
        else:
            if is_deeper_than(value, MAX_NESTING):
                raise ReadError(_TOO_DEEP)
            return Parsed(value, syntax, repeated_keys)
    syntax = "JSON" if "JSON" in problems and text.lstrip()[0] in "{[" else [*problems][-1]
    syntax = "TOML" if "TOML" in problems else syntax
    raise ReadError(f"as {syntax}, {problems[syntax]}{_whitespace_hint(text, problems[syntax])}")


def _unfenced(text: str) -> str:
    """Remove the code fence around text copied from a model, keeping the line numbers."""
    opening = _FENCE.match(text)
    if opening is None or not text.rstrip().endswith("\n" + opening[1]):
        return text
    return "\n" * opening[0].count("\n") + text.rstrip()[opening.end() : -len(opening[1])]


def _whitespace_hint(text: str, problem: str) -> str:
    """Name a tab or a no-break space on the bad line, as the parsers don't."""
    number = re.match(r".*line (\d+)", problem)
    line = "".join(text.split("\n")[int(number[1]) - 1 :][:1]) if number else ""
    if "\xa0" in line:
        return " (the line has a no-break space: use a plain one)"
    return (
        " (the line is indented with a tab: use spaces)"
        if "start any token" in problem and line.lstrip(" ")[:1] == "\t"
        else ""
    )


def _decoded(data: bytes) -> str:
    try:
        return decode_text(data).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    except ValueError as error:
        raise ReadError(str(error)) from None


def _candidates(text: str) -> list[str]:
    """Return the syntaxes to try. YAML is left out for broken JSON or TOML, as it accepts them."""
    if _TOML_START.match(text):
        return ["JSON", "TOML"]
    return ["JSON"] if re.match(r'[\s\[]*+\{\s*+"', text) else ["JSON", "YAML"]


def _parse(syntax: str, text: str, repeated_keys: list[str]) -> Any:
    if syntax == "TOML":
        import tomllib

        # tomllib takes time quadratic in the parts of a key.
        if _DEEP_TOML_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    if syntax == "YAML":
        from bot.cli.inspect.yaml_parsing import read_yaml

        values = read_yaml(text, repeated_keys)
    else:
        try:
            values = _json_values(text, repeated_keys)
        except ValueError:
            if not text.lstrip().startswith(("{", "[", "//", "/*")):
                raise
            values = _json_values(_strict_json(text), repeated_keys)
    if not values:
        raise ValueError("it holds no value")
    alone = len(values) == 1 and (syntax != "JSON Lines" or isinstance(values[0], list))
    return values[0] if alone else values


def _strict_json(text: str) -> str:
    """Blank out the comments and trailing commas that settings files have."""
    for extra in (_COMMENT, _TRAILING_COMMA):
        text = extra.sub(lambda match: match[1] or re.sub(".", " ", match[0]), text)
    return text


def _json_values(text: str, repeated_keys: list[str]) -> list[Any]:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        if len(fields) < len(pairs):
            counts = Counter(key for key, _ in pairs)
            repeated_keys.extend(key for key in fields if counts[key] > 1)
        return fields

    decoder = json.JSONDecoder(object_pairs_hook=mapping, strict=False)
    values = []
    for item in JsonSplitter(decoder, opens_arrays=False).split(text):
        if isinstance(item, BrokenValue):
            if item.is_too_deep:
                raise RecursionError
            raise ValueError(f"the value on line {item.line} is {item.problem}")
        values.append(item.data)
    return values
