"""Report the tool calls that a local model writes into its text.

    for text in calldebug.watch(chunks): ...        # `async for` with an async stream

Four forms are known, however the chunks split them:

    <|tool_call|> ... </|tool_call|>        Qwen; <|/tool_call|> closes it too
    <function_call> ... </function_call>    Llama
    <tool_call> ... </tool_call>            XML
    ```tool_code ... ```                    Gemma

Between the tags stands JSON such as `{"name": "search", "arguments": {"q": "tea"}}`, a list of
those, or Python calls with literal arguments, which are read and never run. Anything else is
reported as raw text. Each call is one `tool_call`, in the run that reads the stream. It has no
result, as `watch` sees only the request. A request for a function under `@calldebug.tool` is a
note instead. A call that is never closed is reported when the stream ends. Of one call the
first million characters are kept, and the rest counted; the text that passes through is never cut.

Chunks are strings, so pass `chunk.choices[0].delta.content`, not `chunk`. `None`, empty strings
and other objects pass through unread.
"""

import ast
import io
import json
import re
import warnings
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from functools import cache
from typing import Any, Final, TypeVar, overload

from calldebug._client import emit
from calldebug._tool import tool_names

MAX_CALL_CHARACTERS: Final = 1_000_000
MAX_LOOKAHEAD: Final = 512

_FENCE: Final = "```"
# What ends each form. A tag that opens again also ends the call before it.
_ENDINGS: Final = {
    "<|tool_call|>": ("</|tool_call|>", "<|/tool_call|>", "<|tool_call|>"),
    "<function_call>": ("</function_call>", "<function_call>"),
    "<tool_call>": ("</tool_call>", "<tool_call>"),
    "```tool_code": (_FENCE,),
}
_ESCAPE: Final = re.compile(r"\\.")
_REST_OF_STRING: Final = re.compile(r'(?:[^"\\\n]++|\\.)*+')

_Chunk = TypeVar("_Chunk", bound=str | None)
_ARGUMENT_KEYS: Final = ("arguments", "parameters", "args", "input")
_SOURCE_NAME: Final = "calldebug-written-call"
_LONGEST_PYTHON: Final = 100_000  # a syntax tree takes far more memory than its text


@overload
def watch(chunks: Iterable[_Chunk], tags: str | None = None) -> Iterator[_Chunk | str]: ...
@overload
def watch(
    chunks: AsyncIterable[_Chunk], tags: str | None = None
) -> AsyncIterator[_Chunk | str]: ...
def watch(
    chunks: Iterable[Any] | AsyncIterable[Any], tags: str | None = None
) -> Iterator[Any] | AsyncIterator[Any]:
    """Pass a model's text through, and report each tool call that is written in it.

    Without `tags`, every chunk is yielded at once and unchanged. With `tags`, the tags around
    each call are replaced, and only what may yet turn out to be a tag is held back: "a" gives
    `<a>` and `</a>`, "a,b" gives `<a>` and `</b>`, and a tag that starts with `<` or a backtick
    stays as typed. This works whether or not reporting is on.
    """
    scanner = _Scanner(_replacements(tags or ""))
    if isinstance(chunks, Iterable) or not isinstance(chunks, AsyncIterable):
        return _watch(chunks, scanner)
    return _watch_async(chunks, scanner)


def _watch(chunks: Iterable[Any], scanner: "_Scanner") -> Iterator[Any]:
    try:
        for chunk in chunks:
            if (passed := scanner.feed(chunk)) is not _HELD:
                yield passed
    except Exception:
        if rest := scanner.finish():
            yield rest
        raise
    finally:
        rest = scanner.finish()
    if rest:
        yield rest


async def _watch_async(chunks: AsyncIterable[Any], scanner: "_Scanner") -> AsyncIterator[Any]:
    try:
        async for chunk in chunks:
            if (passed := scanner.feed(chunk)) is not _HELD:
                yield passed
    except Exception:
        if rest := scanner.finish():
            yield rest
        raise
    finally:
        rest = scanner.finish()
    if rest:
        yield rest


def _replacements(tags: str) -> tuple[str, str] | None:
    names = [name.strip() for name in tags.split(",", 1) if name.strip()]
    if not names:
        return None
    opening = names[0] if names[0].startswith(("<", "`")) else f"<{names[0]}>"
    if len(names) == 2:
        return opening, names[1] if names[1].startswith(("<", "`")) else f"</{names[1]}>"
    if opening.startswith("`"):
        return opening, opening[: len(opening) - len(opening.lstrip("`"))]
    return opening, f"</{opening[1:]}"


