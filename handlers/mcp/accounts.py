"""A run and an error in words for a coding agent, which needs whole paths to fix anything."""

from calldebug._event import Event
from domain.calls import joined
from domain.failures import failure_of
from domain.runs import Run
from formatters.telegram.steps import story_lines
from formatters.telegram.summaries import run_figures
from formatters.text.html import plain_text
from formatters.text.visible import visible_line
from formatters.yaml_view.readable import readable_view, text_view
from store.read.lists import Which
from store.read.reader import Reader

_FAILURES = 5
_FRAMES = 5
_STEPS = 18


def account_of_run(reader: Reader, run: Run) -> str:
    parts = [f"{visible_line(run.title, 80)} · {plain_text(run_figures(run))}"]
    ends = [call for call in reader.beside(run.number, None, 5, back=True) if call.kind == "digest"]
    own = [*reader.events_of(run.number), *(reader.events_of(ends[0].number) if ends else [])]
    if own:
        whole = joined(own)
        if run.status == "error":
            parts.append(error_account(next((e for e in own[::-1] if e.status == "error"), whole)))
        stated = whole.to_wire()
        for name in ("input", "output"):
            if stated.get(name) is not None:
                parts.append(f"The run's {name}: {readable_view(stated[name], 400).text.strip()}")
    page = reader.page_of_run(run.number, Which.FAILED_CALLS, run.failed, _FAILURES)
    if page.calls:
        lines = [f"/{call.number} {call.label[:40]}: {call.cause}" for call in page.calls]
        parts.append("\n".join([f"Failed calls, the last {len(lines)} of {page.total}:", *lines]))
    return "\n\n".join(filter(None, parts))


def error_account(event: Event) -> str:
    if event.status != "error":
        return ""
    failure = failure_of(event)
    if not failure.frames:
        return f"Error: {failure.headline}"
    lines = [f"Error: {failure.type}: {text_view(failure.text, 500).text}"]
    own = list(dict.fromkeys(frame for frame in failure.frames if not frame.is_library))
    for frame in own[:_FRAMES] or failure.frames[:1]:
        place = f"  at {frame.file[-120:]}:{frame.line} in {frame.function[:40]}"
        lines.append(place + f"\n    {frame.code[:100]}" * bool(frame.code))
    lines += [f"  raised again as {outer.type[:60]}" for outer in failure.wrappers[-1:]]
    return "\n".join(lines)


def steps_page(reader: Reader, run: Run, page: int) -> tuple[str, bool]:
    """Pages count back from the run's end. Also says whether there is an earlier one."""
    found = reader.beside(run.number, None, page * _STEPS + 1, back=True)
    wanted = found[(page - 1) * _STEPS : page * _STEPS][::-1]
    lines = [plain_text(line) for line in story_lines(reader.steps(run, wanted))]
    title = "Its last steps, in order:" if page == 1 else "Earlier steps, in order:"
    return "\n".join([title, *(lines or ["None is stored."])]), len(found) > page * _STEPS
