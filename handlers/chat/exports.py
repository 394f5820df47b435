"""A whole run as a file or a picture: Trace, Markdown and Timeline."""

from typing import Any

from calldebug._event import Event
from formatters.card import is_live
from formatters.documents import run_document
from formatters.exact import exact_yaml
from formatters.run_report import run_markdown
from formatters.summaries import plural, run_title
from formatters.timeline import Bar, draw_timeline
from handlers.chat.access import Refused
from handlers.chat.request import Answer, Request
from handlers.outgoing import Attachment, Outgoing
from handlers.views import text_file
from store import lists, runs
from store.rows import Call, Run

BUDGET_MB = 16
_MOST_BARS = 10_000


def trace(request: Request, number: int) -> Answer:
    run = request.run(number)
    document, note = whole_run(request, run)
    return _sent(run, note, text_file(f"{_stem(run)}.yaml", exact_yaml(document)))


def whole_run(request: Request, run: Run) -> tuple[dict[str, Any], str]:
    """The run as one value, and a sentence about what it lacks, if it lacks anything."""
    found, note = _within_budget(request, run)
    return ({"incomplete": note} if note else {}) | run_document(found), note


def markdown(request: Request, number: int) -> Answer:
    run = request.run(number)
    found, note = _within_budget(request, run)
    text = run_markdown(_title(run), found) + (f"\n{note}\n" if note else "")
    return _sent(run, note, text_file(f"{_stem(run)}.md", text))


def timeline(request: Request, number: int) -> Answer:
    run = request.run(number)
    calls, stored = lists.calls_of_run(request.connection, number, _MOST_BARS)
    if not calls:
        raise Refused("This run has no calls to draw.")
    callers = {call.call_id: call.label for call in calls if call.kind == "agent_call"}
    bars = [_bar(call, call.agent or callers.get(call.parent_id) or run.name) for call in calls]
    # On the agent's clock. The open calls of a silent run stop where it was last heard.
    now = run.latest + (request.now - run.last_heard if is_live(run, request.now) else 0)
    picture = Attachment(f"{_stem(run)}.png", draw_timeline(_title(run), bars, now), is_photo=True)
    cut = f"The last {len(calls):,} of {stored:,} calls. " if stored > len(calls) else ""
    return _sent(run, (cut + _expired(run, stored)).strip(), picture)


def _bar(call: Call, agent: str) -> Bar:
    is_open = call.status == "running" and call.call_id is not None
    ended = None if is_open else call.started + (call.duration_ms or 0) / 1000
    return Bar(call.number, call.label or call.kind, agent, call.started, ended, call.status)


def _within_budget(request: Request, run: Run) -> tuple[list[tuple[int, list[Event]]], str]:
    """If not all fit, failures come first, then the run's input and result, then the latest."""
    outline = lists.outline_of_run(request.connection, run.number)
    outline.sort(key=lambda row: (row[2] != "error", row[1] not in ("run", "digest"), -row[0]))
    numbers = [number for number, _, _ in outline]
    found = dict(runs.with_events(request.connection, numbers, BUDGET_MB * 1024 * 1024))
    note = _expired(run, sum(kind in lists.COUNTED_KINDS for _, kind, _ in outline))
    if left_out := sorted(set(numbers) - found.keys()):
        some = ", ".join(f"#{number}" for number in left_out[:5]) + ", …" * (len(left_out) > 5)
        note += (
            f" Left out to stay within {BUDGET_MB} MB: {plural(len(left_out), 'call')} ({some}). "
            "Open each by its number, or use calldebug-bot show."
        )
    return sorted(found.items()), note.strip()


def _expired(run: Run, stored: int) -> str:
    return f"{plural(run.calls - stored, 'older call')} expired." if run.calls > stored else ""


def _title(run: Run) -> str:
    return f"{run.name or 'Run'} #{run.number}" if run.number > 0 else run.project


def _stem(run: Run) -> str:
    return f"run-{run.number}" if run.number > 0 else "calls"


def _sent(run: Run, note: str, attachment: Attachment) -> Answer:
    caption = run_title(run) + (f"\n<i>{note}</i>" if note else "")
    return Answer([Outgoing(caption, attachment=attachment)])
