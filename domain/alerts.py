"""What the bot itself has to say about a run. Each is stored as an event, to outlive a restart."""

from dataclasses import asdict, dataclass
from typing import ClassVar

from calldebug._event import Event
from domain.calls import Call
from domain.runs import Run


@dataclass(frozen=True)
class Thresholds:
    """Zero turns an alert off."""

    stall_seconds: float = 600
    repeats: int = 10
    cost_usd: float = 0
    tokens: int = 0


@dataclass(frozen=True)
class Alert:
    """The name and the fields of each kind are stored, so they never change."""

    name: ClassVar[str]

    def to_event(self, run: Run, now: float) -> Event:
        return Event(
            "attention",
            time=now,
            project=run.project,
            run_id=run.run_id,
            name=self.name,
            input=asdict(self),
        )


@dataclass(frozen=True)
class CallAlert(Alert):
    call: int
    tool: str
    argument: str


@dataclass(frozen=True)
class Stall(CallAlert):
    name = "stall"
    seconds: int
    others: int


@dataclass(frozen=True)
class Repeat(CallAlert):
    name = "repeat"
    times: int


@dataclass(frozen=True)
class OverCost(Alert):
    name = "cost"
    spent: float
    budget: float


@dataclass(frozen=True)
class OverTokens(Alert):
    name = "tokens"
    spent: float
    budget: float


_KINDS = {kind.name: kind for kind in (Stall, Repeat, OverCost, OverTokens)}


def read_alert(event: Event) -> Alert:
    return _KINDS[event.name or ""](**event.input)


def raised_by(run: Run, call: Call | None, repeats: int, limits: Thresholds) -> list[Alert]:
    """The alerts that the event just counted sets off. Marks the run, so each comes once."""
    raised: list[Alert] = []
    if not run.run_id:
        return raised
    if call is not None and repeats == limits.repeats > 0:
        raised.append(Repeat(call.number, call.label, call.hint, repeats))
    if 0 < limits.cost_usd < (cost := run.cost_usd or 0) and not run.over_cost:
        run.over_cost = True
        raised.append(OverCost(cost, limits.cost_usd))
    if 0 < limits.tokens < (tokens := run.tokens or 0) and not run.over_tokens:
        run.over_tokens = True
        raised.append(OverTokens(tokens, limits.tokens))
    return raised
