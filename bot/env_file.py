"""Change a few values in a `.env` file, and keep the rest of it as it is."""

import io
import json
import os
import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from dotenv.parser import Binding, parse_stream


def read_values(path: Path) -> dict[str, str]:
    """By name in capitals, without the empty ones."""
    stated = {line.key.upper(): _value(line) for line in _lines(_read(path)) if line.key}
    return {name: value for name, value in stated.items() if value}


def write_values(path: Path, values: Mapping[str, str], *, keep_old: Collection[str] = ()) -> None:
    """The file is replaced in one step, as UTF-8 that only its owner can read.

    A name in `keep_old` has the value that it loses kept as a comment.
    """
    text, waiting = "", dict(values)
    for line in _lines(_read(path)):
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


def _read(path: Path) -> str:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return ""
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
    # PowerShell's >> appends UTF-16 to a file of any encoding, which leaves NULs between letters.
    return re.sub("[\0\ufeff]|\udcff\udcfe", "", re.sub(r"\r\0?\n?", "\n", text))


def _lines(text: str) -> list[Binding]:
    return list(parse_stream(io.StringIO(text)))


def _value(line: Binding) -> str:
    is_only_a_comment = re.match(r"[^=]*=\s+#", line.original.string.strip())
    return "" if is_only_a_comment else (line.value or "").strip()


def _assignment(name: str, value: str) -> str:
    if not re.fullmatch(r"[\w@:,.+/=-]*", value):
        value = "'{}'".format(value.replace("\\", "\\\\").replace("'", "\\'"))
    return f"{name}={value}\n"


def _replace(path: Path, text: str) -> None:
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.")  # mode 600
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode("utf-8", "surrogateescape"))
            file.flush()
            os.fsync(file.fileno())
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
