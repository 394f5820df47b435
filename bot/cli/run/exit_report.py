"""Report how a command ended, with the end of its stderr, unless its own client has."""

import os
import re
import signal
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from calldebug._event import Event
from calldebug._masking.colours import without_colours
from domain.runs import Run
from store.db.database import Database, StoreUnavailable
from store.read.reader import Reader

CANT_RUN = "calldebug-bot: can't run"
_RECENT_RUNS = 200
_SAME_ENDING_SECONDS = 15  # a client may take ten to exit
_LONGEST_CAUSE = 200
# The start of a Python traceback, unless that carries on a chain of them.
_CRASH = re.compile(r"(?<!exception:\n\n)(?<!occurred:\n\n)Traceback \(most recent call last\)")


@dataclass(frozen=True)
class Exit:
    command: list[str]
    command_id: str  # the client and the recorders start their ids with it
    started: float
    code: int  # negative for a signal
    stderr: str


def exit_events(ended: Exit, database_url: str, *, is_own_bot: bool) -> list[dict[str, Any]]:
    """A digest for each run that the command left open, or else one for its bad exit."""
    abandoned: list[Run] = []
    is_reported = False
    try:
        database = Database.open(database_url, read_only=True)
        with closing(database), database.reading() as connection:
            abandoned, is_reported = _look_up(Reader(connection, None), ended, is_own_bot)
    except StoreUnavailable:
        pass  # the bot is elsewhere, with a database of its own. Better a repeat than nothing.
    is_interrupt = ended.code in (-signal.SIGINT, 128 + signal.SIGINT)
    outcome: dict[str, Any] = {"status": "cancelled"} if is_interrupt else {"error": _error(ended)}
    if not ended.code:
        outcome = {"status": "unknown", "output": "No answer. The program ended during this run."}
    runs: list[dict[str, Any]] = [
        {"project": run.project, "run_id": run.run_id} for run in abandoned
    ]
    if ended.code and not (runs or is_reported or is_interrupt):
        project = os.environ.get("CALL_PROJECT", "").strip() or None
        duration_ms = max(0, round((time.time() - ended.started) * 1000))
        own = {"run_id": ended.command_id, "name": _name(ended.command), "duration_ms": duration_ms}
        runs = [{"project": project, **own}]
    return [
        {"kind": "digest", "event_id": f"{ended.command_id}-exit-{index}", "time": time.time()}
        | run
        | outcome
        for index, run in enumerate(runs)
    ]


def _look_up(reader: Reader, ended: Exit, is_own_bot: bool) -> tuple[list[Run], bool]:
    """The runs that it left open, and whether one's failure has explained this exit."""
    recent = [
        run for run in reader.lists.recent_runs(_RECENT_RUNS) if run.first_heard >= ended.started
    ]
    events = reader.events.by_id([run.last_event for run in recent])
    latest = [(run, events[run.last_event]) for run in recent if run.last_event in events]
    ours = [pair for pair in latest if (pair[1].event_id or "").startswith(ended.command_id)]
    abandoned = reader.runs.open_with_prefix(ended.command_id)
    if ended.code and not abandoned:  # those with an id that the program chose
        abandoned = [run for run, _ in ours if run.run_id and run.ended is None]
    is_reported = any(
        _explains(run, event, ended) for run, event in (latest if is_own_bot else ours)
    )
    return abandoned, is_reported


def _explains(run: Run, last: Event, ended: Exit) -> bool:
    if run.status == "cancelled" and run.stopped_by and ended.code > 0:
        return "Stopped" in ended.stderr  # the program didn't catch it
    if run.status != "error" or ended.code < 0:
        return False
    error = last.error if isinstance(last.error, dict) else {"message": last.error}
    is_recent = time.time() - run.last_heard < _SAME_ENDING_SECONDS
    _, *crashes = _CRASH.split(ended.stderr)
    if not crashes:
        return is_recent
    # A crash is the same failure only if it shows the same error.
    if message := str(error.get("message") or "").strip():
        return message[-_LONGEST_CAUSE:] in crashes[-1]
    return is_recent and str(error.get("type") or "") in crashes[-1]


def _error(ended: Exit) -> dict[str, str]:
    stderr = without_colours(ended.stderr).strip()
    if ended.code < 0:
        names = {-number.value: number.name for number in signal.Signals}
        message = f"The process was killed by {names.get(ended.code, f'signal {-ended.code}')}"
    else:
        # The last line keeps different crashes apart. A cut one could show half a secret.
        cause = stderr.rpartition("\n")[2].strip()
        message = f"The process exited with code {ended.code}"
        if cause.startswith(CANT_RUN):
            return {"message": cause.removeprefix("calldebug-bot: ")}
        message += f": {cause}" if 0 < len(cause) <= _LONGEST_CAUSE else ""
    return {"message": message, "traceback": stderr} if stderr else {"message": message}


def _name(command: list[str]) -> str:
    """Such as `python agent.py`, and without the arguments that vary from run to run."""
    program, *arguments = command
    words = [word for word in arguments[:2] if re.fullmatch(r"(?!-)[\w./\\:-]{1,200}", word)]
    return " ".join(PurePath(word).name for word in [program, *words[:1]])
