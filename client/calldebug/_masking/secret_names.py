"""Which keys, variables and flags hold a secret, judging by their name."""

import functools
import re
from typing import Final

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
    r"|(?:^|_)(?:auth|pwd)|(?:db|user|admin|smtp|mail|redis|ssh|ftp|proxy)_?pass"
    r"|(?:api|access|secret|private|signing|encryption|master|license|subscription|account"
    r"|auth|app|client|session|service|role)_?key(?:s|_base)?)$"
)
_HEADER: Final = re.compile(r"(?i)x-[\w-]+|api-key|(?:proxy-)?authorization|(?:set-)?cookie")
_VARIABLE: Final = re.compile(r"[A-Z0-9]_(?:KEY|PASS)$")
_HARMLESS: Final = re.compile(
    r"(?:^|_)(?:(?:page|next|prev|continuation|pagination|cursor|sync|resume|progress|cancel"
    r"|cancellation|idempotency|max|min|num|per|first|last|start|end|stop|eos|bos|pad|unk|sep"
    r"|cls|mask|input|output|prompt|completion)_?token"
    r"|(?:primary|foreign|public|publishable|sort|partition|cache|idempotency|object|s3)_key)$"
)


def is_secret_name(name: str) -> bool:
    """True for `API_KEY`, `x-api-key` or `dbPassword`; false for `max_tokens` or `key`."""
    return _judge(name[-LONGEST_NAME:])


def is_header_name(name: str) -> bool:
    return bool(_HEADER.fullmatch(name))


def is_password_name(name: str) -> bool:
    """People choose passwords, so even a plain word under such a name may be one."""
    return "pass" in name.lower() or "pwd" in name.lower()


def is_vague_name(name: str) -> bool:
    """True for secret names that code also gives to other things, such as `STATE_KEY` or `auth`."""
    words = _WORD_START.sub("_", name).lower()
    return words.endswith(("auth", "credentials")) or not _SECRET.search(words)


@functools.lru_cache(maxsize=4096)
def _judge(name: str) -> bool:
    if name in ("PWD", "OLDPWD") or not name[-1:].isalpha() or not name[-1].isascii():
        return False
    words = _WORD_START.sub("_", name).lower()
    if not any(stem in name.lower() for stem in STEMS):
        return False
    return bool(_SECRET.search(words) or _VARIABLE.search(name)) and not _HARMLESS.search(words)
