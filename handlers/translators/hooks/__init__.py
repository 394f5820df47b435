"""Translate the payloads of coding agents' hooks to events."""

from typing import Final

from handlers.translators.hooks import claude_code, codex, opencode
from handlers.translators.hooks.fields import Wire

_TRANSLATORS: Final = {
    "claude-code": claude_code.translate,
    "codex": codex.translate,
    "opencode": opencode.translate,
}
CODING_AGENTS: Final[tuple[str, ...]] = tuple(_TRANSLATORS)


def translate_hook(tool: str, payload: object) -> list[Wire]:
    """Return a payload's events: none, if it is unknown or malformed."""
    return _TRANSLATORS[tool](payload) if tool in _TRANSLATORS and isinstance(payload, dict) else []
