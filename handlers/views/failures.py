"""What the store adds to an event's message: its run's totals, and what led up to a failure."""

from domain.runs import Run
from domain.steps import LARGE_RESULT
from formatters.telegram.failures import Setting
from formatters.telegram.summaries import call_counts, digest_figures, failure_text, spending
from formatters.text.durations import duration_text
from formatters.text.html import code
from handlers.views.steps import last_steps
from store.read.reader import Reader

_STEPS = 6


def setting_of(reader: Reader, number: int, run: Run | None, *, has_failed: bool) -> Setting:
    """`run` is the one that this number ends, if it ends one."""
    if not has_failed:
        return Setting(digest_figures(run) if run else "")
    remark = reader.issue_remark(number)
    if run is None:
        return Setting(remark=remark)
    took = [duration_text(run.seconds() * 1000)] if run.seconds() > 0 else []
    figures = [f"/{run.number}", *call_counts(run) * bool(run.calls), *took, *spending(run)[-1:]]
    steps = last_steps(reader, run, _STEPS)
    failure = reader.find_call(run.last_failure or 0)
    if failure and not any(f"/{failure.number} " in line for line in steps[-3:]):
        steps.append(f"last failed: {failure_text(failure)}")
    # A context overflows some turns after the result that filled it.
    large = reader.largest_result(run) if failure and failure.kind == "model_call" else None
    if large and (size := large.result_size) > LARGE_RESULT:
        name = f"/{large.call.number} {code(large.call.label, 20)}"
        steps.append(f"largest result: {name}, {size // 1000:,} kB")
    return Setting(" · ".join(figures), remark, tuple(steps))
