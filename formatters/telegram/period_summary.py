"""Render the summary of a period."""

from collections.abc import Iterator

from domain.alerting.issues import Issue
from domain.summary import RunTotals, Summary, SummaryRow
from formatters.html import code
from formatters.telegram.bot_messages import STATE_ICONS, period_text
from formatters.telegram.failures import SCREEN_LINES, screen_lines
from formatters.telegram.summaries import cost_text, moment
from formatters.text import duration_text, plural

# Ever smaller: how many names, and how many issues of each kind.
_SIZES = ((6, 4), (5, 3), (4, 2), (3, 2), (3, 1), (2, 1), (1, 1))


def summary_html(summary: Summary, most: int | None = None) -> str:
    """List up to `most` names and issues, or else as many as fit a phone's screen."""
    for names, issues in [(most, most)] if most else _SIZES:
        html = "\n\n".join(filter(None, map("\n".join, _sections(summary, names, issues))))
        if screen_lines(html) <= SCREEN_LINES:
            break
    return html


def _sections(summary: Summary, most_names: int, most_issues: int) -> Iterator[list[str]]:
    def figures(row: SummaryRow) -> list[str]:
        before = [] if summary.expired_until else [f"<i>before: {_figures(row.before)}</i>"]
        return [_figures(row.now), *before]

    lines = [f"📊 <b>Summary</b> · last {period_text(summary.seconds)}"]
    if summary.expired_until:
        lines.append(
            f"<i>Not compared: events up to {moment(summary.expired_until)} have expired.</i>"
        )
    yield lines if len(summary.names) == 1 else lines + figures(summary.total)
    lines, names_projects = [], len({row.project for row in summary.names}) > 1
    for row in summary.names[:most_names]:
        name = code(row.name, 24 if names_projects else 40) if row.name else "No name"
        lines += [f"{name} · {code(row.project, 13)}" if names_projects else name, *figures(row)]
    if (rest := len(summary.names) - most_names) > 0:
        lines.append(f"<i>and {plural(rest, 'more name')}</i>")
    yield lines
    yield _issue_lines("New issues", summary.new_issues, most_issues)
    yield _issue_lines("Top older issues", summary.old_issues, most_issues)


def _figures(totals: RunTotals) -> str:
    parts = [plural(totals.runs, "run")]
    if totals.failed:
        parts.append(f"{totals.failed:,} ❌")
    if totals.cost_usd is not None:
        parts.append(cost_text(totals))
    if totals.mean_seconds:
        parts.append(f"avg {duration_text(totals.mean_seconds * 1000)}")
    return " · ".join(parts)


def _issue_lines(title: str, issues: list[tuple[Issue, int]], most: int) -> list[str]:
    shown = f" · {most} of {len(issues):,} · /issues" if len(issues) > most else ""
    lines = [f"<b>{title}</b>{shown}"] if issues else []
    for issue, runs in issues[:most]:
        facts = f"{plural(runs, 'run')} · /{issue.examples[0]}"
        lines.append(f"{STATE_ICONS[issue.state]} {code(issue.title, 52)} · {facts}")
    return lines
