"""When a chat's slot opens: which of its topics goes, and with what kind of message."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection

from bot.delivery.blocks import Blocks
from bot.delivery.planner import ROUTINE_RANKS, URGENT_RANKS, WINDOW, Backlog, Turn, gives_way, plan
from bot.delivery.repairs import Guard
from bot.delivery.requests import PlannedRequest, RequestBuilder
from bot.delivery.requests_for_cards import CardRequests
from formatters.telegram.renderer import Renderer
from store.chats import cards, destinations, notices, outbox
from store.chats.destinations import Destination
from store.db.gate import Gate
from store.read.reader import Reader
from store.rows import Address, Rank

_FILES_TOGETHER = 10
_WINDOWS = dict.fromkeys((*URGENT_RANKS, *ROUTINE_RANKS), WINDOW + 1)

_Due = tuple[float, Callable[[], PlannedRequest | None]]


@dataclass(frozen=True)
class Room:
    """What the chat's budget allows now, beside an urgent message."""

    for_hurried: bool
    for_routine: bool


def read_backlog(connection: Connection, address: Address) -> Backlog:
    rows = outbox.oldest(connection, address, _WINDOWS)
    failed = [row for row in rows if row.rank == Rank.FAILED]
    return Backlog(
        urgent=[row for row in rows if row.rank in URGENT_RANKS],
        failed=failed,
        routine=[row for row in rows if row.rank == Rank.ROUTINE],
        failed_starts=outbox.starts_of(connection, address, failed),
    )


class Composer:
    def __init__(self, renderer: Renderer, large: Gate, *, has_buttons: bool, debug: bool) -> None:
        self._blocks = Blocks(renderer, large)
        self._builder = RequestBuilder(self._blocks, has_buttons=has_buttons, debug=debug)
        self._cards = CardRequests(self._blocks, has_buttons=has_buttons)

    def compose(
        self,
        connection: Connection,
        candidates: Sequence[tuple[Address, Turn]],
        room: Room,
        now: float,
    ) -> PlannedRequest | None:
        """The request of the first candidate that has one."""
        for address, turn in candidates:
            destination = destinations.find(connection, address)
            if destination and (request := self._next(connection, destination, turn, room, now)):
                return replace(request, without_thread=destination.topic_gone)
        return None

    def _next(
        self, connection: Connection, destination: Destination, turn: Turn, room: Room, now: float
    ) -> PlannedRequest | None:
        backlog = read_backlog(connection, destination.address)
        guard = Guard(connection, destination)

        def planned(may_be_routine: bool = True) -> PlannedRequest | None:
            size_of = partial(
                self._blocks.size,
                Reader(connection, destination.scope, connection.get_execution_options()["report"]),
            )
            step = plan(backlog, partial(guard.size, size_of), turn, may_be_routine=may_be_routine)
            make = partial(self._builder.of_step, connection, destination)
            return guard.step(make, step) if step else None

        if not backlog.urgent and not room.for_routine:
            return None
        due = self._other_work(connection, destination, now)
        if not backlog.urgent:
            # Whatever has waited longest goes first, so no kind of routine work starves another.
            if rows := [*backlog.failed[:1], *backlog.routine[:1]]:
                due.insert(0, (min(row.at for row in rows), planned))
            return _longest_waiting(due)
        if due and room.for_hurried and gives_way(backlog, turn):
            request = _longest_waiting(due)
            return request and replace(request, turn=replace(turn, passed_over=0))
        request = planned(room.for_hurried)
        if due and request and request.turn:
            return replace(request, turn=replace(request.turn, passed_over=turn.passed_over + 1))
        return request

    def _other_work(
        self, connection: Connection, destination: Destination, now: float
    ) -> list[_Due]:
        """Files, cards and notices that are due."""
        address, builder, due = destination.address, self._builder, list[_Due]()
        guard = Guard(connection, destination)
        if owed := outbox.oldest(connection, address, {Rank.FILE: _FILES_TOGETHER}):
            of_files = partial(builder.of_files, connection, destination)
            due.append((owed[0].at, partial(guard.files, of_files, owed)))
        card = cards.next_due(connection, address)
        if card and max(card.due_at, destination.muted_until) <= now:
            of_card = partial(self._cards.of, connection, destination, card, now)
            due.append((card.due_at, partial(guard.card, of_card, card)))
        notice = notices.next_due(connection, address)
        if notice and max(notice.due_at, destination.muted_until) <= now:
            due.append((0, partial(guard.notice, partial(builder.of_notice, notice), notice)))
        return due


def _longest_waiting(due: list[_Due]) -> PlannedRequest | None:
    return min(due, key=lambda work: work[0])[1]() if due else None
