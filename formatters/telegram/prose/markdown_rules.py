"""A Markdown parser for what agents write: paths, patterns and diffs are not markup.

In doubt a character stays, as a stray asterisk misleads less than another path does.
"""

import re
from functools import cache
from typing import Final

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline, emphasis, strikethrough

MAX_NESTING: Final = 20  # the parser drops whatever is deeper

_WORD: Final = re.compile(r"[^\s`]+")
# One of these in a word shows that its backslashes are its own.
_OWN_BACKSLASH: Final = re.compile(
    r"\\(?![*_~#<>\[\]!$&+-]|(?<=\d\\)[.)]$|$)"  # before what needs no escape
    r"|(?:[^\W_][:%]|(?<![^\W\d_])\.|[^\W_]\$)\\|[^\W_]\\(?:_+|[~#!$&+-])[^\W_]"  # C:\_a, a\$b
    r"|\\\*+[._-]\w|[^\W\d]\\(?:\*[^\W\d]|\[[^\]\\]*+\])"  # logs\*.txt, app\[id]
    r"|[\^|]|\.[*+]|[\])][*+?{]|\\.[+?{]"  # a regular expression
)
_OPENING_ESCAPE: Final = re.compile(r"(?<!\w)\\\*")
_NO_LINK: Final = re.compile(
    # /[a](b), [a-z](b), and an address with a backslash or a bar
    r"(?:(?<=[A-Za-z0-9/^\]+?])|(?=\[(?:[\^\\]|(?:\w-\w)++[\W_]{0,3}\]))"
    r"|(?=\[[^\[\]]{0,200}+\]\([^\s)\\|]{0,200}+[\\|]))\[[^\[\]]{0,200}+\]\((?!<?\w{1,32}://)"
    r"|<(?!\w{1,32}://|[\w.+:-]{1,64}@)"  # /users/<int:id>
)
# Each is matched at the start of a run of markers.
_NEVER_OPENS: Final = re.compile(
    r"(?<=[A-Za-z0-9./\\)\]_=+^-])\*(?!\*)|\*(?:[/\\_)\]},;-]|\.[\w*{\[])"
    r"|(?<=[\"'])\*(?:[^\s*]{1,99}+\*)?[\"']"
    r"|\*\*[/\\](?![^*]{0,200}+(?<![/\\])\*\*(?![/\\]))|(?<=[/\\])\*\*(?!\w)"
    r"|(?<=[./\\-])[_~]|(?<=[A-Za-z0-9])[*~]++[A-Za-z0-9]|\*[^\s*]{1,99}+\*(?:[/\\_]|\.\w)"
)
_NEVER_CLOSES: Final = re.compile(
    r"(?<=[/\\_-])\*(?!\*)|\*[A-Za-z0-9_$]|(?:\*|_++|(?<=[/\\])\*\*)(?:[/\\]|\.[\w*{\[])"
    r"|(?<=[A-Za-z0-9])\*\*\d"
)
_BOLD_FOLDER: Final = re.compile(r"\*\*[^\s*/\\][^\s*]*+\Z")
_CJK: Final = re.compile(
    "[\u1100-\u11ff\u2e80-\ua4cf\uac00-\ud7ff\uf900-\ufaff\ufe30-\ufe6f\uff00-\uffef"
    "\U00020000-\U0003ffff]"
)

_DIFF_LINE: Final = (
    r"(?:[-+ \t\\]|@@|\*\*\* [A-Z]|diff -|index \w+\.\.|(?:new|old|deleted) (?:file )?mode "
    r"|similarity index |(?:rename|copy) (?:from|to) |Binary files )"
)
_DIFF: Final = re.compile(
    r"^(?P<margin>[ >]{0,12}+)"
    r"(?:diff --git |--- \S.*\n(?P=margin)\+\+\+ |@@(?: |$)|\*\*\* Begin Patch).*"
    # An empty line is context that has lost its space, unless a list follows.
    rf"(?:\n(?P=margin){_DIFF_LINE}.*"
    rf"|\n++(?!(?:- \S.*+\n?)++(?![+@]))(?P=margin){_DIFF_LINE}.*)*+",
    re.MULTILINE,
)
_SIGNED_LINES: Final = re.compile(r"^(?:(?:[-+ ]|@@).*\n?)++", re.MULTILINE)
_CRON_LINE: Final = re.compile(r"^\*(?: [\d*/,-]++){4}(?: .*)?$", re.MULTILINE)


