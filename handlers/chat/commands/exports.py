"""A whole run as a file or a picture: Trace, Markdown and Timeline."""

from formatters.export.run_report import run_markdown
from formatters.export.timeline import Bar, draw_timeline
from formatters.telegram.card import is_live
from handlers.chat.access import Refused
from handlers.chat.request import Answer, Request
from handlers.views.outgoing import Attachment, Outgoing
from handlers.views.runs import (
    expired_note,
    run_caption,
    run_stem,
    text_file,
    trace_file,
    within_budget,
)
from store.read import lists
from store.rows import Call, Run

_MOST_BARS = 10_000


def trace(request: Request, number: int) -> Answer:
    run = request.run(number)
    file, note = trace_file(request.connection, run)
    return _sent(run, note, file)


def markdown(request: Request, number: int) -> Answer:
    run = request.run(number)
    found, note = within_budget(request.connection, run)
    text = run_markdown(_title(run), found) + (f"\n{note}\n" if note else "")
    return _sent(run, note, text_file(f"{run_stem(run)}.md", text))


def timeline(request: Request, number: int) -> Answer:
    run = request.run(number)
    calls, stored = lists.calls_of_run(request.connection, number, _MOST_BARS)
    if not calls:
        raise Refused("This run has no calls to draw.")
    callers = {call.call_id: call.label for call in calls if call.kind == "agent_call"}
    bars = [_bar(call, call.agent or callers.get(call.parent_id) or run.name) for call in calls]
    # On the agent's clock. The open calls of a silent run stop where it was last heard.
    now = run.latest + (request.now - run.last_heard if is_live(run, request.now) else 0)
    picture = Attachment(
        f"{run_stem(run)}.png",
        draw_timeline(_title(run) + " · failed" * (run.status == "error"), bars, now),
        is_photo=True,
    )
    cut = f"The last {len(calls):,} of {stored:,} calls. " if stored > len(calls) else ""
    return _sent(run, (cut + expired_note(run, stored)).strip(), picture)


def _bar(call: Call, agent: str) -> Bar:
    is_open = call.status == "running" and call.call_id is not None
    ended = None if is_open else call.started + (call.duration_ms or 0) / 1000
    return Bar(
        call.number,
        call.label or call.kind,
        agent,
        call.started,
        ended,
        call.status,
        call.kind == "agent_call",
    )


def _title(run: Run) -> str:
    return f"{run.name or 'Run'} #{run.number}" if run.number > 0 else run.project


def _sent(run: Run, note: str, attachment: Attachment) -> Answer:
    return Answer([Outgoing(run_caption(run, note), attachment=attachment)])
