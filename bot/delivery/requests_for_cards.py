"""A card that is due, as a request: of a run, a busy name, a repeating issue or an expected job."""

from dataclasses import replace

from sqlalchemy import Connection

from bot.delivery.blocks import Blocks
from bot.delivery.keyboards import block_keyboard
from bot.delivery.requests import PlannedRequest
from domain.alerting.issues import workload_id
from domain.runs import SILENT_SECONDS
from formatters.html import fits
from formatters.telegram.alerts import expectation_html, repeats_html, workload_html
from handlers.views.messages import Action, Outgoing, button, one_row
from handlers.views.runs import card_message
from store.chats import cards, expectations, notices
from store.chats.cards import Card
from store.chats.destinations import Destination
from store.chats.outbox import Pending
from store.read.reader import Reader
from store.rows import Rank

_REFRESH_SECONDS = 30
_GATHER_SECONDS = 15


class CardRequests:
    def __init__(self, blocks: Blocks, *, has_buttons: bool) -> None:
        self._blocks = blocks
        self._has_buttons = has_buttons

    def of(
        self, connection: Connection, destination: Destination, card: Card, now: float
    ) -> PlannedRequest:
        reader = Reader(connection, destination.scope)
        match card.kind:
            case "run":
                return self._of_run(connection, destination, card, now)
            case "issue":
                return self._of_issue(reader, card)
            case "workload":
                workload = reader.issues.find_workload(card.run)
                return _shown(card, Outgoing(workload_html(workload))) if workload else _gone(card)
            case "expectation":
                for one in expectations.of(connection, card.address):
                    if one.id == card.run:
                        return _gone(card, Outgoing(expectation_html(one), rings=one.is_overdue))
                return _gone(card)

    def _of_run(
        self, connection: Connection, destination: Destination, card: Card, now: float
    ) -> PlannedRequest:
        reader = Reader(connection, destination.scope)
        if (overview := reader.runs.overview(card.run)) is None:
            return _gone(card)
        run = overview.run
        if card.message_id is None:
            if destination.level != "runs" or (
                run.ended is not None and not run.continued_after_end
            ):
                return _gone(card)
            workload = reader.issues.find_workload(workload_id(run.project, run.name))
            if run.number > 0 and workload and workload.is_busy(now):
                return _gone(card)
            # After a mute or an outage, cards of runs long silent would queue ahead of live ones.
            if now - run.last_heard >= SILENT_SECONDS:
                return _gone(card, is_counted=True)
        drawn = card_message(overview, now, is_muted=run.number in destination.muted_runs)
        # Its clocks tick while it is live, and the last refresh says that it has gone silent.
        has_clocks = run.is_live(now) and (run.number > 0 or run.running > 0)
        message = Outgoing(drawn.html, drawn.buttons if self._has_buttons else [])
        return _shown(card, message, refreshes=has_clocks)

    def _of_issue(self, reader: Reader, card: Card) -> PlannedRequest:
        """The issue's message becomes that of its latest example."""
        issue = reader.issues.find(card.run)
        call = reader.calls.find(issue.examples[0]) if issue else None
        if issue is None or call is None or call.end_event is None:
            return _gone(card)
        where = call.end_event, call.number, call.run, issue.last
        block = (Pending(Rank.QUIET_DIGEST, *where, call.kind, False, call.status == "error"),)
        if (drawn := self._blocks.draw(reader, block)) is None:
            return _gone(card)
        buttons = block_keyboard([(block, drawn)], has_buttons=self._has_buttons)
        if self._has_buttons:
            own = [one for row in buttons for one in row if one.label != "More"]
            buttons = one_row([button("Issue", Action.ISSUE, issue.id), *own], call.number)
        html = f"{drawn.html}\n\n{repeats_html(issue)}"
        return _shown(card, Outgoing(html if fits(html) else drawn.html, buttons))


def _shown(card: Card, message: Outgoing, *, refreshes: bool = False) -> PlannedRequest:
    def settle(connection: Connection, message_id: int | None, now: float) -> None:
        refresh_at = now + _REFRESH_SECONDS if refreshes else None
        cards.mark_shown(connection, card, message_id or card.message_id, now, refresh_at)

    edit = replace(message, edits=card.message_id or None)
    return PlannedRequest(card.address, edit, settle, card=card)


def _gone(card: Card, last: Outgoing | None = None, *, is_counted: bool = False) -> PlannedRequest:
    """The card is dropped, after a last message or with none."""

    def settle(connection: Connection, _message_id: int | None, now: float) -> None:
        cards.discard(connection, card)
        if is_counted:
            notices.add(connection, card.address, "quiet_runs", 1, due_at=now + _GATHER_SECONDS)

    return PlannedRequest(card.address, last, settle)
