"""Choose a destination's next message from what is pending. Pure, and blind past a window."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from formatters.html import MAX_ENTITIES, Size
from store.chats.outbox import Pending
from store.rows import Rank

IN_ORDER_MESSAGES = 3
# More rows than three messages can hold: a call takes two of a message's hundred entities.
WINDOW = 2 * IN_ORDER_MESSAGES * MAX_ENTITIES // 2
_URGENT_IN_A_ROW = 3
_SILENT_AHEAD, _RINGING_AHEAD = 1, 6
_BETWEEN_BLOCKS = Size(units=2, bytes=2)

Block = tuple[Pending, ...]
"""One event, or a call's start and end."""
SizeOf = Callable[[Block], Size | None]
"""The size of a block as rendered; None for a start and end that don't fit one message."""

URGENT_RANKS = (Rank.URGENT, Rank.QUIET_DIGEST)
ROUTINE_RANKS = (Rank.FAILED, Rank.ROUTINE)


@dataclass(frozen=True)
class Backlog:
    """The oldest rows of each kind, at most one more than WINDOW of each."""

    urgent: Sequence[Pending] = ()
    failed: Sequence[Pending] = ()
    routine: Sequence[Pending] = ()
    failed_starts: Sequence[Pending] = ()  # the routine rows that start the failed calls


@dataclass(frozen=True)
class Turn:
    """What the last messages mean for the next. Losing it in a restart costs nothing."""

    urgent_in_a_row: int = 0
    was_overtaken: bool = False
    showed_failures: bool = False
    passed_over: int = 0  # messages that went ahead of a card, a file or a notice that was due
    alone_until: int = 0  # events up to this id go one to a message, to find one that is refused


@dataclass(frozen=True)
class Step:
    """Whole blocks or, if there are none, a fold of every row of these ranks."""

    turn: Turn
    blocks: Sequence[Block] = ()
    folds: tuple[Rank, ...] = ()

    @property
    def is_urgent(self) -> bool:
        ranks = self.folds or [row.rank for block in self.blocks for row in block]
        return ranks[0] in URGENT_RANKS


def plan(backlog: Backlog, size_of: SizeOf, turn: Turn, *, may_be_routine: bool) -> Step | None:
    """`may_be_routine` is false while the chat's budget has room only for what is urgent."""
    rest = [*backlog.failed, *backlog.routine]
    if not backlog.urgent and not (rest and may_be_routine):
        return None
    # A sound must not wait for a string of silent digests.
    is_mixed = len({row.rank for row in backlog.urgent}) > 1
    if (may_be_routine or not rest) and not is_mixed:
        # What a digest has overtaken follows as one summary, and doesn't trickle in after it.
        limit = 1 if turn.was_overtaken and not backlog.urgent else IN_ORDER_MESSAGES
        if blocks := _first_of([*backlog.urgent, *rest], size_of, turn, limit):
            return Step(Turn(alone_until=turn.alone_until), blocks)

    is_starving = bool(rest) and may_be_routine and turn.urgent_in_a_row >= _URGENT_IN_A_ROW
    if backlog.urgent and not is_starving:
        after = replace(turn, urgent_in_a_row=turn.urgent_in_a_row + 1, was_overtaken=bool(rest))
        # What needs a person goes first, as a lock screen shows only the start of a message.
        urgent = partial(_first_of, backlog.urgent, size_of, turn, order=_bad_news_first)
        blocks = urgent() or urgent(share_urgent=True)
        return Step(after, blocks) if blocks else Step(after, folds=URGENT_RANKS)

    # Failures get one message of whole blocks for each fold, so that neither starves the other.
    if backlog.failed and not turn.showed_failures:
        # The latest failure is the likeliest to be why a run failed; the fold lists the others.
        rows = [*backlog.failed, *backlog.failed_starts]
        if blocks := _first_of(rows, size_of, turn, order=_latest_failure_first):
            blocks.sort(key=lambda block: block[0].event)
            after = replace(turn, urgent_in_a_row=0, was_overtaken=True, showed_failures=True)
            return Step(after, blocks)
    return Step(Turn(), folds=ROUTINE_RANKS)


def gives_way(backlog: Backlog, turn: Turn) -> bool:
    """Whether what is urgent lets a card, a file or a notice go first, lest it starve them."""
    rings = any(row.rank == Rank.URGENT for row in backlog.urgent)
    return turn.passed_over >= (_RINGING_AHEAD if rings else _SILENT_AHEAD)


def blocks_of(rows: Iterable[Pending], size_of: SizeOf) -> Iterator[tuple[Block, Size]]:
    """The rows in order, each end with its start where the two fit one message."""
    ordered = sorted(rows, key=lambda row: row.event)
    places: dict[int, list[int]] = {}
    for place, row in enumerate(ordered):
        places.setdefault(row.number, []).append(place)
    joined: set[int] = set()
    for place, row in enumerate(ordered):
        if place in joined:
            continue
        first, *others = places[row.number]
        if place == first and others and _may_join(row, ordered[others[0]], others[0] - place):
            end = ordered[others[0]]
            pair = (row, end) if row.is_start else (end, row)
            if size := size_of(pair):
                joined.add(others[0])
                yield pair, size
                continue
        yield (row,), size_of((row,)) or Size()


def _bad_news_first(block: Block) -> tuple[Rank, bool]:
    return block[0].rank, block[0].kind == "digest" and not block[0].has_failed


def _latest_failure_first(block: Block) -> tuple[bool, int]:
    return block[-1].rank != Rank.FAILED, -block[-1].event


def _may_join(one: Pending, other: Pending, distance: int) -> bool:
    if one.is_start == other.is_start or min(one.rank, other.rank) in URGENT_RANKS:
        return False
    # An agent's answer shown before the calls that it made would tell the story backwards.
    return distance == 1 or one.kind not in ("agent_call", "run")


def _first_of(
    rows: Sequence[Pending],
    size_of: SizeOf,
    turn: Turn,
    limit: int = IN_ORDER_MESSAGES,
    *,
    share_urgent: bool = False,
    order: Callable[[Block], Any] | None = None,
) -> list[Block]:
    """The first message's blocks, if all the rows fit `limit` messages."""
    if len(rows) > WINDOW:
        return []
    blocks = blocks_of(rows, size_of)
    if order is not None:
        blocks = iter(sorted(blocks, key=lambda sized: order(sized[0])))
    messages = list(islice(_packed(blocks, share_urgent), limit + 1))
    if not 0 < len(messages) <= limit:
        return []
    first = messages[0]
    return first[:1] if first[0][0].event <= turn.alone_until else first


def _packed(blocks: Iterable[tuple[Block, Size]], share_urgent: bool) -> Iterator[list[Block]]:
    message: list[Block] = []
    total, is_closed = Size(), False
    for block, size in blocks:
        # An urgent block opens its own message, since a lock screen shows only the first lines.
        is_alone = block[0].rank in URGENT_RANKS and not share_urgent
        total += _BETWEEN_BLOCKS + size
        if message and (is_alone or is_closed or not total.fits()):
            yield message
            message, total = [], size
        message.append(block)
        is_closed = is_alone
    if message:
        yield message
