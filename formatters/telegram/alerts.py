"""The bot's own messages: alerts about a run, and notices about delivery."""

from domain.alerts import Alert, CallAlert, OverCost, OverTokens, Repeat, Stall
from domain.runs import Run
from formatters.telegram.summaries import dollars_text, run_title, tokens_text
from formatters.text.durations import duration_text
from formatters.text.html import code
from formatters.text.nouns import plural


def alert_html(alert: Alert, run: Run) -> str:
    """The first line says what is wrong, as that is all a lock screen shows."""
    match alert:
        case OverCost(spent, budget):
            return _over_budget(run, f"{dollars_text(spent)} of {dollars_text(budget)}")
        case OverTokens(spent, budget):
            return _over_budget(run, f"{tokens_text(spent)} of {tokens_text(budget)} tokens")
        case Stall(seconds=seconds, others=others):
            detail = f"and {plural(others, 'other call')} " if others else ""
            return _about_call(f"⏱ Stuck for {duration_text(seconds * 1000)}", alert, detail, run)
        case Repeat(times=times):
            return _about_call(
                f"🔁 {times} times in a row", alert, "same input, same outcome, ", run
            )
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
