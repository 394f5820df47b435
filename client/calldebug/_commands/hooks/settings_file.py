"""A JSON file that belongs to someone else: read with care, and written back in its own style."""

import codecs
import difflib
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from calldebug._commands.target import CommandError, printable

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_INDENT = re.compile(r"^[ \t]+(?=\S)", re.MULTILINE)


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            raw = path.read_bytes() if path.exists() else b""
            self._mark = next((mark for mark in _MARKS if raw.startswith(mark)), b"")
            self._encoding = _MARKS.get(self._mark, "utf-8")
            self._text = raw.removeprefix(self._mark).decode(self._encoding)
            settings = json.loads(self._text.rstrip() or "{}", object_pairs_hook=_unique)
        except (OSError, ValueError, RecursionError) as error:
            raise self.refusal(error) from error
        if not isinstance(settings, dict):
            raise self.refusal("it is not a JSON object")
        self.settings: dict[str, Any] = settings

    def refusal(self, problem: object) -> CommandError:
        return CommandError(f"left {self.path} alone: {problem}. Correct it and try again")

    def diff(self, settings: dict[str, Any]) -> str:
        # Against the old values laid out afresh, so that only what changes shows, and with no
        # context, as the lines around may hold secrets.
        old = self._dump(self.settings).splitlines() if self.settings else []
        new = self._dump(settings).splitlines() if settings else []
        lines = difflib.unified_diff(old, new, str(self.path), str(self.path), n=0, lineterm="")
        return "\n".join(printable(line.expandtabs(4)) for line in lines)

    def save(self, settings: dict[str, Any]) -> None:
        """Replace the file in one step. One with no settings left is removed."""
        real = self.path.resolve()  # a link into a dotfiles folder stays a link
        draft = real.with_name(f".{real.name}.{os.getpid()}")
        text = self._dump(settings) + ("" if self._text.endswith("}") else "\n")
        if "\r\n" in self._text:
            text = text.replace("\n", "\r\n")
        try:
            if not settings and not self.path.is_symlink():
                real.unlink()
                return
            real.parent.mkdir(parents=True, exist_ok=True)
            draft.touch()
            if real.exists():
                shutil.copymode(real, draft)
            draft.write_bytes(self._mark + text.encode(self._encoding, "backslashreplace"))
            draft.replace(real)
        except OSError as error:
            if draft.exists():
                draft.unlink()
            raise CommandError(f"can't write {self.path}: {error.strerror}") from error

    def _dump(self, settings: dict[str, Any]) -> str:
        indent = _INDENT.search(self._text)
        return json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"the key {name!r} appears twice, and one value would be lost")
        fields[name] = value
    return fields
