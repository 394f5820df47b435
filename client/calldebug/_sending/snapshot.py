"""Copy any Python value into plain JSON data, within a size, and leave the value as it was."""

import base64
import dataclasses
import datetime
import enum
import json
import marshal
import os
import traceback
from collections import deque
from collections.abc import Collection, Mapping
from types import SimpleNamespace
from typing import Any, Final

from calldebug._event import MAX_BODY_BYTES, MAX_NESTING
from calldebug._sending.snapshot_tables import as_plain, is_tabular

EVENT_ROOM: Final = MAX_BODY_BYTES * 7 // 8
_QUICK_ITEMS: Final = 20_000
_QUICK_DEPTH: Final = 15
_DEEPEST: Final = MAX_NESTING - _QUICK_DEPTH - 5  # the batch and the event are levels too
# When the room is used up, short text and a few more keys still fit, so a last `isError` survives.
_SHORT_TEXT: Final = 500
_SHORT_LIST: Final = 10
_RESERVE: Final = 16_000
_NODE: Final = 4  # quotes and separators
_LONGEST_INTEGER_BITS: Final = 4000  # Python refuses to print much longer ones
# What Python spends on one item of a list or a dict, beyond its text: a slot, and two objects.
_ITEM_MEMORY: Final = 136
_USUAL_KEY: Final = 24  # characters, which that covers
_MOST_UNPACKED_ITEMS: Final = 500
_OUR_FRAME: Final = f'File "{__file__.rpartition("_sending")[0]}_'  # pathlib is slow to import
_WIDEST_GROUP: Final = 100
# The limits leave room for the frames. A traceback repeats each message, so it needs less of it.
_LONGEST_MESSAGE: Final = 1_000_000
_LONGEST_ENTRY: Final = 10_000
# Showing one of these would run a query or a computation. By class name, with its package.
_LAZY: Final = {
    "QuerySet": ("django", "mongoengine"), "RawQuerySet": ("django",), "LazyObject": ("django",),
    "Query": ("sqlalchemy",), "AppenderMixin": ("sqlalchemy",), "BaseQuery": ("peewee",),
}  # fmt: skip


class _NotSmallError(Exception):
    pass


@dataclasses.dataclass(slots=True)
class Packed:
    """A payload of many items, waiting in the queue in a tenth of their memory."""

    data: bytes
    is_whole: bool

    def unpacked(self) -> Any:
        return marshal.loads(self.data)


_ENCODER: Final = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",", ":"), default=Packed.unpacked
)


def encode(value: object) -> bytes:
    """The JSON of what `snapshot` returned. Half a surrogate pair becomes its escape."""
    return _ENCODER.encode(value).encode(errors="backslashreplace")


