"""What the store takes and gives. Field order is column order."""

import enum
import hashlib
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from calldebug._event import Event

Level = Literal["calls", "runs", "errors"]
Scope = frozenset[str] | None
"""The projects that a query may see; None is all of them."""

STRAGGLER_SECONDS = 3  # events this close to a run's end are part of that ending
_LONGEST_KEY = 200  # PostgreSQL refuses index entries of a few kilobytes
_UNSTORABLE = re.compile("[\x00-\x1f\ud800-\udfff]")


class Address(NamedTuple):
    chat: str  # an id, or `@channel` until Telegram has told us its id
    thread: int = 0


TERMINAL = Address("terminal")


class Rank(enum.IntEnum):
    """Why an outbox row is there. When a chat is behind, the lower goes first."""

    URGENT = 0  # digests, failed runs and alerts, which ring
    QUIET_DIGEST = 1  # the digest of a muted run
    FAILED = 2
    ROUTINE = 3
    FILE = 4  # the whole of a block that was sent cut


@dataclass(slots=True)
class Incoming:
    """A masked event on its way in."""

    event: Event
    body: str  # the event as JSON
    deliver: bool = True
    hint: str = ""  # its telling argument
    cause: str = ""  # why it failed, in a few words


@dataclass
class Call:
    """Anything with a number: a call, or a note, digest, alert or run's own event."""

    number: int
    run: int
    project: str
    kind: str  # an event kind, or "alert"
    status: str
    started: float
    call_id: str | None = None
    parent_id: str = ""
    label: str = ""
    agent: str = ""
    hint: str = ""
    cause: str = ""
    duration_ms: float | None = None
    start_event: int | None = None
    end_event: int | None = None
    input_hash: int | None = None
    watched_since: float | None = None  # for the stall alert, on our clock


@dataclass
class Run:
    """A run's totals. Events with no run share one per project, which has a negative number."""

    number: int
    project: str
    run_id: str | None
    started: float  # `started`, `latest` and `ended` are on the agent's clock
    latest: float
    first_heard: float  # these two are on ours
    last_heard: float
    name: str = ""
    status: str = "running"
    ended: float | None = None
    calls: int = 0
    failed: int = 0
    running: int = 0
    tokens: float | None = None
    cost_usd: float | None = None
    last_event: int = 0
    last_failure: int | None = None
    over_cost: bool = False
    over_tokens: bool = False
    stall_alert_at: float = 0

    @property
    def went_on(self) -> bool:
        """Whether it worked after its end, as background subagents and later turns do."""
        return self.ended is not None and self.latest > self.ended + STRAGGLER_SECONDS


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


def storable(text: str | None) -> str:
    """Short text that both databases take. Different texts stay different, so ids can use it."""
    if not text:
        return ""
    if len(text) <= _LONGEST_KEY and (text.isprintable() or not _UNSTORABLE.search(text)):
        return text
    digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]
    return f"{_UNSTORABLE.sub(' ', text[:160])}…{digest}"
