"""Add a run's last steps and totals to the messages about it."""

from calldebug._event import ABSENT, CALL_KINDS, Status
from domain.alerting.alerts import Alert, LostContact
from domain.calls import Call
from domain.runs import Run
from domain.steps import LARGE_RESULT, Step, StepPage
from formatters.html import code
from formatters.telegram.bot_messages import alert_html
from formatters.telegram.failures import SCREEN_LINES, EventContext, screen_lines
from formatters.telegram.steps import LINE, message_line, short_line, step_lines, words
from formatters.telegram.summaries import (
    call_counts,
    digest_figures,
    failure_text,
    icon,
    spending,
    tags_text,
)
from formatters.text import duration_text
from formatters.yaml_view.readable import one_line_view
from store.read.reader import Reader

_OUTLINED_STEPS = 5
_STEPS = 6
_LAST_STEPS = 5


def last_steps(reader: Reader, run: Run, count: int, before: int | None = None) -> list[str]:
    """Return a line for each step before the run's end, or before the call `before`."""
    call = reader.calls.find(before) if before and before != run.number else None
    lines: list[str] = []
    for step in reader.steps.page(run, call, count * 2 + 2, back=True).steps:
        if step.turn and not step.subagent:
            asked = [message for message in step.turn.told if message.role == "user"]
            lines += [message_line(message, LINE - 3) for message in asked[-1:]]
        if _gets_a_line(step):
            lines.append(short_line(step))
    return lines[-count:] if count > 0 else []


def with_outline(card: str, reader: Reader, run: Run) -> str:
    """Add a run's input, last steps and outcome to its card, with as many steps as fit a screen."""
    page = reader.steps.page(run, None, 3, back=True)
    opening, ending = run_ends(reader, run, StepPage([], None, None))
    digests = [step for step in page.steps if step.call.kind == "digest"]
    ending = step_lines(digests[-1:]) or ending
    steps = last_steps(reader, run, _OUTLINED_STEPS)
    title, *figures = card.split("\n")
    tags = tags_text(run, "release", "session_id", limit=80) + _previous_run(reader, run)
    cause, ending = (ending, []) if run.status == "error" else ([], ending)
    heading = ["<b>Last steps</b>"] if steps else []
    while True:
        parts = [[title, *cause, *figures], tags, opening, heading + steps + ending]
        html = "\n\n".join("\n".join(part) for part in parts if part)
        if len(steps) <= 1 or screen_lines(html) <= SCREEN_LINES:
            return html
        steps = steps[1:]


def run_ends(reader: Reader, run: Run, page: StepPage) -> tuple[list[str], list[str]]:
    """Return lines for the run's input and outcome, if the page has its first or last step."""
    own = reader.calls.find(run.number) if not (page.earlier and page.later) else None
    if own is None or (event := reader.steps.of_calls(run, [own])[0].event) is None:
        return [], []
    texts = [one.text for step in page.steps[:1] if step.turn for one in step.turn.told]
    opening, ending = [], []
    if event.input is not None and not page.earlier and event.input not in texts:
        opening.append(f"▶️ {words(one_line_view(event.input), LINE * 2 - 8)}")
    has_digest = any(step.call.kind == "digest" for step in page.steps[-2:])
    if own.end_event and run.ended is not None and not page.later and not has_digest:
        result = own.cause or ("" if event.output is ABSENT else one_line_view(event.output))
        outcomes = {
            "ok": "Finished",
            "error": "Failed",
            "cancelled": "Cancelled",
            "paused": "Paused",
        }
        outcome = outcomes.get(own.status, "Ended")
        said = f": {words(result, LINE * 2)}" if result else ""
        ending.append(f"{icon('digest', own.status)} <b>{outcome}</b>{said}")
    return opening, ending


def _gets_a_line(step: Step) -> bool:
    """Whether a step gets a line. A turn that only asks for calls doesn't."""
    if step.call.kind == "model_call" and step.call.status == "ok":
        return bool(step.turn and step.turn.said.strip())
    return step.call.kind not in ("digest", "alert")


def event_context(
    reader: Reader, number: int, run: Run | None, *, has_failed: bool
) -> EventContext:
    """Load what an event's message adds to it. `run` is the run that it ends, if any."""
    if not has_failed:
        if run is None:
            return EventContext()
        tags, status = _tags_line(reader, run, "user_id"), _bad_ending(reader, number, run)
        totals = digest_figures(run)
        return EventContext(totals, tags=tags, run_status=status, failed_calls=run.failed)
    remark = reader.issues.remark(number)
    around = run or ((call := reader.calls.find(number)) and reader.runs.find(call.run))
    tags = _tags_line(reader, around, "user_id", "release") if around else ""
    if run is None:
        return EventContext(remark=remark, tags=tags)
    took = [duration_text(run.seconds() * 1000)] if run.seconds() > 0 else []
    counts = call_counts(run) if run.calls else []
    figures = [f"/{run.number}", *counts, *took, *spending(run)[-1:]]
    steps = last_steps(reader, run, _STEPS)
    failure = reader.calls.find(run.last_failure or 0)
    if failure and not any(f"/{failure.number} " in line for line in steps[-3:]):
        steps.append(f"last failed: {failure_text(failure)}")
    # A context overflows some turns after the result that filled it.
    large = reader.steps.largest_result(run) if failure and failure.kind == "model_call" else None
    if large and (size := large.result_size) > LARGE_RESULT:
        name = f"/{large.call.number} {code(large.call.label, 20)}"
        steps.append(f"largest result: {name}, {size // 1000:,} kB")
    failed_input = _input_line(reader, run, failure) if failure else ""
    return EventContext(" · ".join(figures), remark, tuple(steps), failed_input, tags)


def _tags_line(reader: Reader, run: Run, *tags: str) -> str:
    return " · ".join(tags_text(run, *tags) + _previous_run(reader, run))


def _previous_run(reader: Reader, run: Run) -> list[str]:
    number = reader.runs.previous_in_session(run)
    return [f"previous run /{number}"] if number else []


def _bad_ending(reader: Reader, number: int, run: Run) -> Status | None:
    digest = reader.calls.find(number) if run.status in ("error", "cancelled") else None
    return run.bad_ending_by(digest) if digest else None


def _input_line(reader: Reader, run: Run, call: Call) -> str:
    event = reader.steps.of_calls(run, [call])[0].event if call.kind in CALL_KINDS else None
    if event is None or event.input in (None, {}, ""):
        return ""
    title = f"<b>Input</b> of /{call.number} {code(call.label or call.kind, 24)}"
    return f"{title}\n{words(one_line_view(event.input), LINE * 3)}"


def alert_text(reader: Reader, number: int, alert: Alert, run: Run) -> str:
    is_lost = isinstance(alert, LostContact)
    steps = last_steps(reader, run, _LAST_STEPS, before=number) if is_lost else []
    remark = reader.issues.remark(number)
    return alert_html(alert, run, "" if remark == "new" else remark, steps)
