"""Group failures into issues, ignoring the ids, numbers and paths that vary between them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from http import HTTPStatus
from typing import Literal

from domain.alerting.sounds import Tone
from domain.failures import Failure, one_line

State = Literal["open", "resolved", "ignored"]
Kind = Literal["run", "call", "alert"]

# A little under a day, or a nightly job that fails each night would ring only when it ran late.
_ABSENT_SECONDS = 23.5 * 3600
_RINGS_AGAIN_AT = (10, 100, 1000)
_EXAMPLES = 5
FIRST_KEY = 2**48

_TYPE = re.compile(r"[\w.]*(?:Error|Exception)\w*:")
_MESSAGE_KEY = re.compile(r"""(['"])message\1: ?['"]""")
_VARYING = re.compile(
    r"""
      (?<!\w) (?: '[^']*' | "[^"]*" ) (?!\w) | `[^`]*` | ‘[^’]*’ | “[^”]*” | «[^»]*»
    | (?<!\w) (?: '[^']* | "[^"]* ) $  # a quote that was cut off
    | input_value=.* | (?<=Unexpected\ token)\ '.+  # Pydantic and JSON.parse quote their input
    | (?<=refused\ to\ produce\ output:) .+  # the Agents SDK quotes the model
    | \b (?: None|True|False|null|true|false ) (?= [,}\]] )
    | \b [a-z]+:// \S+ | \b [A-Z]:\\ \S*
    | (?<![\w.+~%/\\@-]) [\w.+~%-]* (?: [\d/\\@] | \.[a-z]{1,5}\b ) [\w.+~%/\\@-]*
    | \b [a-z]+_ (?=[a-z]*[A-Z]) [A-Za-z]{12,} \b | \b [a-f]{7,} \b  # ids that have no digit
    | (?<![\w-]) (?=[\w-]{11}) [\w-]*? (?: [a-z][A-Z]{2} | [A-Z][a-z][A-Z] | [A-Z]{3}[a-z] ) [\w-]*
    | \b (?: Mon|Tue|Wed|Thu|Fri|Sat|Sun ) (?: [a-z]{0,3}day )? \b
    | \b (?: Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec ) [a-z]{0,6} (?= ,?\ \d )
    """,
    re.VERBOSE | re.ASCII,
)
# In these errors a quoted word is a name in the program, and no value, unless it has a digit.
_CODE_NAME = re.compile(
    r"(?:attribute|[ :]name|variable|arguments?:?|reading|setting|export named)"
    r""" ['"]([A-Za-z_$]+)['"]"""
    r"|'(\w+)' object "
    r"|(?:No module named|Cannot find (?:module|package)) '(?:/[^']*/)?([^']+)'"
    r"|([A-Za-z_$.]+)(?:\(\) (?:got|missing|takes)| is not a (?:function|constructor))"
)
_CODE_ERRORS = ("NameError", "UnboundLocalError", "AttributeError", "TypeError", "SyntaxError",
                "ImportError", "No module named", "Cannot find ")  # fmt: skip
# These are names in any error: of a parameter, a table, a model's field or a command.
_SCHEMA_NAME = re.compile(
    r"""\b(?:parameter:?|relation|table|column|constraint) ['"]([A-Za-z_.]+)['"]"""
    r"|(?:validation errors? for \w+|: field|constraint failed:) ([\w.]+)"
    r"|Command '(?:\[')?(?:[^\s']*/)?([A-Za-z_-]+)"
)
_KEY = re.compile(r"KeyError: '([A-Za-z_ -]+)'")
_CODE_STYLE = re.compile(r"""[\s'"]|#.*|(?<=[\w-])\d+""")
# A file's folder differs between machines, so it counts only where the file's name says nothing.
_FILE = re.compile(r"(?:[^/\\]+[/\\](?=(?:__init__|__main__|index|route)\.))?[^/\\]*$")
# Notebook cells, temporary files and bundles get a new name each time.
_GENERATED = re.compile(r"tmp\w{8}|(?<=[-.])(?=[A-Za-z_]*\d)\w+|\d{3,}|\?.*")
_GAPS = re.compile(r"#(?:\W*#)*(?:( [a-z]+?)s\b)?")
_REASONS = "|".join(re.escape(status.phrase) for status in HTTPStatus if status >= 300)
# For text whose digits are all zeros. The first group is an exit code; the others may be statuses.
_CODES = re.compile(
    rf"""
      (?: (?:exit(?:ed)?|return)[\ _]?(?:with\ )?(?:code|status)? | signal ) \W{{0,3}}? (-?0+) \b
    | (?: https?(?:/[0.]+)? | status | code | \berror | returned | responded | failed | response
        | (?:api|http|request|client|server|runtime)(?:error|exception) | ^exception ) (?:\ with)?
      \W{{1,4}} (000) (?![\w/-]|[.,]0)
    | (?<![\w.,/-]) (000) \W{{1,3}} (?-x:{_REASONS})
    | ^ (000) $ | (?: ^ | :\ ) (000) :?\ (?-i:[A-Z])
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NO_DIGITS = bytes.maketrans(b"123456789", b"000000000")


@dataclass
class Issue:
    """A group of similar failures, or one alert from many runs. Field order is column order."""

    id: int
    project: str
    kind: Kind
    source: str  # the tool, or the run's name
    headline: str  # of the latest example
    first: float
    last: float
    state: State = "open"
    count: int = 0
    runs: int = 0
    last_event: int = 0
    latest: str = ""  # the numbers of the latest examples, with spaces between
    first_release: str | None = None

    @property
    def title(self) -> str:
        return ": ".join(filter(None, (self.source, self.headline))) or "Failed, with no error"

    @property
    def examples(self) -> list[int]:
        """The numbers of the latest examples, newest first."""
        return list(dict.fromkeys(map(int, self.latest.split())))

    def add_occurrence(self, number: int, headline: str, at: float, *, is_new_run: bool) -> bool:
        """Count an occurrence. Return whether the issue had been resolved or long absent."""
        is_back = self.state == "resolved" or at - self.last >= _ABSENT_SECONDS
        if self.state == "resolved":
            self.state = "open"
        self.count += 1
        if is_new_run:
            self.runs += 1
        if at > self.last:
            self.last = at
        elif at < self.first:
            self.first = at
        self.headline = headline
        older = self.latest.rpartition(" ")[0] if self.count > _EXAMPLES else self.latest
        self.latest = f"{number} {older}".rstrip()
        return is_back

    def tone(self, *, is_back: bool) -> Tone:
        """Return the tone of the occurrence that was just counted."""
        is_news = is_back or self.count == 1 or self.count in _RINGS_AGAIN_AT
        return Tone.NEWS if is_news or (self.kind == "alert" and self.runs == 1) else Tone.REPEAT


def issue_id(project: str, kind: Kind, source: str, fingerprint: str) -> int:
    return key_of(project, kind, source, fingerprint)


def fingerprint_of(failure: Failure) -> str:
    """Return what all the failures of one issue share. A group's order and size don't count."""
    if not (failure.others or failure.context):
        return _fingerprint(failure)
    roots = [failure, *failure.others]
    roots += [one.context for one in roots if one.context]
    return "\n".join(sorted(set(map(_fingerprint, roots))))


def _fingerprint(failure: Failure) -> str:
    headline = one_line(failure.own_headline)
    # Headlines that differ only in their digits share the slow part of the work.
    pattern, places, names = _pattern(headline.encode("utf-8", "replace").translate(_NO_DIGITS))
    codes = [headline[a:b] for a, b, is_exit in places if is_exit or headline[a] in "345"]
    parts, has_place, code = [pattern, *names, *codes], False, ""
    for frame in failure.frames:
        if not frame.is_library:
            parts += [_file_name(frame.file), frame.function]
            has_place, code = bool(frame.code) or frame.function != "<module>", frame.code
            # Only the code tells `order["total"]` from `orders[id]`, or one assert from another.
            if failure.type == "KeyError" or not failure.message:
                parts.append(_CODE_STYLE.sub("", code))
            break
    if key := _KEY.fullmatch(headline):
        # The key of `order["total"]` or of `os.environ` is a name. That of `orders[id]` is a value.
        is_written = any(mark.replace("_", key[1]) in code for mark in ("'_'", '"_"', "{_}"))
        if not has_place or is_written or failure.frames[0].file.endswith(("os>", "/os.py")):
            parts.append(key[1])
    return "\0".join(parts)


@lru_cache(maxsize=1024)
def _file_name(path: str) -> str:
    name = _FILE.search(path[-200:])
    return _GENERATED.sub("#", name[0].replace("\\", "/")) if name else ""


def workload_id(project: str, name: str) -> int:
    return key_of(project, "workload", name)


@lru_cache(maxsize=4096)
def key_of(*parts: str) -> int:
    """Hash to a number that fits a button's data and is above any run's number."""
    digest = blake2b("\0".join(parts).encode("utf-8", "replace"), digest_size=6).digest()
    return FIRST_KEY + int.from_bytes(digest)


@lru_cache(maxsize=4096)
def _pattern(shape: bytes) -> tuple[str, list[tuple[int, int, bool]], list[str]]:
    """Return the headline less what varies, the places of possible status codes, and its names."""
    text = shape.decode()
    named = _TYPE.match(text)
    error_type = named[0] if named else ""
    # An API's message is quoted too, but is no value: it is what tells two refusals apart.
    message = _VARYING.sub("#", _MESSAGE_KEY.sub("", text[len(error_type) :]))
    places = [
        (*code.span(code.lastindex or 0), code.lastindex == 1) for code in _CODES.finditer(text)
    ]
    is_about_code = any(word in text for word in _CODE_ERRORS)
    names = _SCHEMA_NAME.findall(text) + (_CODE_NAME.findall(text) if is_about_code else [])
    return error_type + _GAPS.sub(r"#\1", message), places, list(map("".join, names))


def occurrence_text(nth: int, *, is_back: bool) -> str:
    if nth == 1:
        return "new"
    ending = "th" if nth % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(nth % 10, "th")
    return f"{'back, ' if is_back else ''}{nth:,}{ending} time"
