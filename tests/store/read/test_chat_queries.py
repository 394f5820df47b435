"""What the chat asks of the store gives the same on both databases."""

import itertools

import pytest

from store.chats import destinations, members
from store.db import state
from store.read.lists import NoNumber, Which
from store.read.reader import Reader
from store.rows import Address
from tests.store.conftest import NOW
from tests.support.chatting import call

SHOP = frozenset({"shop"})


def numbers(rows):
    return [row.number for row in rows]


def test_lists_and_search_keep_to_their_scope(database, add):
    add(
        call(project="shop", run_id="r", duration_ms=5, error="Замок"),
        call(project="shop", run_id="r", duration_ms=9),
        call(project="shop", run_id="r"),
    )
    add(call(project="bank", error="замок"), now=NOW + 1)
    with database.reading() as connection:
        for scope, failures, runs in ((None, [5, 2], [-4, 1]), (SHOP, [2], [1])):
            assert numbers(Reader(connection, scope).lists.recent_failures(9)) == failures
            assert (
                list(Reader(connection, scope).search.everywhere("замок", 0, 9).excerpts)
                == failures
            )
            assert numbers(Reader(connection, scope).lists.recent_runs(9)) == runs
        folded = Reader(connection, SHOP).lists.page_of_events((2, 10**15), Which.EVERYTHING, 0, 9)
        assert (numbers(folded.calls), folded.total) == ([3, 4], 2)
        slowest = Reader(connection, None).lists.page_of_run(1, Which.SLOWEST, 0, 9)
        assert numbers(slowest.calls) == [3, 2]
        assert numbers(
            Reader(connection, None).lists.page_of_run(1, Which.EVERYTHING, 10**15, 2).calls
        ) == [4]
        assert Reader(connection, None).lists.projects(9) == ["bank", "shop"]
        assert Reader(connection, SHOP).lists.last_heard() == NOW


def test_members_come_by_invites_and_notes_expire(database):
    user = 2**40
    with database.writing() as connection:
        code = members.invite(connection, "shop", 1, NOW + 10)
        assert members.find_invite(connection, code, NOW + 11) is None
        members.accept(connection, members.find_invite(connection, code, NOW), user, "A\0", NOW)
        assert members.find_invite(connection, code, NOW) is None
        assert members.find(connection, user).scope == SHOP
        destinations.subscribe(connection, Address("5"), "shop", user)
        assert members.revoke(connection, user) == 1
        assert members.everyone(connection) == []

        state.put(connection, "offset", "7", NOW, 10)
        assert [state.get(connection, "offset", NOW + later) for later in (9, 11)] == ["7", None]


def test_lists_are_filtered_by_name_outcome_and_time_even_below_an_import(database, add):
    def run(run_id, name, age, **end):
        add(
            {"kind": "run", "run_id": run_id, "name": name, "time": NOW - age, "status": "ok"} | end
        )

    run("a", "nightly", 10, status="error")
    run("b", "nightly", 5)
    for place in range(3):
        run(place, "old", 9000, status="error")
    with database.reading() as connection:
        reader = Reader(connection, None)
        assert numbers(reader.lists.recent_runs(9, name="nightly", failed=True)) == [1]
        assert numbers(reader.lists.recent_runs(2, since=NOW - 60)) == [2, 1]
        assert numbers(reader.lists.recent_failures(2, since=NOW - 60)) == [1]
        assert numbers(reader.lists.recent_failures(2, name="old")) == [5, 4]
        assert [reader.lists.number_of(word) for word in ("last", "/2", " #3")] == [5, 2, 3]
        with pytest.raises(NoNumber, match="No failed run"):
            reader.within("shop").lists.number_of("last-failed")


def test_a_search_spends_no_time_on_other_projects(database, add):
    add(call(project="shop", output="needle"), *[call(project="bank")] * 600)
    with database.reading() as connection:
        found = Reader(connection, SHOP).search.everywhere(
            "needle", 0, 9, clock=itertools.count().__next__
        )
    assert (list(found.excerpts), found.resume) == ([1], None)
