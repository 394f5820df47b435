"""Stored things as messages that both deliveries and replies send."""

import gzip
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from calldebug._event import Event
from formatters.export.documents import call_document, run_document
from formatters.telegram.card import card_html
from formatters.telegram.summaries import run_title
from formatters.text.nouns import plural
from formatters.yaml_view.exact import exact_yaml
from handlers.views.buttons import Action, button, in_rows, run_buttons
from handlers.views.outgoing import Attachment, Outgoing
from store.read import lists, runs
from store.rows import Run

BUDGET_MB = 16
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


def trace_file(connection: Connection, run: Run) -> tuple[Attachment, str]:
    document, note = whole_run(connection, run)
    return text_file(f"{run_stem(run)}.yaml", exact_yaml(document)), note


def whole_run(connection: Connection, run: Run) -> tuple[dict[str, Any], str]:
    """The run as one value, and a sentence about what it lacks, if it lacks anything."""
    found, note = within_budget(connection, run)
    return ({"incomplete": note} if note else {}) | run_document(found), note


def within_budget(connection: Connection, run: Run) -> tuple[list[tuple[int, list[Event]]], str]:
    """If not all fit, failures come first, then the run's input and result, then the latest."""
    outline = lists.outline_of_run(connection, run.number)
    outline.sort(key=lambda row: (row[2] != "error", row[1] not in ("run", "digest"), -row[0]))
    numbers = [number for number, _, _ in outline]
    found = dict(runs.with_events(connection, numbers, BUDGET_MB * 1024 * 1024))
    note = expired_note(run, sum(kind in lists.COUNTED_KINDS for _, kind, _ in outline))
    if left_out := sorted(set(numbers) - found.keys()):
        some = ", ".join(f"#{number}" for number in left_out[:5]) + ", …" * (len(left_out) > 5)
        note += (
            f" Left out to stay within {BUDGET_MB} MB: {plural(len(left_out), 'call')} ({some}). "
            "Open each by its number, or use calldebug-bot show."
        )
    return sorted(found.items()), note.strip()


def expired_note(run: Run, stored: int) -> str:
    return f"{plural(run.calls - stored, 'older call')} expired." if run.calls > stored else ""


def run_stem(run: Run) -> str:
    return f"run-{run.number}" if run.number > 0 else "calls"


def run_caption(run: Run, note: str) -> str:
    return run_title(run) + (f"\n<i>{note}</i>" if note else "")


def text_file(name: str, text: str) -> Attachment:
    content = text.encode("utf-8", "backslashreplace")
    if len(content) > _LARGEST_UPLOAD:
        return Attachment(f"{name}.gz", gzip.compress(content, compresslevel=1))
    return Attachment(name, content)
