"""Judge which names hold a secret, and which of their values are only placeholders, code or words.

Each reads at most `LONGEST_VALUE` characters of a value, so none depends on the text's length.
"""

import functools
import re
from typing import Final

LONGEST_VALUE: Final = 100

# Every secret name holds one of these, so text without any needs no closer look.
STEMS: Final = {
    "token": r"token",
    "secret": r"secrets?",
    "pass": r"pass(?:words?|wd|phrase)?",
    "pwd": r"pwd",
    "key": r"key(?:s|_base)?",
    "auth": r"auth(?:orization)?",
    "cookie": r"cookies?",
    "credential": r"credentials?",
}
LONGEST_NAME: Final = 80

_WORD_START: Final = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
_SECRET: Final = re.compile(
    r"(?:token|secrets?|passwords?|passwd|passphrase|authorization|cookies?|credentials?"
    r"|(?:^|_)(?:auth|pwd)|(?:db|user|admin|smtp|mail|redis|ssh|ftp|proxy|require)_?pass"
    r"|(?:api|access|secret|private|signing|encryption|master|license|subscription|account"
    r"|auth|app|client|session|service|role)_?key(?:s|_base)?)$"
)
# A variable may name its environment last, as in DB_PASSWORD_PROD.
STAGE: Final = r"_(?:prod(?:uction)?|dev|stag(?:e|ing)|test|live|old|new|v?\d{1,2})"
_STAGE_AT_END: Final = re.compile(rf"(?i){STAGE}$")
_HEADER: Final = re.compile(
    r"(?i)x-[\w-]+|apikey|[a-z-]+-(?:key|token)|(?:proxy-)?authorization|(?:set-)?cookie"
)
_USUAL_HEADER: Final = re.compile(r"(?i)(?:accept|content|cache|user)(?:-[a-z]+)?|origin|host")
_VARIABLE: Final = re.compile(r"[A-Z0-9]_(?:KEY|PASS)$")
_HARMLESS: Final = re.compile(
    r"(?:^|_)(?:(?:page|next|prev|continuation|pagination|cursor|sync|resume|progress|cancel"
    r"|cancellation|idempotency|max|min|num|per|first|last|start|end|stop|eos|bos|pad|unk|sep"
    r"|cls|mask|input|output|prompt|completion)_?token"
    r"|(?:primary|foreign|public|publishable|sort|partition|cache|idempotency|object|s3)_key"
    r"|(?:no|ask)_pass(?:word|phrase))$"
)

