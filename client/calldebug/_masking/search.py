"""Find the secrets in a piece of text.

Each search has a bounded head, and a tail that is never read twice, so the time is linear. Each
reads one chunk at a time, as a regular expression holds the GIL until it returns.
"""

import base64
import functools
import re
from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from calldebug._masking.heuristics import (
    LONGEST_NAME,
    LONGEST_VALUE,
    SCHEME_WORD,
    STAGE,
    STEMS,
    is_code_or_prose,
    is_constant,
    is_expression,
    is_header_name,
    is_placeholder,
    is_plain_words,
    is_secret_name,
    opens_a_secret,
    without_closers,
)

MARK: Final = "[masked]"
CHUNK: Final = 16 * 1024
OVERLAP: Final = 2 * 1024  # longer than any head


class Secret(NamedTuple):
    start: int
    end: int
    mark: str = MARK


SHORTEST_KEY: Final = 20
# Each starts with a plain letter, which lets the regex engine skip ahead to those letters.
_KEY_SHAPES: Final = (
    r"sk-(?!ecdsa-|ssh-)(?=[a-z_-]{0,24}+[A-Z0-9])[\w-]{17}",
    *(rf"{prefix}_(?:live|test)_\w{{12}}" for prefix in ("sk", "rk")),
    r"gh[pousr]_\w{20}",
    r"github_pat_\w{20}",
    r"cdp_[0-9a-f]{8}_\w{20}",  # our own project tokens
    r"glpat-[\w-]{16}",
    r"x(?:ox[abeprs]|app-\d)-[\w-]{15}",
    r"A[KS]IA[A-Z0-9]{16}\b",
    r"AIza[\w-]{30}",
    *(rf"{prefix}[\w-]{{20}}" for prefix in ("GOCSPX-", r"ya29\.", r"SG\.", "whsec_")),
    *(rf"{prefix}[A-Za-z0-9]{{30}}" for prefix in ("hf_", "gsk_", "npm_", "r8_", "xai-", "pplx-")),
    *(rf"{prefix}[\w-]{{28}}" for prefix in ("pypi-Ag", "tvly-", "nvapi-", "lsv2_", "dop_v1_")),
    r"shpat_\w{28}",
    # Words may start like these, so what follows must look random.
    *(
        rf"{prefix}(?=[a-z]{{0,20}}+[A-Z0-9])[A-Za-z0-9]{{20}}"
        for prefix in ("f(?:w|pk)_", "csk[-_]", "jina_", "ntn_", "sbp_", "lin_api_")
    ),
    *(rf"{prefix}[\w-]{{28}}" for prefix in ("pcsk_", "tgp_v1_", "sb_secret_")),
    r"sk_[0-9a-f]{48}",
    # A JWT's header opens with one of a few keys, or else is short.
    r"eyJ(?:(?:hbGci|0eXAi|raWQi|4NXQi|4NWMi|jdHki|lbmMi)[\w-]{12}|[\w-]{8,64}+\.eyJ)",
)
# Its first letter starts a word, or follows an escape such as \n or %20, or a terminal colour.
_STARTS_A_WORD: Final = r"(?:(?<![A-Za-z0-9].)|(?<=\\[nrt].)|(?<=%[0-9A-F]{2}.)|(?<=[\[\d]m.))"
_PROVIDER_KEY: Final = "(?a)" + "|".join(one[0] + _STARTS_A_WORD + one[1:] for one in _KEY_SHAPES)
_KEY_HINT: Final = re.compile("|".join(_KEY_SHAPES).encode())
_KEY_TAIL: Final = re.compile(r"(?:[\w-]++|\.(?=[\w.-]))*+", re.ASCII)
_KEY_CHARACTERS: Final = bytes(
    ord("x") if re.match(rb"[\w.-]", bytes([code])) else ord(" ") for code in range(256)
)
_LONG_WORD: Final = re.compile(b"x" * SHORTEST_KEY + b"x*")

