"""What one hook leaves for the next. Each fact is a small file, so parallel hooks need no lock."""

# ruff: noqa: PTH105, PTH110, PTH204  (a hook starts for every tool call, and pathlib is slow to import)
import json
import os
from contextlib import suppress
from typing import Any

from calldebug._sending.private_files import names_in, open_private, remove, state_path

MOST_FILES = 500
_FOLDER = "hooks"

Fields = dict[str, Any]


class Memory:
    """Of one session. With no home or a read-only one, it remembers nothing and never raises."""

    def __init__(self, session_id: str) -> None:
        self._prefix = f"{_file_name(session_id)}."

    def read(self, kind: str, key: str) -> Fields:
        with suppress(OSError, ValueError), open_private(_FOLDER, self._name(kind, key)) as file:
            if isinstance(fact := json.loads(file.readall()), dict):
                return fact
        return {}

    def write(self, kind: str, key: str, fact: Fields) -> None:
        draft = f"draft-{os.getpid()}"
        with suppress(OSError):
            path = state_path(_FOLDER, self._name(kind, key))
            if not os.path.exists(path):
                _prune()
            with open_private(_FOLDER, draft, "wb") as file:
                file.write(json.dumps(fact).encode())
            os.replace(state_path(_FOLDER, draft), path)

    def forget(self, kind: str, key: str) -> None:
        remove(_FOLDER, self._name(kind, key))

    def known(self, kind: str) -> list[str]:
        prefix = self._name(kind, "")
        return [name.removeprefix(prefix) for name in names_in(_FOLDER) if name.startswith(prefix)]

    def _name(self, kind: str, key: str) -> str:
        return f"{self._prefix}{kind}.{_file_name(key)}"


def text(fields: object, name: str) -> str:
    value = fields.get(name) if isinstance(fields, dict) else None
    return value if isinstance(value, str) else ""


def _prune() -> None:
    if len(names := names_in(_FOLDER)) >= MOST_FILES:
        with suppress(FileNotFoundError):  # another hook is pruning too
            names.sort(key=lambda name: os.path.getmtime(state_path(_FOLDER, name)))
            for name in names[: -MOST_FILES // 2]:
                remove(_FOLDER, name)


def _file_name(key: str) -> str:
    return "".join(char if char.isascii() and char.isalnum() else "-" for char in key[-80:])
