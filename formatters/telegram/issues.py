"""Issues, busy names and expected jobs, as text."""

from collections.abc import Mapping

from domain.alerting.issues import Issue
from domain.alerting.silence import Expectation
from domain.alerting.sounds import Tone, Workload
from formatters.telegram.summaries import moment
from formatters.text.html import code
from formatters.text.nouns import plural

STATE_ICONS = {"open": "❌", "resolved": "☑️", "ignored": "🔕"}
_KEPT_QUIET = {
    Tone.BUSY: "of busy names",
    Tone.GOOD: "past three digests a minute",
    Tone.REPEAT: "of known issues",
    Tone.IGNORED: "of ignored issues",
    Tone.NEWS: "new, but past the limit: see /issues",
    "late": "that came late",
}


def issue_counts(issue: Issue) -> str:
    return f"{plural(issue.count, 'time')} in {plural(issue.runs, 'run')}"


def repeats_html(issue: Issue) -> str:
    return f"🔁 {issue_counts(issue)}, the latest above\nlast {moment(issue.last)}"


def workload_html(workload: Workload) -> str:
    name = code(workload.name, 32) if workload.name else "Runs with no name"
    project = f" · {code(workload.project, 24)}" * (workload.project != "default")
    failed = f" · {workload.failed:,} failed" * bool(workload.failed)
    lines = [
        f"📊 {name}{project}",
        plural(workload.runs, "run") + failed,
        f"since {moment(workload.since)}",
        f"latest /{workload.last_run} · {moment(workload.last)}",
    ]
    if workload.last_failure:
        lines.append(f"last failure /{workload.last_failure} · /issues")
    return "\n".join([*lines, "<i>Busy, so good runs are only counted.</i>"])


def period_text(seconds: float) -> str:
    parts, left = [], round(seconds)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        amount, left = divmod(left, size)
        parts += [f"{amount}{unit}"] * bool(amount)
    return "".join(parts)


def expectation_html(one: Expectation) -> str:
    if not one.is_overdue and one.last_started:
        return f"▶️ {code(one.name, 32)} is back\nstarted {moment(one.last_started)}"
    return f"⏰ {code(one.name, 32)} has not run\nexpected {expectation_facts(one)}"


def expectation_facts(one: Expectation) -> str:
    last = (
        f"last started {moment(one.last_started)}"
        if one.last_started
        else "no start since you asked"
    )
    return f"every {period_text(one.every)}, {last}"


def quiet_lines(quiet: Mapping[str, int], since: float) -> list[str]:
    lines = [f"  {quiet[why]:,} {words}" for why, words in _KEPT_QUIET.items() if why in quiet]
    return [f"Kept quiet since {moment(since)}:", *lines] if lines else []
