"""Turn the exit of a command under `calldebug-bot run` into digests, unless it is reported."""

import re
import signal
from dataclasses import dataclass
from typing import Any

from calldebug._event import Event
from calldebug._masking.colours import without_colours
from calldebug._masking.search import MARK
from domain.replies import BAD_REPLIES
from domain.runs import Run
from store.read.reader import Reader

CANT_RUN = "calldebug-bot: can't run"
_RECENT_RUNS = 200
_SAME_ENDING_SECONDS = 15  # a client may take ten to exit
_CLOCK_SECONDS = 0.5  # that the report may take to arrive
_LONGEST_CAUSE = 200
# The start of a Python traceback, unless that carries on a chain of them.
_CRASH = re.compile(r"(?<!exception:\n\n)(?<!occurred:\n\n)Traceback \(most recent call last\)")
_CANT_PARSE = re.compile("FinishReasonError|JSONDecodeError|ValidationError")  # a bad reply


@dataclass(frozen=True)
class Exit:
    """The body of `POST /v1/exit`."""

    command_id: str  # the client and the recorders start their ids with it
    name: str
    seconds: float
    code: int  # negative for a signal
    stderr: str  # its last lines
    project: str | None = None
    release: str | None = None
    is_own_bot: bool = False  # the bot was started for this command, so every run is the command's
    left_processes: bool = False  # they may still finish their runs


def exit_events(reader: Reader, ended: Exit, now: float) -> tuple[list[dict[str, Any]], bool]:
    """A digest for each run that the command left open, or else one for its bad exit.

    Also returns whether any event has arrived since the command started.
    """
    recent = reader.lists.recent_runs(_RECENT_RUNS)
    recent = [run for run in recent if run.last_heard >= now - ended.seconds - _CLOCK_SECONDS]
    events = reader.events.by_id([run.last_event for run in recent], history=False)
    latest = [(run, events[run.last_event]) for run in recent if run.last_event in events]
    ours = [pair for pair in latest if (pair[1].event_id or "").startswith(ended.command_id)]
    abandoned = reader.runs.open_with_prefix(ended.command_id)
    outcome: dict[str, Any] = {"error": _error(ended)}
    if not ended.code:
        abandoned = [] if ended.left_processes else abandoned
        outcome = {"status": "unknown", "output": "No answer. The program ended during this run."}
    elif not abandoned:  # those with an id that the program chose
        abandoned = [run for run, _ in ours if run.run_id and run.ended is None]
    digests: list[dict[str, Any]] = [
        {"project": run.project, "run_id": run.run_id} for run in abandoned
    ]
    if ended.code in (-signal.SIGINT, 128 + signal.SIGINT):
        outcome = {"status": "cancelled"}
    elif ended.code and not abandoned:
        candidates = latest if ended.is_own_bot else ours
        if not any(_explains(run, event, ended, now) for run, event in candidates):
            own = {"project": ended.project, "run_id": ended.command_id, "name": ended.name}
            digests = [own | {"duration_ms": round(ended.seconds * 1000)}]
    for place, digest in enumerate(digests):
        digest |= {"kind": "digest", "event_id": f"{ended.command_id}-exit-{place}"}
        digest |= outcome | {"release": ended.release}
    return digests, bool(recent)


def _explains(run: Run, last: Event, ended: Exit, now: float) -> bool:
    if (last.event_id or "").startswith(f"{ended.command_id}-exit-"):
        return True  # this report has arrived before
    if run.status == "cancelled" and run.stopped_by and ended.code > 0:
        return "Stopped" in ended.stderr  # the program didn't catch it
    if run.status != "error" or ended.code < 0:
        return False
    error = last.error if isinstance(last.error, dict) else {"message": last.error}
    is_recent = now - run.last_heard < _SAME_ENDING_SECONDS
    _, *crashes = _CRASH.split(ended.stderr)
    if not crashes:
        return is_recent
    # A crash is the same failure only if it shows the same error.
    if message := str(error.get("message") or "").strip():
        if message in BAD_REPLIES.values():
            return is_recent and bool(_CANT_PARSE.search(crashes[-1]))
        return all(part[-_LONGEST_CAUSE:] in crashes[-1] for part in message.split(MARK))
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
