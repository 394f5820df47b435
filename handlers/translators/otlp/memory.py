"""What is remembered of a trace that is still arriving: masked, and of bounded size."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Final

from calldebug._event import ABSENT
from calldebug._masking.masker import Masker
from handlers.translators.otlp.steps import Step
from handlers.translators.otlp.telling import Telling, Wire
from handlers.translators.otlp.trimming import trim

MAX_STEPS: Final = 1000
MAX_STATE_BYTES: Final = 8 * 1024 * 1024
_HELD_PAYLOAD_BYTES: Final = 1024 * 1024
_STEP_TEXTS: Final = ("asks", "question", "answer", "pause")
_EVENT_TEXTS: Final = (
    "name", "agent", "server", "model", "call_id", "parent_id", "input", "output", "error", "extra",
)  # fmt: skip


@dataclass
class Trace:
    project: str
    id: str
    run_id: str  # where a call goes while its agent is unknown
    deliver: bool = True
    parts: int = 0
    due_at: float | None = None  # when it will have more to tell, though no span comes
    steps: dict[str, Step] = field(default_factory=dict)

    @classmethod
    def load(cls, state: str) -> "Trace":
        stored = json.loads(state)
        return cls(**stored | {"steps": {each["id"]: Step.load(each) for each in stored["steps"]}})

    def add(self, steps: Iterable[Step], now: float) -> None:
        self.parts += 1
        for step in steps:
            if step.id not in self.steps:  # a copy, as a commit that loses a race starts again
                self.steps[step.id] = replace(step, event=replace(step.event), heard=now)

    def advance(self, now: float, masker: Masker) -> tuple[list[Wire], str]:
        """The events that can be told by now, oldest first, and the state to keep."""
        events = self._tell(now, is_patient=True)
        self._forget([step for step in self.steps.values() if step.is_spent], MAX_STEPS)
        if (state := self._dump(masker)) is None:
            events += self._tell(now, is_patient=False)
        while state is None:
            self._forget(list(self.steps.values()), len(self.steps) // 2)
            state = self._dump(masker)
        return events, state

    def _tell(self, now: float, *, is_patient: bool) -> list[Wire]:
        telling = Telling(self.id, self.run_id, self.steps, now if is_patient else None)
        events = telling.events(is_whole=self.parts == 1)
        self.run_id, self.due_at = telling.run_id, min(telling.deadlines, default=None)
        return [event.to_wire() | {"project": self.project, "time": at} for at, event in events]

    def _forget(self, candidates: list[Step], keep: int) -> None:
        """The oldest go first, and their children are handed to their parents."""
        oldest = sorted(candidates, key=lambda step: (step.heard, step.end))
        gone = {step.id: step for step in oldest[: max(0, len(self.steps) - keep)]}
        self.steps = {id: step for id, step in self.steps.items() if id not in gone}
        for step in self.steps.values():
            passed = []
            while above := gone.pop(step.parent, None):  # popped, as parents may form a loop
                step.parent = above.parent
                passed.append(above)
            for above in passed:
                above.parent, gone[above.id] = step.parent, above

    def _dump(self, masker: Masker) -> str | None:
        """None if it is over a limit."""
        if len(self.steps) > MAX_STEPS:
            return None
        for step in self.steps.values():
            trim(step, _HELD_PAYLOAD_BYTES, masker)
        state = self._encoded(self.project)
        if masker.may_hold_secret(state):
            for step in self.steps.values():
                _mask(step, _STEP_TEXTS, masker)
                _mask(step.event, _EVENT_TEXTS, masker)
            state = self._encoded(masker.mask_text(self.project))
        return state if len(state) <= MAX_STATE_BYTES or not self.steps else None

    def _encoded(self, project: str) -> str:
        steps = [step.dump() for step in self.steps.values()]
        return json.dumps(vars(self) | {"project": project, "steps": steps}, separators=(",", ":"))


def _mask(owner: Any, names: tuple[str, ...], masker: Masker) -> None:
    for name in names:
        if (value := getattr(owner, name)) and value is not ABSENT:
            setattr(owner, name, masker.mask(value)[0])
