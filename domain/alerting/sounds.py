"""Decide which notifications make a sound, and when a run name is too busy for one."""

import enum
import json
from dataclasses import dataclass, field
from typing import Self

from domain.runs import Run

_GOOD_A_MINUTE = 3
_NEWS_AN_HOUR = 30
_NEWS_AN_HOUR_OF_A_NAME = 10  # so that one agent's flood leaves the others their sounds
_BACKLOG_GAP_SECONDS = 300
_BUSY_RUNS = 10
_BUSY_SECONDS = 600
_HOUR, _DAY = 3600, 86400


class Tone(enum.StrEnum):
    """The kind of a notification. Only the first three may make a sound. Values are stored."""

    NEWS = "news"
    ATTENTION = "call"  # an agent waits for a person
    GOOD = "good"
    FOLLOW_UP = "afterword"  # more on what has rung already
    REPEAT = "repeat"
    BUSY = "busy"
    IGNORED = "ignored"


@dataclass
class Sounds:
    """The recent sounds of one destination, and counts of what was sent silently."""

    good: list[float] = field(default_factory=list)
    news: list[tuple[float, str]] = field(default_factory=list)
    late_at: float = 0
    quiet: dict[str, int] = field(default_factory=dict)  # by tone, or "late"
    quiet_since: float = 0

    @classmethod
    def read(cls, stored: str | None) -> Self:
        return cls(**json.loads(stored or "{}"))

    def to_text(self) -> str:
        return json.dumps(vars(self))

    def ring(self, tone: Tone, name: str, now: float, *, is_late: bool) -> bool:
        """Return whether this notification makes a sound, and count it either way."""
        if tone not in (Tone.NEWS, Tone.ATTENTION, Tone.GOOD):
            return self._keep_quiet(tone, now)
        if is_late:
            before, self.late_at = self.late_at, now
            if abs(now - before) < _BACKLOG_GAP_SECONDS:
                return self._keep_quiet("late", now)
        if tone is Tone.GOOD:
            self.good = [at for at in self.good if abs(now - at) < 60]
            if len(self.good) >= _GOOD_A_MINUTE:
                return self._keep_quiet(tone, now)
            self.good.append(now)
        elif tone is Tone.NEWS:
            self.news = [(at, whose) for at, whose in self.news if abs(now - at) < _HOUR]
            own = sum(whose == name for _, whose in self.news)
            if len(self.news) >= _NEWS_AN_HOUR or own >= _NEWS_AN_HOUR_OF_A_NAME:
                return self._keep_quiet(tone, now)
            self.news.append((now, name))
        return True

    def _keep_quiet(self, why: str, now: float) -> bool:
        if now - self.quiet_since > _DAY:
            self.quiet, self.quiet_since = {}, now
        self.quiet[why] = self.quiet.get(why, 0) + 1
        return False


@dataclass
class Workload:
    """The finished runs of one name, which its rolling card sums up.

    Field order is column order.
    """

    id: int
    project: str
    name: str
    since: float = 0
    last: float = 0
    runs: int = 0
    failed: int = 0
    last_run: int = 0
    last_failure: int | None = None
    recent: list[tuple[int, float, bool]] = field(default_factory=list)  # run, end, has failed

    def is_busy(self, now: float) -> bool:
        return len(self.recent) == _BUSY_RUNS and now - self.recent[0][1] <= _BUSY_SECONDS

    def add_run(self, run: Run, number: int, at: float, *, has_failed: bool) -> bool:
        """Count a run's end. Return whether the totals restarted: after an idle hour, or daily."""
        is_restart = at - self.last > _HOUR or at - self.since > _DAY
        if is_restart:
            self.since, self.runs, self.failed, self.last_failure = at, 0, 0, None
        # A run may end twice, or once for each turn of a conversation.
        own = run.number if run.run_id else number
        before = next((one for one in self.recent if one[0] == own), None)
        if before:
            self.recent.remove(before)
        had_failed = before is not None and before[2]
        if is_restart or not before:
            self.runs += 1
        if has_failed and (is_restart or not had_failed):
            self.failed += 1
        self.recent.append((own, at, has_failed or had_failed))
        self.recent = sorted(self.recent, key=lambda one: one[1])[-_BUSY_RUNS:]
        self.since, self.last, self.last_run = min(self.since, at), max(self.last, at), own
        if has_failed:
            self.last_failure = number
        return is_restart