def snapshot(fields: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """A copy of an event, and roughly the bytes of memory that it holds."""
    copier = Snapshot()
    try:
        event = copier.quick_dict(fields, _QUICK_DEPTH)
        if copier.room <= 0:
            raise _NotSmallError
    except (_NotSmallError, RecursionError):
        copier = Snapshot()
        event = copier.event(fields)
    if copier.items > _MOST_UNPACKED_ITEMS or copier.room <= 0:
        return _packed(event, is_whole=copier.room > 0)
    return event, EVENT_ROOM - copier.room + _ITEM_MEMORY * copier.items


def _packed(event: dict[str, Any], *, is_whole: bool) -> tuple[dict[str, Any], int]:
    size = _ITEM_MEMORY * len(event)
    for name, value in event.items():
        data = marshal.dumps(value)
        size += len(data)
        if isinstance(value, dict | list):
            event[name] = Packed(data, is_whole)
    return event, size


class Snapshot:
    """Copies one event. `room` counts down, roughly in bytes of text, and `items` counts up."""

    __slots__ = ("_open", "_qualifier", "items", "room")

    def __init__(self, room: int = EVENT_ROOM, *, again: bool = False) -> None:
        self.room = room
        self.items = 0
        self._open: set[int] = set()
        # A second trim may cut out the first one's mark, and so can't know the whole count.
        self._qualifier = "at least " if again else ""

    def event(self, fields: dict[str, Any]) -> dict[str, Any]:
        self.items += len(fields)
        # The error goes first, so that a large payload can't leave it without room.
        names = sorted(fields, key=lambda name: name != "error")
        return {name: self.copy(fields[name]) for name in names}

    # Most events are small and plain. For those, containers are copied whole, in C, and only what
    # isn't a scalar is replaced. The agent waits for this, so it is written for speed.

    def quick_dict(self, source: dict[Any, Any], depth: int) -> dict[str, Any]:
        self.items = items = self.items + len(source)
        if not depth or items > _QUICK_ITEMS:
            raise _NotSmallError
        copied = source.copy()
        size = 0
        for key, value in copied.items():
            if type(key) is not str:
                raise _NotSmallError
            if len(key) > _USUAL_KEY:
                size += key.__sizeof__()
            kind = type(value)
            if kind is str:
                size += len(value) if value.isascii() else value.__sizeof__()
            elif kind is int or kind is float or kind is bool:
                pass
            elif kind is dict:
                copied[key] = self.quick_dict(value, depth - 1)
            elif kind is list:
                copied[key] = self._quick_list(value, depth - 1)
            elif value is not None:
                copied[key] = self.copy(value)
        self.room -= size
        return copied

    def _quick_list(self, source: list[Any], depth: int) -> list[Any]:
        self.items += len(source)
        if not depth or self.items > _QUICK_ITEMS:
            raise _NotSmallError
        copied = source.copy()
        size = 0
        for index, value in enumerate(copied):
            kind = type(value)
            if kind is dict:
                copied[index] = self.quick_dict(value, depth - 1)
            elif kind is str:
                size += len(value) if value.isascii() else value.__sizeof__()
            elif kind is list:
                copied[index] = self._quick_list(value, depth - 1)
            elif kind is not int and kind is not float:
                copied[index] = self.copy(value)
        self.room -= size
        return copied

    def copy(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            size = len(value) if value.isascii() else value.__sizeof__()
            if size > self.room and len(value) > _SHORT_TEXT:
                return self._trimmed(value, size)
            self.room -= size + _NODE
            return value
        if (
            value is None
            or kind is bool
            or kind is float
            or (kind is int and value.bit_length() < 64)
        ):
            self.room -= 2 * _NODE
            return value
        identity = id(value)
        if identity in self._open:
            return "<cycle>"
        if len(self._open) >= _DEEPEST:
            return "<trimmed: nested too deep>"
        self._open.add(identity)
        self.room -= _NODE
        try:
            if kind is dict:
                return self._mapping(value)
            return self._items(value) if kind is list else self._other(value)
        except Exception as error:
            return f"<unreadable {kind.__name__}: {type(error).__name__}>"
        finally:
            self._open.discard(identity)

    def mark(self, count: int, unit: str) -> str:
        return f"... {self._qualifier}{count} {unit} trimmed by the client ..."

    def _trimmed(self, text: str, size: int) -> str:
        half = max(self.room * len(text) // size, _SHORT_TEXT) // 2
        self.room -= 2 * half * size // len(text)
        return f"{text[:half]}\n{self.mark(len(text) - 2 * half, 'characters')}\n{text[-half:]}"

    def _mapping(self, mapping: Mapping[Any, Any]) -> dict[str, Any]:
        copied: dict[str, Any] = {}
        self.items += len(mapping)
        # The list guards against another thread changing the mapping meanwhile.
        for key, value in list(mapping.items()):
            if self.room < -_RESERVE:
                copied["..."] = self.mark(len(mapping) - len(copied), "keys")
                break
            if type(key) is str and len(key) <= _SHORT_TEXT:
                self.room -= len(key) + _NODE
                name = key
            else:
                name = str(self.copy(key))
            while name in copied:  # 1 and "1" are one key in JSON
                name += "'"
            copied[name] = self.copy(value)
        return copied

    def _items(self, items: Collection[Any]) -> list[Any]:
        floor = -_RESERVE if len(items) <= _SHORT_LIST else 0
        copied: list[Any] = []
        self.items += len(items)
        for item in items:
            if self.room < floor:
                copied.append(self.mark(len(items) - len(copied), "items"))
                break
            copied.append(self.copy(item))
        return copied

    def _other(self, value: Any) -> Any:
        # First, as even `isinstance` evaluates a lazy proxy.
        for base in type(value).__mro__:
            if base.__name__ in _LAZY and base.__module__.startswith(_LAZY[base.__name__]):
                return self.copy(_without_evaluating(value))
        if isinstance(value, enum.Enum):
            return self.copy(value.value)
        if isinstance(value, int):
            if value.bit_length() > _LONGEST_INTEGER_BITS:
                return self.copy(hex(value))
            self.room -= value.bit_length() // 3
            return int(value)
        if isinstance(value, float):
            return float(value)
        if isinstance(value, Mapping):
            return self._mapping(value)
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return self._mapping(value._asdict())
        # Only these are walked: any other iterable might be used up by it.
        if isinstance(value, list | tuple | set | frozenset | deque):
            return self._items(value)
        if is_tabular(value):
            return self.copy(as_plain(value, self.mark))
        return self.copy(_simplified(value))


def _without_evaluating(value: Any) -> Any:
    """What a lazy value has already loaded, or else its name."""
    own = object.__getattribute__(value, "__dict__")
    for loaded in (own.get("_result_cache"), own.get("_wrapped")):
        if loaded is not None and type(loaded) is not object:  # Django's mark of an empty proxy
            return loaded
    model = getattr(own.get("model"), "__name__", "")
    return f"<{type(value).__name__}{model and f' of {model}'}, not evaluated>"


def _simplified(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, Packed):
        return value.unpacked()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    if isinstance(value, BaseException):
        return _describe_error(value)
    if hasattr(kind, "model_dump"):
        # Pydantic's JSON mode would consume a generator in a field. MCP's wire form has no nulls.
        is_mcp = kind.__module__.partition(".")[0] in ("mcp", "mcp_types")
        return value.model_dump(by_alias=is_mcp, exclude_none=is_mcp, warnings=False)
    if dataclasses.is_dataclass(kind):
        fields = dataclasses.fields(kind)
        return {field.name: getattr(value, field.name) for field in fields if field.repr}
    # The `repr` of a database row, or of what holds a lazy value, may run a query.
    own = getattr(value, "__dict__", {})
    if kind is SimpleNamespace or "_sa_instance_state" in own or _is_django_row(kind):
        return {name: one for name, one in own.items() if name[0] != "_" and not _is_relation(one)}
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, os.PathLike | datetime.timedelta):
        return str(value)
    if kind.__name__ in ("Decimal", "Fraction", "UUID", "AnyUrl", "HttpUrl"):
        return str(value)
    return repr(value)


def _is_django_row(kind: type) -> bool:
    return any(base.__module__ == "django.db.models.base" for base in kind.__mro__)


def _is_relation(value: Any) -> bool:
    """SQLAlchemy's related rows, through which the whole session could be reached."""
    return hasattr(type(value), "_sa_class_manager") or hasattr(type(value), "_sa_adapter")


def _describe_error(error: BaseException) -> dict[str, str]:
    """Its type, its message and a traceback with every cause."""
    cause = error
    while isinstance(cause, BaseExceptionGroup) and len(cause.exceptions) == 1:
        cause = cause.exceptions[0]  # a task group's own message says nothing
    try:
        message = str(cause)
    except Exception:
        message = "<unreadable message>"
    description = {"type": type(cause).__name__, "message": _cut(message, _LONGEST_MESSAGE)}
    if error.__traceback__ or error.__cause__ or isinstance(error, BaseExceptionGroup):
        whole = traceback.TracebackException.from_exception(error, max_group_width=_WIDEST_GROUP)
        description["traceback"] = "".join(map(_traceback_entry, whole.format()))
    return description


def _traceback_entry(entry: str) -> str:
    """Shorten one frame, heading or message of a traceback. Our own frames are left out."""
    text = entry.lstrip(" |")
    if text.startswith(_OUR_FRAME):
        return ""
    if text.startswith('File "'):
        # The carets under a line of code point at nothing once a phone has wrapped it.
        return "".join(line for line in entry.splitlines(True) if line.strip(" |~^\n"))
    return _cut(entry, _LONGEST_ENTRY)


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    mark = f" ... {len(text) - limit} characters trimmed by the client ... "
    return text[: limit // 2] + mark + text[-limit // 2 :]
