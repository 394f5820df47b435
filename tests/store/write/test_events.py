"""Numbers, pairing, totals and outbox rows, on both databases."""

import json
import random

from domain.alerting.silence import Uptime
from store.chats import cards, destinations, notices, outbox, states
from store.read.reader import Reader
from store.rows import TERMINAL, Address, Rank
from store.write import monitoring
from tests.store.conftest import NOW
from tests.support.agent_events import agent, calls, digest, end, note, start
from tests.support.reading import exported

CHAT, OTHER = Address("-5"), Address("7")


def test_a_start_and_its_end_share_a_number_in_either_order(add):
    assert add(start(1), end(2)) == [2, 3]
    assert add(start(2), end(1), {"kind": "run", "run_id": "r"}) == [3, 2, 1]


def test_a_call_id_pairs_only_within_its_project_and_run(add):
    numbers = add(start(1), end(1, run="other"), end(1, project="shop"), end(1, run=None))
    assert len(set(numbers)) == 4


def test_a_call_id_used_again_is_a_new_call(add):
    assert add(*calls(1), *calls(1)) == [2, 2, 3, 3]
    assert add(*calls(1)) == [4, 4]
    assert add(start("x"), start("x"), end("x", error="first try"), end("x")) == [5, 5, 5, 6]
    assert add(agent("a"), agent("a", output="stopped"), agent("a", output="result")) == [7, 7, 7]


def test_an_event_id_is_taken_once_in_a_project(add):
    assert add(note(1, event_id="a"), note(2, event_id="a")) == [1, False]
    assert add(note(3, event_id="a"), note(4, event_id="a", project="shop")) == [False, 2]
    assert add(note(5), note(5)) == [3, 4]


def test_any_text_comes_back_as_it_went_in(add, database):
    awkward = "nul\0 half\ud83d 🦊 '; DROP TABLE events; -- %s :name " + "x" * 20_000
    fields = dict.fromkeys(("project", "run_id", "call_id", "event_id", "name", "agent"), awkward)
    payload = {"z": awkward, "a": [1.5, 10**30, None]}
    assert add({"kind": "tool_call", "input": payload, **fields}) == [2]
    assert add({"kind": "tool_call", "output": None, **fields, "event_id": awkward + "!"}) == [2]
    with database.reading() as connection:
        first, second = Reader(connection, None).events.of_call(2)
    assert (first.name, json.dumps(first.input), second.output) == (
        awkward,
        json.dumps(payload),
        None,
    )
    assert exported(database)[0]["input"] == payload


def test_totals_do_not_depend_on_order_or_batching(add, database):
    def story(run):
        return [
            agent("a", run=run),
            *calls(5, run=run, parent_id="a"),
            *calls(3, first=5, run=run, parent_id="a", error="no"),
            start("open", run=run, parent_id="a"),
            start("never open", run=run, call_id=None),
            {"kind": "model_call", "run_id": run, "usage": {"input_tokens": 7, "cost_usd": 0.5}},
            digest(run=run, usage={"output_tokens": 3}),
        ]

    rng = random.Random(1)
    for run in range(5):
        shuffled = rng.sample(story(run), k=len(story(run)))
        size = rng.randint(1, 9)
        [number] = add({"kind": "run", "run_id": run})
        for first in range(0, len(shuffled), size):
            add(*shuffled[first : first + size])
        with database.reading() as connection:
            overview = Reader(connection, None).runs.overview(number)
        totals, [branch] = overview.run, overview.branches
        assert (totals.calls, totals.failed, totals.running, totals.status) == (11, 3, 2, "ok")
        assert (totals.tokens, totals.cost_usd) == (10, 0.5)
        assert (branch.calls, branch.failed, branch.running) == (9, 3, 1)


def test_export_gives_every_event_in_order(add, database):
    add(*map(note, range(1200)))
    assert [event["input"] for event in exported(database)] == [*range(1200)]


def test_events_go_to_the_terminal_only_while_there_is_no_chat(add, database):
    add(note(1))
    with database.writing() as connection:
        destinations.subscribe(connection, CHAT, "shop", user=1)
    add(note(2), note(3, project="shop"))
    with database.reading() as connection:
        assert outbox.backlog(connection, TERMINAL) == outbox.backlog(connection, CHAT) == (1, NOW)


def test_a_chat_that_is_configured_and_subscribed_gets_one_copy(add, database):
    with database.writing() as connection:
        destinations.configure(connection, [CHAT], "calls")
        destinations.subscribe(connection, CHAT, "default", user=1)
        destinations.subscribe(connection, CHAT, destinations.ALL_PROJECTS, user=1)
    add(note(1))
    with database.reading() as connection:
        assert outbox.backlog(connection)[0] == 1


def test_a_chat_that_leaves_the_settings_is_sent_nothing_until_it_returns(add, database):
    with database.writing() as connection:
        destinations.configure(connection, [CHAT], "calls")
    add(note(1))
    with database.writing() as connection:
        destinations.configure(connection, [OTHER], "calls")
        assert outbox.waiting(connection) == []
        destinations.configure(connection, [CHAT], "calls")
        assert [work.address for work in outbox.waiting(connection)] == [CHAT]