_BOT_TOKEN: Final = re.compile(r"[:%](?<=\d{5}.)(?:3[Aa])?(A[\w-]{33})", re.ASCII)
_SHORT_TAIL: Final = re.compile(r"[\w-]*+", re.ASCII)
_URL_PASSWORD: Final = re.compile(r"://[^\s:/?#\"'\\]{0,128}+:([^\s/?#\"\\]{1,512})@")
_GO_DSN_PASSWORD: Final = re.compile(r":([^\s:\"'\\]{1,128})@tcp\(")
_SAMPLE_LOGIN: Final = re.compile(
    r"://(?:user|username|login)?:pass(?:word|wd|phrase)?@|.*:[A-Z_]*PASS(?:WORD)?@"
)
_URL_SECRET: Final = re.compile(
    r"(?:[?&](?:key=(?=[\w%-]{16})|sig=|(?:x-amz-|x-goog-)?signature=)"
    r"|hooks\.slack\.com/services/|discord\.com/api/webhooks/(?=\d))(?=[\w%])"
)
_URL_TAIL: Final = re.compile(r"[\w%+/=.~-]*+", re.ASCII)
# Between a command's words, in a shell or in a printed list of arguments.
_GAP: Final = r"(?:[ \0]|\\\n|\\{0,3}+[\"'],\s{0,20}+\\{0,3}+[\"']){1,20}+"
_WORD: Final = r"[\"']?[^\s;&|\"'\0]{1,128}+(?:[\"'](?!,))?"
_WORDS: Final = rf"(?:{_GAP}{_WORD}){{0,14}}?{_GAP}"
_OPENING: Final = r"(?P<quote>\\{0,15}+[\"'])?"
_USER_FLAG: Final = re.compile(
    rf"-(?<=[ \0'\"]-)(?:[sSLkvif]{{0,4}}u|-user)(?:=|{_GAP})['\"]?[\w.@-]{{1,128}}+:"
    r"(?![\d]{1,5}\b|[/$])"
)
_CONTAINER_COMMAND: Final = re.compile(r"(?:docker|podman)(?!.*(?:curl|[;&|\n]))")
_SQL_PASSWORD: Final = re.compile(
    r"(?:identified (?:with \w{1,40}+ )?by"
    r"|(?:user|role) \S{1,128}+ (?:[a-z]{1,20}+ ){0,6}?password) (?P<quote>\\{0,15}+[\"'])"
)
# Elsewhere -p is a port or a path, so these name the commands in which it is a password.
_PASSWORD_FLAG: Final = (
    rf"(?:(?:docker|podman|registry){_GAP}login(?:{_GAP}(?:(?:-u|--username){_GAP}{_WORD}"
    rf"|--{_WORD}|[\"']?[\w-]{{0,64}}+[.:$]{_WORD})){{0,6}}{_GAP}-p(?:=|{_GAP})"
    rf"|m(?:ysql|ariadb)(?:-?(?:dump|admin|import|check|show|sh))?{_WORDS}"
    r"-p(?![\"'],|\d++:\d|(?:rint0?|erm|rune|ath)\b)"  # not a port, or an option of `find`
    rf"|(?:mongo(?:sh|dump|restore|export|import)|az login|oc login|twine|cqlsh|cypher-shell)"
    rf"{_WORDS}-p{_GAP}|sshpass{_GAP}-p(?:{_GAP})?|(?:sqlcmd|zip){_WORDS}-P{_GAP}"
    rf"|(?:redis|valkey)-cli{_WORDS}(?:-a|--pass|AUTH|auth){_GAP}"
    rf"|aws{_WORDS}[\w.]{{0,100}}aws_(?:secret_access_key|session_token){_GAP}"
    rf"|gh{_GAP}secret{_WORDS}(?:-b|--body){_GAP}|mysqladmin{_WORDS}password{_GAP}"
    rf"|openssl{_WORDS}-pass(?:in|out)?{_GAP}[\"']?pass:|keytool{_WORDS}-\w{{0,9}}pass{_GAP}"
    rf"|htpasswd{_GAP}-(?=[A-Za-z]{{0,3}}b)(?:\w{{0,3}}n\w{{0,3}}|\w{{1,4}}+{_GAP}{_WORD})"
    rf"{_GAP}{_WORD}{_GAP}"
    r"|echo (?:-n )?(?=\S{1,200}+ \| (?:sudo -S|[^|;&\n]{0,200}--password-stdin))"
    rf")(?!-){_OPENING}"
)
# A search for that pattern is slow. It is only tried at these names, if the text has their key.
_COMMANDS: Final = {
    "-p": (
        "docker", "podman", "registry", "mysql", "mariadb", "mongo", "az login", "oc login",
        "twine", "cqlsh", "cypher-shell", "sshpass", "openssl", "echo ",
    ),
    "-P": ("sqlcmd", "zip"), "-cli": ("redis-cli", "valkey-cli"), "-b": ("gh",), "-S": ("echo ",),
    "aws_se": ("aws",), "pass": ("mysqladmin", "keytool", "htpasswd"),
}  # fmt: skip
_LINE_NUMBER: Final = r"(?: {0,8}+\d{1,7}+[→\t])?"  # as a coding agent reads a file
# What stands before a secret name whose value follows after only a space.
_SETS_A_VALUE: Final = re.compile(
    r"(?:(?:config(?:ure)?|npm) set|\bset(?:env|x| -[gUx]{1,3})|(?m:^)ENV) (?:\S*[/:])?\Z"
    rf"|(?:machine\s+\S+\.\S+|(?:machine\s+\S+|default)\s+{_LINE_NUMBER}\s*login\s+\S+)"  # .netrc
    rf"\s+{_LINE_NUMBER}\s*\Z|\b(?:USER|ROLE) \S+ (?:[A-Z]+ )*\Z"
)
_BEFORE_A_SPACED_VALUE: Final = re.compile("--|set|ENV|machine|login|USER|ROLE|requirepass")
_YAML_BLOCK: Final = re.compile(
    r"[|>][\d+-]{0,2}+ *+(?:#[^\n]*+)?\r?\n"
    r"|\r?\n(?= ++(?:- )?[\"']?(?=[^\s\d]*+\d)[\w+/=-]{8,}+[\"']?(?:\r?\n|\Z))"  # or a list of keys
)
_YAML_LINE: Final = re.compile(rf"{_LINE_NUMBER}(?P<indent>[ +-]?+[ -]*+)(?P<text>[^\r\n]*+)\r?\n?")
_CSV_COLUMN: Final = re.compile(r"password|secret access key")
_CSV_HEADER: Final = re.compile(
    rf'{_LINE_NUMBER}\ufeff?(?:"?\w[\w -]*+"?(?:,|(?=\r?\n))){{2,40}}\r?\n'
)
_CSV_FIELD: Final = re.compile(r'(?:^|(?<=,))(?:"(?:[^"]|"")*+"|[^,]*+)')
_SCHEME: Final = re.compile(r"b(?:earer|asic) {1,4}+(?=[\w+/=.~-]{8})", re.ASCII)
# A name of two words, as in "Incorrect API key provided: …".
_KEY_IN_PROSE: Final = re.compile(
    r" key(?:(?<=api key)|(?<=access key)|(?<=secret key))(?: (?:provided|is|was))?"
    r" ?[:=]? {1,4}+\\{0,15}+[\"'`]?(?=[\w+/-]{12})",
    re.ASCII,
)
_WORD_TAIL: Final = re.compile(r"(?:[\w+/=-]++|\.(?=\w))*+", re.ASCII)
_PRIVATE_KEY: Final = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
# The end line may have been cut off, so the key ends where its alphabet does.
_PRIVATE_KEY_TAIL: Final = re.compile(
    r"(?:[\w\s+/=:,.→]++|\\{1,8}+[nr/]|-(?!----))*+",
)
_KEY_LINE: Final = re.compile(r"[A-Za-z0-9+/]{32}")

