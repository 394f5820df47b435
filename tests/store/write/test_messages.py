"""A message is stored once, and every model call comes back as it was meant."""

import json
import random

import pytest
from sqlalchemy import func, select

from formatters.export.documents import call_document
from store.db import tables
from store.read.reader import Reader
from store.read.turns import lineages
from store.write import messages
from tests.store.conftest import NOW
from tests.store.write.test_retention import DAY, prune_all
from tests.support.reading import exported


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


def turn(call, history, after=None, count=None, **fields):
    event = {"kind": "model_call", "run_id": "r", "call_id": str(call), "input": history}
    if after is not None:
        event["continues"] = {"call_id": str(after), "messages": count}
    return event | fields


def read(database, number, **how):
    with database.reading() as connection:
        return Reader(connection, None).events.of_call(number, **how)[-1]


def scalar(database, query):
    with database.reading() as connection:
        return connection.scalar(query)


def copies(database, text):
    return sum(
        scalar(database, select(func.count()).where(table.c.body.contains(text)))
        for table in (tables.events, tables.messages)
    )


@pytest.mark.parametrize(
    "shaped",
    [
        lambda history: history,
        lambda history: {"system": "Be brief.", "messages": history, "tools": [{"name": "ls"}]},
        lambda history: {"input": history},
    ],
)
def test_a_repeated_history_is_stored_once_and_comes_back_as_sent(add, database, shaped):
    history = said("question", "answer", "nul\0 half\ud83d 🦊", "yes", "yes")
    sent = [
        turn(n, shaped(history[:n]), output=history[n] if n % 2 else [history[n]], run_id=run)
        for run in "ab"
        for n in range(1, 5)
    ]
    numbers = add(*sent[:2]) + add(*sent[2:])
    assert (copies(database, "question"), copies(database, "answer")) == (1, 1)
    for event, back, number in zip(sent, exported(database), numbers, strict=True):
        assert json.dumps([back["input"], back["output"]]) == json.dumps(
            [event["input"], event["output"]]
        )
        assert read(database, number).input == event["input"]
    assert read(database, numbers[0], history=False).input == sent[0]["input"]
    assert read(database, numbers[3], history=False).input == said("yes")


@pytest.mark.parametrize("value", ["a prompt", {"prompt": "hi"}, [], [1, None], None])
def test_any_other_input_or_output_is_kept(add, database, value):
    first, second = add(turn(1, value, output="fine"), turn(2, said("hi"), output=value))
    assert (read(database, first).input, read(database, second).output) == (value, value)


def test_what_is_new_is_judged_against_the_same_agents_last_turn(add, database):
    numbers = add(
        turn(1, said("it is 9:00", "a"), agent="one"),
        turn(2, said("it is 9:00", "b"), agent="two"),
        turn(3, said("it is 9:01", "a", "c", "a"), agent="one"),
        turn(4, said("it is 9:01", "a", "c", "a", "d"), agent="heir"),
        turn(5, said("e"), status="running"),
        turn(5, said("e")),
    )
    assert [read(database, number, history=False).input for number in numbers[1:5]] == [
        said("it is 9:00", "b"),
        said("it is 9:01", "c", "a"),
        said("d"),
        said("e"),
    ]


def test_nothing_is_shared_between_projects(add, database):
    add(turn(1, said("private")))
    [number] = add(turn(2, said("next"), after=1, project="shop"))
    assert read(database, number).input == said("next")
    add(turn(3, said("private"), project="shop"))
    assert copies(database, "private") == 2


def test_a_history_that_never_came_is_a_gap_in_every_later_turn(add, database):
    numbers = add(
        turn(2, said("c", "d"), after=1, count=2),
        turn(3, said("e"), after=2, count=3),
        turn(4, said("f"), after=3, count=1),
    )
    events = [read(database, number) for number in numbers]
    assert [(event.continues["messages"], event.input) for event in events] == [
        (2, said("c", "d")),
        (2, said("c", "e")),
        (1, said("f")),
    ]
    assert "first 2 messages" in call_document(events[1:2])["incomplete"]
    assert exported(database)[1]["continues"] == {"call_id": "1", "messages": 2}


def test_no_call_grows_past_what_could_be_sent(add, database, monkeypatch):
    monkeypatch.setattr(messages, "MAX_BODY_BYTES", 1000)
    add(turn(1, said("a" * 600)))
    event = read(database, *add(turn(2, said("b" * 600), after=1)))
    assert (event.input, event.continues) == (said("b" * 600), {"call_id": "1"})


def test_short_conversations_with_one_prompt_make_no_long_chain(add, database):
    add(*(turn(n, said("prompt", n)) for n in range(20)))
    with database.reading() as connection:
        assert set(lineages(connection, [20])) == {1, 20}


def test_a_conversation_costs_its_length_and_not_its_square(add, database):
    def cost(turns, run):
        before = scalar(database, select(tables.sequence.c.stored_bytes))
        history = said(*(f"{run} {n:03} " + "x" * 200 for n in range(turns)))
        add(*(turn(n, history[: n + 1], run_id=run) for n in range(turns)))
        return scalar(database, select(tables.sequence.c.stored_bytes)) - before

    assert cost(60, "b") < 10.5 * cost(6, "a")


def test_any_mix_of_edits_comes_back_whole_at_every_stage_of_pruning(add, database):
    rng, meant = random.Random(7), []
    for n in range(48):
        own = said(*rng.choices("abcdefgh", k=rng.randint(0, 3)))
        after = rng.randrange(max(0, n - 3), n) if n else None
        earlier = meant[after] if n else []
        count = rng.choice([None, None, rng.randint(0, len(earlier))])
        meant.append(earlier[:count] + own)
        event = turn(n, own, after, count) if rng.random() < 0.5 else turn(n, meant[-1])
        add(event | {"output": said(n)[0]}, now=NOW + n * DAY)
        if n % 4 == 3:
            prune_all(database, NOW + n * DAY, days=6)
            back = exported(database)
            assert [event["input"] for event in back] == meant[-7:]
            assert not any("continues" in event for event in back)
    prune_all(database, NOW + 99 * DAY)
    for table in (tables.messages, tables.turns):
        assert scalar(database, select(func.count()).select_from(table)) == 0
    assert scalar(database, select(tables.sequence.c.stored_bytes)) == 0


def test_messages_count_towards_retention_and_a_readers_budget(add, database):
    numbers = add(*(turn(n, said(f"{n} " + "x" * 50_000), run_id=n + 1) for n in range(60)))
    assert 35 < prune_all(database, NOW, megabytes=1) < 50
    with database.reading() as connection:
        assert len(list(Reader(connection, None).events.of_calls(numbers, 120_000))) == 2
