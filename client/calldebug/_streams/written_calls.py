"""Reads the name and arguments of a tool call from the text that a model wrote for it."""

import ast
import json
import warnings
from typing import Any, Final

_ARGUMENT_KEYS: Final = ("arguments", "parameters", "args", "input")
_SOURCE_NAME: Final = "calldebug-written-call"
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
    # The parser warns of unknown escapes and of `1if`, on the agent's stderr. This filter matches
    # nothing of the program's, whereas `catch_warnings` would affect its other threads.
    if not warnings.filters or _SOURCE_NAME not in str(warnings.filters[0]):
        warnings.filterwarnings("ignore", module=_SOURCE_NAME)
    calls: list[dict[str, Any]] = []
    for statement in ast.parse(text, _SOURCE_NAME).body:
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
