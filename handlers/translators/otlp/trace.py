"""The stored state of a trace that is still arriving. It is masked, and trimmed to a size."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Final

from calldebug._event import ABSENT, RUN_TAGS
from calldebug._masking.masker import Masker
from handlers.translators.otlp.assembler import Assembler, Wire
from handlers.translators.otlp.operation import Operation

MAX_OPERATIONS: Final = 1000
MAX_STATE_BYTES: Final = 8 * 1024 * 1024
_HELD_PAYLOAD_BYTES: Final = 1024 * 1024
_OPERATION_TEXTS: Final = ("requested_calls", "question", "answer", "pause")
_EVENT_TEXTS: Final = (
    "name", "agent", "server", "model", "call_id", "parent_id", "input", "output", "error", "extra",
    *RUN_TAGS,
)  # fmt: skip

_SHORTEST_CUT: Final = 1024
_LONGEST_SECRET: Final = 16 * 1024


@dataclass
class Trace:
    project: str
    id: str
    run_id: str  # where a call goes while its agent is unknown
    deliver: bool = True
    parts: int = 0
    due_at: float | None = None  # when a waiting operation times out
    ops: dict[str, Operation] = field(default_factory=dict)

    @classmethod
    def load(cls, state: str) -> "Trace":
        stored = json.loads(state)
        ops = {each["id"]: Operation.load(each) for each in stored.pop("steps")}
        return cls(**stored, ops=ops)

    def add(self, ops: Iterable[Operation], now: float) -> None:
        self.parts += 1
        for op in ops:
            if op.id not in self.ops:  # a copy, as a commit that loses a race starts again
                self.ops[op.id] = replace(op, event=replace(op.event), received_at=now)

    def advance(self, now: float, masker: Masker) -> tuple[list[Wire], str]:
        """Return the events that are ready, oldest first, and the state to store."""
        events = self._emit(now, may_wait=True)
        self._forget([op for op in self.ops.values() if op.is_disposable], MAX_OPERATIONS)
        if (state := self._dump(masker)) is None:
            events += self._emit(now, may_wait=False)
        while state is None:
            self._forget(list(self.ops.values()), len(self.ops) // 2)
            state = self._dump(masker)
        return events, state

    def _emit(self, now: float, *, may_wait: bool) -> list[Wire]:
        assembler = Assembler(self.id, self.run_id, self.ops, now if may_wait else None)
        events = assembler.events(is_whole=self.parts == 1)
        self.run_id, self.due_at = assembler.run_id, min(assembler.deadlines, default=None)
        return [event.to_wire() | {"project": self.project, "time": at} for at, event in events]

    def _forget(self, candidates: list[Operation], keep: int) -> None:
        """Drop the oldest operations, and attach their children to their parents."""
        oldest = sorted(candidates, key=lambda op: (op.received_at, op.end))
        gone = {op.id: op for op in oldest[: max(0, len(self.ops) - keep)]}
        self.ops = {id: op for id, op in self.ops.items() if id not in gone}
        for op in self.ops.values():
            passed = []
            while above := gone.pop(op.parent, None):  # popped, as parents may form a loop
                op.parent = above.parent
                passed.append(above)
            for above in passed:
                above.parent, gone[above.id] = op.parent, above

    def _dump(self, masker: Masker) -> str | None:
        """Return the state as JSON, or None if it is over a limit."""
        if len(self.ops) > MAX_OPERATIONS:
            return None
        for op in self.ops.values():
            trim(op, _HELD_PAYLOAD_BYTES, masker)
        state = self._encoded(self.project)
        if masker.may_hold_secret(state):
            for op in self.ops.values():
                _mask(op, _OPERATION_TEXTS, masker)
                _mask(op.event, _EVENT_TEXTS, masker)
            state = self._encoded(masker.mask_text(self.project))
        return state if len(state) <= MAX_STATE_BYTES or not self.ops else None

    def _encoded(self, project: str) -> str:
        stored = vars(self) | {"project": project}
        del stored["ops"]
        stored["steps"] = [op.dump() for op in self.ops.values()]
        return json.dumps(stored, separators=(",", ":"))


def _mask(owner: Any, names: tuple[str, ...], masker: Masker) -> None:
    for name in names:
        if (value := getattr(owner, name)) and value is not ABSENT:
            setattr(owner, name, masker.mask(value)[0])


def trim(op: Operation, room: int, masker: Masker) -> None:
    """Cut each payload to `room` bytes, and mark the cut."""
    for owner, names in (
        (op.event, ("input", "output", "error", "extra")),
        (op, ("question", "answer")),
    ):
        for name in names:
            value = getattr(owner, name)
            if value and value is not ABSENT and _size(value) > room:
                setattr(owner, name, _trimmed(value, room, masker))


def _trimmed(value: Any, room: int, masker: Masker) -> Any:
    """Cut the longest texts first, so that a list of messages stays a list."""
    longest = room if _size(value, _SHORTEST_CUT) <= room else 0
    while (longest := longest // 2) >= _SHORTEST_CUT:
        if _size(value, longest) <= room:
            return _cut_texts(value, longest, masker)
    text = json.dumps(masker.mask(value)[0], ensure_ascii=False)
    return {"text": _cut_texts(text, room // 4, masker)}


def _size(value: Any, longest: int | None = None) -> int:
    if isinstance(value, str):
        text = value[:longest]
        return 4 + (len(text) if text.isascii() else len(text.encode(errors="replace")))
    if isinstance(value, dict):
        return sum(_size(key) + _size(item, longest) for key, item in value.items())
    return 2 + sum(_size(item, longest) for item in value) if isinstance(value, list) else 8


def _cut_texts(value: Any, longest: int, masker: Masker) -> Any:
    if isinstance(value, dict):
        return {key: _cut_texts(item, longest, masker) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut_texts(item, longest, masker) for item in value]
    if not isinstance(value, str) or len(value) <= longest:
        return value
    # Masked past the cut, or half a secret would be left unrecognised.
    masked = masker.mask_text(value[: longest + _LONGEST_SECRET])
    if len(value) > longest + _LONGEST_SECRET:
        masked = masked[:-_LONGEST_SECRET]
    return f"{masked[:longest]}… [trimmed from {len(value):,} characters]"
