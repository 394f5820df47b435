"""Stored things as messages that both deliveries and replies send."""

import gzip
from collections.abc import Sequence

from sqlalchemy import Connection

from calldebug._event import Event
from formatters.card import card_html
from formatters.documents import call_document, run_document
from formatters.exact import exact_yaml
from handlers.buttons import Action, button, in_rows, run_buttons
from handlers.outgoing import Attachment, Outgoing
from store import runs

_LARGEST_UPLOAD = 50_000_000


def card_message(overview: runs.Overview, now: float, *, is_muted: bool) -> Outgoing:
    run = overview.run
    buttons = run_buttons(run)
    if run.ended is None and run.number > 0:
        label = "Unmute run" if is_muted else "Mute run"
        buttons.append(button(label, Action.MUTE_RUN, run.number, not is_muted))
    return Outgoing(card_html(overview, now), in_rows(buttons))


def call_file(number: int, events: Sequence[Event]) -> Attachment:
    """The exact view. Its name holds no text of the agent's."""
    return text_file(f"call-{number}.yaml", exact_yaml(call_document(events)))


def calls_file(connection: Connection, numbers: list[int]) -> Attachment:
    found = list(runs.with_events(connection, numbers))
    if len(found) == 1:
        return call_file(*found[0])
    return text_file(f"calls-{numbers[0]}-{numbers[-1]}.yaml", exact_yaml(run_document(found)))


def text_file(name: str, text: str) -> Attachment:
    content = text.encode("utf-8", "backslashreplace")
    if len(content) > _LARGEST_UPLOAD:
        return Attachment(f"{name}.gz", gzip.compress(content, compresslevel=1))
    return Attachment(name, content)
