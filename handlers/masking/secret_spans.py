"""Where the secrets are in a piece of text.

Each search has a bounded head, and a tail that is never read twice, so the time is linear. Each
reads one chunk at a time, as a regular expression holds the GIL until it returns.
"""

import base64
import re
from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from handlers.masking.secret_names import LONGEST_NAME, STEMS, is_secret_name

MARK: Final = "[masked]"
CHUNK: Final = 16 * 1024
OVERLAP: Final = 2 * 1024  # longer than any head


class Span(NamedTuple):
    start: int
    end: int
    mark: str = MARK


_SHORTEST_KEY: Final = 20
# Each starts with a plain letter, which lets the regex engine skip ahead to those letters.
_KEY_SHAPES: Final = (
    r"sk-(?=[a-z_-]{0,24}+[A-Z0-9])[\w-]{17}",
    *(rf"{prefix}_(?:live|test)_\w{{12}}" for prefix in ("sk", "rk")),
    r"gh[pousr]_\w{20}",
    r"github_pat_\w{20}",
    r"glpat-[\w-]{16}",
    r"x(?:ox[abeprs]|app-\d)-[\w-]{15}",
    r"A[KS]IA[A-Z0-9]{16}\b",
    r"AIza[\w-]{30}",
    *(rf"{prefix}[\w-]{{20}}" for prefix in ("GOCSPX-", r"ya29\.", r"SG\.", "whsec_")),
    *(rf"{prefix}[A-Za-z0-9]{{30}}" for prefix in ("hf_", "gsk_", "npm_", "r8_", "xai-", "pplx-")),
    *(rf"{prefix}[\w-]{{28}}" for prefix in ("pypi-Ag", "tvly-", "nvapi-", "lsv2_", "dop_v1_")),
    r"shpat_\w{28}",
    # A JWT's header opens with one of a few keys, or else is short.
    r"eyJ(?:(?:hbGci|0eXAi|raWQi|4NXQi|4NWMi|jdHki|lbmMi)[\w-]{12}|[\w-]{8,64}+\.eyJ)",
)
# Its first letter starts a word, or follows an escape such as \n or %20, or a terminal colour.
_STARTS_A_WORD: Final = r"(?:(?<![A-Za-z0-9].)|(?<=\\[nrt].)|(?<=%[0-9A-F]{2}.)|(?<=[\[\d]m.))"
_PROVIDER_KEY: Final = re.compile(
    "|".join(shape[0] + _STARTS_A_WORD + shape[1:] for shape in _KEY_SHAPES), re.ASCII
)
_KEY_HINT: Final = re.compile("|".join(_KEY_SHAPES).encode())
_KEY_TAIL: Final = re.compile(r"(?:[\w-]++|\.(?=[\w.-]))*+", re.ASCII)
_KEY_CHARACTERS: Final = bytes(
    ord("x") if re.match(rb"[\w.-]", bytes([code])) else ord(" ") for code in range(256)
)
_LONG_WORD: Final = re.compile(b"x" * _SHORTEST_KEY + b"x*")

