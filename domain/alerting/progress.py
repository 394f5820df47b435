"""Whether a run goes round in circles. A miss is better than a false alarm."""

from array import array
from typing import Literal

Reason = Literal["circle", "issue", "failures"]

WINDOW = 30
_SAME_RESULTS = 4
_SAME_ISSUE = 5
_FAILURES_RUNNING = 5


class Progress:
    """The latest calls of a run: for each a hash of it and its result, and its issue or zero."""

    def __init__(self, stored: bytes | None = b"") -> None:
        self.has_alerted = stored is None
        numbers = array("q", stored or b"").tolist()
        half = len(numbers) // 2
        self._results, self._issues = numbers[:half], numbers[half:]

    def to_bytes(self) -> bytes | None:
        return None if self.has_alerted else array("q", self._results + self._issues).tobytes()

    def take(self, result: int, issue: int) -> tuple[Reason, int] | None:
        """Add a call that has ended. Once, it returns what is wrong and how many times.

        `result` is zero for a call that repeats the one before: polling has its own alert.
        """
        if self.has_alerted:
            return None
        results, issues = self._results, self._issues
        results.append(result)
        issues.append(issue)
        if len(results) > WINDOW:
            del results[0], issues[0]
        found: tuple[Reason, int]
        if issue and issues.count(issue) >= _SAME_ISSUE:
            found = "issue", _SAME_ISSUE
        elif issue and len(issues) >= _FAILURES_RUNNING and all(issues[-_FAILURES_RUNNING:]):
            found = "failures", _FAILURES_RUNNING
        elif result and results.count(result) >= _SAME_RESULTS:
            found = "circle", _SAME_RESULTS
        else:
            return None
        self.has_alerted = True
        return found
