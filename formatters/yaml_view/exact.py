"""Write YAML that loads back equal to the value, for files and the command line."""

import io
import json
from typing import Any, Final

import yaml

from formatters.text import safe_repr
from formatters.yaml_view.scalars import double_quoted, key_label, scalar

# Deeper than any stored event, and well within Python's stack.
MAX_DEPTH: Final = 256
TOO_DEEP: Final = f"<nested over {MAX_DEPTH} deep>"
# Indentation multiplies lines by depth. Once a document has spent this much on what lies past the
# margin, the rest of what lies there is written on one line, which loads the same.
_MOST_INDENTATION: Final = 8 * 1024 * 1024
_MARGIN: Final = 12
_LONGEST_KEY: Final = 1000  # a YAML scanner looks no further for its colon


def exact_yaml(value: object) -> str:
    """Return one YAML document, ending in a newline. Only MemoryError is raised."""
    try:
        return _document(value)
    except MemoryError:  # the fallback would need more
        raise
    except Exception:
        return fallback_text(value)[0].removesuffix("\n") + "\n"


def _document(value: Any) -> str:
    if _is_branch(value):
        writer = _Writer()
        writer.block(value, 0, "", depth=1)
        return writer.text.getvalue()
    written = scalar(value, 2)
    # Loaders disagree on what a block's indentation indicator counts from at the top level.
    return double_quoted(value) + "\n" if written.startswith("|2") else written


def _is_branch(value: object) -> bool:
    return isinstance(value, dict | list) and bool(value)


class _Writer:
    def __init__(self) -> None:
        self.text = io.StringIO()
        self._room = _MOST_INDENTATION

    def block(self, data: Any, indent: int, dashes: str, depth: int) -> None:
        """`dashes` are those of the lists that begin on its first line."""
        write, is_mapping = self.text.write, type(data) is dict
        dash = " " * indent + "-"
        for key, child in data.items() if is_mapping else enumerate(data):
            label = key_label(key, indent) if is_mapping else dash
            if dashes:
                label, dashes = dashes + label[len(dashes) :], ""
            if indent > _MARGIN and not self._can_indent(child, indent):
                write(label + " ")
                self._flow(child, depth)
                write("\n")
            elif not _is_branch(child):
                write(f"{label} {scalar(child, indent + 2)}")
            elif depth >= MAX_DEPTH:
                write(f"{label} {TOO_DEEP}\n")
            elif is_mapping:
                write(label + "\n")
                self.block(child, indent + 2 if type(child) is dict else indent, "", depth + 1)
            else:
                self.block(child, indent + 2, label, depth + 1)

    def _can_indent(self, child: Any, indent: int) -> bool:
        kind = type(child)
        lines = child.count("\n") if kind is str else len(child) if kind in (dict, list) else 0
        if lines * indent > self._room:
            return False
        self._room -= lines * indent
        return True

    def _flow(self, value: Any, depth: int) -> None:
        write, is_mapping = self.text.write, type(value) is dict
        if type(value) is str:
            write(double_quoted(value))
        elif not _is_branch(value):
            write(scalar(value, 0).rstrip())
        elif depth >= MAX_DEPTH:
            write(TOO_DEEP)
        else:
            write("{" if is_mapping else "[")
            for place, item in enumerate(value):
                write(", " if place else "")
                if is_mapping:
                    key = double_quoted(item) if type(item) is str else key_label(item, 0)[:-1]
                    write(f"{key}: " if len(key) <= _LONGEST_KEY else f"? {key} : ")
                self._flow(value[item] if is_mapping else item, depth + 1)
            write("}" if is_mapping else "]")


def fallback_text(value: object) -> tuple[str, str | None]:
    """Return the value as stock YAML, else as JSON, else as its repr, and that language."""
    try:
        return yaml.safe_dump(value, allow_unicode=True, sort_keys=False, width=2**30), "yaml"
    except Exception:
        try:
            return json.dumps(value, indent=2, ensure_ascii=False, default=safe_repr), "json"
        except Exception:
            return safe_repr(value), None