_QUOTE: Final = r"\\{0,15}+[\"'`]"
# What a repr puts before a string, as in b'…', SecretStr('…') or Go's []string{"…"}.
_WRAPPER: Final = r"(?:secret(?:str|bytes)?\(|some\(|bytearray\(|\[\]string\{)?(?:[bfru]|br|rb)?"
_TRIPLE: Final = r"(?:\"\"(?=\"\S)|''(?='\S))?"
_ASSIGNMENT: Final = re.compile(
    rf"(?:{'|'.join(STEMS.values())})(?:{STAGE})?(?![a-z_])"
    rf"(?P<after>(?P<closed>{_QUOTE}\]?)?"
    r"(?P<sign>[ \t]{0,20}+(?:: ?str(?:ing)? ?=|=>|:=|=(?!=)|:(?!:))[ \t]{0,20}+"
    r"|(?P<paired>\s[\s\d?+]{0,40}+value(?:=|: ))|[ \t]{1,20}+|>"  # as in Kubernetes and XML
    rf"|(?<=[\"']),\s{{0,40}}+(?:{_QUOTE}value{_QUOTE}: ?)?)"
    rf"(?:(?P<list>\[)?{_WRAPPER}{_TRIPLE}(?P<quote>{_QUOTE}))?)"
)
_NAME: Final = re.compile(r"[\w.-]*+", re.ASCII)  # read backwards
_BARE_TAIL: Final = re.compile(r"(?:[^\s\"'`\\&;,<]++|[&;,](?=\w)(?![\w.-]{1,40}=))*+")
_LINE_TAIL: Final = re.compile(r"[^\r\n\"'\\]*+")
_GO_HEADER: Final = re.compile(r"\[(?!masked\])([^\[\]\n\"\\]{1,512}+)\]")
_NUMBER: Final = re.compile(r"\d{4,64}+(?=\s{0,20}[,}])")