_SLOT: Final = (
    r"\$[A-Z_]++|\$\{(?:(?!:?[-=]\w)[^{}])++\}|\$?\{\{.*?\}\}|#?\{[\w.]*+\}|\$\([^()]++\)"
    r"|%[A-Za-z_]\w++%|%(?:\(\w++\))?s|<[\w -]++>"
)
_PLACEHOLDER: Final = re.compile(
    rf"(?:[A-Z][A-Za-z]++ )?(?:(?:{_SLOT})[:@/ ]?)++|\$\{{[^}}]*+"
    r"|(?:[a-z]{2,4}[-_])?(?:\*++|\.\.\.|…|[xX]{4,}+)|\s*"
    r"|(?i:your(?:[-_ ][a-z]++\d?)++|true|false|bearer|\[?(?:redacted|hidden|filtered)\]?)"
)
_EXPRESSION: Final = re.compile(
    r"\$[({A-Za-z_][A-Za-z_]*+(?!\d)|[{\[(|>]|[A-Za-z_][\w.]*[(\[]|(?:self|this|os|process|args"
    r"|request|settings|config)\.|[\w.]*PrivateKey\b|(?:none|null|nil|true|false|bearer|undefined|str|string|bytes|int|bool|any"
    r"|object|uuid|secretstr|required|optional|await|new|read|write|inherit|include)"
    r"\b(?![-@!#])|%[sr]\b|<[\w -]++>",
    re.IGNORECASE,
)
_IDENTIFIER: Final = re.compile(r"!?[A-Za-z_]\w*+(?:\??\.[A-Za-z_]\w*+)*+", re.ASCII)
_PIECE: Final = re.compile(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++")
_LABEL: Final = re.compile(r"[\w.:/$\\ -]++", re.ASCII)
_SEPARATOR: Final = re.compile(r"[_.:/$\\ -]")
_NO_KEY: Final = re.compile(
    r"[\w.]++ \| None$|Optional\[|[\W_]{1,2}$|#\w{6}$|\w$|NULL$|\{%s\}$|\d++(?:\.\d++){2,}$"
    r"|.*(?:\[\^|\\[wds][*+]|\[.*(?:a-z|0-9).*\])"
)
# A password that someone chose, though it reads like a variable.
_CHOSEN: Final = re.compile(r".*\d|[A-Z][a-z]++[A-Z][^.]*$")
_FIELD: Final = re.compile(
    r"\$?\{(?:[A-Za-z_](?:(?!:?[-=]\w)[^{}])*+)?(?:\}|$)|%(?:\(\w++\))?s\b|%s_"
)
_AFTER_A_FLAG: Final = re.compile(r"(?:option|flag|argument|parameter)s?\.?|and|or|to|is|in|for")
_LOGIN: Final = re.compile(r":\w")
_COMPOUND: Final = re.compile(rf"[_.]|[a-z][A-Z]|(?i:{'|'.join(STEMS)}|pw)|^.{{1,3}}$")
_TYPE: Final = re.compile(r"_?[A-Z]\w*[a-z\d][A-Z]|.*\.|[A-Z][a-z]*(?:oken|ey|uth|ials?|ies?)$")
_ARGUMENT_END: Final = re.compile(r"[,;)\]}]| ?[|=}]| (?:or|and|if|in|is) |\r?\n\s*\)")
_LINE_START: Final = re.compile(r"(?:\A|\n|\\n)([ \t-]*)\Z")
_LINE_END: Final = re.compile(r"[ \t]{0,20}(?:[\r\n#]|\\[rn]|\Z)")
SCHEME_WORD: Final = re.compile(
    r"(?:bearer|basic|token|bot|digest|apikey) ++(?!(?:if|or|and|for|\|) )", re.IGNORECASE
)
_AFTER_A_STRING: Final = re.compile(
    r"[)}\]]++(?:[\s,;:]|\\*+[\"']|\Z)|[,:](?:\s|\\*+\")|[\r\n]| [+%] |\Z"
)
_ONE_WORD: Final = re.compile(r"[^\s\"'\\]{6,}+(?:(?<=;)|(?! ))")
_PAIR_IN_A_LIST: Final = re.compile(r"(?:\[|\),\s*)\(b?\\*[\"']\Z")
_AFTER_A_CALL: Final = re.compile(r"\)(?:\.[a-z_]++\(.*|:$)")
_LISTED_NAME: Final = re.compile(r"[a-z_]++|[a-z]++_[a-z]++_[a-z\d_]++|[\w.]*(?:Public|Private)Key")


def is_secret_name(name: str) -> bool:
    """True for `API_KEY`, `x-api-key` or `dbPassword`; false for `max_tokens` or `key`."""
    return _judge(name[-LONGEST_NAME:])


def is_header_name(name: str) -> bool:
    return bool(_HEADER.fullmatch(name))


def is_usual_header(value: object) -> bool:
    """Whether it is a header's name, as in a list of allowed headers, and so no header's value."""
    return isinstance(value, str) and bool(
        _USUAL_HEADER.fullmatch(value) or (is_header_name(value) and is_plain_words(value))
    )


def is_password_name(name: str) -> bool:
    """People choose passwords, so even a plain word under such a name may be one."""
    return "pass" in name.lower() or "pwd" in name.lower()


def is_vague_name(name: str) -> bool:
    """True for secret names that code also gives to other things, such as `STATE_KEY` or `auth`."""
    words = _WORD_START.sub("_", name).lower()
    return words.endswith(("auth", "credentials")) or not _SECRET.search(words)


@functools.lru_cache(maxsize=4096)
def _judge(name: str) -> bool:
    name = _STAGE_AT_END.sub("", name) if name.isupper() else name
    if name in ("PWD", "OLDPWD") or not name[-1:].isalpha() or not name[-1].isascii():
        return False
    words = _WORD_START.sub("_", name).lower()
    if not any(stem in name.lower() for stem in STEMS):
        return False
    return bool(_SECRET.search(words) or _VARIABLE.search(name)) and not _HARMLESS.search(words)


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def is_expression(text: str, start: int) -> bool:
    return bool(_EXPRESSION.match(text, start, start + LONGEST_VALUE))


def is_plain_words(value: str) -> bool:
    return bool(_LABEL.fullmatch(value)) and _is_readable(value)


def is_constant(name: str, value: str) -> bool:
    """Whether a string in code is a label, as in `STATE_KEY = "state"` or `root_token = "^"`."""
    if is_password_name(name):
        return False
    fixed, fields = _FIELD.subn(" ", value)
    if _LOGIN.search(fixed) and name.lower().endswith(("auth", "credentials")):
        return False
    if value.lower() == name.lower() or (fields and is_plain_words(fixed.replace("=", " "))):
        return True
    if "secret" in value.lower():
        return False
    if _NO_KEY.match(value) or (len(value) > 3 and value.lower().removesuffix("s") in name.lower()):
        return True
    may_be_label = is_vague_name(name) or value.startswith("_") or f".{name.lower()}" in value
    return may_be_label and is_plain_words(value)


def is_code_or_prose(lead: str, name: str, sign: str, value: str, rest: str) -> bool:
    """Judges a value with no quotes, in the text `lead + name + sign + value + rest`."""
    is_count = len(value) < 4 and value.isdigit() and not is_password_name(name)
    if is_count or value.lower() == name.lower().rpartition(".")[2]:
        return True
    if sign != "=" and value.endswith(f".{name}"):
        return True
    is_argument = _ARGUMENT_END.match(rest) and (sign != "=" or _starts_an_argument(lead))
    if is_argument and _is_variable(name, value):
        return True
    if sign in ("=", " ", ">"):
        return sign == " " and bool(_AFTER_A_FLAG.fullmatch(value))
    if "=" in sign and not is_password_name(name) and _is_alias(name, value):
        return True
    # Prose and code also say `token: x`. Ask for a setting's own line, or a value like a key.
    line = _LINE_END.match(rest) and _LINE_START.search(lead)
    if line and not ("=" in sign and (line[1] or "self." in name)):
        is_code = (
            "." in value or is_vague_name(name) if "=" in sign else line[1] and _TYPE.match(value)
        )
        return bool(is_code) and not is_password_name(name) and _is_variable(name, value)
    if len(value) < 6 or (len(value) < 20 and not any(map(str.isdigit, value))):
        return True
    return ("=" in sign or not is_password_name(name)) and _is_variable(name, value)


def opens_a_secret(text: str, match: re.Match[str], lead: str, name: str) -> bool:
    start, sign = match.end(), match["sign"]
    if name.startswith("--") and "," in sign:
        return not text.startswith("-", start)
    if "," in sign or match["list"]:  # a pair, or only two names in a list
        scheme = SCHEME_WORD.match(text, start, start + 20)
        word = _ONE_WORD.match(text, start, start + LONGEST_VALUE)
        if not word or is_header_name(word[0]):
            return bool(scheme)
        if is_header_name(name) and _PAIR_IN_A_LIST.search(lead):
            return True
        return not (is_plain_words(word[0]) or _LISTED_NAME.fullmatch(word[0]))
    if match["closed"]:
        return ":" in sign or not _AFTER_A_STRING.match(text, start, start + 30)
    if match["quote"] == "`" and lead.rpartition("\n")[2].count("`") % 2:
        return False
    if lead.endswith(match["quote"]) and text.startswith(" ", start):  # the 'Cookie:' header
        return False
    # The quote may end a string, as in input("Password: ").
    return not _AFTER_A_STRING.match(text, start, start + 30)


def without_closers(value: str, lead: str) -> str:
    """The bracket that ends a call is no part of its last argument."""
    value = _AFTER_A_CALL.sub(")", value) if ")" in value else value
    if not value.endswith((")", "}")):
        return value
    in_brackets = lead.endswith(", ") or "(" in lead or "{" in lead
    return value.rstrip(")}") if in_brackets and "(" not in value and "{" not in value else value


def _is_alias(name: str, value: str) -> bool:
    """As in `BearerToken = tokens.BearerTokenGenerator`."""
    is_class = not name.isupper() and name.lstrip("_")[:1].isupper()
    return is_class and name.lstrip("_") in value


def _starts_an_argument(lead: str) -> bool:
    code = lead.rstrip(" \t")
    is_spaced = code != lead and (not code or code.endswith((",", "\n", "\\n")))
    return is_spaced or code.endswith(("(", "{"))


def _is_variable(name: str, value: str) -> bool:
    if not _IDENTIFIER.fullmatch(value) or (is_password_name(name) and _CHOSEN.match(value)):
        return False
    return bool(_COMPOUND.search(value) or name == "auth") and _is_readable(value)


def _is_readable(value: str) -> bool:
    """True for `OAuth2Token`. A random key has short pieces, and `hunter2` ends in a number."""
    numbers = re.findall(r"\d++", value)
    if len(numbers) > 1 or (value[-1:].isdigit() and not re.search(r"[_.].*\D\d$", value)):
        return False
    words = _SEPARATOR.split(value)
    longest = 15 if len(words) < 3 else 24
    for word in words:
        sizes = [len(piece) for piece in _PIECE.findall(word)]
        short = sum(size < 3 for size in sizes)
        if max(sizes, default=0) > longest or (len(sizes) > 2 and 3 * short > len(sizes) + 3):
            return False
    return True
