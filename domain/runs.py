"""A run's outcome and totals, and how each event changes them."""

from dataclasses import dataclass, replace

from calldebug._event import ABSENT, RUN_TAGS, Event, Status
from domain.calls import Call, start_time
from domain.replies import BAD_REPLIES, EMPTY, bad_reply
from domain.text import storable
from domain.usage import Usage, read_usage

END_GRACE_SECONDS = 3  # events this close to a run's end are part of that ending
SILENT_SECONDS = 300
# Events with no run roll over to a new card after a pause, and daily.
_NO_RUN_IDLE_SECONDS = 3600
_NO_RUN_SECONDS = 24 * 3600
FAR_FUTURE_SECONDS = 15 * 3600  # more than any local time that was taken for UTC
_FAR_PAST_SECONDS = 8 * 24 * 3600  # more than an event waits in a spool


@dataclass
class Run:
    """One execution of an agent, with its outcome and totals.

    A project's events that name no run are grouped in a run with a negative number.
    Field order is column order.
    """

    number: int
    project: str
    run_id: str | None
    started: float  # `started`, `latest` and `ended` are on the agent's clock
    latest: float
    first_heard: float  # these two are on ours
    last_heard: float
    name: str = ""
    status: str = "running"  # an event's, or "lost" while its heartbeats are missing
    ended: float | None = None
    calls: int = 0
    failed: int = 0  # these two count calls
    running: int = 0
    tokens: float | None = None
    cost_usd: float | None = None
    last_event: int = 0
    last_failure: int | None = None
    over_cost: bool = False
    over_tokens: bool = False
    stall_alert_at: float = 0
    input_tokens: float | None = None  # with `output_tokens`, the parts of `tokens`
    output_tokens: float | None = None
    estimated_usd: float | None = None  # the part of `cost_usd` that comes from a price list
    cost_is_estimate: bool = False
    cost_is_partial: bool = False  # some tokens have no price, so the run cost more
    session_id: str | None = None
    user_id: str | None = None
    release: str | None = None
    bad_reply: str | None = None  # what is wrong with its latest reply, until it ends
    resume_key: str | None = None  # while it is paused
    stopped_by: str | None = None  # who asked it to stop, whether or not it did
    can_stop: bool = False  # its heartbeats allow that
    stopping_since: float | None = None  # until it ends, or the chat is told that it hasn't

    @property
    def title(self) -> str:
        return f"{self.name or 'Run'} #{self.number}" if self.number > 0 else self.project

    @property
    def continued_after_end(self) -> bool:
        """Whether it had events after its end, as background subagents and later turns do."""
        return self.ended is not None and self.latest > self.ended + END_GRACE_SECONDS

    @property
    def is_stoppable(self) -> bool:
        return bool(self.can_stop) and self.status == "running" and not self.stopped_by

    def is_live(self, now: float) -> bool:
        return self.status == "running" and now - self.last_heard < SILENT_SECONDS

    def agent_time(self, now: float) -> float:
        """Return the agent's clock, carried forward from its last event while it is live."""
        return self.latest + (now - self.last_heard if self.is_live(now) else 0)

    def seconds(self, now: float | None = None) -> float:
        """Return how long it took, or has taken by `now` or by its last event."""
        if self.ended is not None:
            return self.ended - self.started
        return (
            self.latest if now is None or self.number < 0 else self.agent_time(now)
        ) - self.started

    def has_rolled_over(self, now: float) -> bool:
        is_idle = not self.running and now - self.last_heard > _NO_RUN_IDLE_SECONDS
        return not self.run_id and (is_idle or now - self.first_heard > _NO_RUN_SECONDS)

    def with_valid_time(self, event: Event, now: float) -> Event:
        """Date the event at its arrival if its own time can't be right.

        A run that is old all through is an import, and keeps its times.
        """
        floor = min(self.started, now) - _FAR_PAST_SECONDS
        if not floor <= event.time <= now + FAR_FUTURE_SECONDS:
            event = replace(event, time=now)
        return event if start_time(event) >= floor else replace(event, duration_ms=None)

    def explained(self, event: Event) -> Event:
        """Add to a run's end what only the run knows: a bad last reply, or who stopped it."""
        if event.kind not in ("run", "digest"):
            return event
        answer = event.output.strip() if isinstance(event.output, str) else event.output
        has_answer = answer not in (ABSENT, None, "", [])
        if event.status == "ok" and self.bad_reply == EMPTY:
            # A model may have nothing to add after its calls, so this is no issue.
            return event if has_answer else replace(event, status="unknown", output="")
        # It is "unknown" when the reply was cut off inside a tool call, which then never ran.
        if event.status in ("ok", "unknown") and self.bad_reply and self.bad_reply != EMPTY:
            return replace(event, status="error", error=BAD_REPLIES[self.bad_reply])
        if event.status == "cancelled" and self.stopped_by and not has_answer:
            return replace(event, output=f"Stopped by {self.stopped_by}.")
        return event

    def resume(self) -> None:
        if self.status != "paused":  # or a loop that approves its own calls couldn't be stopped
            self.stopped_by = None
        self.status, self.ended, self.resume_key, self.can_stop = "running", None, None, False

    def add_event(self, event: Event, now: float, estimated_usd: float | None = None) -> None:
        is_of_run = event.kind in ("run", "digest")
        began_misdated = self.started < self.first_heard - _FAR_PAST_SECONDS
        is_timely = event.time > self.first_heard - FAR_FUTURE_SECONDS
        if began_misdated and is_timely and (self.ended is None or is_of_run):
            self.started = self.first_heard
        self.last_heard = now
        self.started = min(self.started, start_time(event))
        self.latest = max(self.latest, event.time)
        if event.usage:
            self.cost_is_partial |= event.usage.get("partial") is True
            self._add_usage(read_usage(event.usage), estimated_usd, is_of_run)
        if not self.run_id:
            return
        for tag in RUN_TAGS:
            if (value := getattr(event, tag)) and getattr(self, tag) is None:
                setattr(self, tag, storable(value))
        if not is_of_run:
            if event.kind == "model_call" and event.status != "running":
                self.bad_reply = bad_reply(event)
            if not self.name and not event.parent_id:
                self.name = storable(event.agent)
            return
        name = storable(event.name or event.agent)
        self.name = (name or self.name) if event.kind == "run" else (self.name or name)
        if event.status != "running":
            # When both a `run` event and a digest end it, the worse status wins.
            is_same_ending = self.ended is not None and event.time < self.ended + END_GRACE_SECONDS
            if not (is_same_ending and event.status == "ok") or self.status == "paused":
                self.status = event.status
            self.ended = max(event.time, self.ended or 0)
            self.bad_reply = self.stopping_since = None
            is_awaited = event.status == "paused" and event.resume_key
            self.resume_key = storable(event.resume_key) if is_awaited else None
        elif event.kind == "run":
            if self.ended is not None and event.time > self.ended:
                self.resume()  # under the same id
            if self.stopped_by and self.ended is None:
                self.stopping_since = now

    def bad_ending_by(self, digest: Call) -> Status | None:
        """Return how it ended, if badly and by the time of this digest, not in a later turn."""
        if self.status not in ("error", "cancelled") or self.ended is None:
            return None
        if self.ended > digest.started + (digest.duration_ms or 0) / 1000 + END_GRACE_SECONDS:
            return None
        return "error" if self.status == "error" else "cancelled"

    def _add_usage(self, usage: Usage, estimate: float | None, is_of_run: bool) -> None:
        if usage.tokens:
            if usage.unsplit_tokens:
                self.input_tokens = self.output_tokens = None
            elif self.tokens is None or self.input_tokens is not None:
                self.input_tokens = (self.input_tokens or 0) + usage.input_tokens
                self.output_tokens = (self.output_tokens or 0) + usage.output_tokens
            self.tokens = (self.tokens or 0) + usage.tokens
        if usage.cost_usd is not None:
            self.cost_usd = (self.cost_usd or 0) + usage.cost_usd
            if is_of_run and not usage.tokens:  # the bill for the tokens that came without one
                self.cost_usd = round(self.cost_usd - (self.estimated_usd or 0), 12)
                self.estimated_usd, self.cost_is_estimate, self.cost_is_partial = None, False, False
        elif estimate is not None:
            self.cost_usd = (self.cost_usd or 0) + estimate
            self.estimated_usd = (self.estimated_usd or 0) + estimate
            self.cost_is_estimate = True
        elif usage.tokens:
            self.cost_is_partial = True


def first_time(event: Event, now: float) -> float:
    """Return the start time of a run that opens with this event."""
    return event.time if event.time <= now + FAR_FUTURE_SECONDS else now


@dataclass
class Branch:
    """Totals of the calls directly under one parent, so that a card needn't count them."""

    run: int
    parent_id: str  # empty at the top of the run
    calls: int = 0
    failed: int = 0
    running: int = 0
    last_heard: float = 0
    repeat_hash: int = 0
    repeats: int = 0
    turn_ended: float = 0  # when its agent's model last answered


@dataclass(frozen=True)
class Overview:
    """What a card shows. Its size doesn't grow with the run."""

    run: Run
    agents: list[Call]
    has_more_agents: bool
    branches: list[Branch]
    open_calls: list[Call]
    last_failure: Call | None


@dataclass
class ToolCount:
    label: str
    kind: str
    calls: int = 0
    failed: int = 0
    running: int = 0


@dataclass
class RunSummary:
    """A run's part of a backlog."""

    run: Run
    tools: list[ToolCount]
    listed: list[Call]  # all of its calls if they are few, else its latest failures
