"""A time that can't be right steers neither a run's totals nor its status."""

import pytest

from domain.calls import joined
from store.read.reader import Reader
from tests.store.conftest import NOW
from tests.support.agent_events import digest, end, note, start

RUN = {"kind": "run", "run_id": "r"}
FAR_OFF = ["9999-12-30T00:00:00Z", 0]


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path / 'bot.db'}"


def first_run(database):
    with database.reading() as connection:
        return Reader(connection, None).runs.find(1)


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("odd", [*({"time": time} for time in FAR_OFF), {"duration_ms": 1e12}])
def test_one_far_off_event_leaves_the_length_of_its_run_alone(add, database, odd, place):
    events = [RUN, end(1), digest()]
    events[place] = events[place] | odd
    for step, event in enumerate(events):
        add(event, now=NOW + step * 10)
    run = first_run(database)
    assert (run.seconds(), run.continued_after_end) == (20, False)


@pytest.mark.parametrize("time", FAR_OFF)
def test_a_far_off_failure_gives_way_to_a_later_success(add, database, time):
    add(digest(error="no", time=time))
    add(RUN, now=NOW + 10)
    add(digest(), now=NOW + 20)
    assert (first_run(database).status, first_run(database).seconds()) == ("ok", 20)


def test_a_far_off_end_gives_its_call_no_long_duration(add, database):
    add(start(1))
    add(end(1, time=FAR_OFF[0], duration_ms=None), now=NOW + 2)
    with database.reading() as connection:
        reader = Reader(connection, None)
        assert (
            reader.calls.find(2).duration_ms == joined(reader.events.of_call(2)).duration_ms == 2000
        )


def test_an_imported_run_keeps_its_times(add, database):
    then = NOW - 400 * 86400
    add(RUN | {"time": then}, note("x", run_id="r", time=then - 5), digest(time=then + 60))
    assert (first_run(database).started, first_run(database).seconds()) == (then - 5, 65)
