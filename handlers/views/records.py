"""Convert runs, failures, issues and matches to plain records, for the command line and MCP."""

import time
from typing import Any

from domain.alerting.issues import Issue
from domain.calls import Call
from domain.runs import Run
from domain.text import read_period
from formatters.export.documents import iso_time
from store.read.lists import NoNumber
from store.read.reader import Reader
from store.read.search import Findings

Record = dict[str, Any]


def run_record(run: Run) -> Record:
    return {
        "number": run.number,
        "project": run.project,
        "name": run.name,
        "status": run.status,
        "calls": run.calls,
        "failed": run.failed,
        "input_tokens": _whole(run.input_tokens),
        "output_tokens": _whole(run.output_tokens),
        "tokens": _whole(run.tokens),
        "cost_usd": None if run.cost_usd is None else round(run.cost_usd, 6),
        "cost_is_estimate": run.cost_is_estimate,
        "cost_is_partial": run.cost_is_partial,
        "started": iso_time(run.started),
        "session_id": run.session_id,
        "user_id": run.user_id,
        "release": run.release,
    }


def failure_record(call: Call) -> Record:
    return _call_record(call) | {"error": call.cause, "started": iso_time(call.started)}


def issue_record(reader: Reader, issue: Issue) -> Record:
    return {
        "title": issue.title,
        "project": issue.project,
        "count": issue.count,
        "runs": issue.runs,
        "state": issue.state,
        "first": iso_time(issue.first),
        "last": iso_time(issue.last),
        "examples": issue.examples,
        "users": reader.issues.users_hit(issue),
        "first_release": issue.first_release,
    }


def match_records(reader: Reader, findings: Findings) -> list[tuple[Call, Record]]:
    calls = reader.calls.find_many(findings.excerpts)
    return [
        (call, _call_record(call) | {"where": findings.places[number], "text": excerpt})
        for number, excerpt in findings.excerpts.items()
        if (call := calls.get(number))
    ]


def run_named(reader: Reader, word: str) -> Run:
    """Return the run of a typed run or call number. Raises `NoNumber`."""
    number = reader.lists.number_of(word)
    call = reader.calls.find(number)
    if (run := reader.runs.find(call.run if call else number)) is None:
        raise NoNumber(reader.why_missing(number))
    return run


def time_since(period: str | None) -> float:
    """Return the time that lies a period such as `2h` back. Raises `NoNumber`."""
    return time.time() - period_seconds(period) if period else 0


def period_seconds(period: str) -> float:
    if (seconds := read_period(period)) is None:
        raise NoNumber(f"{period[:40]!r} is not a length of time: use one such as 30m, 2h or 7d.")
    return seconds


def _call_record(call: Call) -> Record:
    run = call.run if call.run > 0 else None
    name = call.label or call.agent
    return {
        "number": call.number,
        "run": run,
        "project": call.project,
        "kind": call.kind,
        "name": name,
    }


def _whole(amount: float | None) -> int | None:
    return None if amount is None else round(amount)
