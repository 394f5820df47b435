"""The alerts that the bot raises about a run. Each is stored as an event, to outlive a restart."""

from array import array
from collections.abc import Callable
from dataclasses import asdict, dataclass
from statistics import median
from typing import ClassVar, Literal

from calldebug._event import Event
from domain.calls import Call
from domain.runs import Run

Reason = Literal["circle", "issue", "failures"]

WINDOW = 30
_SAME_RESULTS = 4
_SAME_ISSUE = 5
_FAILURES_IN_A_ROW = 5
_LEAST_COST_USD = 1
_TIMES_USUAL_COST = 5
_FEWEST_GOOD_RUNS = 5
_COST_USD_OF_A_NEW_NAME = 10


@dataclass(frozen=True)
class Thresholds:
    """The limits at which alerts are raised. Zero turns one off."""

    stall_seconds: float = 600
    repeats: int = 10
    cost_usd: float | None = None  # None to compare a run with the good ones of its name
    tokens: int = 0
    progress: bool = True


@dataclass(frozen=True)
class Alert:
    """The base of all alerts. Each kind's name and fields are stored, so they never change."""

    name: ClassVar[str]

    @property
    def subject(self) -> str:
        """The text by which alerts of different runs are grouped into one issue."""
        return self.name

    def is_news(self, run: Run) -> bool:
        return True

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

    @property
    def subject(self) -> str:
        return f"{self.name} {self.tool}"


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
class NoProgress(CallAlert):
    name = "progress"
    reason: Reason
    times: int

    def is_news(self, run: Run) -> bool:
        """Don't ring for a run that has already ended, since its digest rings."""
        return run.ended is None or run.continued_after_end


@dataclass(frozen=True)
class LostContact(Alert):
    name = "lost contact"
    seconds: int


@dataclass(frozen=True)
class ContactRegained(Alert):
    name = "contact is back"

    def is_news(self, run: Run) -> bool:
        return False


@dataclass(frozen=True)
class NotStopped(Alert):
    name = "not stopped"
    seconds: int


@dataclass(frozen=True)
class OverCost(Alert):
    name = "cost"
    spent: float
    budget: float
    is_estimate: bool = False
    usual: float | None = None  # the cost that the budget comes from


@dataclass(frozen=True)
class OverTokens(Alert):
    name = "tokens"
    spent: float
    budget: float


_KINDS = {
    kind.name: kind
    for kind in (
        Stall, Repeat, NoProgress, LostContact, ContactRegained, NotStopped, OverCost, OverTokens,
    )
}  # fmt: skip


def read_alert(event: Event) -> Alert:
    return _KINDS[event.name or ""](**event.input)


def raised_by(
    run: Run, call: Call, repeats: int, limits: Thresholds, good_costs: Callable[[Run], list[float]]
) -> list[Alert]:
    """Return the alerts that the latest event triggers, and mark the run so each comes once."""
    raised: list[Alert] = []
    if not run.run_id:
        return raised
    if repeats == limits.repeats > 0:
        raised.append(Repeat(call.number, call.label, call.hint, repeats))
    if (cost := run.cost_usd or 0) and not run.over_cost:
        budget, usual = limits.cost_usd, None
        if budget is None and cost > _LEAST_COST_USD:
            costs = good_costs(run)
            usual = median(costs) if len(costs) >= _FEWEST_GOOD_RUNS else None
            budget = _COST_USD_OF_A_NEW_NAME if usual is None else usual * _TIMES_USUAL_COST
            budget = max(budget, _LEAST_COST_USD)
        if budget and cost > budget:
            run.over_cost = True
            raised.append(OverCost(cost, budget, bool(run.cost_is_estimate), usual))
    if 0 < limits.tokens < (tokens := run.tokens or 0) and not run.over_tokens:
        run.over_tokens = True
        raised.append(OverTokens(tokens, limits.tokens))
    return raised


class LoopDetector:
    """Detects a run that repeats itself. It keeps each recent call's result hash and issue.

    A miss is better than a false alarm.
    """

    def __init__(self, stored: bytes | None = b"") -> None:
        self.has_alerted = stored is None
        numbers = array("q", stored or b"").tolist()
        half = len(numbers) // 2
        self._results, self._issues = numbers[:half], numbers[half:]

    def to_bytes(self) -> bytes | None:
        return None if self.has_alerted else array("q", self._results + self._issues).tobytes()

    def add_call(self, result: int, issue: int) -> tuple[Reason, int] | None:
        """Add a finished call. Return the reason and the count, the first time there is one.

        `result` is zero for a call that repeats the one before: polling has its own alert.
        """
        if self.has_alerted:
            return None
        results, issues = self._results, self._issues
        results.append(result)
        issues.append(issue)
        if len(results) > WINDOW:
            del results[0], issues[0]
        found: tuple[Reason, int]
        if issue and issues.count(issue) >= _SAME_ISSUE:
            found = "issue", _SAME_ISSUE
        elif issue and len(issues) >= _FAILURES_IN_A_ROW and all(issues[-_FAILURES_IN_A_ROW:]):
            found = "failures", _FAILURES_IN_A_ROW
        elif result and results.count(result) >= _SAME_RESULTS:
            found = "circle", _SAME_RESULTS
        else:
            return None
        self.has_alerted = True
        return found
