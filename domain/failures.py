"""Find an event's root error, its main line, and where it was raised."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from calldebug._event import Event
from calldebug._masking.colours import without_colours
from domain.json_values import decode_unicode_escapes, short_object
from domain.stacks import Chain, Frame, StackError, is_cancellation, read_stack

_SCANNED = 30_000  # of each end of a text
_LONGEST_LINE = 300
_LONGEST_JSON = 4000
_MOST_MEMBERS = 20
# An API's "errors" say more than the "message" above them.
_CAUSE_KEYS = (
    "errors", "message", "error", "stderr", "detail", "content", "text", "result", "output",
)  # fmt: skip
_EXIT = re.compile(r"(?i:exit code:?|(?:process |command )?exited with code) (-?\d+)\.?\n")
_PLAIN_LINE = re.compile(r"(?!(?i:exit|process|command)|E )[\w'][^\x00-\x1f{\\]{0,298}\S")
_NAMED = re.compile(r"(?:\w+\.)*([A-Z]\w*(?:Error|Exception)): +(.*)")
# A model's SDK puts the API's whole answer into its message, as JSON or as a Python dict.
_API_ANSWER = re.compile(
    r"""(?:Error code: )?([^{]{0,80}?)[ :-]*\{.{0,200}?['"]message['"]: ?(['"])(.+?)(?:\2[,}]|$)"""
)
# Zod's message is the JSON of its findings.
_ZOD_PATH = re.compile(r'(?m)^ +"path": \[([^\]]{0,500})\]')
_ZOD_MESSAGE = re.compile(r'(?m)^ +"message": "(.*)"')
# How compilers and test runners mark the line that matters.
_MARKED = re.compile(
    r"(?i:\b(?:error|fatal)(?:\[\w+\]| [A-Z]+\d+)?:)|\w(?:Error|Exception)\b(?: \[\w+\])?:"
    r"|^E {3}|^FAILED |^--- FAIL|^not ok \d|^\S+\.go:\d+:\d+: "
)
_ERROR_WORDS = re.compile(
    r"error|fail|denied|refused|invalid|not found|no such|no space|cannot|can't|unable|timed? ?out",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Failure:
    type: str  # such as `KeyError` or `Exit code 2`, or empty
    message: str  # one line
    text: str = ""  # all that the error says, without its stack
    frames: Sequence[Frame] = ()  # the innermost first
    wrappers: Sequence[StackError] = ()  # what it was raised again as, the outermost last
    others: Sequence["Failure"] = ()  # the other root errors of its group
    context: "Failure | None" = None  # the error that was being handled when it was raised

    @property
    def own_headline(self) -> str:
        return (
            f"{self.type}: {self.message}"
            if self.type and self.message
            else self.type or self.message
        )

    @property
    def headline(self) -> str:
        """Its own, and one for each other type of error in its group."""
        if not self.others:
            return self.own_headline
        others = {one.type: one.headline for one in self.others if one.type != self.type}
        return "; ".join([self.own_headline, *others.values()])[:_LONGEST_LINE]


def failure_of(event: Event) -> Failure:
    if isinstance(line := event.error, str) and _PLAIN_LINE.fullmatch(line):  # a fast path
        raised = _NAMED.fullmatch(line)
        kind, message = raised.groups() if raised else ("", line)
        return Failure("" if kind in message else kind, message, line)
    return _read(event.error, event.output, depth=6)


def _read(error: Any, output: Any, depth: int) -> Failure:
    named = error if isinstance(error, dict) else {}
    trace = named.get("traceback") or named.get("stack")
    chains = read_stack(_both_ends(trace)) if isinstance(trace, str) else []
    if chains and "cause" not in named and "errors" not in named:
        return _group([_root(chain) for chain in chains])
    kind = _text(named.get("type") or named.get("code"), depth=0)[:80]
    if not kind and (name := _text(named.get("name"), depth=0)).endswith("Error"):  # JavaScript's
        kind = name[:80]
    text = _both_ends(_text(error, depth=6) or _text(output, depth=8))
    if exited := _EXIT.match(f"{text[:50]}\n"):
        kind = kind or f"Exit code {exited[1]}"
        text = text[exited.end() :].strip() or _both_ends(_text(output, depth=8))
    chains = chains or read_stack(text)
    if depth and (causes := _causes(named)):
        outer = chains or [[StackError(kind or "Error", _text(named.get("message"), depth=0))]]
        roots = [_read(cause, None, depth - 1) for cause in causes]
        return _group([_wrapped(one, outer[0]) for root in roots for one in (root, *root.others)])
    if chains:
        return _group([_root(chain) for chain in chains])
    line = _main_line(text, is_typed=bool(kind) and not exited)
    if (raised := _NAMED.fullmatch(line)) and (not kind or exited or kind == raised[1]):
        kind, line = raised[1], raised[2]
    return Failure("" if kind in line else kind, line, text)


def one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if text.isprintable() else "".join(filter(str.isprintable, text))


def _causes(error: dict[str, Any]) -> list[Any]:
    """Return what a JavaScript error wraps, when it was sent as JSON."""
    members = error.get("errors")
    if isinstance(members, list) and "AggregateError" in (error.get("name"), error.get("type")):
        return members[:_MOST_MEMBERS]
    cause = error.get("cause")
    return [cause] if isinstance(cause, dict) and (cause.get("message") or _causes(cause)) else []


def _root(chain: Chain) -> Failure:
    starts = [place for place, raised in enumerate(chain) if raised.is_separate]
    context = _root(chain[: starts[0]]) if starts else None
    real, *wrappers = own = chain[max(starts, default=0) :]
    frames = [frame for raised in own for frame in raised.frames]
    line = _main_line(real.message, True)
    return Failure(real.type, line, real.message, frames, wrappers, context=context)


def _wrapped(root: Failure, outer: Chain) -> Failure:
    frames = [*root.frames, *(frame for raised in outer for frame in raised.frames)]
    return replace(root, frames=frames, wrappers=[*root.wrappers, *outer], others=())


def _group(roots: list[Failure]) -> Failure:
    """Join errors that were raised together, without those that the others only cancelled."""
    if len(roots) > 1:
        roots = [root for root in roots if not is_cancellation(root.type)] or roots
    return replace(roots[0], others=roots[1:]) if len(roots) > 1 else roots[0]


def _main_line(text: str, is_typed: bool) -> str:
    """Pick the first line of an exception's message, or the error line of a command's output."""
    if _PLAIN_LINE.fullmatch(text):  # a fast path
        return text
    lines = [decode_unicode_escapes(line.strip())[:_LONGEST_LINE] for line in text.split("\n")]
    lines = [line for line in lines if any(map(str.isalnum, line))] or lines
    if len(lines) == 1:
        answer = "message" in text and _API_ANSWER.match(lines[0])
        return f"{answer[1]} {answer[3]}".strip() if answer else lines[0]
    if is_typed and (path := _ZOD_PATH.search(text)) and (said := _ZOD_MESSAGE.search(text)):
        field = ".".join(re.findall(r"\w+", path[1]))
        return f"field {field or '(root)'}: {said[1]}"[:_LONGEST_LINE]
    if is_typed:
        goes_on = lines[0].endswith(":") or "validation error" in lines[0]
        return " ".join(lines[: 3 if goes_on else 1])[:_LONGEST_LINE]
    if marked := next(filter(_MARKED.search, lines), None):
        return re.sub("^E {3,}", "", marked)
    if lines[0].endswith(":"):
        return " ".join(lines[:2])[:_LONGEST_LINE]
    return next(filter(_ERROR_WORDS.search, [lines[0], *lines[::-1]]), lines[-1])


def _both_ends(text: str) -> str:
    if len(text) > 2 * _SCANNED:
        text = f"{text[:_SCANNED]}\n…\n{text[-_SCANNED:]}"
    return without_colours(text).replace("\r\n", "\n").strip("\n")


def _text(value: Any, depth: int) -> str:
    if isinstance(value, str) and depth:
        return _text(short_object(value, _LONGEST_JSON), depth - 1) or str(value)
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        return str(value)
    if not depth or not isinstance(value, dict | list):
        return ""
    parts = value[:8] if isinstance(value, list) else [value.get(key) for key in _CAUSE_KEYS]
    return next(filter(None, (_text(part, depth - 1) for part in parts)), "")
