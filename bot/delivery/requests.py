"""Render what has been chosen into one request, with the bookkeeping that follows its success."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from bot.delivery.blocks import Blocks
from bot.delivery.keyboards import block_keyboard
from bot.delivery.planner import URGENT_RANKS, Step, Turn
from domain.runs import SILENT_SECONDS, Run
from formatters.telegram.alerts import notice_html
from formatters.telegram.fold import MOST_LINES, MOST_SECTIONS, fold_html
from handlers.views.buttons import Action, Folded, button, in_rows
from handlers.views.outgoing import Outgoing
from handlers.views.runs import calls_file, card_message, run_caption, text_file, trace_file
from store.chats import cards, notices, outbox
from store.chats.destinations import Destination
from store.chats.outbox import Pending
from store.read.reader import Reader
from store.rows import Address, Rank

_CARD_REFRESH_SECONDS = 30
_CAPTION_UNITS = 1024
_FILE_EVENTS = 3000
_FILE_BYTES = 4 * 1024 * 1024
_GATHER_SECONDS = 15

Settle = Callable[[Connection, int | None, float], None]
"""Called with the sent message's id and the time, in the transaction that follows a send."""


@dataclass(frozen=True)
class PlannedRequest:
    address: Address
    message: Outgoing | None  # None: there is only bookkeeping to do
    settle: Settle | None = None  # None for a reply, which is in no table
    is_routine: bool = True
    without_thread: bool = False
    numbers: Sequence[int] = ()  # of the calls that it shows whole
    folded: int = 0  # how many it only lists or counts
    last_event: int = 0
    turn: Turn | None = None
    card: cards.Card | None = None


