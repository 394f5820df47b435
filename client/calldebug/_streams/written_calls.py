"""Reads the name and arguments of a tool call from the text that a model wrote for it."""

import ast
import json
import re
from typing import Any, Final

_ARGUMENT_KEYS: Final = ("arguments", "parameters", "args", "input")
# Python's parser warns of unknown escapes and of `1if`, and would do so on the agent's stderr.
_WOULD_WARN: Final = re.compile(
    r"""\\[^\n'"abfnrtvxuUN0-3]|\b\d[\w.]{0,40}?(?:and|else|for|if|in|is|not|or)\b"""
)
_SIMPLE_STRING: Final = re.compile(r""""[^"\\\n]*"|'[^'\\\n]*'""")
_LONGEST_PYTHON: Final = 100_000  # a syntax tree takes far more memory than its text


def read_calls(text: str) -> list[dict[str, Any]]:
    """The event fields of each call. Text that can't be read is one call's input, as it is."""
    if not text:
        return []
    for reader in (_json_calls, _python_calls):
        try:
            if calls := reader(text):
                return calls
        except (ValueError, SyntaxError, TypeError, ArithmeticError, RecursionError, MemoryError):
            continue
    return [{"input": text}]


def _json_calls(text: str) -> list[dict[str, Any]]:
    value = json.loads(text, strict=False)  # models put real line breaks in strings
    calls = [_json_call(item) for item in (value if isinstance(value, list) else [value])]
    return calls if all(calls) else []


def _json_call(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {}
    fields = dict(value)
    if isinstance(fields.get("function"), dict):
        fields |= fields.pop("function")
    if not isinstance(name := fields.pop("name", None), str):
        return {}
    for key in _ARGUMENT_KEYS:
        if key in fields:
            return {"name": name, "input": fields.pop(key), "extra": fields}
    return {"name": name, "input": fields}


def _python_calls(text: str) -> list[dict[str, Any]]:
    if len(text) > _LONGEST_PYTHON:
        return []
    if _WOULD_WARN.search(_SIMPLE_STRING.sub('""', text.replace("\\\\", ""))):
        return []
    calls: list[dict[str, Any]] = []
    for statement in ast.parse(text).body:
        if not isinstance(statement, ast.Expr):
            return []
        value = statement.value
        calls += map(_python_call, value.elts if isinstance(value, ast.List) else [value])
    return calls


def _python_call(node: ast.expr) -> dict[str, Any]:
    match node:
        case ast.Call(ast.Name("print"), [ast.Call() as inner], []):
            return _python_call(inner)
        case ast.Call(ast.Name() | ast.Attribute() as function, positional, keywords):
            named = {keyword.arg or "**": ast.literal_eval(keyword.value) for keyword in keywords}
            given = {"*": list(map(ast.literal_eval, positional))} if positional else {}
            return {"name": ast.unparse(function), "input": given | named}
    raise ValueError("not a call")
