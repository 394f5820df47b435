"""The commands that read the store, with or without a running bot: lists, `show`, `diff`, `mcp`."""

import functools
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli.errors import explained, fail
from bot.cli.inspect.output import FormatOption, LinesOption, print_records, print_text, print_value

if TYPE_CHECKING:
    from store.read.reader import Reader

ProjectOption = Annotated[
    list[str] | None,
    typer.Option("--project", help="Only this project. You can repeat this option."),
]
SinceOption = Annotated[str | None, typer.Option(help="Only this far back, such as 2h or 7d.")]

LimitOption = Annotated[int, typer.Option(min=1, max=10**9, help="How many to list.")]
NameOption = Annotated[str, typer.Option(help="Only the run or tool of this name.")]

_NUMBER = "A number such as 187, or last or last-failed."


@contextmanager
def open_reader(url: str, projects: Sequence[str] | None) -> Iterator["Reader"]:
    from domain.text import storable
    from store.db.database import Database
    from store.read.reader import Reader

    with closing(Database.open(url, read_only=True)) as database, database.reading() as connection:
        yield Reader(connection, frozenset(map(storable, projects)) if projects else None)


@contextmanager
def reading(projects: Sequence[str] | None = None) -> Iterator["Reader"]:
    """Open the store, and turn any failure into a one-line error."""
    with explained():
        from bot.settings import load_settings
        from store.read.lists import NoNumber

        try:
            with open_reader(load_settings().database_url, projects) as reader:
                yield reader
        except NoNumber as error:
            fail(str(error))


