"""Choose a destination's next message. Every function here is pure."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from formatters.html import MAX_BYTES, MAX_ENTITIES, MAX_UNITS, Size
from store.chats.cards import Card
from store.chats.notices import Notice
from store.chats.outbox import Pending
from store.rows import Rank

IN_ORDER_MESSAGES = 3
# More rows than three messages can hold: a call takes two of a message's hundred entities.
WINDOW = 2 * IN_ORDER_MESSAGES * MAX_ENTITIES // 2
URGENT_RANKS = (Rank.URGENT, Rank.QUIET_DIGEST)
ROUTINE_RANKS = (Rank.FAILED, Rank.ROUTINE)
_URGENT_IN_A_ROW = 3
_SILENT_AHEAD, _RINGING_AHEAD = 1, 6
_BETWEEN_BLOCKS = Size(units=2, bytes=2)

Block = tuple[Pending, ...]
"""One event, or a call's start and end."""
SizedBlocks = Sequence[tuple[Block, Size]]


@dataclass(frozen=True)
class Backlog:
    """What is due for one destination. Each list has its oldest rows, up to `WINDOW + 1`."""

    urgent: Sequence[Pending] = ()
    failed: Sequence[Pending] = ()
    routine: Sequence[Pending] = ()
    failed_starts: Sequence[Pending] = ()  # the routine rows that start the failed calls
    files: Sequence[Pending] = ()
    card: Card | None = None
    notice: Notice | None = None

    @property
    def non_urgent(self) -> list[Pending]:
        return [*self.failed, *self.routine]


@dataclass(frozen=True)
class Allowance:
    """What the chat's rate limit allows now, besides an urgent message."""

    routine_before_urgent: bool = True  # a routine message that must go before an urgent one
    routine: bool = True


@dataclass(frozen=True)
class PlannerState:
    """What the planner remembers of the last messages. It is safe to lose in a restart."""

    urgent_in_a_row: int = 0
    was_overtaken: bool = False  # an urgent message went ahead of older rows
    showed_failures: bool = False
    passed_over: int = 0  # messages that went ahead of a card, a file or a notice that was due
    alone_until: int = 0  # events up to this id go one to a message, to find one that is refused


@dataclass(frozen=True)
class MessagePlan:
    """The state to keep once the message is sent, and exactly one kind of content."""

    state: PlannerState
    blocks: Sequence[Block] = ()
    folds: tuple[Rank, ...] = ()  # one summary of every row of these ranks
    files: Sequence[Pending] = ()
    card: Card | None = None
    notice: Notice | None = None

    @property
    def is_urgent(self) -> bool:
        ranks = self.folds or [block[0].rank for block in self.blocks]
        return bool(ranks) and ranks[0] in URGENT_RANKS


def rows_to_render(
    backlog: Backlog, state: PlannerState, allowance: Allowance
) -> list[Sequence[Pending]]:
    """Return the three choices that `plan` needs sizes for: all rows, urgent rows and failures.

    A choice that is ruled out already is empty.
    """
    if not _rows_go_next(backlog, state, allowance):
        return [(), (), ()]
    everything = [*backlog.urgent, *backlog.non_urgent]
    # A message that rings must not wait for a string of silent digests.
    is_mixed = len({row.rank for row in backlog.urgent}) > 1
    if is_mixed or (backlog.urgent and backlog.non_urgent and not allowance.routine_before_urgent):
        everything = []
    choices: list[Sequence[Pending]]
    if _urgent_goes_first(backlog, state, allowance):
        choices = [everything, backlog.urgent, ()]
    elif state.showed_failures:  # failures and folds alternate, so that neither starves the other
        choices = [everything, (), ()]
    else:
        choices = [everything, (), [*backlog.failed, *backlog.failed_starts]]
    return [rows if len(rows) <= WINDOW else () for rows in choices]


def plan(
    backlog: Backlog, choices: Sequence[SizedBlocks], state: PlannerState, allowance: Allowance
) -> MessagePlan | None:
    """Choose the next message.

    `choices` has the rendered blocks for each list of rows that `rows_to_render` returned. A choice
    that didn't fit one message is empty.
    """
    other = _oldest_other_work(backlog, state)
    if _rows_go_next(backlog, state, allowance):
        chosen = _plan_rows(backlog, choices, state, allowance)
        if other and backlog.urgent:
            return replace(chosen, state=replace(chosen.state, passed_over=state.passed_over + 1))
        return chosen
    if other and backlog.urgent:
        return replace(other[1], state=replace(state, passed_over=0))
    return other[1] if other and allowance.routine else None


def group_rows(rows: Iterable[Pending]) -> list[Block]:
    """Sort the rows, and pair each call's start with its end."""
    ordered = sorted(rows, key=lambda row: row.event)
    indexes: dict[int, list[int]] = {}
    for index, row in enumerate(ordered):
        indexes.setdefault(row.number, []).append(index)
    blocks: dict[int, Block] = {index: (row,) for index, row in enumerate(ordered)}
    for first, *others in indexes.values():
        if others and _may_pair(ordered[first], ordered[others[0]], others[0] - first):
            one, (other,) = ordered[first], blocks.pop(others[0])
            blocks[first] = (one, other) if one.is_start else (other, one)
    return list(blocks.values())


