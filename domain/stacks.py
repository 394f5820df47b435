"""Parse Python, Node and Go stack traces down to the innermost cause."""

import functools
import re
from dataclasses import dataclass, field

_LIBRARY = re.compile(
    r"[/\\](?:site-packages|dist-packages|node_modules|pkg[/\\]mod)[/\\]"
    r"|[/\\](?:lib[/\\]python\d[\d.]*t?|Python\d+[/\\]Lib)[/\\]"
    r"|/(?:go|go-?\d[\d.]*|libexec)/src/(?![\w-]+\.)"
    r"|^(?:<frozen |node:|<anonymous>|native$|index \d|_testmain)"
)
_PYTHON_FRAME = re.compile(r'(?m)^  File "(.{1,500})", line (\d+)(?:, in (.*))?$(?:\n    (.*))?')
_PYTHON_LINK = re.compile(
    r"\n(The above exception was the direct cause|During handling of the above exception).*\n"
)
_GROUP_MARGIN = re.compile(r"^ +[|+](?: |$)", re.MULTILINE)
_GROUP_MEMBER = re.compile(r"^ +\+(?:-\+)?-{10,} \d+ -+$", re.MULTILINE)
_GROUP_END = re.compile(r"^ +\+-{10,}$", re.MULTILINE)
_RAISED = re.compile(r"\n(?:[\w<>]+\.)*([A-Za-z_]\w*)(?:: ?|(?![^\n]))")
# These only say how the outer error came to be raised.
_CONTROL_FLOW = ("CancelledError", "GeneratorExit", "StopIteration", "StopAsyncIteration")
_NODE_FRAME = re.compile(
    r" {2,}at (?:async )?(?:([^(]{1,200}) \()?(.{1,500}?)(?::(\d+):\d+)?\)?(?: \{)?"
)
_NODE_RAISED = re.compile(
    r" *(?:\[cause\]: |Caused by: |Uncaught )?((?:\w*(?:Error|Exception))(?: \[\w+\])?)(?:: (.*))?"
)
_GO_PANIC = re.compile(r"^(panic|fatal error): (.*?)(?: \[recovered.*\])?$", re.MULTILINE)
_GO_FRAME = re.compile(r"^(\S.{0,300}?)(?:\([^()\n]*\))?\n\t(.{1,500}\.\w+):(\d+)", re.MULTILINE)


@dataclass(frozen=True)
class Frame:
    file: str
    line: str
    function: str
    code: str = ""

    @property
    def is_library(self) -> bool:
        return _LIBRARY.search(self.file) is not None


@dataclass
class StackError:
    type: str
    message: str
    frames: list[Frame] = field(default_factory=list)  # the innermost first


def read_stack(text: str) -> list[StackError]:
    """Return the root error, then each that wraps it. Empty if there is no stack trace."""
    if '  File "' in text:
        return _python(text)
    if "\ngoroutine " in text:
        return _go(text)
    return _node(text) if "  at " in text else []


def _python(text: str) -> list[StackError]:
    """Read only the first member of an exception group."""
    if "  +" not in text and "  | " not in text:
        return _python_chain(text)
    chain: list[StackError] = []
    for part in _GROUP_MEMBER.split(_GROUP_END.sub("", text)):
        is_group = "\n  | " in part or "\n    | " in part
        chain = _python_chain(_GROUP_MARGIN.sub("", part) if is_group else part) + chain
        if not (chain and chain[0].type.endswith("ExceptionGroup")):
            break
    return chain


def _python_chain(text: str) -> list[StackError]:
    sections = _PYTHON_LINK.split(text)
    chain: list[StackError] = []
    link = ""
    while sections and (raised := _python_section(sections.pop())):
        # An error during the handling of another wraps it only if it repeats its words.
        is_unrelated = link.startswith("During") and not (
            raised.message and raised.message in chain[0].message
        )
        if chain and (is_unrelated or raised.type in _CONTROL_FLOW):
            break
        chain.insert(0, raised)
        link = sections.pop() if sections else ""
    return chain


def _python_section(text: str) -> StackError | None:
    text = "\n" + text.rpartition("Traceback (most recent call last):")[2]
    if (named := _RAISED.search(text)) is None:
        return None
    return StackError(
        named[1], text[named.end() :].strip(), [*_python_frames(text[: named.start()])]
    )


@functools.lru_cache(256)  # a failure that repeats has the same frames, whatever its message
def _python_frames(text: str) -> tuple[Frame, ...]:
    found = reversed(_PYTHON_FRAME.findall(text))
    return tuple(Frame(file, line, function, code.strip()) for file, line, function, code in found)


def _node(text: str) -> list[StackError]:
    chain: list[StackError] = []
    raised = None
    for line in text.split("\n"):
        if raised and (frame := _NODE_FRAME.fullmatch(line)):
            if not raised.frames:
                chain.insert(0, raised)
            file = frame[2].removeprefix("file://")
            raised.frames.append(Frame(file, frame[3] or "", frame[1] or ""))
        elif named := _NODE_RAISED.fullmatch(line):
            if chain and "ause" not in line[: named.start(1)]:
                break  # another error, as in a test run
            raised = StackError(named[1], named[2] or "")
        elif raised and not raised.frames and len(raised.message) < 2000:
            raised.message += f"\n{line}"
    return chain


def _go(text: str) -> list[StackError]:
    if (panic := _GO_PANIC.search(text)) is None:
        return []
    # The first goroutine is the one that panicked.
    stack = text[panic.end() :].partition("\ngoroutine ")[2].partition("\n\n")[0]
    frames = [
        Frame(file, line, function.rpartition("/")[2])
        for function, file, line in _GO_FRAME.findall(stack)
    ]
    return [StackError(panic[1], panic[2], frames)]
