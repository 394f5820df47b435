"""Load what is due for a destination, and build the request for the message that was planned."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from bot.delivery.blocks import RenderedBlock, block_keyboard, error_line, report_error
from bot.delivery.cards import card_request
from bot.delivery.planner import ROUTINE_RANKS, URGENT_RANKS, WINDOW, Backlog, Block, MessagePlan
from bot.delivery.requests import Receipt, SendRequest, numbers_text
from domain.runs import Run
from formatters.telegram.bot_messages import notice_html
from formatters.telegram.fold import MOST_LINES, MOST_SECTIONS, fold_html
from formatters.telegram.period_summary import summary_html
from formatters.telegram.renderer import Renderer
from handlers.views.messages import DeliveryButton, Folded, Outgoing, button, in_rows
from handlers.views.render_pool import Lane, RenderPool
from handlers.views.runs import calls_file, run_caption, text_file, trace_file
from store.chats import cards, destinations, notices, outbox
from store.chats.destinations import Destination
from store.chats.outbox import Pending
from store.db.errors import is_outage
from store.read.reader import Reader
from store.rows import Address, Rank

_ROWS_TO_LOAD = dict.fromkeys((*URGENT_RANKS, *ROUTINE_RANKS), WINDOW + 1) | {Rank.FILE: 10}
_CAPTION_UNITS = 1024
_FILE_EVENTS = 3000
_FILE_BYTES = 4 * 1024 * 1024
_LONG_RUN_MESSAGES = 30


def load_backlog(
    connection: Connection, address: Address, now: float
) -> tuple[Destination, Backlog] | None:
    """Return None if the address is no longer a destination."""
    if (destination := destinations.find(connection, address)) is None:
        return None
    rows = outbox.oldest(connection, address, _ROWS_TO_LOAD)
    failed = [row for row in rows if row.rank == Rank.FAILED]
    card, notice = cards.next_due(connection, address), notices.next_due(connection, address)
    is_muted = destination.muted_until > now
    return destination, Backlog(
        urgent=[row for row in rows if row.rank in URGENT_RANKS],
        failed=failed,
        routine=[row for row in rows if row.rank == Rank.ROUTINE],
        failed_starts=outbox.starts_of(connection, address, failed),
        files=[row for row in rows if row.rank == Rank.FILE],
        card=card if card and card.due_at <= now and not is_muted else None,
        notice=notice if notice and notice.due_at <= now and not is_muted else None,
    )


class Composer:
    def __init__(
        self, renderer: Renderer, pool: RenderPool, *, has_buttons: bool, debug: bool
    ) -> None:
        self._renderer = renderer
        self._pool = pool
        self._has_buttons = has_buttons
        self._debug = debug
        # Most chats get the same file. Only the large lane's one thread uses this.
        self._last_file: tuple[object, Outgoing] | None = None

    async def compose(
        self,
        destination: Destination,
        plan: MessagePlan,
        rendered: Mapping[Block, RenderedBlock],
        now: float,
    ) -> SendRequest:
        """If the message can't be built, an error line replaces it, or it would block its chat."""

        def build(reader: Reader) -> SendRequest:
            if plan.card:
                has_buttons = self._has_buttons
                return card_request(
                    reader, self._renderer, destination, plan.card, now, has_buttons
                )
            if notice := plan.notice:
                if notice.kind == "summary":
                    html = summary_html(reader.summary(notice.amount, now))
                else:
                    html = notice_html(notice.kind, notice.amount, notice.address.thread)
                return SendRequest(notice.address, Outgoing(html), Receipt(notice=notice))
            if plan.files:
                return self._file(reader, destination, list(plan.files))
            if plan.folds:
                return self._fold(reader, destination, plan)
            return self._blocks(reader, destination, plan, rendered)

        makes_file = plan.files or (plan.folds and not self._has_buttons)
        lane = Lane.LARGE if makes_file else Lane.DELIVERY
        try:
            request = await self._pool.run(lane, destination.scope, build)
        except Exception as error:
            if is_outage(error):
                raise
            if plan.blocks[1:] or plan.files[1:]:  # one at a time, to find the one that raises
                first = replace(plan, blocks=plan.blocks[:1], files=plan.files[:1])
                return await self.compose(destination, first, rendered, now)
            request = await self._error_request(destination, plan, error)
        gone = destination.topic_gone
        return replace(
            request, is_routine=not plan.is_urgent, without_thread=gone, state=plan.state
        )

    async def _error_request(
        self, destination: Destination, plan: MessagePlan, error: Exception
    ) -> SendRequest:
        address, database = destination.address, self._pool.database
        report = partial(report_error, database, destination.scope, error=error)
        if card := plan.card:
            report(f"The card of /{card.run}" if card.kind == "run" else "A card")
            return SendRequest(address, None, Receipt(card=card))
        if plan.notice:
            report("A notice")
            return SendRequest(address, None, Receipt(notice=plan.notice))
        if plan.folds:
            folded = await database.read(outbox.row_range, address, plan.folds)
            html = f"⚠️ {report('A summary of waiting calls')}. They are stored: see /runs."
            return SendRequest(
                address, Outgoing(html, rings=plan.is_urgent), Receipt(folded=folded)
            )
        rows = plan.files or plan.blocks[0]
        text = report(f"{'The file of ' if plan.files else ''}/{rows[0].number}")
        message = Outgoing(error_line(text, rows), rings=rows[-1].rank == Rank.URGENT)
        return SendRequest(address, message, Receipt(rows))

    def _blocks(
        self,
        reader: Reader,
        destination: Destination,
        plan: MessagePlan,
        rendered: Mapping[Block, RenderedBlock],
    ) -> SendRequest:
        rows = [row for block in plan.blocks for row in block]
        shown = {block: rendered[block] for block in plan.blocks if rendered[block].html}
        if not shown:
            return SendRequest(destination.address, None, Receipt(rows))
        attachments = [
            block[-1]
            for block, one in shown.items()
            if (one.is_cut and self._needs_file(block[-1], plan))
            or (block[0].kind == "digest" and self._needs_trace(destination, one.run))
        ]
        is_edited_later = destination.level != "calls" and plan.is_urgent and len(rows) == 1
        issue = reader.issues.id_for_call(rows[0].number) if is_edited_later else None
        message = Outgoing(
            "\n\n".join(one.html for one in shown.values()),
            block_keyboard(shown, has_buttons=self._has_buttons),
            rings=any(row.rank == Rank.URGENT for row in rows),
        )
        receipt = Receipt(rows, attachments=attachments, issue=issue)
        return self._counted(reader, destination, message, receipt, [row.run for row in rows])

    def _fold(self, reader: Reader, destination: Destination, plan: MessagePlan) -> SendRequest:
        connection, address = reader.connection, destination.address
        rows = outbox.row_range(connection, address, plan.folds)
        file, buttons = None, []
        if self._has_buttons:
            has_routine = outbox.oldest(connection, address, {Rank.ROUTINE: 1})
            which = Folded.EVERYTHING if has_routine else Folded.FAILURES
            which = Folded.DIGESTS_AND_ALERTS if plan.is_urgent else which
            buttons.append(
                button("Open these", DeliveryButton.FOLD, rows.first, rows.last, which, 0)
            )
        else:
            rows, numbers = outbox.limit_range(connection, rows, _FILE_EVENTS, _FILE_BYTES)
            file = calls_file(reader, numbers) if numbers else None
        sections = outbox.summarise(connection, rows, MOST_LINES, MOST_SECTIONS)
        if not sections:
            return SendRequest(address, None, Receipt(folded=rows))
        if self._has_buttons and len(sections) == 1 and (run := sections[0].run).number > 0:
            if run.failed:
                buttons.append(button(f"Errors {run.failed}", DeliveryButton.ERRORS, run.number, 0))
            buttons.append(button("Run", DeliveryButton.CARD, run.number))
        html = fold_html(sections, _CAPTION_UNITS) if file else fold_html(sections)
        rings = plan.is_urgent and bool(outbox.oldest(connection, address, {Rank.URGENT: 1}))
        message = Outgoing(html, in_rows(buttons), file, rings)
        runs = [section.run.number for section in sections[:MOST_SECTIONS]]
        request = self._counted(reader, destination, message, Receipt(folded=rows), runs)
        return replace(request, folded_calls=sum(t.calls for one in sections for t in one.tools))

    def _counted(
        self,
        reader: Reader,
        destination: Destination,
        message: Outgoing,
        receipt: Receipt,
        runs: list[int],
    ) -> SendRequest:
        """Count the message for each of its runs, and offer level `runs` once one has had many."""
        address, named = destination.address, {run for run in runs if run > 0}
        if not (named and self._has_buttons and destination.level == "calls"):
            return SendRequest(address, message, receipt)
        before = cards.message_counts(reader.connection, address, named)
        counts = {run: count + 1 for run, count in before.items()}
        if _LONG_RUN_MESSAGES in counts.values():
            offer = button("Too many? Switch to level runs", DeliveryButton.LEVEL_RUNS)
            message = replace(message, buttons=[*message.buttons, [offer]])
        return SendRequest(address, message, replace(receipt, message_counts=counts))

    def _file(self, reader: Reader, destination: Destination, due: list[Pending]) -> SendRequest:
        """Attach the whole of what was sent cut: one digest, or several calls."""
        address, is_digest = destination.address, due[0].kind == "digest"
        rows = due[:1] if is_digest else [row for row in due if row.kind != "digest"]
        wanted = outbox.RowRange(address, (Rank.FILE,), rows[0].event, rows[-1].event)
        fitting, _ = outbox.limit_range(reader.connection, wanted, _FILE_EVENTS, _FILE_BYTES)
        rows = [row for row in rows if row.event <= fitting.last]
        run = reader.runs.find(rows[0].run) if is_digest else None
        traced = run if self._needs_trace(destination, run) else None
        key = destination.scope, [(row.event, row.at) for row in rows], traced and traced.last_event
        if self._last_file is None or self._last_file[0] != key:
            self._last_file = key, _file_message(reader, rows, traced)
        return SendRequest(address, self._last_file[1], Receipt(rows))

    def _needs_file(self, cut: Pending, plan: MessagePlan) -> bool:
        if not self._has_buttons:
            return True
        if cut.has_failed and cut.kind in ("digest", "run"):  # always cut, and Full has it all
            return False
        # A chat that is behind gets no debugging files.
        return cut.kind == "digest" or (self._debug and not plan.state.was_overtaken)

    def _needs_trace(self, destination: Destination, run: Run | None) -> bool:
        """With neither blocks nor buttons, a file is the only way to see a run's calls."""
        return not self._has_buttons and destination.level == "runs" and bool(run and run.calls)


def _file_message(reader: Reader, rows: list[Pending], traced: Run | None) -> Outgoing:
    first, numbers = rows[0], sorted({row.number for row in rows})
    caption = f"The whole of {numbers_text(numbers)}"
    if traced:
        file, note = trace_file(reader, traced)
        caption = run_caption(traced, note)
    elif first.kind == "digest" and (text := _digest_text(reader, first.event)) is not None:
        file = text_file(f"digest-{first.number}.md", text)
    else:
        file = calls_file(reader, numbers)
    return Outgoing(f"📎 {caption}", attachment=file)


def _digest_text(reader: Reader, event: int) -> str | None:
    stored = reader.events.by_id([event]).get(event)
    return stored.output if stored and isinstance(stored.output, str) and not stored.error else None