_BOT_TOKEN: Final = re.compile(r"[:%](?<=\d{5}.)(?:3[Aa])?(A[\w-]{33})", re.ASCII)
_SHORT_TAIL: Final = re.compile(r"[\w-]*+", re.ASCII)
_URL_PASSWORD: Final = re.compile(r"://[^\s:/?#\"'\\]{0,128}+:([^\s/?#\"\\]{1,512})@")
_URL_SECRET: Final = re.compile(
    r"(?:[?&](?:key=(?=[\w%-]{16})|sig=|(?:x-amz-|x-goog-)?signature=)"
    r"|hooks\.slack\.com/services/|discord\.com/api/webhooks/)(?=[\w%])"
)
_URL_TAIL: Final = re.compile(r"[\w%+/=.~-]*+", re.ASCII)
_USER_FLAG: Final = re.compile(r" (?:-u|--user)[ =]['\"]?[\w.@-]{1,128}+:(?![\d]{1,5}\b|[/$])")
# Elsewhere -p is a port or a path, so only a login's own options and registry may stand before it.
_GAP: Final = r"(?: |\\\n){1,20}+"
_REGISTRY_LOGIN: Final = re.compile(
    rf"(?:docker|podman) login(?= )(?:{_GAP}(?:(?:-u|--username) [^\s;&|]{{1,128}}+"
    rf"|--[^\s;&|]{{1,128}}+|[\"']?[\w-]{{0,64}}+[.:$][^\s;&|]{{1,128}}+)){{0,6}}"
    rf"{_GAP}-p[ =](?!-)(?P<quote>\\{{0,15}}+[\"'])?"
)
_SCHEME: Final = re.compile(r"b(?:earer|asic) {1,4}+(?=[\w+/=.~-]{8})", re.ASCII)
_PRIVATE_KEY: Final = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
# The end line may have been cut off, so the key ends where its alphabet does.
_PRIVATE_KEY_TAIL: Final = re.compile(
    r"(?:[\w\s+/=:,.→]++|\\{1,8}+[nr/]|-(?!----))*+",
)
_KEY_LINE: Final = re.compile(r"[A-Za-z0-9+/]{32}")

_QUOTE: Final = r"\\{0,15}+[\"'`]"
_ASSIGNMENT: Final = re.compile(
    rf"(?:{'|'.join(STEMS.values())})"
    rf"(?P<after>(?P<closed>{_QUOTE}\]?)?"
    r"(?P<sign>[ \t]{0,20}+(?:: ?str ?=|=>|:=|=(?!=)|:(?!:))[ \t]{0,20}+| |>)"
    rf"(?P<quote>{_QUOTE})?)"
)
_NAME: Final = re.compile(r"[\w.-]*+", re.ASCII)  # read backwards
_BARE_TAIL: Final = re.compile(r"(?:[^\s\"'`\\&;,<]++|[&;,](?=\w)(?![\w.-]{1,40}=))*+")
_LINE_TAIL: Final = re.compile(r"[^\r\n\"'\\]*+")
_LINE_END: Final = re.compile(r"[ \t]{0,20}(?:[\r\n#]|\\[rn]|\Z)")
_LINE_START: Final = re.compile(r"(?:\A|\n|\\n)[ \t-]*\Z")
_INDENTED_CODE: Final = re.compile(r"[ \t][\w.]+\Z")
_SCHEME_WORD: Final = re.compile(r"(?:bearer|basic|token|bot|digest|apikey) +", re.IGNORECASE)
_PLACEHOLDER: Final = re.compile(
    r"\$\{?[A-Z_]+\}?|\$?\{\{.*\}\}|\{[\w.]+\}|<[\w -]+>|\*+|\.\.\.|%s|\s*"
)
_CODE: Final = re.compile(
    r"\$[({A-Za-z_][A-Za-z_]*+(?!\d)|[{\[(|>]|[A-Za-z_][\w.]*[(\[]|(?:self|this|os|process|args"
    r"|settings|config)\.|(?:none|null|nil|true|false|undefined|str|string|bytes|int|bool|any"
    r"|secretstr|required|optional|await|new)\b(?![-@!#])|%[sr]\b",
    re.IGNORECASE,
)
_AFTER_A_STRING: Final = re.compile(
    r"[)}\]]++(?:[\s,;:]|\\*+[\"']|\Z)|[,:](?:\s|\\*+\")|[\r\n]| [+%] |\Z"
)
_NUMBER: Final = re.compile(r"\d{1,64}+(?=\s{0,20}[,}])")

_NAME_HINTS: Final = tuple(
    (stem.encode(), re.compile(rf"{pattern}(?![a-z])".encode())) for stem, pattern in STEMS.items()
)
_SHORT_HINT: Final = re.compile(r"[=:>\[]|-[-p]|[rRcC] ")
# Under a byte that they hold, since a search for one byte costs next to nothing.
_OTHER_HINTS: Final = (
    (b"b", (b"bearer ", b"basic ")),
    (b"-", (b" -u", b" --user", b" login ")),
    (b"=", (b"sig=", b"signature=")),
    (b"/", (b"hooks",)),
)


