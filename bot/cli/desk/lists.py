"""`calldebug-bot runs`, `errors`, `issues` and `find`."""

from typing import Annotated, Any

import typer

from bot.cli.desk.opening import ProjectOption, SinceOption, reading
from bot.cli.desk.output import FormatOption, print_records
from bot.cli.errors import fail

LimitOption = Annotated[int, typer.Option(min=1, max=10**9, help="The most to list.")]
NameOption = Annotated[str, typer.Option(help="Only the run or tool of this name.")]


def runs_command(
    failed: Annotated[bool, typer.Option("--failed", help="Only those that failed.")] = False,
    name: NameOption = "",
    project: ProjectOption = None,
    since: SinceOption = None,
    limit: LimitOption = 20,
    format: FormatOption = None,
) -> None:
    """List recent runs."""
    from handlers.views.records import run_record, time_since

    with reading(project) as reader:
        runs = reader.lists.recent_runs(
            limit, name=name, failed=failed, since=time_since(since), loose=False
        )
    print_records([run_record(run) for run in runs], format, "run", _run_row)


def errors_command(
    name: NameOption = "",
    project: ProjectOption = None,
    since: SinceOption = None,
    limit: LimitOption = 20,
    format: FormatOption = None,
) -> None:
    """List recent failures, of calls and of runs."""
    from handlers.views.records import failure_record, time_since

    with reading(project) as reader:
        failures = reader.lists.recent_failures(limit, name=name, since=time_since(since))
    print_records([failure_record(call) for call in failures], format, "failure", _call_row)


def issues_command(
    project: ProjectOption = None,
    since: SinceOption = None,
    limit: LimitOption = 20,
    format: FormatOption = None,
) -> None:
    """List the kinds of failure, the last seen first."""
    from handlers.views.records import issue_record, time_since

    with reading(project) as reader:
        issues = reader.issues.recent(limit, since=time_since(since))
    print_records([issue_record(issue) for issue in issues], format, "issue", _issue_row)


def find_command(
    text: Annotated[str, typer.Argument(help="What to look for, in any letter case.")],
    run: Annotated[str | None, typer.Option(help="Only this run, oldest first.")] = None,
    project: ProjectOption = None,
    since: SinceOption = None,
    limit: LimitOption = 20,
    format: FormatOption = None,
) -> None:
    """Search names, payloads and model messages."""
    from handlers.views.records import match_records, run_named, time_since

    if not text:
        fail("Give a text to look for.")
    found: dict[int, dict[str, Any]] = {}
    with reading(project) as reader:
        oldest, number = time_since(since), run_named(reader, run).number if run else None
        resume: int | None = 0
        # A chat's search stops when its time is up. Here it is simply taken up again.
        while resume is not None and len(found) < limit:
            if number is None:
                findings = reader.search.everywhere(text, resume, limit)
            else:
                findings = reader.search.in_run(text, number, resume, limit)
            for call, record in match_records(reader, findings):
                if call.started >= oldest:
                    found.setdefault(call.number, record)
            resume = findings.resume if (findings.reached_time or oldest) >= oldest else None
    print_records([*found.values()][:limit], format, "match", _call_row)


def _run_row(run: dict[str, Any]) -> dict[str, Any]:
    from formatters.telegram.summaries import dollars_text, tokens_text

    tokens = run["tokens"] or 0
    cost = (
        ""
        if run["cost_usd"] is None
        else dollars_text(run["cost_usd"]) + "+" * run["cost_is_partial"]
    )
    row = {key: run[key] for key in ("number", "project", "name", "status", "calls", "failed")}
    spent = {
        "tokens": tokens_text(tokens) * bool(tokens),
        "cost": "≈" * run["cost_is_estimate"] + cost,
    }
    return row | spent | {"started": run["started"]}


def _issue_row(issue: dict[str, Any]) -> dict[str, Any]:
    row = {key: issue[key] for key in ("title", "project", "count", "runs", "state", "last")}
    return row | {"example": next(iter(issue["examples"]), None)}


def _call_row(call: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in call.items() if key != "kind"}
