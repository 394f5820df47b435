"""What ran and what failed in a period, beside the period before it."""

from dataclasses import dataclass
from typing import NamedTuple

from domain.alerting.issues import Issue

DEFAULT_PERIOD = "7d"


class RunTotals(NamedTuple):
    runs: int = 0
    failed: int = 0
    mean_seconds: float | None = None  # of the runs that have ended
    cost_usd: float | None = None
    cost_is_estimate: bool = False
    cost_is_partial: bool = False


class SummaryRow(NamedTuple):
    project: str
    name: str
    now: RunTotals
    before: RunTotals


@dataclass(frozen=True)
class Summary:
    seconds: float
    total: SummaryRow
    names: list[SummaryRow]  # those that failed most first, then those that ran most
    new_issues: list[tuple[Issue, int]]  # each with its runs in the period, the most first
    old_issues: list[tuple[Issue, int]]
    expired_until: float | None  # set if retention has deleted events of either period
