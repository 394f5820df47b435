"""Types that the store and its callers share: addresses, levels, scopes and ranks."""

import enum
from typing import Literal, NamedTuple

Level = Literal["calls", "runs", "errors"]
Scope = frozenset[str] | None
"""The projects that a query may see; None is all of them."""


class Address(NamedTuple):
    chat: str  # an id, or `@channel` until Telegram has told us its id
    thread: int = 0


TERMINAL = Address("terminal")


class Rank(enum.IntEnum):
    """An outbox row's priority. When a chat is behind, the lower goes first."""

    URGENT = 0  # the digests, failed runs and alerts that ring
    QUIET_DIGEST = 1  # those that don't
    FAILED = 2
    ROUTINE = 3
    FILE = 4  # the whole of a block that was sent cut
