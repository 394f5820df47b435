"""The bot's own messages: alerts about a run, and notices about delivery."""

from collections.abc import Sequence

from domain.alerting.alerts import (
    Alert,
    CallAlert,
    LostContact,
    NoProgress,
    OverCost,
    OverTokens,
    Regained,
    Repeat,
    Stall,
)
from domain.runs import Run
from formatters.telegram.summaries import dollars_text, run_title, tokens_text
from formatters.text.durations import duration_text
from formatters.text.html import code
from formatters.text.nouns import plural

_NO_PROGRESS = {
    "circle": "same input and result {} times",
    "issue": "failed the same way {} times",
    "failures": "{} failures running",
}


def alert_html(alert: Alert, run: Run, remark: str = "", steps: Sequence[str] = ()) -> str:
    """The first line says what is wrong, as that is all a lock screen shows."""
    text = " · ".join(filter(None, (_what_is_wrong(alert, run), remark)))
    return "\n".join([text, "\n<b>Last steps</b>", *steps]) if steps else text


def _what_is_wrong(alert: Alert, run: Run) -> str:
    match alert:
        case OverCost(spent, budget, is_estimate):
            amounts = f"{'≈' * is_estimate}{dollars_text(spent)} of {dollars_text(budget)}"
            return _over_budget(run, amounts)
        case OverTokens(spent, budget):
            return _over_budget(run, f"{tokens_text(spent)} of {tokens_text(budget)} tokens")
        case Stall(seconds=seconds, others=others):
            detail = f"and {plural(others, 'other call')} " if others else ""
            return _about_call(f"⏱ Stuck for {duration_text(seconds * 1000)}", alert, detail, run)
        case Repeat(times=times):
            return _about_call(
                f"🔁 {times} times in a row", alert, "same input, same outcome, ", run
            )
        case NoProgress(reason=reason, times=times):
            detail = f"{_NO_PROGRESS[reason].format(times)}, "
            return _about_call("🌀 No progress", alert, detail, run)
        case LostContact(seconds):
            silence = duration_text(seconds * 1000)
            return f"📵 Lost contact: {run_title(run)}\nno sign of life for {silence}"
        case Regained():
            return f"📶 Contact is back: {run_title(run)}"
    raise TypeError(alert)


def _over_budget(run: Run, amounts: str) -> str:
    return f"💸 {run_title(run)} is over budget\n{amounts}"


def _about_call(what: str, alert: CallAlert, detail: str, run: Run) -> str:
    lines = [f"{what}: {code(alert.tool) if alert.tool else 'Call'} /{alert.call}"]
    if alert.argument:
        lines.append(code(alert.argument, 100))
    return "\n".join([*lines, f"{detail}in {run_title(run)}"])


def notice_html(kind: str, amount: int, thread: int) -> str:
    events = plural(amount, "event")
    if kind == "missed":
        return f"🔔 The mute has ended. {events} came meanwhile: see /runs and /errors."
    if kind == "quiet_runs":
        return f"💤 {plural(amount, 'run')} went silent with no card here: see /runs."
    if kind == "expired":
        return (
            f"🗑 {events} expired before delivery to this chat. To keep more, raise "
            "<code>CALL_RETENTION_DAYS</code> or <code>CALL_RETENTION_MB</code>."
        )
    return f"🧵 Topic {thread} is closed or gone, so its messages come here."