def chunks(text: str) -> Iterator[str]:
    """Pieces that overlap, so that any head lies whole in one of them."""
    for start in range(0, len(text), CHUNK):
        yield text[start : start + CHUNK + OVERLAP]


def may_hold_key(data: bytes, starts: tuple[bytes, ...] = (b"A", b"3A", b"3aA")) -> bool:
    """Whether a long word looks like a provider's key, or starts as a bot token's secret does."""
    for word in _LONG_WORD.finditer(data.translate(_KEY_CHARACTERS)):
        start, end = word.span()
        if _KEY_HINT.search(data, start, end) or data.startswith(starts, start):
            return True
    return False


def scan(
    pattern: re.Pattern[str], text: str, locate: Callable[[re.Match[str]], Secret | None]
) -> Iterator[Secret]:
    """Yield the secret that `locate` finds in each match of the pattern."""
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


def find_secrets(text: str) -> Iterator[Secret]:
    """Yield them in no particular order. They may overlap."""
    # str.lower() may change the length, and with it every position.
    lowered = "".join(
        text[start : start + CHUNK].encode("ascii", "replace").lower().decode()
        for start in range(0, len(text), CHUNK)
    )

    def following(tail: re.Pattern[str]) -> Callable[[re.Match[str]], Secret | None]:
        return lambda match: _unless_placeholder(
            text, match.end(), _end_of(tail, text, match.end())
        )

    def key(tail: re.Pattern[str], group: int) -> Callable[[re.Match[str]], Secret]:
        return lambda match: Secret(match.start(group), _end_of(tail, text, match.end()))

    # This pattern has no fixed start to skip ahead to, so a quicker test goes first.
    if any(may_hold_key(chunk.encode("ascii", "replace"), starts=()) for chunk in chunks(text)):
        yield from scan(_compiled(_PROVIDER_KEY), text, key(_KEY_TAIL, 0))
    yield from scan(_BOT_TOKEN, text, key(_SHORT_TAIL, 1))
    if _holds(lowered, "key=", "sig=", "signature=", "hooks"):
        yield from scan(_URL_SECRET, lowered, following(_URL_TAIL))
    yield from command_passwords(text)
    if _holds(lowered, "identified ", "password '", "password \\"):
        yield from scan(
            _SQL_PASSWORD, lowered, lambda match: _quoted_value(text, match.end(), match["quote"])
        )
    if _holds(text, "@tcp("):
        yield from scan(_GO_DSN_PASSWORD, text, _url_password)
    if _holds(lowered, "password,", ",password", 'password",', ',"password', "secret access key"):
        yield from _csv_columns(text, lowered)
    yield from scan(_URL_PASSWORD, text, _url_password)
    yield from scan(_PRIVATE_KEY, text, _private_key)
    yield from scan(_KEY_IN_PROSE, lowered, lambda match: _unless_words(text, match.end()))
    yield from scan(_SCHEME, lowered, lambda match: _after_scheme(text, match))
    yield from scan(_ASSIGNMENT, lowered, lambda match: _assigned_value(text, match))


def command_passwords(text: str) -> Iterator[Secret]:
    yield from scan(_USER_FLAG, text, _user_password)
    for name in (name for key, names in _COMMANDS.items() if key in text for name in names):
        position = 0
        while (start := text.find(name, position)) >= 0:
            position = start + len(name)
            match = _compiled(_PASSWORD_FLAG).match(text, start, start + CHUNK)
            if match and (span := _flag_password(match)) and span.end > span.start:
                position = span.end
                yield span


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """For the longest patterns: compiled at import, they would delay the start of every agent."""
    return re.compile(pattern)