def runs_command(
    failed: Annotated[bool, typer.Option("--failed", help="Only failed runs.")] = False,
    name: NameOption = "",
    user: Annotated[str, typer.Option(help="Only runs of this user.")] = "",
    session: Annotated[str, typer.Option(help="Only runs of this session.")] = "",
    release: Annotated[str, typer.Option(help="Only runs of this release.")] = "",
    project: ProjectOption = None,
    since: SinceOption = None,
    limit: LimitOption = 20,
    format: FormatOption = None,
) -> None:
    """List recent runs."""
    from handlers.views.records import run_record, time_since

    tags = {"session_id": session, "user_id": user, "release": release}
    with reading(project) as reader:
        runs = reader.lists.recent_runs(
            limit, name=name, failed=failed, since=time_since(since), loose=False, tags=tags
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
    """List issues (groups of similar failures), most recent first."""
    from handlers.views.records import issue_record, time_since

    with reading(project) as reader:
        issues = reader.issues.recent(limit, since=time_since(since))
        records = [issue_record(reader, issue) for issue in issues]
    print_records(records, format, "issue", _issue_row)


def summary_command(since: SinceOption = None, project: ProjectOption = None) -> None:
    """Compare the runs, failures, cost and issues of the last 7 days with the 7 before."""
    import time

    from bot.terminal import draw
    from domain.summary import DEFAULT_PERIOD
    from formatters.telegram.period_summary import summary_html
    from handlers.views.records import period_seconds

    with reading(project) as reader:
        summary = reader.summary(period_seconds(since or DEFAULT_PERIOD), time.time())
    draw(summary_html(summary, most=50), sys.stdout)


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
    cost = ""
    if run["cost_usd"] is not None:
        about, more = "≈" if run["cost_is_estimate"] else "", "+" if run["cost_is_partial"] else ""
        cost = about + dollars_text(run["cost_usd"]) + more
    row = {key: run[key] for key in ("number", "project", "name", "status", "calls", "failed")}
    spent = {"tokens": tokens_text(tokens) if tokens else "", "cost": cost}
    tags = {"user": run["user_id"], "release": run["release"]}
    return row | spent | tags | {"started": run["started"]}


def _issue_row(issue: dict[str, Any]) -> dict[str, Any]:
    row = {key: issue[key] for key in ("title", "project", "count", "runs", "state", "last")}
    row |= {"users": issue["users"] or None, "release": issue["first_release"]}
    return row | {"example": next(iter(issue["examples"]), None)}


def _call_row(call: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in call.items() if key != "kind"}


def show_command(
    number: Annotated[str, typer.Argument(help=_NUMBER)],
    path: Annotated[
        str | None, typer.Argument(help="The part to show, such as .output.items[0].")
    ] = None,
    format: FormatOption = None,
    lines: LinesOption = 100,
    project: ProjectOption = None,
) -> None:
    """Print a stored call, or a whole run. Use --as markdown to paste a run into a model."""
    from formatters.export.documents import call_document

    with reading(project) as reader:
        wanted = reader.lists.number_of(number)
        if run := reader.runs.find(wanted):
            from handlers.views.runs import run_report, whole_run

            if path is None and (format or "").lower() in ("markdown", "md"):
                print_text(run_report(reader, run, bounded=False)[0], "markdown")
                return
            value, _ = whole_run(reader, run, bounded=False)
        elif parts := reader.events.of_call(wanted):
            value = call_document(parts)
        else:
            fail(reader.why_missing(wanted))
    print_value(value, path=path, format=format, lines=lines)


def diff_command(
    number: Annotated[str, typer.Argument(help=_NUMBER)],
    other: Annotated[str | None, typer.Argument(help="The run to compare it with.")] = None,
    project: ProjectOption = None,
) -> None:
    """Print how a run differs from the last good one of its name, or from another."""
    from bot.terminal import draw
    from formatters.telegram.comparison import comparison_html
    from handlers.views.records import run_named
    from handlers.views.runs import NothingToCompare, comparison_of

    with reading(project) as reader:
        run, other_run = run_named(reader, number), run_named(reader, other) if other else None
        try:
            comparison, note = comparison_of(reader, run, other_run)
        except NothingToCompare as refusal:
            fail(str(refusal))
    draw(comparison_html(comparison, note, most=200, fits_a_message=False), sys.stdout)


def export_command(
    run: Annotated[str | None, typer.Option(help=f"Only this run. {_NUMBER}")] = None,
    project: ProjectOption = None,
    since: SinceOption = None,
) -> None:
    """Print the stored events as JSON Lines. `calldebug send` can import them."""
    from formatters.text import visible_text
    from handlers.views.records import run_named, time_since

    with reading(project) as reader:
        number = run_named(reader, run).number if run else None
        _make_output_private()
        for body in reader.events.export(run=number, since=time_since(since)):
            line = visible_text(body) if sys.stdout.isatty() else body
            sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.buffer.flush()


def _make_output_private() -> None:
    """The shell creates a file that other users can read, and an export holds payloads."""
    with suppress(OSError, AttributeError):  # it is another user's, or this is Windows
        if stat.S_ISREG(mode := os.fstat(sys.stdout.fileno()).st_mode):
            os.fchmod(sys.stdout.fileno(), stat.S_IMODE(mode) & 0o700)


def copy_command(
    target: Annotated[str, typer.Argument(help="A new SQLite file, or a postgresql:// URL.")],
) -> None:
    """Copy the whole database, as a backup or to move it. The bot may be running."""
    from bot.cli.errors import explained, fail
    from bot.settings import load_settings
    from store.copying import copy_database
    from store.db.database import Database, StoreUnavailable

    with (
        explained(),
        closing(Database.open(load_settings().database_url, read_only=True)) as source,
    ):
        try:
            with closing(
                Database.open(target if "://" in target else f"sqlite:///{target}")
            ) as copy:
                copy_database(source, copy)
        except StoreUnavailable as error:
            fail(f"Nothing was copied: {error}")
    typer.echo("The database was copied.")


def mcp_command(project: ProjectOption = None) -> None:
    """Serve the stored runs to a coding agent, as a read-only MCP server on stdio."""
    from importlib.metadata import version

    from bot.settings import load_settings
    from handlers.mcp.tools import build_server

    with explained():
        opening = functools.partial(open_reader, load_settings().database_url, project)
    build_server(opening, version("calldebug-bot")).run()
