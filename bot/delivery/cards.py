"""Build the request for a card: of a run, a busy name, a repeating issue or an expected job."""

from dataclasses import replace

from bot.delivery.blocks import block_keyboard, render_block
from bot.delivery.requests import CardOutcome, Receipt, SendRequest
from domain.alerting.issues import workload_id
from domain.runs import SILENT_SECONDS
from formatters.html import fits
from formatters.telegram.bot_messages import expectation_html, repeats_html, workload_html
from formatters.telegram.renderer import Renderer
from handlers.views.messages import DeliveryButton, Outgoing, button, one_row
from handlers.views.runs import card_message
from store.chats import expectations
from store.chats.cards import Card
from store.chats.destinations import Destination
from store.chats.outbox import Pending
from store.read.reader import Reader
from store.rows import Rank


def card_request(
    reader: Reader,
    renderer: Renderer,
    destination: Destination,
    card: Card,
    now: float,
    has_buttons: bool,
) -> SendRequest:
    match card.kind:
        case "run":
            return _run_card(reader, destination, card, now, has_buttons)
        case "issue":
            return _issue_card(reader, renderer, card, has_buttons)
        case "workload":
            workload = reader.issues.find_workload(card.run)
            return _show(card, Outgoing(workload_html(workload))) if workload else _discard(card)
        case "expectation":  # each change is a new message, so the card isn't kept
            for one in expectations.of(reader.connection, card.address):
                if one.id == card.run:
                    message = Outgoing(expectation_html(one), rings=one.is_overdue)
                    return replace(_discard(card), message=message)
            return _discard(card)


def _run_card(
    reader: Reader, destination: Destination, card: Card, now: float, has_buttons: bool
) -> SendRequest:
    if (overview := reader.runs.overview(card.run)) is None:
        return _discard(card)
    run = overview.run
    if card.message_id is None:
        if destination.level != "runs" or (run.ended is not None and not run.continued_after_end):
            return _discard(card)
        workload = reader.issues.find_workload(workload_id(run.project, run.name))
        if run.number > 0 and workload and workload.is_busy(now):
            return _discard(card)
        # After a mute or an outage, cards of runs long silent would queue ahead of live ones.
        if now - run.last_heard >= SILENT_SECONDS:
            return _discard(card, CardOutcome.COUNT_AS_QUIET)
    message = card_message(overview, now, is_muted=run.number in destination.muted_runs)
    message = message if has_buttons else Outgoing(message.html)
    # It is refreshed while it is live, and the last refresh says that it has gone silent.
    shows_time = run.is_live(now) and (run.number > 0 or run.running > 0)
    return _show(card, message, CardOutcome.REFRESH if shows_time else CardOutcome.KEEP)


def _issue_card(reader: Reader, renderer: Renderer, card: Card, has_buttons: bool) -> SendRequest:
    """Edit the issue's message to show its latest example."""
    issue = reader.issues.find(card.run)
    call = reader.calls.find(issue.examples[0]) if issue else None
    if issue is None or call is None or call.end_event is None:
        return _discard(card)
    where = call.end_event, call.number, call.run, issue.last
    block = (Pending(Rank.QUIET_DIGEST, *where, call.kind, False, call.status == "error"),)
    if (rendered := render_block(reader, renderer, block)) is None:
        return _discard(card)
    buttons = block_keyboard({block: rendered}, has_buttons=has_buttons)
    if has_buttons:
        own = [one for row in buttons for one in row if one.label != "More"]
        buttons = one_row([button("Issue", DeliveryButton.ISSUE, issue.id), *own], call.number)
    html = f"{rendered.html}\n\n{repeats_html(issue, reader.issues.users_hit(issue))}"
    return _show(card, Outgoing(html if fits(html) else rendered.html, buttons))


def _show(card: Card, message: Outgoing, outcome: CardOutcome = CardOutcome.KEEP) -> SendRequest:
    edit = replace(message, edits=card.message_id or None)
    return SendRequest(card.address, edit, Receipt(card=card, card_outcome=outcome))


def _discard(card: Card, outcome: CardOutcome = CardOutcome.DISCARD) -> SendRequest:
    return SendRequest(card.address, None, Receipt(card=card, card_outcome=outcome))