def _holds(text: str, *hints: str) -> bool:
    return any(hint in chunk for chunk in chunks(text) for hint in hints)


def whole_value(text: str) -> Secret | None:
    """The secret part of a string that sits under a secret name."""
    return _unless_placeholder(text, 0, len(text))


def _end_of(tail: re.Pattern[str], text: str, position: int) -> int:
    while True:
        limit = position + CHUNK
        match = tail.match(text, position, limit)
        position = match.end() if match else position
        if position < limit - 64:  # nearer than this, the chunk's end may be what stopped it
            return position


def _unless_placeholder(text: str, start: int, end: int) -> Secret | None:
    if scheme := SCHEME_WORD.match(text, start, min(end, start + 20)):
        start = scheme.end()
    if end - start < LONGEST_VALUE and is_placeholder(text[start:end]):
        return None
    return Secret(start, end)


def _unless_words(text: str, start: int) -> Secret | None:
    end = _end_of(_WORD_TAIL, text, start)
    is_words = end - start < LONGEST_VALUE and is_plain_words(text[start:end])
    return None if is_words else _unless_placeholder(text, start, end)


def _url_password(match: re.Match[str]) -> Secret | None:
    is_sample = _SAMPLE_LOGIN.fullmatch(match[0])
    return None if is_sample else _unless_placeholder(match.string, *match.span(1))


def _user_password(match: re.Match[str]) -> Secret | None:
    text, start = match.string, match.end()
    if _CONTAINER_COMMAND.search(text, max(0, start - 200), start):  # a user and a group
        return None
    return _unless_placeholder(text, start, _end_of(_BARE_TAIL, text, start))


def _flag_password(match: re.Match[str]) -> Secret | None:
    text, start = match.string, match.end()
    if text.startswith("$(", start):
        return None
    if match["quote"]:
        return _quoted_value(text, start, match["quote"])
    if is_expression(text, start):
        return None
    return _unless_placeholder(text, start, _end_of(_BARE_TAIL, text, start))


def _private_key(match: re.Match[str]) -> Secret | None:
    text, start = match.string, match.end()
    end = _end_of(_PRIVATE_KEY_TAIL, text, start)
    # In code, a diff or a quoted mail, other characters stand between the key's lines.
    dashes = text.find("-----", end, end + CHUNK)
    if dashes > 0 and text.startswith("-----END", dashes) and _KEY_LINE.search(text, start, dashes):
        end = dashes
    return Secret(start, end) if end - start >= 16 else None


def _after_scheme(text: str, match: re.Match[str]) -> Secret | None:
    start = match.end()
    word = text[start : _end_of(_URL_TAIL, text, start)]
    if match[0].startswith("basic"):
        try:
            pair = base64.b64decode(word[:256], validate=True).decode()
        except ValueError:
            return None
        is_secret = ":" in pair and pair.isprintable()
    else:
        word = word.rstrip(".")
        is_secret = len(word) >= 20 or any(letter.isdigit() for letter in word)
    return Secret(start, start + len(word)) if is_secret else None


def _assigned_value(text: str, match: re.Match[str]) -> Secret | None:
    name_end, start, sign = match.start("after"), match.end(), match["sign"]
    before = text[max(0, name_end - LONGEST_NAME) : name_end]
    if sign.isspace() and not _BEFORE_A_SPACED_VALUE.search(before):  # a word in a sentence
        return None
    backwards = _NAME.match(before[::-1])
    name = before[-backwards.end() :] if backwards else ""
    lead = before[: -len(name)]
    if not (is_secret_name(name) or (name == "pass" and "user" in lead)):
        return None
    if match["paired"]:
        sign = "="
    if sign.isspace():
        sign = " "
        if text.startswith("-", start) or not (
            name.startswith(("--", "requirepass"))
            or _SETS_A_VALUE.search(text, max(0, name_end - 200), name_end - len(name))
        ):
            return None
    if sign.startswith(":") and (block := _YAML_BLOCK.match(text, start, start + 200)):
        return _yaml_block(text, lead + name, block.end())
    if sign == ">" and (
        not lead.endswith("<") or text[name_end + 1 : name_end + 2] in "@:/,.)\"'`"
    ):
        return None
    if match["quote"]:
        if not opens_a_secret(text, match, lead, name):
            return None
        span = _quoted_value(text, start, match["quote"])
        if span and span.end - span.start < LONGEST_VALUE and not (sign == "=" and name.isupper()):
            return None if is_constant(name, text[span.start : span.end]) else span
        return span
    if match["closed"]:
        # A bare mark would break the JSON around it.
        is_count = name.lower().endswith("token") or "," in sign
        number = None if is_count else _NUMBER.match(text, start)
        return Secret(*number.span(), match["closed"] + MARK + match["closed"]) if number else None
    return None if "," in sign else _bare_value(text, start, lead, name, sign)