def chunks(text: str) -> Iterator[str]:
    """Pieces that overlap, so that any head lies whole in one of them."""
    for start in range(0, len(text), CHUNK):
        yield text[start : start + CHUNK + OVERLAP]


def looks_suspect(chunk: str) -> bool:
    """False only if `find_secrets` finds nothing here, be this plain text or its JSON form."""
    if len(chunk) < _SHORTEST_KEY and not _SHORT_HINT.search(chunk):  # most keys and values
        return False
    data = chunk.encode("ascii", "replace")
    lowered = data.lower()
    for stem, pattern in _NAME_HINTS:
        if stem in lowered and pattern.search(lowered):
            return True
    for byte, hints in _OTHER_HINTS:
        if byte in lowered:
            for hint in hints:
                if hint in lowered:
                    return True
    if b"@" in data and b"://" in data:
        return True
    for word in _LONG_WORD.finditer(data.translate(_KEY_CHARACTERS)):
        start, end = word.span()
        if _KEY_HINT.search(data, start, end) or data.startswith((b"A", b"3A", b"3aA"), start):
            return True
    return False


def scan(
    pattern: re.Pattern[str], text: str, locate: Callable[[re.Match[str]], Span | None]
) -> Iterator[Span]:
    """The spans that `locate` makes of the pattern's matches."""
    position = 0
    while position < len(text):
        limit = position + CHUNK + OVERLAP
        match = pattern.search(text, position, limit)
        if match is None or (match.start() >= position + CHUNK and limit < len(text)):
            position = position + CHUNK if limit < len(text) else limit
            continue
        position = max(match.end(), match.start() + 1)
        if (span := locate(match)) and span.end > span.start:
            position = max(position, span.end)
            yield span


def find_secrets(text: str) -> Iterator[Span]:
    """Spans in no order, which may overlap."""
    # str.lower() may change the length, and with it every position.
    lowered = "".join(
        text[start : start + CHUNK].encode("ascii", "replace").lower().decode()
        for start in range(0, len(text), CHUNK)
    )

    def following(tail: re.Pattern[str]) -> Callable[[re.Match[str]], Span]:
        return lambda match: Span(match.end(), _run(tail, text, match.end()))

    yield from scan(_PROVIDER_KEY, text, lambda m: Span(m.start(), _run(_KEY_TAIL, text, m.end())))
    yield from scan(_BOT_TOKEN, text, lambda m: Span(m.start(1), _run(_SHORT_TAIL, text, m.end())))
    yield from scan(_URL_PASSWORD, text, lambda m: _unless_placeholder(text, *m.span(1)))
    yield from scan(_URL_SECRET, lowered, following(_URL_TAIL))
    yield from scan(_USER_FLAG, text, following(_BARE_TAIL))
    yield from scan(_REGISTRY_LOGIN, text, _login_password)
    yield from scan(_PRIVATE_KEY, text, _private_key)
    yield from scan(_SCHEME, lowered, lambda match: _after_scheme(text, match))
    yield from scan(_ASSIGNMENT, lowered, lambda match: _assigned_value(text, match))


def whole_value(text: str) -> Span | None:
    """The secret part of a string that sits under a secret name."""
    return _unless_placeholder(text, 0, len(text))


def _run(tail: re.Pattern[str], text: str, position: int) -> int:
    while True:
        limit = position + CHUNK
        match = tail.match(text, position, limit)
        position = match.end() if match else position
        if position < limit - 64:  # nearer than this, the chunk's end may be what stopped it
            return position


def _unless_placeholder(text: str, start: int, end: int) -> Span | None:
    if scheme := _SCHEME_WORD.match(text, start, min(end, start + 20)):
        start = scheme.end()
    if end - start < 100 and _PLACEHOLDER.fullmatch(text, start, end):
        return None
    return Span(start, end)


