"""Old events go, by age and by size, and nothing else grows in their place."""

from sqlalchemy import func, select

from store.chats import destinations, notices, outbox
from store.db import tables
from store.read.reader import Reader
from store.rows import Address
from store.write.retention import Retention, prune
from tests.store.conftest import NOW
from tests.support.agent_events import agent, calls, digest, end, note, start

DAY = 86400
CHAT = Address("-5")


def prune_all(database, now, **limits):
    total = 0
    while True:
        with database.writing() as connection:
            pruned = prune(connection, Retention(**limits), now)
        if not pruned:
            return total
        total += pruned


def test_old_events_go_and_their_numbers_are_never_used_again(add, database):
    with database.writing() as connection:
        destinations.configure(connection, [CHAT], "runs")
    add(*calls(600, parent_id="a"), digest())
    assert prune_all(database, NOW + 13 * DAY) == 0
    assert prune_all(database, NOW + 15 * DAY) == 1201
    with database.reading() as connection:
        for name in ("events", "calls", "runs", "branches", "cards", "outbox"):
            assert (
                connection.scalar(select(func.count()).select_from(tables.metadata.tables[name]))
                == 0
            )
    assert add(note("new")) == [603]


def test_a_run_that_goes_on_keeps_its_totals_and_its_newer_half(add, database):
    add(start(1))
    add(end(1), now=NOW + 10 * DAY)
    prune_all(database, NOW + 15 * DAY)
    with database.reading() as connection:
        assert Reader(connection, None).runs.find(1).calls == 1
        assert [event.status for event in Reader(connection, None).events.of_call(2)] == ["ok"]


def test_over_the_size_the_oldest_go_and_the_newest_stay(add, database):
    add(*(note(f"{n} " + "x" * 50_000) for n in range(60)))
    assert 35 < prune_all(database, NOW, megabytes=1) < 50
    with database.reading() as connection:
        assert Reader(connection, None).events.still_stored([1, 60]) == {60}


def test_a_chat_is_told_how_many_undelivered_events_expired(add, database):
    with database.writing() as connection:
        destinations.configure(connection, [CHAT], "calls")
    add(*map(note, range(1500)))
    add(note("young"), now=NOW + 14 * DAY)
    prune_all(database, NOW + 15 * DAY)
    with database.reading() as connection:
        notice = notices.next_due(connection, CHAT)
        assert (notice.kind, notice.amount, outbox.backlog(connection)[0]) == ("expired", 1500, 1)


def test_an_open_call_whose_start_has_expired_still_ends_as_one_call(add, database):
    add(start(1))
    add(*calls(1, first=2), now=NOW + 10 * DAY)
    prune_all(database, NOW + 15 * DAY)
    add(end(1), now=NOW + 15 * DAY)
    with database.reading() as connection:
        run = Reader(connection, None).runs.find(1)
    assert (run.calls, run.running) == (2, 0)


def rows(database, table):
    with database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def crowd_out(add, database):
    add(*(note("x" * 50_000, run_id="other") for _ in range(40)))
    prune_all(database, NOW, megabytes=1)


def test_a_live_run_keeps_its_number_and_totals_when_all_its_events_are_gone(add, database):
    add({"kind": "run", "run_id": "r", "name": "nightly"}, *calls(2, usage={"cost_usd": 1}))
    add(digest(run="ended"))
    crowd_out(add, database)
    add(digest())
    with database.reading() as connection:
        reader = Reader(connection, None)
        run = reader.runs.find(1)
        assert reader.runs.find(4) is None
        assert (run.name, run.calls, run.cost_usd, run.status) == ("nightly", 2, 2, "ok")
        assert reader.events.of_run(run).expired == 2


def test_a_run_that_never_ends_is_forgotten_in_time(add, database):
    add(start(1))
    crowd_out(add, database)
    add(note("young"), now=NOW + 10 * DAY)
    prune_all(database, NOW + 15 * DAY)
    assert (rows(database, tables.runs), rows(database, tables.calls)) == (1, 1)


def test_branches_go_with_their_calls(add, database):
    add(agent("open"), end("under it", parent_id="open"), end("early", parent_id="shared"))
    add(*(end(n, parent_id=f"p{n}") for n in range(50)), start("no id", call_id=None))
    add(end("late", parent_id="shared"), now=NOW + 10 * DAY)
    prune_all(database, NOW + 15 * DAY)
    with database.reading() as connection:
        assert set(connection.scalars(select(tables.branches.c.parent_id))) == {
            "",
            "open",
            "shared",
        }
    assert rows(database, tables.calls) == 2