def _yaml_block(text: str, up_to_name: str, position: int) -> Secret | None:
    """The lines that are indented further than the name."""
    own = _YAML_LINE.match(up_to_name.rpartition("\n")[2])
    margin, start, end = len(own["indent"]) if own else 0, 0, 0
    while position < len(text) and (line := _YAML_LINE.match(text, position)):
        if line["text"]:
            if len(line["indent"]) <= margin:
                break
            start, end = start or line.start("text"), line.end("text")
        position = max(line.end(), position + 1)
    return _unless_placeholder(text, start, end)


def _csv_columns(text: str, lowered: str) -> Iterator[Secret]:
    """The values under a column of passwords, as in the credentials file that AWS gives."""
    position = 0
    for name in scan(_CSV_COLUMN, lowered, lambda match: Secret(*match.span())):
        start = text.rfind("\n", max(0, name.start - OVERLAP), name.start) + 1
        if start < position or name.start - start > OVERLAP:
            continue
        position = name.end
        if not (header := _CSV_HEADER.match(text, start, start + OVERLAP)):
            continue
        names = [one.strip('"\r\n') for one in header[0].split(",")]
        position = header.end()
        while row := text[position : position + OVERLAP].partition("\n")[0]:
            fields = list(_CSV_FIELD.finditer(row.rstrip("\r")))
            if len(fields) != len(names):
                break
            for column, field in zip(names, fields, strict=True):
                if is_secret_name(column) and not is_placeholder(field[0].strip('"')):
                    yield Secret(position + field.start(), position + field.end())
            position += len(row) + 1


def _bare_value(text: str, start: int, lead: str, name: str, sign: str) -> Secret | None:
    if sign == ":" and (listed := _GO_HEADER.match(text, start)) and is_header_name(name):
        return _unless_placeholder(text, *listed.span(1))
    if scheme := SCHEME_WORD.match(text, start, start + 20):
        start = scheme.end()
    if is_expression(text, start):
        return None
    if name.lower().endswith("cookie") and sign.startswith(":"):
        is_header = "=" in text[start : start + LONGEST_VALUE].partition(" ")[0]
        if is_header:
            return Secret(start, _end_of(_LINE_TAIL, text, start))
    # Judge by the first characters, so that a refused value is never read to its end.
    first = _BARE_TAIL.match(text, start, start + LONGEST_VALUE)
    value = without_closers(first[0] if first else "", lead)
    end = start + len(value)
    if not (scheme and "auth" in name.lower()) and is_code_or_prose(
        lead, name, sign, value, text[end : end + 40]
    ):
        return None
    if first and len(first[0]) > LONGEST_VALUE - 50:
        end = _end_of(_BARE_TAIL, text, start)
        end -= len(text[end - 8 : end]) - len(without_closers(text[end - 8 : end], lead))
    return None if end - start < LONGEST_VALUE and is_placeholder(value) else Secret(start, end)


def _quoted_value(text: str, start: int, quote: str) -> Secret | None:
    slashes, mark = len(quote) - 1, quote[-1]
    # Each level of JSON in JSON doubles the backslashes. Ours is the quote with the same number.
    escape = rf"\\{{{2 * slashes + 2}}}|\\{{{2 * slashes + 1}}}{mark}|\\{{1,31}}+[^\\{mark}\r\n]"
    end = _end_of(re.compile(rf"(?:[^\\{mark}\r\n]++|{escape})*+"), text, start)
    return _unless_placeholder(text, start, end)
