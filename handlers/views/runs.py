"""A run's card, files and comparison, shared by delivery, the chat, the command line and MCP."""

import gzip
import math
from collections.abc import Sequence
from typing import Any

from calldebug._event import Event
from domain.comparison import Comparison, compare
from domain.runs import Overview, Run
from formatters.export.documents import call_document, calls_document, run_document
from formatters.export.run_report import run_markdown
from formatters.telegram.card import card_html
from formatters.telegram.summaries import run_title
from formatters.text import plural
from formatters.yaml_view.exact import exact_yaml
from handlers.views.messages import (
    Attachment,
    Button,
    Outgoing,
    mute_button,
    one_row,
    run_buttons,
    stop_button,
)
from store.read.reader import Reader

BUDGET_MB = 16
_YAML = ".yaml.txt"  # Telegram opens a .txt on a phone, and hands a .yaml to another app
_LARGEST_UPLOAD = 50_000_000


def card_message(
    overview: Overview, now: float, *, is_muted: bool, refresh: Button | None = None
) -> Outgoing:
    run = overview.run
    steps, *others = run_buttons(run, run.number if run.status == "error" else None)
    refreshing = [refresh] if refresh and run.ended is None else []
    buttons = [steps, *stop_button(run), *refreshing, *mute_button(run, is_muted), *others]
    return Outgoing(card_html(overview, now), one_row(buttons, run.number))


def call_file(number: int, events: Sequence[Event]) -> Attachment:
    """Make a file of a call's exact view. Its name holds none of the agent's text."""
    return text_file(f"call-{number}{_YAML}", exact_yaml(call_document(events)))


def calls_file(reader: Reader, numbers: list[int]) -> Attachment:
    found = list(reader.events.of_calls(numbers))
    if len(found) == 1:
        return call_file(*found[0])
    return text_file(
        f"calls-{numbers[0]}-{numbers[-1]}{_YAML}",
        exact_yaml(calls_document(found, reader.runs.find_many(numbers))),
    )


def trace_file(reader: Reader, run: Run) -> tuple[Attachment, str]:
    document, note = whole_run(reader, run)
    return text_file(f"{run_stem(run)}{_YAML}", exact_yaml(document)), note


def whole_run(reader: Reader, run: Run, *, bounded: bool = True) -> tuple[dict[str, Any], str]:
    """Return the run as one value, and a sentence about what is missing, if anything is."""
    found, note = _stored_calls(reader, run, bounded, history=True)
    return ({"incomplete": note} if note else {}) | run_document(run, found), note


def run_report(reader: Reader, run: Run, *, bounded: bool = True) -> tuple[str, str]:
    """Return the run as Markdown, and a sentence about what is missing, if anything is."""
    found, note = _stored_calls(reader, run, bounded, history=False)
    return run_markdown(run, found) + (f"\n{note}\n" if note else ""), note


def _stored_calls(
    reader: Reader, run: Run, bounded: bool, *, history: bool
) -> tuple[list[tuple[int, list[Event]]], str]:
    budget = BUDGET_MB * 1024 * 1024 if bounded else math.inf
    whole = reader.events.of_run(run, budget, history=history)
    note = expired_note(whole.expired)
    if left_out := whole.left_out:
        some = ", ".join(f"#{number}" for number in left_out[:5]) + (
            ", …" if len(left_out) > 5 else ""
        )
        note += (
            f" Left out to stay within {BUDGET_MB} MB: {plural(len(left_out), 'call')} ({some}). "
            "Open each by its number, or use calldebug-bot show."
        )
    return whole.calls, note.strip()


def expired_note(count: int) -> str:
    return f"{plural(count, 'older call')} expired." if count > 0 else ""


def run_stem(run: Run) -> str:
    return f"run-{run.number}" if run.number > 0 else "calls"


def run_caption(run: Run, note: str) -> str:
    return run_title(run) + (f"\n<i>{note}</i>" if note else "")


def text_file(name: str, text: str) -> Attachment:
    content = text.encode("utf-8", "backslashreplace")
    if len(content) > _LARGEST_UPLOAD:
        return Attachment(f"{name}.gz", gzip.compress(content, compresslevel=1))
    return Attachment(name, content)


class NothingToCompare(Exception):
    """No other run can be compared with this one. The message says why."""


def comparison_of(reader: Reader, run: Run, other: Run | None) -> tuple[Comparison, str]:
    """Compare two runs, and return a sentence about what could not be read, if anything."""
    other = other or reader.runs.good_run_like(run)
    if other is None:
        raise NothingToCompare(
            f"No other good run with the project and name of /{run.number} is stored, so there is "
            "nothing to compare it with. Give a second number to choose one."
        )
    new, old = (reader.events.of_run(one, BUDGET_MB << 20, history=False) for one in (run, other))
    unread = sum(whole.expired + len(whole.left_out) for whole in (new, old))
    note = f"Calls that have expired or are too large were not compared: {unread:,}."
    return compare(run, new.calls, other, old.calls), note if unread else ""
