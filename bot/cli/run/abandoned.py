"""End the runs that a command left open by dying, which its own client had no chance to do."""

import signal
from contextlib import closing
from typing import Any

from store.db.database import Database, StoreUnavailable
from store.read.reader import Reader


def last_words(database_url: str, command_id: str, exit_code: int) -> list[dict[str, Any]]:
    """A digest for each. The client starts its ids with the `command_id` that it was given."""
    try:
        database = Database.open(database_url, create=False)
        with closing(database), database.reading() as connection:
            abandoned = Reader(connection, None).open_runs(command_id)
    except StoreUnavailable:  # the bot is elsewhere, with a database of its own
        return []
    return [
        {"kind": "digest", "project": run.project, "run_id": run.run_id, **_outcome(exit_code)}
        for run in abandoned
    ]


def _outcome(exit_code: int) -> dict[str, str]:
    if exit_code in (-signal.SIGINT, 128 + signal.SIGINT):
        return {"status": "cancelled"}
    if exit_code > 0:
        return {"error": f"The process exited with code {exit_code} before the run ended."}
    name = signal.Signals(-exit_code).name if -exit_code in set(signal.Signals) else -exit_code
    return {"error": f"The process was killed by {name} before the run ended."}
