"""Write YAML that loads back equal to the value, for files and the command line."""

import io
import json
from typing import Any, Final

import yaml

from domain.json_values import CYCLE, plain
from formatters.text import safe_repr
from formatters.yaml_view.scalars import double_quoted, key_label, scalar, text_scalar

# Deeper than any stored event, and well within Python's stack.
MAX_DEPTH: Final = 256
TOO_DEEP: Final = f"<nested over {MAX_DEPTH} deep>"
# Indentation multiplies lines by depth. Once a document has spent this much on what lies past the
# margin, the rest of what lies there is written on one line, which loads the same.
_MOST_INDENTATION: Final = 8 * 1024 * 1024
_MARGIN: Final = 12
_LONGEST_KEY: Final = 1000  # a YAML scanner looks no further for its colon


def exact_yaml(value: object) -> str:
    """One YAML document, ending in a newline. It raises only for want of memory."""
    try:
        return _document(value)
    except MemoryError:  # the fallback would need more
        raise
    except Exception:
        return fallback_text(value)[0].removesuffix("\n") + "\n"


def _document(value: object) -> str:
    data = plain(value)
    if isinstance(data, dict | list) and data:
        writer = _Writer({id(value)})
        writer.block(data, 0, "")
        return writer.text.getvalue()
    written = scalar(data, 2)
    # Loaders disagree on what a block's indentation indicator counts from at the top level.
    return double_quoted(data) + "\n" if written.startswith("|2") else written


class _Writer:
    def __init__(self, ancestors: set[int]) -> None:
        self.text = io.StringIO()
        self._ancestors = ancestors
        self._room = _MOST_INDENTATION

    def block(self, data: Any, indent: int, dashes: str) -> None:
        """`dashes` are those of the lists that begin on its first line."""
        write, is_mapping = self.text.write, type(data) is dict
        dash = " " * indent + "-"
        for key, member in data.items() if is_mapping else enumerate(data):
            label = key_label(key, indent) if is_mapping else dash
            if dashes:
                label, dashes = dashes + label[len(dashes) :], ""
            child = member if type(member) is str else plain(member)
            if indent > _MARGIN and not self._can_indent(child, indent):
                write(label + " ")
                self._flow(member)
                write("\n")
            elif type(child) is str:
                write(f"{label} {text_scalar(child, indent + 2)}")
            elif not child or type(child) not in (dict, list):
                write(f"{label} {scalar(child, indent + 2)}")
            elif marker := self._enter(member):
                write(f"{label} {marker}\n")
            else:
                if is_mapping:
                    write(label + "\n")
                    self.block(child, indent + 2 if type(child) is dict else indent, "")
                else:
                    self.block(child, indent + 2, label)
                self._ancestors.remove(id(member))

    def _can_indent(self, child: Any, indent: int) -> bool:
        kind = type(child)
        lines = child.count("\n") if kind is str else len(child) if kind in (dict, list) else 0
        if lines * indent > self._room:
            return False
        self._room -= lines * indent
        return True

    def _flow(self, member: object) -> None:
        write, child = self.text.write, plain(member)
        if type(child) is str:
            write(double_quoted(child))
        elif not child or type(child) not in (dict, list):
            write(scalar(child, 0).rstrip())
        elif marker := self._enter(member):
            write(marker)
        else:
            is_mapping = type(child) is dict
            write("{" if is_mapping else "[")
            for place, item in enumerate(child):
                write(", " if place else "")
                if is_mapping:
                    key = double_quoted(item) if type(item) is str else key_label(item, 0)[:-1]
                    write(f"{key}: " if len(key) <= _LONGEST_KEY else f"? {key} : ")
                self._flow(child[item] if is_mapping else item)
            write("}" if is_mapping else "]")
            self._ancestors.remove(id(member))

    def _enter(self, container: object) -> str | None:
        """What to write in its place, if it can't be entered."""
        if id(container) in self._ancestors:
            return CYCLE
        if len(self._ancestors) >= MAX_DEPTH:
            return TOO_DEEP
        self._ancestors.add(id(container))
        return None


def fallback_text(value: object) -> tuple[str, str | None]:
    """The value as stock YAML, else as JSON, else as its repr; and which language that is."""
    try:
        return yaml.safe_dump(value, allow_unicode=True, sort_keys=False, width=2**30), "yaml"
    except Exception:
        try:
            return json.dumps(value, indent=2, ensure_ascii=False, default=safe_repr), "json"
        except Exception:
            return safe_repr(value), None