def _login_password(match: re.Match[str]) -> Span | None:
    text, start = match.string, match.end()
    if text.startswith("$(", start):
        return None
    if match["quote"]:
        return _quoted_value(text, start, match["quote"])
    if _CODE.match(text, start, start + 100):
        return None
    return _unless_placeholder(text, start, _run(_BARE_TAIL, text, start))


def _private_key(match: re.Match[str]) -> Span | None:
    text, start = match.string, match.end()
    end = _run(_PRIVATE_KEY_TAIL, text, start)
    # In code, a diff or a quoted mail, other characters stand between the key's lines.
    dashes = text.find("-----", end, end + CHUNK)
    if dashes > 0 and text.startswith("-----END", dashes) and _KEY_LINE.search(text, start, dashes):
        end = dashes
    return Span(start, end) if end - start >= 16 else None


def _after_scheme(text: str, match: re.Match[str]) -> Span | None:
    start = match.end()
    word = text[start : _run(_URL_TAIL, text, start)]
    if match[0].startswith("basic"):
        try:
            pair = base64.b64decode(word[:256], validate=True).decode()
        except ValueError:
            return None
        is_secret = ":" in pair and pair.isprintable()
    else:
        word = word.rstrip(".")
        is_secret = len(word) >= 20 or any(letter.isdigit() for letter in word)
    return Span(start, start + len(word)) if is_secret else None


def _assigned_value(text: str, match: re.Match[str]) -> Span | None:
    name_end, start, sign = match.start("after"), match.end(), match["sign"]
    before = text[max(0, name_end - LONGEST_NAME) : name_end]
    backwards = _NAME.match(before[::-1])
    name = before[-backwards.end() :] if backwards else ""
    lead = before[: -len(name)]
    if not is_secret_name(name):
        return None
    if sign == " " and (not name.startswith("--") or text.startswith("-", start)):
        return None
    if sign == ">" and not lead.endswith("<"):
        return None
    if quote := match["quote"]:
        is_json_field = match["closed"] and ":" in sign
        if not is_json_field and _AFTER_A_STRING.match(text, start, start + 30):
            return None  # as in input("Password: "), where the quote ends a string
        return _quoted_value(text, start, quote)
    if match["closed"]:
        # A bare mark would break the JSON around it.
        number = None if name.lower().endswith("token") else _NUMBER.match(text, start)
        return Span(*number.span(), match["closed"] + MARK + match["closed"]) if number else None
    if scheme := _SCHEME_WORD.match(text, start, start + 20):
        start = scheme.end()
    if _CODE.match(text, start, start + 100):
        return None
    if name.lower().endswith("cookie") and sign.startswith(":"):
        return Span(start, _run(_LINE_TAIL, text, start))
    # Judge by the first characters, so that a refused value is never read to its end.
    first = _BARE_TAIL.match(text, start, start + 100)
    value = first[0] if first else ""
    if value.rstrip(")").lower() == name.lower():
        return None
    if not scheme and sign not in ("=", " ", ">"):
        # Prose and code also say `token: x`. Ask for a setting's own line, or a value like a key.
        own_line = _LINE_START.search(lead) and _LINE_END.match(text, start + len(value))
        if "=" in sign and _INDENTED_CODE.search(lead + name):
            own_line = None
        random = len(value) >= 20 or (len(value) >= 6 and any(map(str.isdigit, value)))
        if not (own_line or random):
            return None
    return _unless_placeholder(text, start, _run(_BARE_TAIL, text, start))


def _quoted_value(text: str, start: int, quote: str) -> Span | None:
    slashes, mark = len(quote) - 1, quote[-1]
    # Each level of JSON in JSON doubles the backslashes. Ours is the quote with the same number.
    escape = rf"\\{{{2 * slashes + 2}}}|\\{{{2 * slashes + 1}}}{mark}|\\{{1,31}}+[^\\{mark}\r\n]"
    end = _run(re.compile(rf"(?:[^\\{mark}\r\n]++|{escape})*+"), text, start)
    return _unless_placeholder(text, start, end)
