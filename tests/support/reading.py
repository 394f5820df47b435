"""What a database holds, and runs made from events with no database."""

import json

from domain.runs import Run
from store.read.reader import Reader


def exported(database):
    with database.reading() as connection:
        return [json.loads(body) for body in Reader(connection, None).events.export()]


def run_of(calls, number=1, /, **totals):
    """The run that these numbered calls make, by the store's own rules."""
    events = sorted((event for _, parts in calls for event in parts), key=lambda one: one.time)
    run = Run(number, "default", "r", events[0].time, events[0].time, 0, 0, **totals)
    for event in events:
        run.add_event(event, 0)
    return run
