"""Picks a part of a value by a yq-style path, or by RFC 9535 JSONPath if it starts with `$`."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, Final

from jsonpath import JSONPath, JSONPathError
from jsonpath.exceptions import JSONPathNameError
from jsonpath.selectors import IndexSelector, NameSelector

from formatters.paths.engine import Engine, Node, TooCostlyError
from formatters.text.visible import visible_line

_LONGEST_PATH: Final = 500
_KEYS_SHOWN: Final = 20
_QUOTED: Final = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_STEP: Final = re.compile(
    rf"(?P<dots>\.{{0,2}})(?:(?P<quoted>{_QUOTED})|(?P<bracket>\[)|(?P<name>[^\s.\[\]\"'|]+))"
)
_BRACKET_PART: Final = re.compile(rf"{_QUOTED}|[\[\]]")
_EXAMPLES: Final = 'Write a path as .a.b[0], .a[].b or ."odd key", or as JSONPath: $..name'


class PathError(ValueError):
    """A path that can't be read, matches nothing or costs too much. The text is for the user."""


def select(value: Any, path: str, *, bounded: bool) -> Any:
    """The value at `path`, or a list if the path could match several.

    A path steps into strings that are wholly a JSON object or array. With `bounded`, the work and
    the result's size are limited, and regular expressions are refused.
    """
    if bounded and len(path) > _LONGEST_PATH:
        raise PathError(f"The path is longer than {_LONGEST_PATH} characters: shorten it.")
    engine = Engine(bounded)
    try:
        return _follow(engine, value, _straight_quotes(path.strip()))
    except TooCostlyError:
        raise PathError(
            "This path does too much work for a chat: narrow it, or use calldebug-bot show."
        ) from None
    except RecursionError:
        raise PathError("The path or the value is nested too deeply: narrow the path.") from None
    except JSONPathNameError as error:
        if error.token and error.token.value in ("match", "search"):
            raise PathError(
                "match() and search() work only on the command line: use calldebug-bot show."
            ) from None
        raise _unreadable(error.message) from None
    except JSONPathError as error:
        raise _unreadable(error.message) from None
    except PathError:
        raise
    except (ValueError, OverflowError) as error:  # the library lets some bad literals through
        raise _unreadable(error) from None


def _follow(engine: Engine, value: Any, path: str) -> Any:
    if path.startswith("$"):
        query = engine.prepare(path)
        names = [str(segment) for segment in query.segments]
        shown, single = "$", query.singular_query()
    else:
        steps = list(_yq_steps(path))
        query = engine.prepare("$" + "".join(segment for _, segment, _ in steps))
        names = [name for name, _, _ in steps]
        shown, single = "", all(one for _, _, one in steps)
    nodes = [engine.root(value)]
    for index, name in enumerate(names):
        found = engine.step(query.segments[index], nodes)
        if not found:
            if _may_be_empty(query, index, nodes):
                return []
            raise PathError(_miss(shown or ".", name, nodes))
        nodes, shown = found, shown + name
    if single:
        return nodes[0].raw
    values = [node.raw for node in nodes]
    engine.check_size(values)
    return values


def _straight_quotes(path: str) -> str:
    """Only the outer kind of quote is changed: a key may well hold a curly apostrophe."""
    first = re.search("[\"'“”„«‘’‚]", path)
    if first is None or first[0] in "\"'":
        return path
    return re.sub("[‘’‚]", "'", path) if first[0] in "‘’‚" else re.sub("[“”„«»]", '"', path)


def _yq_steps(path: str) -> Iterator[tuple[str, str, bool]]:
    """Each step as it was typed, as JSONPath, and whether it gives at most one value."""
    position = 1 if path == "." else 0
    while position < len(path):
        step = _STEP.match(path, position)
        if step is None or (position and not step["dots"] and not step["bracket"]):
            raise _unreadable(f"it makes no sense from {path[position:]!r}")
        end, name = step.end(), step["name"]
        if step["bracket"]:
            end = _bracket_end(path, end - 1)
            selector = path[step.end() : end - 1].strip() or "*"
            single = bool(re.fullmatch(rf"-?\d+|{_QUOTED}", selector))
        elif name is None:
            selector, single = step["quoted"], True
        elif re.fullmatch("0|[1-9][0-9]{0,14}", name):  # .items.0 is an index, .codes.404 a key
            selector, single = f'"{name}",{name}', True
        else:
            selector = name if name == "*" else json.dumps(name, ensure_ascii=False)
            single = name != "*"
        descends = step["dots"] == ".."
        yield path[position:end], f"{'..' * descends}[{selector}]", single and not descends
        position = end


def _bracket_end(path: str, start: int) -> int:
    depth = 0
    for part in _BRACKET_PART.finditer(path, start):
        depth += (part[0] == "[") - (part[0] == "]")
        if depth == 0:
            return part.end()
    raise _unreadable("a [ is never closed")


def _may_be_empty(query: JSONPath, index: int, nodes: list[Node]) -> bool:
    """A filter that keeps nothing, or every item of an empty list, is an answer and no mistake."""
    selectors = query.segments[index].selectors
    exact = all(isinstance(selector, NameSelector | IndexSelector) for selector in selectors)
    return not exact and any(isinstance(node.opened(), dict | list) for node in nodes)


def _miss(place: str, step: str, nodes: list[Node]) -> str:
    values = [node.opened() for node in nodes[:100]]
    keys = {key: None for value in values if isinstance(value, dict) for key in value}
    value = values[0]
    if keys:
        there = "Keys there: " + ", ".join(_key_text(key) for key in islice(keys, _KEYS_SHOWN))
        if len(keys) > _KEYS_SHOWN:
            there += f" and {len(keys) - _KEYS_SHOWN:,} more"
    elif isinstance(value, list) and value:
        there = f"It is a list of {len(value):,}: use [0] to [{len(value) - 1}], or [] for all"
    elif isinstance(value, dict | list):
        there = f"It is an empty {'list' if isinstance(value, list) else 'object'}"
    else:
        kind = (
            "text" if isinstance(value, str) else visible_line(json.dumps(value, default=str), 40)
        )
        there = f"It is {kind}, with nothing inside"
    return f"Nothing matches {visible_line(step, 80)} at {visible_line(place, 200)}\n{there}."


def _key_text(key: object) -> str:
    text = visible_line(str(key), 40)
    return text if re.fullmatch(r"[\w-]+", text) else f'"{text}"'


def _unreadable(reason: object) -> PathError:
    return PathError(f"Can't read the path: {visible_line(str(reason), 120)}.\n{_EXAMPLES}")
