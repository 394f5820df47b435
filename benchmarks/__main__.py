"""`python -m benchmarks [NAME...]` prints one table of every benchmark's figures.

Each module runs in a process of its own, so that none inherits another's imports or heap.
"""

import argparse
import dataclasses
import importlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.figure import Figure

_FOLDER = Path(__file__).parent
_ONLY_BY_NAME = ("beside",)  # it repeats `webhook`, in turns with the last release
_HEADINGS = ("Benchmark", "Figure", "Measured", "Target", "Met")
_VERDICTS = {True: "yes", False: "NO", None: ""}


def _names() -> list[str]:
    """Found by reading, so that a module that can't be imported is still reported."""
    files = sorted(_FOLDER.glob("*.py"))
    return [file.stem for file in files if re.search(rb"(?m)^def figures\(", file.read_bytes())]


def _record(name: str, file: Path) -> None:
    with file.open("w", buffering=1) as lines:
        for figure in importlib.import_module(f"benchmarks.{name}").figures():
            print(json.dumps(dataclasses.asdict(figure)), file=lines)


def _measure(name: str) -> tuple[list[Figure], int]:
    """The figures that a module got as far as, and its exit code."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "figures.jsonl")
        file.touch()
        command = [sys.executable, "-m", "benchmarks", "--record", str(file), name]
        code = subprocess.run(command, cwd=_FOLDER.parent, stdout=sys.stderr).returncode
        return [Figure(**json.loads(line)) for line in file.read_text().splitlines()], code


def _print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]
    for row in (_HEADINGS, ["-" * width for width in widths], *rows):
        print("|", " | ".join(map(str.ljust, row, widths)), "|")


def main() -> int:
    known = _names()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--record", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]}: use {', '.join(known)}")
    if arguments.record:
        _record(arguments.names[0], arguments.record)
        return 0
    rows: list[tuple[str, ...]] = []
    failed = False
    for name in arguments.names or [name for name in known if name not in _ONLY_BY_NAME]:
        print(f"Running {name}...", file=sys.stderr, flush=True)
        figures, code = _measure(name)
        if code:
            failed = True
            figures.append(Figure("did not finish", f"exit code {code}", met=False))
        rows += [(name, row.name, row.measured, row.target, _VERDICTS[row.met]) for row in figures]
    _print_table(rows)
    if not arguments.names:
        print(f"Left out unless named: {' '.join(_ONLY_BY_NAME)}", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