def test_a_level_chosen_in_the_chat_holds_until_the_setting_changes(database):
    with database.writing() as connection:
        destinations.configure(connection, [CHAT], "calls")
        destinations.set_level(connection, CHAT, "errors")
        destinations.configure(connection, [CHAT], "calls")
        assert destinations.find(connection, CHAT).level == "errors"
        destinations.configure(connection, [CHAT], "runs")
        assert destinations.find(connection, CHAT).level == "runs"


def test_a_mute_counts_what_was_waiting_and_what_came(add, database):
    with database.writing() as connection:
        destinations.configure(connection, [CHAT], "calls")
    add(note(1))
    with database.writing() as connection:
        destinations.mute(connection, CHAT, until=NOW + 60)
    add(note(2), note(3))
    add(note(4), now=NOW + 61)
    with database.writing() as connection:
        assert notices.next_due(connection, CHAT).due_at == NOW + 60
        assert (destinations.unmute(connection, CHAT), outbox.backlog(connection)[0]) == (3, 1)


def test_a_summary_counts_every_call_of_its_range_and_removes_no_later_one(add, database):
    with database.writing() as connection:
        destinations.configure(connection, [CHAT], "calls")
    add(*calls(50), *calls(6, first=50, name="write", error="no"), *calls(2, run="quiet"))
    with database.reading() as connection:
        part = outbox.row_range(connection, CHAT, (Rank.FAILED, Rank.ROUTINE))
    add(note("later"))
    with database.writing() as connection:
        quiet, noisy = outbox.summarise(connection, part, lines=10, sections=5)
        assert outbox.limit_range(connection, part, rows=10, size=10**6)[1] == [2, 3, 4, 5, 6]
        outbox.remove_range(connection, part)
        [left] = outbox.oldest(connection, CHAT, dict.fromkeys(part.ranks, 10))
    assert (len(quiet.listed), left.kind) == (2, "note")
    assert [(one.label, one.calls, one.failed) for one in noisy.tools] == [
        ("fs:read", 50, 0),
        ("fs:write", 6, 6),
    ]


def test_a_card_that_changed_while_it_was_sent_is_due_again(add, database):
    with database.writing() as connection:
        destinations.configure(connection, [CHAT], "runs")
    add(start(1))
    with database.reading() as connection:
        card = cards.next_due(connection, CHAT)
    add(end(1), now=NOW + 3)
    with database.writing() as connection:
        cards.mark_shown(connection, card, 99, NOW + 4, refresh_at=None)
        again = cards.next_due(connection, CHAT)
        cards.mark_shown(connection, again, 99, NOW + 8, refresh_at=None)
        assert (again.message_id, cards.next_due(connection, CHAT)) == (99, None)


def test_everything_follows_a_chat_that_moves(add, database):
    new = Address("-1005")
    with database.writing() as connection:
        destinations.configure(connection, [CHAT], "calls")
        destinations.subscribe(connection, new, "default", user=1)
    add(note(1))
    with database.writing() as connection:
        states.move(connection, CHAT.chat, new.chat)
        [destination] = destinations.active(connection)
        assert (destination.address, destination.is_configured) == (new, True)
        assert outbox.backlog(connection)[0] == 1
        assert states.current_id(connection, CHAT.chat) == new.chat


def test_a_model_call_has_a_number_and_no_message_unless_it_fails(add, database):
    turn = {"kind": "model_call", "run_id": "r", "call_id": "1"}
    used = {"usage": {"input_tokens": 7, "output_tokens": 3}}
    assert add(turn | {"status": "running"}, start(1), turn | used, end(1)) == [2, 3, 2, 3]
    assert add(turn | {"error": "overloaded"}) == [4]
    with database.reading() as connection:
        run = Reader(connection, None).runs.find(1)
        assert outbox.backlog(connection, TERMINAL)[0] == 3
    assert (run.calls, run.failed, run.input_tokens, run.output_tokens) == (2, 1, 7, 3)


def test_a_run_pauses_twice_and_is_then_asked_to_stop(add, database):
    def own(run_id, status):
        return {"kind": "run", "run_id": run_id, "status": status, "resume_key": "thread"}

    paid = {"kind": "model_call", "run_id": "c", "usage": {"cost_usd": 2}}
    assert add(own("a", "running"), own("a", "paused"), own("b", "running")) == [1, 1, 1]
    assert add(own("b", "paused")) + add(own("c", "running"), paid) == [1, 1, 2]
    with database.writing() as connection:
        run = Reader(connection, None).runs.find(1)
        assert (run.run_id, run.status, run.cost_usd) == ("c", "running", 2)
        monitoring.request_stop(connection, run, "Ann", NOW)
        assert monitoring.record_heartbeats(connection, [("default", "c")], NOW, True) == [0]
        overdue = [monitoring.overdue_stops(connection, Uptime(0), NOW + wait) for wait in (59, 60)]
        assert list(map(len, overdue)) == [0, 1]
    add(own("c", "paused"), own("d", "running"))  # it approves its own call
    with database.writing() as connection:
        assert monitoring.record_heartbeats(connection, [("default", "d")], NOW, True) == [0]
        assert len(monitoring.overdue_stops(connection, Uptime(0), NOW + 60)) == 1
