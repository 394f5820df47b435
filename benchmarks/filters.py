"""Listing the runs of a user, a session or a release among a million events, against all runs.

Each filter is tried with a value that only the oldest runs have and with one that none has, for a
chat that sees every project and for one that sees one. The slowest of the four is kept.
"""

import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from benchmarks.figure import Figure, median_seconds
from benchmarks.stores import million_event_store, run_tags
from store.db.database import Database
from store.read.reader import Reader

_PAGE = 11
_REPEATS = 301
_MOST = 2


def figures() -> Iterator[Figure]:
    database = Database.open(f"sqlite:///{million_event_store()}", read_only=True)
    with closing(database), database.reading() as connection:
        readers = [Reader(connection, scope) for scope in (None, frozenset(["default"]))]
        for tag, oldest in run_tags(0).items():
            assert all(reader.lists.recent_runs(_PAGE, tags={tag: oldest}) for reader in readers)
            ratio = max(
                _seconds(reader, {tag: value}) / _seconds(reader, {})
                for reader in readers
                for value in (oldest, "none has this")
            )
            name = f"Runs by {tag}, against the plain list"
            yield Figure(name, f"{ratio:.2f}×", f"{_MOST}×", ratio <= _MOST)
        yield Figure("The plain list", f"{_seconds(readers[0], {}) * 1000:.2f} ms")
        summary = median_seconds(partial(readers[0].summary, 365 * 86400, time.time()))
        yield Figure("A summary of them all", f"{summary * 1000:.0f} ms")


def _seconds(reader: Reader, tags: dict[str, str]) -> float:
    listing = partial(reader.lists.recent_runs, _PAGE, loose=False, tags=tags)
    return median_seconds(listing, _REPEATS)
