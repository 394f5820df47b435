"""Follow each run's latest calls, for the alert that it makes no progress."""

import zlib
from collections.abc import Iterator

from sqlalchemy import Connection

from domain.alerting.alerts import NoProgress
from domain.alerting.progress import Progress
from domain.calls import Call
from domain.runs import Run
from store.db.statements import put_rows, rows_by_key
from store.db.tables import progress
from store.write.issues import Sighting

Ended = tuple[Run, Call, int, Sighting | None]
"""An ended call, a hash of its name, input and result (zero in a streak), and its failure."""


def follow(connection: Connection, ended: list[Ended]) -> Iterator[tuple[Run, NoProgress]]:
    numbers = {run.number for run, *_ in ended}
    runs = {run: Progress(calls) for run, calls in rows_by_key(connection, progress, numbers)}
    changed = {}
    for run, call, signature, failure in ended:
        if (own := runs.get(run.number)) is None:
            own = runs[run.number] = Progress()
        if own.has_alerted:
            continue
        # Subagents that each read the same file are not going round in circles.
        result = signature and zlib.crc32(call.parent_id.encode(), signature)
        if found := own.take(result, failure.issue if failure and not failure.is_ignored else 0):
            yield run, NoProgress(call.number, call.label, call.cause or call.hint, *found)
        if found or run.ended is None or run.went_on:
            changed[run.number] = own
    rows = [{"run": run, "calls": own.to_bytes()} for run, own in changed.items()]
    put_rows(connection, progress, rows)
