"""Send a whole run as a file or a picture: Trace, Markdown and Timeline."""

from domain.calls import Call
from domain.runs import Run
from formatters.export.timeline import Bar, draw_timeline
from handlers.chat.access import Refused
from handlers.chat.request import Answer, Request
from handlers.views.messages import Attachment, Outgoing
from handlers.views.runs import (
    expired_note,
    run_caption,
    run_report,
    run_stem,
    text_file,
    trace_file,
)

_MOST_BARS = 10_000


def trace(request: Request, number: int) -> Answer:
    run = request.run(number)
    file, note = trace_file(request.reader, run)
    return _sent(run, note, file)


def markdown(request: Request, number: int) -> Answer:
    run = request.run(number)
    text, note = run_report(request.reader, run)
    return _sent(run, note, text_file(f"{run_stem(run)}.md", text))


def timeline(request: Request, number: int) -> Answer:
    run = request.run(number)
    calls, stored = request.reader.lists.calls_of_run(number, _MOST_BARS)
    if not calls:
        raise Refused("This run has no calls to draw.")
    callers = {call.call_id: call.label for call in calls if call.kind == "agent_call"}
    bars = [_bar(call, call.agent or callers.get(call.parent_id) or run.name) for call in calls]
    now = run.agent_time(request.now)
    picture = Attachment(
        f"{run_stem(run)}.png",
        draw_timeline(run.title + (" · failed" if run.status == "error" else ""), bars, now),
        is_photo=True,
    )
    cut = f"The last {len(calls):,} of {stored:,} calls. " if stored > len(calls) else ""
    return _sent(run, (cut + expired_note(run.calls - stored)).strip(), picture)


def _bar(call: Call, agent: str) -> Bar:
    ended = None if call.is_open else call.started + (call.duration_ms or 0) / 1000
    return Bar(
        call.number,
        call.label or call.kind,
        agent,
        call.started,
        ended,
        call.status,
        call.kind == "agent_call",
    )


def _sent(run: Run, note: str, attachment: Attachment) -> Answer:
    return Answer([Outgoing(run_caption(run, note), attachment=attachment)])
