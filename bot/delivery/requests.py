"""Render what has been chosen into one request, with the bookkeeping that follows its success."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from bot.delivery.blocks import Blocks
from bot.delivery.keyboards import block_keyboard
from bot.delivery.planner import URGENT_RANKS, Step, Turn
from domain.runs import Run
from formatters.telegram.alerts import notice_html
from formatters.telegram.fold import MOST_LINES, MOST_SECTIONS, fold_html
from handlers.views.messages import Action, Folded, Outgoing, button, in_rows
from handlers.views.runs import calls_file, run_caption, text_file, trace_file
from store.chats import cards, notices, outbox
from store.chats.destinations import Destination
from store.chats.outbox import Pending
from store.read.reader import Reader
from store.rows import Address, Rank

_CAPTION_UNITS = 1024
_FILE_EVENTS = 3000
_FILE_BYTES = 4 * 1024 * 1024
_LONG_RUN_MESSAGES = 30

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
        self._last_file: tuple[object, Outgoing] | None = None  # most chats are owed the same

    def of_step(
        self, connection: Connection, destination: Destination, step: Step
    ) -> PlannedRequest:
        build = self._fold if step.folds else self._whole
        request, runs = build(connection, destination, step)
        if self._has_buttons and destination.level == "calls":
            return _counted(connection, request, {run for run in runs if run > 0})
        return request

    def _whole(
        self, connection: Connection, destination: Destination, step: Step
    ) -> tuple[PlannedRequest, list[int]]:
        address, reader = (
            destination.address,
            Reader(connection, destination.scope, connection.get_execution_options()["report"]),
        )
        rows = [row for block in step.blocks for row in block]
        drawings = ((block, self._blocks.draw(reader, block)) for block in step.blocks)
        shown = [(block, drawn) for block, drawn in drawings if drawn]
        owed = [
            block[-1]
            for block, drawn in shown
            if (drawn.is_cut and self._owes_whole(block[-1], step.turn))
            or (block[0].kind == "digest" and self._needs_trace(destination, drawn.run))
        ]
        is_edited_later = destination.level != "calls" and step.is_urgent and len(rows) == 1
        issue = reader.issues.id_for_call(rows[0].number) if is_edited_later else None

        def settle(connection: Connection, message_id: int | None, _now: float) -> None:
            if issue and message_id:
                cards.adopt(connection, address, issue, message_id)
            removed = outbox.remove(connection, address, rows)
            outbox.owe_files(connection, address, [row for row in owed if row.event in removed])

        message = Outgoing(
            "\n\n".join(drawn.html for _, drawn in shown),
            block_keyboard(shown, has_buttons=self._has_buttons),
            rings=any(row.rank == Rank.URGENT for row in rows),
        )
        request = PlannedRequest(
            address,
            message if shown else None,
            settle,
            is_routine=not step.is_urgent,
            numbers=list(dict.fromkeys(row.number for row in rows)),
            last_event=max(row.event for row in rows),
            turn=step.turn,
        )
        return request, [row.run for row in rows]

    def of_files(
        self, connection: Connection, destination: Destination, owed: list[Pending]
    ) -> PlannedRequest:
        """The whole of what was sent cut: a digest alone, and calls together."""
        address, is_digest = destination.address, owed[0].kind == "digest"
        rows = owed[:1] if is_digest else [row for row in owed if row.kind != "digest"]
        span = outbox.Span(address, (Rank.FILE,), rows[0].event, rows[-1].event)
        span, _ = outbox.file_sized(connection, span, _FILE_EVENTS, _FILE_BYTES)
        rows = [row for row in rows if row.event <= span.last]
        numbers = sorted({row.number for row in rows})
        reader = Reader(connection, destination.scope, connection.get_execution_options()["report"])
        run = reader.runs.find(rows[0].run) if is_digest else None
        traced = run if self._needs_trace(destination, run) else None
        key = destination.scope, rows, traced and traced.last_event
        with self._blocks.large.held():
            if self._last_file is None or self._last_file[0] != key:
                self._last_file = key, _file_message(reader, rows[0], numbers, traced)
            message = self._last_file[1]

        def settle(connection: Connection, _message_id: int | None, _now: float) -> None:
            outbox.remove(connection, address, rows)

        return PlannedRequest(address, message, settle, numbers=numbers)

    def of_notice(self, notice: notices.Notice) -> PlannedRequest:
        message = Outgoing(notice_html(notice.kind, notice.amount, notice.address.thread))
        return PlannedRequest(
            notice.address, message, lambda connection, *_: notices.mark_told(connection, notice)
        )

    def _fold(
        self, connection: Connection, destination: Destination, step: Step
    ) -> tuple[PlannedRequest, list[int]]:
        span = outbox.span(connection, destination.address, step.folds)
        file, buttons = None, []
        if self._has_buttons:
            has_routine = outbox.oldest(connection, span.address, {Rank.ROUTINE: 1})
            which = Folded.EVERYTHING if has_routine else Folded.FAILURES
            which = Folded.DIGESTS_AND_ALERTS if step.folds == URGENT_RANKS else which
            buttons.append(button("Open these", Action.FOLD, span.first, span.last, which, 0))
        else:
            span, numbers = outbox.file_sized(connection, span, _FILE_EVENTS, _FILE_BYTES)
            if numbers:
                with self._blocks.large.held():
                    file = calls_file(
                        Reader(
                            connection,
                            destination.scope,
                            connection.get_execution_options()["report"],
                        ),
                        numbers,
                    )
        sections = outbox.summarise(connection, span, MOST_LINES, MOST_SECTIONS)
        if self._has_buttons and len(sections) == 1 and (run := sections[0].run).number > 0:
            if run.failed:
                buttons.append(button(f"Errors {run.failed}", Action.ERRORS, run.number, 0))
            buttons.append(button("Run", Action.CARD, run.number))
        html = fold_html(sections, _CAPTION_UNITS) if file else fold_html(sections)
        rings = step.is_urgent and bool(outbox.oldest(connection, span.address, {Rank.URGENT: 1}))
        request = PlannedRequest(
            span.address,
            Outgoing(html, in_rows(buttons), file, rings) if sections else None,
            lambda connection, *_: outbox.remove_span(connection, span),
            is_routine=not step.is_urgent,
            folded=sum(tool.calls for section in sections for tool in section.tools),
            turn=step.turn,
        )
        return request, [section.run.number for section in sections[:MOST_SECTIONS]]

    def _owes_whole(self, cut: Pending, turn: Turn) -> bool:
        if not self._has_buttons:
            return True
        if cut.has_failed and cut.kind in ("digest", "run"):  # cut by design, and Full has it all
            return False
        # A debugging file is a luxury, which a chat that is behind can't afford.
        return cut.kind == "digest" or (self._debug and not turn.was_overtaken)

    def _needs_trace(self, destination: Destination, run: Run | None) -> bool:
        """With neither blocks nor buttons, a file is the only way to a run's calls."""
        return not self._has_buttons and destination.level == "runs" and bool(run and run.calls)