@cache
def _finder(tags: tuple[str, ...]) -> re.Pattern[str]:
    """Finds one of the tags, or the start of one at the very end of the text."""
    starts = sorted({tag[:size] for tag in tags for size in range(1, len(tag))})
    return re.compile("|".join([*map(re.escape, tags), *(re.escape(s) + r"\Z" for s in starts)]))


_HELD: Final = object()
_OPENINGS: Final = tuple(_ENDINGS)


class _Call:
    """The text between two tags."""

    def __init__(self) -> None:
        self._kept = io.StringIO(newline="")
        self._length = 0
        self._checked = 0
        self._quoted = False

    def add(self, text: str) -> None:
        if self._length < MAX_CALL_CHARACTERS:
            self._kept.write(text[: MAX_CALL_CHARACTERS - self._length])
        self._length += len(text)

    def is_inside_string(self) -> bool:
        """Whether the last line has an open double quote. No character is read twice."""
        self._kept.seek(self._checked)
        _, newline, line = self._kept.read().rpartition("\n")
        self._checked = self._kept.tell()
        toggled = _ESCAPE.sub("", line).count('"') % 2 == 1
        self._quoted = toggled if newline else self._quoted != toggled
        return self._quoted and self._length <= MAX_CALL_CHARACTERS

    def report(self) -> None:
        text = self._kept.getvalue()
        if missing := self._length - len(text):
            emit("tool_call", input=f"{text}\n... {missing:,} more characters")
            return
        for fields in _parse_calls(text.strip()):
            # `@tool` reports the call when it is made, so the request must not count as another.
            emit("note" if fields.get("name") in tool_names else "tool_call", **fields)


class _Scanner:
    """Finds the tags in a stream. The result doesn't depend on how the text is split."""

    def __init__(self, replacements: tuple[str, str] | None) -> None:
        self._replacements = replacements
        self._held = ""
        self._call: _Call | None = None
        self._expected = _OPENINGS
        self._find = _finder(_OPENINGS).search

    def feed(self, chunk: object) -> object:
        if not isinstance(chunk, str) or not chunk:
            return chunk
        rewritten = self._scan(self._held + chunk, ended=False)
        return (rewritten or _HELD) if self._replacements else chunk

    def finish(self) -> str:
        rewritten = self._scan(self._held, ended=True)
        self._end_call()
        return rewritten if self._replacements else ""

    def _scan(self, text: str, *, ended: bool) -> str:
        passed = []
        position = 0
        while found := self._find(text, position):
            passed.append(self._pass_text(text[position : found.start()]))
            position, tag = found.end(), found.group()
            is_tag = self._is_tag(tag, text[position : position + MAX_LOOKAHEAD], ended)
            if is_tag is None:
                self._held = text[found.start() :]
                return "".join(passed)
            passed.append(self._pass_tag(tag) if is_tag else self._pass_text(tag))
        self._held = ""
        passed.append(self._pass_text(text[position:]))
        return "".join(passed)

    def _is_tag(self, candidate: str, ahead: str, ended: bool) -> bool | None:
        """None if only more text can tell."""
        if candidate not in self._expected:
            return False if ended else None
        if self._call is None or not self._call.is_inside_string():
            return True
        # Either an argument quotes the tag, or the model forgot a quote. In the first case the
        # string goes on to end as strings do: on this line, before a comma or a bracket.
        rest = _REST_OF_STRING.sub("", ahead, count=1)
        if rest.startswith('"') and (after := rest[1:].lstrip()):
            return after[0] not in ",:)]}"
        if rest.startswith(("\n", "\\\n")):
            return True
        if len(ahead) == MAX_LOOKAHEAD:
            return False
        return True if ended else None

    def _pass_text(self, text: str) -> str:
        if self._call is not None:
            self._call.add(text)
        return text

    def _pass_tag(self, tag: str) -> str:
        self._end_call()
        if opens := tag in _ENDINGS:
            self._call = _Call()
        self._expected = _ENDINGS[tag] if opens else _OPENINGS
        self._find = _finder(self._expected).search
        return self._replacements[0 if opens else 1] if self._replacements else tag

    def _end_call(self) -> None:
        call, self._call = self._call, None
        if call is not None:
            call.report()


def _parse_calls(text: str) -> list[dict[str, Any]]:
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
