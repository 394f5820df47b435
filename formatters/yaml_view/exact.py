"""The exact view: YAML that loads back equal to the value. Files and the command line use it."""

from typing import Any, Final

from formatters.text.plain import CYCLE, plain
from formatters.yaml_view.fallback import fallback_text
from formatters.yaml_view.scalars import double_quoted, key_label, scalar, text_scalar

# Deeper than any stored event, and well within Python's stack.
MAX_DEPTH: Final = 256
TOO_DEEP: Final = f"<nested over {MAX_DEPTH} deep>"


def exact_yaml(value: object) -> str:
    """One YAML document, ending in a newline. It never raises."""
    try:
        return _document(value)
    except Exception:
        return fallback_text(value)[0].removesuffix("\n") + "\n"


def _document(value: object) -> str:
    data = plain(value)
    if isinstance(data, dict | list) and data:
        pieces: list[str] = []
        _write(data, 0, pieces, {id(value)})
        return "".join(pieces)
    written = scalar(data, 2)
    # Loaders disagree on what a block's indentation indicator counts from at the top level.
    return double_quoted(data) + "\n" if written.startswith("|2") else written


def _write(data: Any, indent: int, pieces: list[str], ancestors: set[int]) -> None:
    is_mapping = type(data) is dict
    dash = " " * indent + "-"
    for key, member in data.items() if is_mapping else enumerate(data):
        label = key_label(key, indent) if is_mapping else dash
        if type(member) is str:
            pieces.append(f"{label} {text_scalar(member, indent + 2)}")
            continue
        child = plain(member)
        if not child or type(child) not in (dict, list):
            pieces.append(f"{label} {scalar(child, indent + 2)}")
        elif id(member) in ancestors or len(ancestors) >= MAX_DEPTH:
            pieces.append(f"{label} {CYCLE if id(member) in ancestors else TOO_DEEP}\n")
        else:
            ancestors.add(id(member))
            if is_mapping:
                pieces.append(label + "\n")
                _write(child, indent + 2 if type(child) is dict else indent, pieces, ancestors)
            else:
                first = len(pieces)
                _write(child, indent + 2, pieces, ancestors)
                pieces[first] = dash + pieces[first][indent + 1 :]
            ancestors.remove(id(member))
