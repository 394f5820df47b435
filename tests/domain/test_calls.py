from calldebug._event import Event
from domain.calls import joined


def test_a_start_and_an_end_that_disagree_lose_nothing():
    start = Event("tool_call", "running", 1, name="a", extra={"try": 1})
    end = Event("tool_call", "ok", 3, name="b", output="done", extra={"try": 2})
    call = joined([end, start])
    assert (call.name, call.status, call.duration_ms) == ("a", "ok", 2000)
    assert call.extra == {"start": {"try": 1}, "end": {"name": "b", "try": 2}}


def test_a_start_and_an_end_that_agree_say_it_once():
    start = Event("tool_call", "running", 1, name="a", input=1, extra={"try": 1})
    end = Event("tool_call", "ok", 3, name="a", input=1, extra={"rows": 2})
    assert joined([start, end]).extra == {"try": 1, "rows": 2}