class RequestBuilder:
    def __init__(self, blocks: Blocks, *, has_buttons: bool, debug: bool) -> None:
        self._blocks = blocks
        self._has_buttons = has_buttons
        self._debug = debug

    def of_step(
        self, connection: Connection, destination: Destination, step: Step
    ) -> PlannedRequest:
        if step.folds:
            return self._fold(connection, destination, step)
        address, reader = destination.address, Reader(connection, destination.scope)
        rows = [row for block in step.blocks for row in block]
        drawings = ((block, self._blocks.draw(reader, block)) for block in step.blocks)
        shown = [(block, drawn) for block, drawn in drawings if drawn]
        # A debugging file is a luxury, which a chat that is behind can't afford.
        wants_files = not self._has_buttons or (self._debug and not step.turn.was_overtaken)
        owed = [
            block[-1]
            for block, drawn in shown
            if (drawn.is_cut and (wants_files or block[0].kind == "digest"))
            or (block[0].kind == "digest" and self._needs_trace(destination, drawn.run))
        ]

        def settle(connection: Connection, _message_id: int | None, _now: float) -> None:
            removed = outbox.remove(connection, address, rows)
            outbox.owe_files(connection, address, [row for row in owed if row.event in removed])

        message = Outgoing(
            "\n\n".join(drawn.html for _, drawn in shown),
            block_keyboard(shown, has_buttons=self._has_buttons),
            rings=any(row.rank == Rank.URGENT for row in rows),
        )
        return PlannedRequest(
            address,
            message if shown else None,
            settle,
            is_routine=not step.is_urgent,
            numbers=list(dict.fromkeys(row.number for row in rows)),
            last_event=max(row.event for row in rows),
            turn=step.turn,
        )

    def of_files(
        self, connection: Connection, destination: Destination, owed: list[Pending]
    ) -> PlannedRequest:
        """The whole of what was sent cut: a digest alone, and calls together."""
        address, is_digest = destination.address, owed[0].kind == "digest"
        rows = owed[:1] if is_digest else [row for row in owed if row.kind != "digest"]
        numbers = sorted({row.number for row in rows})
        reader = Reader(connection, destination.scope)
        stored = reader.events_by_id([rows[0].event]).get(rows[0].event) if is_digest else None
        run = reader.find_run(rows[0].run) if is_digest else None
        caption = f"The whole of {listed(numbers)}"
        if run and self._needs_trace(destination, run):
            file, note = trace_file(reader, run)
            caption = run_caption(run, note)
        elif stored and isinstance(prose := stored.output, str) and not stored.error:
            file = text_file(f"digest-{numbers[0]}.md", prose)
        else:
            file = calls_file(reader, numbers)
        message = Outgoing(f"📎 {caption}", attachment=file)

        def settle(connection: Connection, _message_id: int | None, _now: float) -> None:
            outbox.remove(connection, address, rows)

        return PlannedRequest(address, message, settle, numbers=numbers)

    def of_card(
        self, connection: Connection, destination: Destination, card: cards.Card, now: float
    ) -> PlannedRequest:
        overview = Reader(connection, destination.scope).overview(card.run)
        if overview is None:
            return _unposted(card)
        run = overview.run
        if card.message_id is None and run.ended is not None and not run.went_on:
            return _unposted(card)
        # After a mute or an outage, cards of runs long silent would queue ahead of the live ones.
        if card.message_id is None and now - run.last_heard >= SILENT_SECONDS:
            return _unposted(card, is_counted=True)
        drawn = card_message(overview, now, is_muted=run.number in destination.muted_runs)
        buttons = drawn.buttons if self._has_buttons else []
        # Its clocks tick while it is live, and the last refresh says that it has gone silent.
        has_clocks = run.is_live(now) and (run.number > 0 or run.running > 0)

        def settle(connection: Connection, message_id: int | None, now: float) -> None:
            refresh_at = now + _CARD_REFRESH_SECONDS if has_clocks else None
            cards.mark_shown(connection, card, message_id or card.message_id, now, refresh_at)

        message = Outgoing(drawn.html, buttons, edits=card.message_id or None)
        return PlannedRequest(card.address, message, settle, card=card)

    def of_notice(self, notice: notices.Notice) -> PlannedRequest:
        message = Outgoing(notice_html(notice.kind, notice.amount, notice.address.thread))
        return PlannedRequest(
            notice.address, message, lambda connection, *_: notices.mark_told(connection, notice)
        )

    def _fold(self, connection: Connection, destination: Destination, step: Step) -> PlannedRequest:
        span = outbox.span(connection, destination.address, step.folds)
        file, buttons = None, []
        if self._has_buttons:
            has_routine = outbox.oldest(connection, span.address, {Rank.ROUTINE: 1})
            which = Folded.EVERYTHING if has_routine else Folded.FAILURES
            which = Folded.DIGESTS_AND_ALERTS if step.folds == URGENT_RANKS else which
            buttons.append(button("Open these", Action.FOLD, span.first, span.last, which, 0))
        else:
            span, numbers = outbox.file_sized(connection, span, _FILE_EVENTS, _FILE_BYTES)
            file = calls_file(Reader(connection, destination.scope), numbers) if numbers else None
        sections = outbox.summarise(connection, span, MOST_LINES, MOST_SECTIONS)
        if self._has_buttons and len(sections) == 1 and (run := sections[0].run).number > 0:
            if run.failed:
                buttons.append(button(f"Errors {run.failed}", Action.ERRORS, run.number, 0))
            buttons.append(button("Run", Action.CARD, run.number))
        html = fold_html(sections, _CAPTION_UNITS) if file else fold_html(sections)
        rings = step.is_urgent and bool(outbox.oldest(connection, span.address, {Rank.URGENT: 1}))
        return PlannedRequest(
            span.address,
            Outgoing(html, in_rows(buttons), file, rings) if sections else None,
            lambda connection, *_: outbox.remove_span(connection, span),
            is_routine=not step.is_urgent,
            folded=sum(tool.calls for section in sections for tool in section.tools),
            turn=step.turn,
        )

    def _needs_trace(self, destination: Destination, run: Run | None) -> bool:
        """With neither blocks nor buttons, a file is the only way to a run's calls."""
        return not self._has_buttons and destination.level == "runs" and bool(run and run.calls)


def _unposted(card: cards.Card, *, is_counted: bool = False) -> PlannedRequest:
    def settle(connection: Connection, _message_id: int | None, now: float) -> None:
        cards.discard(connection, card)
        if is_counted:
            notices.add(connection, card.address, "quiet_runs", 1, due_at=now + _GATHER_SECONDS)

    return PlannedRequest(card.address, None, settle)


def listed(numbers: Sequence[int]) -> str:
    return ", ".join(f"/{number}" for number in numbers)