def is_too_large(total: Size) -> bool:
    """Whether blocks of this total size need more messages than the planner sends in order."""
    share = max(total.units / MAX_UNITS, total.entities / MAX_ENTITIES, total.bytes / MAX_BYTES)
    return share > IN_ORDER_MESSAGES


def _rows_go_next(backlog: Backlog, state: PlannerState, allowance: Allowance) -> bool:
    """Whether the next message shows events, and not a file, a card or a notice."""
    other = _oldest_other_work(backlog, state)
    if backlog.urgent:
        # Urgent messages let other work through now and then, or they would starve it.
        rings = any(row.rank == Rank.URGENT for row in backlog.urgent)
        has_waited = state.passed_over >= (_RINGING_AHEAD if rings else _SILENT_AHEAD)
        return not (other and has_waited and allowance.routine_before_urgent)
    oldest = [row.at for row in (*backlog.failed[:1], *backlog.routine[:1])]
    return allowance.routine and bool(oldest) and (other is None or min(oldest) <= other[0])


def _oldest_other_work(backlog: Backlog, state: PlannerState) -> tuple[float, MessagePlan] | None:
    """Return the file, card or notice that has waited longest, and since when."""
    due: list[tuple[float, MessagePlan]] = []
    if backlog.files:
        due.append((backlog.files[0].at, MessagePlan(state, files=backlog.files)))
    if backlog.card:
        due.append((backlog.card.due_at, MessagePlan(state, card=backlog.card)))
    if backlog.notice:
        due.append((0, MessagePlan(state, notice=backlog.notice)))
    return min(due, key=lambda work: work[0], default=None)


def _urgent_goes_first(backlog: Backlog, state: PlannerState, allowance: Allowance) -> bool:
    others_starve = backlog.non_urgent and state.urgent_in_a_row >= _URGENT_IN_A_ROW
    return bool(backlog.urgent) and not (others_starve and allowance.routine_before_urgent)


def _plan_rows(
    backlog: Backlog, choices: Sequence[SizedBlocks], state: PlannerState, allowance: Allowance
) -> MessagePlan:
    everything, urgent, failed = choices
    # What a digest has overtaken follows as one summary, and doesn't trickle in after it.
    limit = 1 if state.was_overtaken and not backlog.urgent else IN_ORDER_MESSAGES
    if blocks := _first_message(everything, state, limit):
        return MessagePlan(PlannerState(alone_until=state.alone_until), blocks)

    if _urgent_goes_first(backlog, state, allowance):
        overtakes = bool(backlog.non_urgent)
        after = replace(state, urgent_in_a_row=state.urgent_in_a_row + 1, was_overtaken=overtakes)
        # Bad news goes first, as a lock screen shows only the start of a message.
        urgent = _sorted(urgent, _bad_news_first)
        blocks = _first_message(urgent, state) or _first_message(urgent, state, share_urgent=True)
        return MessagePlan(after, blocks) if blocks else MessagePlan(after, folds=URGENT_RANKS)

    # The latest failure is the likeliest to be why a run failed; the fold lists the others.
    if blocks := _first_message(_sorted(failed, _latest_failure_first), state):
        after = replace(state, urgent_in_a_row=0, was_overtaken=True, showed_failures=True)
        return MessagePlan(after, sorted(blocks, key=lambda block: block[0].event))
    return MessagePlan(PlannerState(), folds=ROUTINE_RANKS)


def _sorted(blocks: SizedBlocks, key: Callable[[Block], Any]) -> SizedBlocks:
    return sorted(blocks, key=lambda sized: key(sized[0]))


def _bad_news_first(block: Block) -> tuple[Rank, bool]:
    return block[0].rank, block[0].kind == "digest" and not block[0].has_failed


def _latest_failure_first(block: Block) -> tuple[bool, int]:
    return block[-1].rank != Rank.FAILED, -block[-1].event


def _may_pair(one: Pending, other: Pending, distance: int) -> bool:
    if one.is_start == other.is_start or min(one.rank, other.rank) in URGENT_RANKS:
        return False
    # An agent's answer must not be shown before the calls that it made.
    return distance == 1 or one.kind not in ("agent_call", "run")


def _first_message(
    blocks: SizedBlocks,
    state: PlannerState,
    limit: int = IN_ORDER_MESSAGES,
    *,
    share_urgent: bool = False,
) -> list[Block]:
    """Return the first message's blocks, or none unless all fit in `limit` messages."""
    messages = list(_pack(blocks, share_urgent))
    if not 0 < len(messages) <= limit:
        return []
    first = messages[0]
    return first[:1] if first[0][0].event <= state.alone_until else first


def _pack(blocks: SizedBlocks, share_urgent: bool) -> Iterator[list[Block]]:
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
