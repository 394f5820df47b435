"""Report a command's bad exit, unless its own client has: once, with the end of its stderr."""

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
    command_id: str  # the Python client starts its ids with it
    started: float
    code: int  # negative for a signal
    stderr: str


def last_words(ended: Exit, database_url: str, *, is_own_bot: bool) -> list[dict[str, Any]]:
    """A digest for each run that the command left open, or else one for the command itself."""
    abandoned: list[Run] = []
    is_told = False
    try:
        database = Database.open(database_url, read_only=True)
        with closing(database), database.reading() as connection:
            abandoned, is_told = _look_up(Reader(connection, None), ended, is_own_bot)
    except StoreUnavailable:
        pass  # the bot is elsewhere, with a database of its own. A repeat beats a silence.
    is_interrupt = ended.code in (-signal.SIGINT, 128 + signal.SIGINT)
    outcome = {"status": "cancelled"} if is_interrupt else {"error": _error(ended)}
    runs: list[dict[str, Any]] = [
        {"project": run.project, "run_id": run.run_id} for run in abandoned
    ]
    if not (runs or is_told or is_interrupt):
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
    """The runs that it left open, and whether the failure of one has explained this exit."""
    recent = [
        run for run in reader.lists.recent_runs(_RECENT_RUNS) if run.first_heard >= ended.started
    ]
    events = reader.events.by_id([run.last_event for run in recent])
    latest = [(run, events[run.last_event]) for run in recent if run.last_event in events]
    ours = [pair for pair in latest if (pair[1].event_id or "").startswith(ended.command_id)]
    abandoned = reader.runs.open_with_prefix(ended.command_id) or [
        run for run, _ in ours if run.run_id and run.ended is None
    ]
    is_told = any(_explains(run, event, ended) for run, event in (latest if is_own_bot else ours))
    return abandoned, is_told


def _explains(run: Run, last: Event, ended: Exit) -> bool:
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
