"""The hot queries use their indexes: counted in SQLite's own steps, which no load can blur."""

import pytest

from bot.delivery.composer import load_backlog
from store.chats import destinations, outbox
from store.read.reader import Reader
from store.rows import Address
from store.write.events import Rules, record
from tests.store.conftest import NOW, incoming
from tests.support.agent_events import agent, calls

CHAT = Address("-5")


def events(first, count):
    some = [*calls(count, first=first, parent_id="a"), *calls(1, first=-first, error="no")]
    return [event | {"event_id": f"{first}-{place}"} for place, event in enumerate(some)]


def steps(database, first):
    counted = {}
    with database.writing() as connection:
        works = {
            "one event": lambda: record(connection, [incoming(events(first, 1)[0])], Rules(), NOW),
            "a batch": lambda: record(
                connection, [*map(incoming, events(first + 1, 200))], Rules(), NOW
            ),
            "a card": lambda: Reader(connection, None).runs.overview(1),
            "a plan": lambda: load_backlog(connection, CHAT, NOW),
            "a tick": lambda: outbox.waiting(connection),
        }
        for name, work in works.items():
            ticks = []
            sqlite = connection.connection.driver_connection
            sqlite.set_progress_handler(lambda ticks=ticks: ticks.append(1), 10)
            work()
            sqlite.set_progress_handler(None, 0)
            counted[name] = len(ticks)
    return counted


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_no_hot_query_grows_with_the_store(add, database):
    with database.writing() as connection:
        destinations.configure(connection, [CHAT], "calls")
    add(agent("a"), *events(1, 200))
    small = steps(database, 1000)
    add(*events(2000, 4000))
    large = steps(database, 9000)
    assert {name: count for name, count in large.items() if count > 1.3 * small[name] + 10} == {}
