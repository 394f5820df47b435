"""A SQLite file of a million events, made once and kept in the user's cache folder.

`python -m benchmarks.stores` prints its path.
"""

import json
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import platformdirs

from benchmarks.load import kilobyte_events
from calldebug._event import parse_event
from domain.calls import Incoming
from store.db import schema
from store.db.database import Database
from store.write.events import Rules, record

_EVENTS = 1_000_000
_BATCH = 1000
_FAILS_EVERY = 20


def million_event_store() -> Path:
    """Finished calls of 1 KB, a hundred to a run, stored without delivery. Copy it to write."""
    folder = platformdirs.user_cache_path("calldebug-benchmarks", appauthor=False)
    file = folder / f"million-{schema.REVISIONS[-1]}.db"
    if not file.exists():
        unfinished = file.with_suffix(".part")
        for leftover in folder.glob(f"{unfinished.name}*"):
            leftover.unlink()
        fill(unfinished, _EVENTS)
        unfinished.rename(file)
    return file


def run_tags(run: int) -> dict[str, str]:
    return {"session_id": f"s{run // 5}", "user_id": f"u{run // 20}", "release": f"v{run // 1000}"}


def fill(file: Path, events: int) -> None:
    bodies = enumerate(kilobyte_events())
    with closing(Database.open(f"sqlite:///{file}")) as database:
        for _ in range(events // _BATCH):
            now, batch = time.time(), []
            for place, body in islice(bodies, _BATCH):
                cause = "" if place % _FAILS_EVERY else "the warehouse timed out"
                event = parse_event(
                    json.loads(body) | {"error": cause} | run_tags(place // 100), now=now
                )
                batch.append(Incoming(event, json.dumps(event.to_wire()), False, cause=cause))
            with database.writing() as connection:
                record(connection, batch, Rules(), now)


if __name__ == "__main__":
    print(million_event_store())
