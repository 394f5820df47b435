"""Summarise a run and an error for a coding agent, with the whole paths that it needs."""

import json
from collections.abc import Iterator

from calldebug._event import RUN_TAGS, Event
from domain.calls import joined
from domain.comparison import unwrapped
from domain.failures import failure_of
from domain.runs import Run
from domain.steps import LARGE_RESULT, Step
from domain.usage import read_usage
from formatters.html import plain_text
from formatters.telegram.summaries import run_figures, tags_text
from formatters.text import visible_line
from formatters.yaml_view.readable import readable_view, text_view
from store.read.lists import Which
from store.read.reader import Reader

_FAILURES = 5
_FRAMES = 5
_STEPS = 60
_LARGE_PROMPT = 50_000


def run_summary(reader: Reader, run: Run) -> str:
    parts = [f"{visible_line(run.title, 80)} · in all: {plain_text(run_figures(run))}"]
    facts = [plain_text(tag) for tag in tags_text(run, *RUN_TAGS, limit=200)]
    if previous := reader.runs.previous_in_session(run):
        facts.append(f"the run before it in its session is /{previous}")
    parts.append(" · ".join(facts))
    ends = [
        call
        for call in reader.steps.adjacent(run.number, None, 5, back=True)
        if call.kind == "digest"
    ]
    own = [
        *reader.events.of_call(run.number),
        *(reader.events.of_call(ends[0].number) if ends else []),
    ]
    if own:
        whole = joined(own)
        if run.status == "error":
            parts.append(error_summary(next((e for e in own[::-1] if e.status == "error"), whole)))
        stated = whole.to_wire()
        for name in ("input", "output"):
            if stated.get(name) is not None:
                parts.append(f"The run's {name}: {readable_view(stated[name], 400).text.strip()}")
    page = reader.lists.page_of_run(run.number, Which.FAILED_CALLS, run.failed, _FAILURES)
    if page.calls:
        lines = [f"/{call.number} {call.label[:40]}: {call.cause}" for call in page.calls]
        parts.append("\n".join([f"Failed calls, the last {len(lines)} of {page.total}:", *lines]))
    if (large := reader.steps.largest_result(run)) and (size := large.result_size) > LARGE_RESULT:
        parts.append(f"Its largest result: /{large.call.number}, {size:,} characters.")
    return "\n\n".join(filter(None, parts))


def error_summary(event: Event) -> str:
    if event.status != "error":
        return ""
    failure = failure_of(event)
    if not failure.frames:
        return f"Error: {failure.headline}"
    lines = [f"Error: {failure.type}: {text_view(failure.text, 500).text}"]
    own = list(dict.fromkeys(frame for frame in failure.frames if not frame.is_library))
    for frame in own[:_FRAMES] or failure.frames[:1]:
        place = f"  at {frame.file[-120:]}:{frame.line} in {frame.function[:40]}"
        lines.append(f"{place}\n    {frame.code[:100]}" if frame.code else place)
    lines += [f"  raised again as {outer.type[:60]}" for outer in failure.wrappers[-1:]]
    if failure.context:
        lines.append(f"  while handling {failure.context.own_headline}")
    return "\n".join(lines)


def steps_page(reader: Reader, run: Run, before: int, room: int) -> tuple[str, int | None]:
    """Write the steps before a number, or the last ones. Also return the next page's `before`."""
    step_page = reader.steps.page(run, reader.calls.find(before), _STEPS, back=True)
    lines: list[str] = []
    first = step_page.steps[0].call.number if step_page.earlier else None
    for place, step in enumerate(reversed(step_page.steps)):
        own = list(_step_lines(step))
        if (room := room - sum(len(line) + 1 for line in own)) < 0 < place:
            first = step_page.steps[-place].call.number
            break
        lines[:0] = own
    title = (
        "Earlier steps, in order:"
        if before
        else f"{'Its last' if first else 'All its'} steps, in order:"
    )
    return "\n".join([title, *(lines or ["None is stored."])]), first


def _step_lines(step: Step) -> Iterator[str]:
    """Write a step, with more of each payload than a chat shows."""
    call, turn = step.call, step.turn
    stated = step.event.to_wire() if step.event else {}
    within = f"(in {step.subagent[:30]}) " if step.subagent else ""
    head = f"/{call.number} {within}"
    outcome = ""
    if call.status == "error":  # a digest's error opens the answer
        outcome = " FAILED" if call.kind == "digest" else f" FAILED: {call.cause}"
    if turn is None:
        given = f"({_short_json(stated['input'], 90)})" if "input" in stated else ""
        result = (
            f" -> {_short_json(stated['output'], 150)}" if "output" in stated else f" {call.status}"
        )
        yield f"{head}{call.label[:40] or call.kind}{given}{outcome or result}"
        return
    for message in [message for message in turn.told if message.role == "user"][-1:]:
        yield f"{within}user: {visible_line(message.text, 110)}"
    tokens = read_usage(stated.get("usage", {})).input_tokens
    said = f": {visible_line(turn.said, 150)}" if turn.said else ""
    # A turn that only asks for calls says no more than they do, unless its prompt is large.
    if outcome or said or tokens > _LARGE_PROMPT:
        size = f", {tokens:,.0f} tokens in" if tokens else ""
        yield f"{head}model{size}{outcome or said}"


def _short_json(value: object, limit: int) -> str:
    text = json.dumps(unwrapped(value), ensure_ascii=False)
    size = f" [{len(text):,} characters]" if len(text) > 10 * limit else ""
    return visible_line(text, limit) + size