@cache
def parser() -> MarkdownIt:
    # With HTML off, `List<int>` stays text. With references off, so does `[1]: source`.
    markdown = MarkdownIt("commonmark", {"html": False, "maxNesting": MAX_NESTING})
    markdown.enable(["table", "strikethrough"]).disable("reference")
    interrupts = ["paragraph", "blockquote", "list"]
    markdown.block.ruler.before("table", "verbatim", _verbatim_block, {"alt": interrupts})
    markdown.inline.ruler.before("escape", "literal", _literal)
    markdown.inline.ruler.before("strikethrough", "markers", _markers)
    return markdown


def _literal(state: StateInline, silent: bool) -> bool:
    """Takes as text a backslash or a bracket that belongs to a path or a pattern."""
    character = state.src[state.pos]
    if character == "\\":
        known = state.env.setdefault("backslashes", {})
        if state.src not in known:
            known[state.src] = _own_backslashes(state.src)
        if state.pos not in known[state.src]:
            return False
    elif not _NO_LINK.match(state.src, state.pos):
        return False
    if not silent:
        state.pending += character
    state.pos += 1
    return True


def _own_backslashes(text: str) -> set[int]:
    positions: set[int] = set()
    escapes_stars = _OPENING_ESCAPE.search(text)
    for match in _WORD.finditer(text):
        word = match[0]
        if "\\" not in word:
            continue
        is_folder = word.endswith("\\") and text[match.end() : match.end() + 1] == "\n"
        is_glob = "\\*" in word[1:] and not escapes_stars and not re.search(r"\d\\\*\d", word)
        if _OWN_BACKSLASH.search(word) or is_glob or (is_folder and word[-2:-1].isalnum()):
            positions.update(range(*match.span()))
    return positions


def _markers(state: StateInline, silent: bool) -> bool:
    """Reads a run of `*`, `_` or `~` as usual, then corrects what it may open and close."""
    text, start, known = state.src, state.pos, len(state.delimiters)
    if not (emphasis.tokenize(state, silent) or strikethrough.tokenize(state, silent)):
        return False
    before, after = text[start - 1 : start] or " ", text[state.pos : state.pos + 1] or " "
    # CommonMark wants a space beside punctuation, and these scripts write none.
    unspaced = text[start] != "_" and _CJK.search(before + after)
    opens, closes = not _NEVER_OPENS.match(text, start), not _NEVER_CLOSES.match(text, start)
    if closes and text[start : state.pos] == "*":  # the star of `.*` mustn't end bold text
        earlier = state.delimiters[max(known - MAX_NESTING, 0) : known]
        odd = [run for run in earlier if run.marker == ord("*") and run.length % 2]
        closes = next((run.open for run in reversed(odd) if run.open or run.close), False)
    if closes and before in "/\\" and text[start] == "*":  # `**docs/**` is bold, `docs/**` a glob
        closes = bool(_BOLD_FOLDER.search(text, max(start - 200, 0), start))
    for delimiter in state.delimiters[known:]:
        delimiter.open = opens and (not after.isspace() if unspaced else delimiter.open)
        delimiter.close = closes and (not before.isspace() if unspaced else delimiter.close)
    return True


def _verbatim_block(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    """Read an unfenced diff or crontab line as a code block."""
    if "verbatim" not in state.env:
        state.env["verbatim"] = _verbatim_blocks(state.src)
    if (block := state.env["verbatim"].get(state.eMarks[line])) is None:
        return False
    if not silent:
        language, lines = block
        state.line = min(line + len(lines), end_line)
        token = state.push("fence", "code", 0)
        token.info, token.content = language, "\n".join(lines[: state.line - line])
    return True


def _verbatim_blocks(source: str) -> dict[int, tuple[str, list[str]]]:
    """Return each block's language and lines, keyed by where its first line ends."""
    found = [(match, "", "") for match in _CRON_LINE.finditer(source)]
    for match in _SIGNED_LINES.finditer(source):
        if {"+", "-"} <= {line[:1] for line in match[0].split("\n") if line.strip("- ")}:
            found.append((match, "diff", ""))
    found += [(match, "diff", match["margin"]) for match in _DIFF.finditer(source)]
    blocks = {}
    for match, language, margin in found:
        lines = match[0].removesuffix("\n").split("\n")
        shown = [line.removeprefix(margin) for line in lines]
        blocks[match.start() + len(lines[0])] = language, shown
    return blocks