def _counted(connection: Connection, request: PlannedRequest, runs: set[int]) -> PlannedRequest:
    """Count the message for each of its runs. A run that fills the chat is offered a way out."""
    message, settle_first = request.message, request.settle
    if not (runs and message and settle_first):
        return request
    sent = {run: n + 1 for run, n in cards.sent_of(connection, request.address, runs).items()}
    if _LONG_RUN_MESSAGES in sent.values():
        offer = button("Too many? Switch to level runs", Action.LEVEL_RUNS)
        message = replace(message, buttons=[*message.buttons, [offer]])

    def settle(connection: Connection, message_id: int | None, now: float) -> None:
        settle_first(connection, message_id, now)
        cards.set_sent(connection, request.address, sent)

    return replace(request, message=message, settle=settle)


def _file_message(
    reader: Reader, first: Pending, numbers: list[int], traced: Run | None
) -> Outgoing:
    caption = f"The whole of {listed(numbers)}"
    if traced:
        file, note = trace_file(reader, traced)
        caption = run_caption(traced, note)
    elif first.kind == "digest" and (prose := _prose(reader, first.event)) is not None:
        file = text_file(f"digest-{first.number}.md", prose)
    else:
        file = calls_file(reader, numbers)
    return Outgoing(f"📎 {caption}", attachment=file)


def _prose(reader: Reader, event: int) -> str | None:
    stored = reader.events.by_id([event]).get(event)
    return stored.output if stored and isinstance(stored.output, str) and not stored.error else None


def listed(numbers: Sequence[int]) -> str:
    return ", ".join(f"/{number}" for number in numbers)
