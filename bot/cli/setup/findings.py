"""The result of one of `doctor`'s checks, and what its checks need from the database."""

from dataclasses import dataclass, field

from store.db.state import LoggedError
from store.rows import Address


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    hint: str = ""  # a failure has one
    is_warning: bool = False  # it has a hint, but events still arrive


@dataclass
class StoreFacts:
    last_event_at: float | None = None
    moved: dict[str, str] = field(default_factory=dict)  # today's id of each configured chat
    subscribed: list[Address] = field(default_factory=list)
    troubles: list[LoggedError] = field(default_factory=list)
    wrong_tokens: tuple[int, float] | None = None  # how many, and when the last came
    has_owner: bool = False
    has_leader: bool = False  # a replica holds the lease
    conflict: str | None = None
