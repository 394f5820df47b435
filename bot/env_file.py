"""Read a `.env` file, or change a few values in it and keep the rest as it is."""

import io
import os
import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from calldebug._input import decode_text


def read_text(path: Path) -> str:
    """Return the file's text. Raises `OSError`, or `ValueError` with the cause."""
    # A comment or another program's value may be in any encoding, and is written back as it was.
    text = decode_text(path.read_bytes(), errors="surrogateescape")
    if "\0" in text:  # as PowerShell's >> leaves a file that was UTF-8
        raise ValueError("UTF-8 and UTF-16 are mixed: save it as UTF-8")
    return io.StringIO(text, newline=None).read()


def read_values(path: Path) -> dict[str, str]:
    """Return the file's values by upper-case name, without expanding variables."""
    return {line.key.upper(): _value(line) for line in _lines(path) if line.key}


def write_values(path: Path, values: Mapping[str, str], *, keep_old: Collection[str] = ()) -> None:
    """Replace the file atomically, as UTF-8 that only its owner can read.

    A name in `keep_old` has the value that it loses kept as a comment.
    """
    text, waiting = "", dict(values)
    for line in _lines(path):
        name, source = (line.key or "").upper(), line.original.string
        if name not in values:
            text += source
            continue
        text += source[: len(source) - len(source.lstrip())]  # the blank lines above it
        if name in keep_old and _value(line) not in ("", values[name]):
            text += "".join(f"# {old}\n" for old in source.strip().splitlines())
        if name in waiting:
            is_same = _value(line) == waiting.pop(name)
            export = "export " if re.match(r"\s*export\s", source) else ""
            text += f"{source.strip()}\n" if is_same else export + _assignment(name, values[name])
    if text and not text.endswith("\n"):
        text += "\n"
    _replace(path.resolve(), text + "".join(_assignment(*item) for item in waiting.items()))


def _lines(path: Path) -> list[Binding]:
    return list(parse_stream(io.StringIO(read_text(path)))) if path.is_file() else []


def _value(line: Binding) -> str:
    return (line.value or "").strip()


def _assignment(name: str, value: str) -> str:
    if not re.fullmatch(r"[\w@:,.+/=-]*", value):
        value = "'{}'".format(value.replace("\\", "\\\\").replace("'", "\\'"))
    return f"{name}={value}\n"


def _replace(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.")  # mode 600
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode(errors="surrogateescape"))
            file.flush()
            os.fsync(file.fileno())
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
