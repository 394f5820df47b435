import pytest

from store import traces as states
from store.traces import State


def test_of_two_who_loaded_one_trace_only_the_first_may_save_it(database):
    with database.writing() as connection:
        for _ in ("when it is new", "when it is known"):
            known = states.load(connection, ["a"])
            states.save(connection, known, [State("a", "first", None, 9)])
            with pytest.raises(states.Changed):
                states.save(connection, known, [State("a", "second", None, 9)])
        assert states.load(connection, ["a", "b"])["a"].state == "first"


def test_old_traces_go_and_then_the_oldest_but_none_that_has_more_to_tell(database, monkeypatch):
    keys = ["waiting", "expired", "older", "newer"]
    rows = [State(key, "x" * 1000, None, at) for at, key in enumerate(keys)]
    rows[0].due_at = 50
    with database.writing() as connection:
        states.save(connection, {}, rows)
        states.prune(connection, 1.5)
        assert states.load(connection, keys).keys() == {"waiting", "older", "newer"}
        monkeypatch.setattr(states, "MAX_BYTES", 1500)
        states.prune(connection, 1.5)
        assert states.load(connection, keys).keys() == {"waiting", "newer"}
        assert (states.due(connection, 49), states.due(connection, 50)) == ([], ["waiting"])
