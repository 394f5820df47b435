"""A run beside another, for the chat, the command line and MCP."""

from domain.comparison import Comparison, compare
from domain.runs import Run
from store.read.reader import Reader

_BUDGET_MB = 16


class NothingToCompare(Exception):
    """The text says why."""


def comparison_of(reader: Reader, run: Run, other: Run | None) -> tuple[Comparison, str]:
    """With a sentence about what could not be read, if anything."""
    other = other or reader.good_run_like(run)
    if other is None:
        raise NothingToCompare(
            f"No other good run with the project and name of /{run.number} is stored, so there is "
            "nothing to compare it with. Give a second number to choose one."
        )
    new, old = (reader.whole_run(one, _BUDGET_MB << 20, history=False) for one in (run, other))
    unread = sum(whole.expired + len(whole.left_out) for whole in (new, old))
    note = f"Calls that have expired or are too large were not compared: {unread:,}." * bool(unread)
    return compare(run, new.calls, other, old.calls), note
