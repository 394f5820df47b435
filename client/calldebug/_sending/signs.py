"""Which runs are open, and when the bot is due a sign that they live."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any, Final

from calldebug._event import MAX_BATCH_EVENTS

SIGN_SECONDS = 15.0
_MOST_RUNS: Final = 20_000  # for a program that starts runs and never ends them


class Signs:
    """Used by the sender's thread, which reads the runs off the events: `emit` pays nothing."""

    def __init__(self) -> None:
        self._open: dict[tuple[str | None, str], bool] = {}  # whether it has had its first sign
        self._next_round = math.inf
        self._is_understood = True

    @property
    def due(self) -> float:
        """On the monotonic clock."""
        return self._next_round if self._open else math.inf

    def follow(self, events: Iterable[dict[str, Any]]) -> None:
        for event in events:
            if event.get("kind") in ("run", "digest") and self._is_understood:
                self._follow(event)

    def send(self, post: Callable[[object], int]) -> None:
        """A first sign for each new run, or one for every run when the round is due."""
        now = time.monotonic()
        is_round = now >= self._next_round
        runs = [run for run, is_known in list(self._open.items()) if is_round or not is_known]
        if is_round:
            self._next_round = now + SIGN_SECONDS
        while runs:
            some, runs = runs[:MAX_BATCH_EVENTS], runs[MAX_BATCH_EVENTS:]
            status = post({"runs": [{"project": project, "run_id": id_} for project, id_ in some]})
            if status == 404:  # a bot from before signs of life
                self._is_understood = False
                self._open.clear()
                return
            self._open.update((run, True) for run in some if run in self._open)

    def _follow(self, event: dict[str, Any]) -> None:
        project, run_id = event.get("project"), event.get("run_id")
        if not isinstance(run_id, str | int) or not isinstance(project, str | None):
            return
        run = project, str(run_id)
        status = event.get("status") or ("running" if event.get("error") is None else "error")
        if event["kind"] == "digest" or status != "running":
            self._open.pop(run, None)
        elif len(self._open) < _MOST_RUNS:
            if not self._open:
                self._next_round = time.monotonic() + SIGN_SECONDS
            self._open[run] = False
