"""Track the open runs, and say which are due a heartbeat, and note those that are to stop."""

import math
import os
import time
from collections.abc import Callable
from typing import Any, Final

from calldebug._event import MAX_BATCH_EVENTS
from calldebug._sending.transport import HttpResult

HEARTBEAT_SECONDS = 15.0
_ON_WORDS: Final = ("1", "true", "yes", "on")
_MOST_RUNS: Final = 20_000  # for a program that starts runs and never ends them


class Heartbeats:
    """The worker reads the runs from the events that it sends, so `emit` pays nothing."""

    def __init__(self) -> None:
        self._open: dict[tuple[str | None, str], bool] = {}  # whether it has had a heartbeat
        self._next_round = math.inf
        self.stopped: set[tuple[str | None, str]] = set()  # kept, as a run's threads may outlast it

    @property
    def due(self) -> float:
        """When the next round is due, on the monotonic clock."""
        return self._next_round if self._open else math.inf

    def track(self, event: dict[str, Any]) -> None:
        """Note the start or the end of a run. Other events are ignored."""
        if event.get("kind") not in ("run", "digest"):
            return
        project, run_id = event.get("project"), event.get("run_id")
        if not isinstance(run_id, str | int) or not isinstance(project, str | None):
            return
        run = project, str(run_id)
        status = event.get("status") or ("running" if event.get("error") is None else "error")
        if event["kind"] == "digest" or status != "running":
            self._open.pop(run, None)
        elif len(self._open) < _MOST_RUNS:
            if not self._open:
                self._next_round = time.monotonic() + HEARTBEAT_SECONDS
            self._open[run] = False
            self.stopped.discard(run)

    def send(self, post: Callable[[object], HttpResult]) -> None:
        """Send one for each new run, or for every run if a round is due. Stops if `post` fails."""
        now = time.monotonic()
        is_round = now >= self._next_round
        runs = [run for run, has_had in self._open.copy().items() if is_round or not has_had]
        if is_round:
            self._next_round = now + HEARTBEAT_SECONDS
        can_stop = os.environ.get("CALL_ALLOW_STOP", "").strip().lower() in _ON_WORDS
        while runs:
            some, runs = runs[:MAX_BATCH_EVENTS], runs[MAX_BATCH_EVENTS:]
            named = [{"project": project, "run_id": id_} for project, id_ in some]
            if not (reply := post({"runs": named, "can_stop": can_stop})).status:
                return
            if can_stop and isinstance(places := reply.json().get("stop"), list):
                self.stopped.update(run for place, run in enumerate(some) if place in places)
            self._open.update((run, True) for run in some if run in self._open)
