"""Parse Python, Node and Go stack traces down to the innermost cause."""

import functools
import re
from dataclasses import dataclass, field
from itertools import pairwise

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
_GROUP_LINE = re.compile(r"( +)(?:[|+](?: |$)|(\+(?:-\+)?-{10,}(?: \S+ -+)?$))")
_GROUP_SIZE = re.compile(r"\(\d+ sub-exceptions?\)$", re.MULTILINE)
_DEEPEST_GROUP = 12  # Python prints no more than ten levels
_RAISED = re.compile(r"\n(?:[\w<>]+\.)*([A-Za-z_]\w*)(?:: ?|(?![^\n]))")
_CANCELLED = re.compile(r"\b(?:Cancelled|CancelledError|GeneratorExit|AbortError)\b")
# These only say how the outer error came to be raised.
_CONTROL_FLOW = ("CancelledError", "GeneratorExit", "StopIteration", "StopAsyncIteration")
_NODE_FRAME = re.compile(
    r" {2,}at (?:async )?(?:([^(]{1,200}) \()?(.{1,500}?)(?::(\d+):\d+)?\)?(?: \{|,)?"
)
_NODE_RAISED = re.compile(
    r"(?P<indent> *)(?P<cause>\[?cause\]?: |Caused by: )?(?:Uncaught |<ref \*\d+> )?(?P<bare>\[)?"
    r"(?P<type>(?:\w*(?:Error|Exception)|(?P<other>[A-Z]\w*))(?: \[\w+\])?)"
    r"(?::(?: (?P<message>.*))?)?"
    r"(?(bare)\](?: \{.*|,)?)"  # an error with no frames is printed in brackets
)
_NODE_THROWN_VALUE = re.compile(r" +\[?cause\]?: (?:'(.+)'|(\{ .+ \})),?")
_MOST_NODE_ERRORS = 100
_GO_PANIC = re.compile(r"^(panic|fatal error): (.*?)(?: \[recovered.*\])?$", re.MULTILINE)
_GO_FRAME = re.compile(r"^(\S.{0,300}?)(?:\([^()\n]*\))?\n\t(.{1,500}\.\w+):(\d+)", re.MULTILINE)


@dataclass(frozen=True)
class Frame:
    file: str
    line: str
    function: str
    code: str = ""

    @functools.cached_property
    def is_library(self) -> bool:
        return _LIBRARY.search(self.file) is not None


@dataclass
class StackError:
    type: str
    message: str
    frames: list[Frame] = field(default_factory=list)  # the innermost first
    is_separate: bool = False  # raised while handling the one before it, which it doesn't wrap


Chain = list[StackError]  # the root error, then each that wraps it


def read_stack(text: str) -> list[Chain]:
    """Return a chain for each root error: a group has several. Empty if there is no stack trace."""
    if '  File "' in text or " sub-exception" in text:
        chains = _python(text, depth=1)
    elif "\ngoroutine " in text:
        chains = [_go(text)]
    else:
        chains = _node(text) if "  at " in text or "[errors]: " in text else []
    return [chain for chain in chains if chain]


def is_cancellation(error_type: str) -> bool:
    return _CANCELLED.search(error_type) is not None


def _python(text: str, depth: int) -> list[Chain]:
    if " sub-exception" not in text and depth == 1:
        return [_python_chain(text)]
    own: list[str] = []
    members: list[list[str]] = []  # of the last group, whose margin is further right than ours
    for line in text.split("\n"):
        margin = _GROUP_LINE.match(line)
        level = len(margin[1]) // 2 if margin else 0
        if not (margin and margin[2]) and level <= depth:
            own.append(line[margin.end() :] if margin else line)
        elif level == depth and "+-+" in line:
            members = [[]]
        elif margin and margin[2] and level == depth + 1 and "+-+" not in line:
            members.append([])
        elif members:
            members[-1].append(line)
    chain = _python_chain("\n".join(own))
    if not (chain and _GROUP_SIZE.search(chain[0].message)) or depth > _DEEPEST_GROUP:
        return [chain]
    roots = [root for lines in members for root in _python("\n".join(lines), depth + 1)]
    return [root + chain for root in roots if root] or [chain]


def _python_chain(text: str) -> list[StackError]:
    sections = _PYTHON_LINK.split(text)
    chain: list[StackError] = []
    link = ""
    while sections and (raised := _python_section(sections.pop())):
        if chain and raised.type in _CONTROL_FLOW:
            if chain[0].type == "TimeoutError":  # only the cancellation says what was waiting
                chain[0].frames[:0] = raised.frames
            break
        # An error during the handling of another wraps it only if it repeats its words, or exits.
        if link.startswith("During") and chain[0].type not in ("SystemExit", "Exit"):
            chain[0].is_separate = not (raised.message and raised.message in chain[0].message)
        chain.insert(0, raised)
        if _GROUP_SIZE.search(raised.message):
            break  # its members say more than its cause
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


def _node(text: str) -> list[Chain]:
    """Read what `util.inspect` prints: a cause, or an `AggregateError`'s member, is indented."""
    chains: list[Chain] = []
    parents: list[tuple[int, Chain]] = []
    raised, has_members = None, False
    for line, following in pairwise([*text.split("\n"), ""]):
        if raised and (frame := _NODE_FRAME.fullmatch(line)):
            file = frame[2].removeprefix("file://")
            raised.frames.append(Frame(file, frame[3] or "", frame[1] or ""))
        elif line.strip(" ,").endswith("[Error]"):
            continue  # nested too deep to be printed
        elif parents and (thrown := _NODE_THROWN_VALUE.fullmatch(line)):  # a cause that is no Error
            parents[-1][1][0].is_separate = True
            parents[-1][1].insert(0, StackError("", thrown[1] or thrown[2]))
        elif (named := _NODE_RAISED.fullmatch(line)) and (
            # A class of any name is told from a line of a message by where it stands.
            not named["other"]
            or ((not raised or raised.frames or has_members) and _NODE_FRAME.fullmatch(following))
        ):
            indent = len(named["indent"])
            if not (named["cause"] or (has_members and indent)):
                if any(error.frames for chain in chains for error in chain):
                    break  # another error, as in a test run
                chains, parents = [], []
            while len(parents) > 1 and parents[-1][0] >= indent and "Caused" not in line:
                parents.pop()
            wrappers = parents[-1][1] if parents else []
            raised = StackError(named["type"], named["message"] or "")
            chains = [*(chain for chain in chains if chain is not wrappers), [raised, *wrappers]]
            parents.append((indent, chains[-1]))
            if len(chains) + len(parents) > _MOST_NODE_ERRORS:
                break
        elif line.lstrip().startswith("[errors]: "):
            has_members = True
        elif raised and not (raised.frames or has_members) and len(raised.message) < 2000:
            raised.message += f"\n{line}"
    is_stack = has_members or any(error.frames for chain in chains for error in chain)
    return chains if is_stack else []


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
