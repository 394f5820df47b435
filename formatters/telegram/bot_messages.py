"""The bot's own messages: alerts, delivery notices, issues, busy names and expected jobs."""

from collections.abc import Mapping, Sequence

from domain.alerting.alerts import (
    Alert,
    CallAlert,
    ContactRegained,
    LostContact,
    NoProgress,
    NotStopped,
    OverCost,
    OverTokens,
    Repeat,
    Stall,
)
from domain.alerting.issues import Issue
from domain.alerting.silence import Expectation
from domain.alerting.sounds import Tone, Workload
from domain.runs import Run
from formatters.html import code
from formatters.telegram.summaries import dollars_text, moment, run_title, tokens_text
from formatters.text import duration_text, plural

_NO_PROGRESS = {
    "circle": "same input and result {} times",
    "issue": "failed the same way {} times",
    "failures": "{} failures in a row",
}
STATE_ICONS = {"open": "❌", "resolved": "☑️", "ignored": "🔕"}
_KEPT_QUIET = {
    Tone.BUSY: "from agents that run often",
    Tone.GOOD: "over the limit of 3 results a minute",
    Tone.REPEAT: "from known issues",
    Tone.IGNORED: "from ignored issues",
    Tone.NEWS: "new, but over the hourly limit: see /issues",
    "late": "that arrived late",
}


def alert_html(alert: Alert, run: Run, remark: str = "", steps: Sequence[str] = ()) -> str:
    """Render an alert. Its first line says what is wrong, as a lock screen shows no more."""
    text = " · ".join(filter(None, (_what_is_wrong(alert, run), remark)))
    return "\n".join([text, "\n<b>Last steps</b>", *steps]) if steps else text


def _what_is_wrong(alert: Alert, run: Run) -> str:
    match alert:
        case OverCost(spent, budget, is_estimate, usual):
            cost = ("≈" if is_estimate else "") + dollars_text(spent)
            if usual is None:
                return _over_budget(run, f"{cost} of {dollars_text(budget)}")
            return (
                f"💸 {run_title(run)} costs more than usual\n{cost}, usually {dollars_text(usual)}"
            )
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
            return f"📵 Lost contact: {run_title(run)}\nno heartbeat for {silence}"
        case NotStopped(seconds):
            return (
                f"⚠️ {run_title(run)} has not stopped\nasked {duration_text(seconds * 1000)} ago. "
                "It may be inside a long call, or out of contact."
            )
        case ContactRegained():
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
        return f"🔔 The mute has ended. {events} arrived during it: see /runs and /errors."
    if kind == "quiet_runs":
        return f"💤 {plural(amount, 'run')} went silent without a message in this chat: see /runs."
    if kind == "expired":
        return (
            f"🗑 {events} expired before delivery to this chat. To keep more, raise "
            "<code>CALL_RETENTION_DAYS</code> or <code>CALL_RETENTION_MB</code>."
        )
    return f"🧵 Topic {thread} is closed or gone, so its messages come here."


def issue_counts(issue: Issue, users: int) -> str:
    counts = f"{plural(issue.count, 'time')} in {plural(issue.runs, 'run')}"
    return f"{counts} of {plural(users, 'user')}" if users else counts


def first_release_text(issue: Issue) -> str:
    return f"\nfirst seen in release {code(issue.first_release, 22)}" if issue.first_release else ""


def repeats_html(issue: Issue, users: int) -> str:
    counts = f"🔁 {issue_counts(issue, users)}. The latest is shown above."
    return f"{counts}\nlast {moment(issue.last)}{first_release_text(issue)}"


def workload_html(workload: Workload) -> str:
    name = code(workload.name, 32) if workload.name else "Runs with no name"
    project = f" · {code(workload.project, 24)}" if workload.project != "default" else ""
    failed = f" · {workload.failed:,} failed" if workload.failed else ""
    lines = [
        f"📊 {name}{project}",
        plural(workload.runs, "run") + failed,
        f"since {moment(workload.since)}",
        f"latest /{workload.last_run} · {moment(workload.last)}",
    ]
    if workload.last_failure:
        lines.append(f"last failure /{workload.last_failure} · /issues")
    return "\n".join([*lines, "<i>It runs often, so good runs are only counted.</i>"])


def period_text(seconds: float) -> str:
    parts, left = [], round(seconds)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        amount, left = divmod(left, size)
        if amount:
            parts.append(f"{amount}{unit}")
    return "".join(parts)


def expectation_html(one: Expectation) -> str:
    if not one.is_overdue and one.last_started:
        return f"▶️ {code(one.name, 32)} is back\nstarted {moment(one.last_started)}"
    return f"⏰ {code(one.name, 32)} has not run\nexpected {expectation_facts(one)}"


def expectation_facts(one: Expectation) -> str:
    last = (
        f"last started {moment(one.last_started)}"
        if one.last_started
        else "not started since /expect"
    )
    return f"every {period_text(one.every)}, {last}"


def quiet_lines(quiet: Mapping[str, int], since: float) -> list[str]:
    lines = [f"  {quiet[why]:,} {words}" for why, words in _KEPT_QUIET.items() if why in quiet]
    return [f"Messages sent without sound since {moment(since)}:", *lines] if lines else []
