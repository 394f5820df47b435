import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calldebug._event import ABSENT, KINDS, Event, EventError, parse_event

NOW = 1_800_000_000.0
FIELDS = sorted(set(Event.__dataclass_fields__) - {"kind", "continues", "late"})
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["url", "label", "cost_usd", "isError", "odd"]), inner)
    ),
    max_leaves=4,
)


def parse(kind="tool_call", **fields):
    return parse_event({"kind": kind, **fields}, now=NOW)


def test_only_the_kind_is_required():
    assert parse("note") == Event(kind="note", time=NOW)


def test_null_is_absent_in_every_field_but_output():
    assert parse(**{name: None for name in FIELDS if name != "output"}) == parse()
    assert parse().output is ABSENT
    assert parse(output=None).to_wire()["output"] is None


def test_kind_and_status_take_any_letter_case():
    event = parse(" MCP_Call", status="OK")
    assert (event.kind, event.status) == ("mcp_call", "ok")


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({}, "running"),
        ({"output": None}, "ok"),
        ({"kind": "run"}, "running"),
        ({"kind": "digest"}, "ok"),
        ({"kind": "digest", "error": "boom"}, "error"),
        ({"output": 1, "error": ""}, "ok"),
        ({"output": 1, "error": False}, "ok"),
        ({"output": 1, "error": {}}, "ok"),
        ({"output": 1, "error": []}, "ok"),
        ({"output": 1, "error": math.nan}, "ok"),
        ({"output": 1, "status": ""}, "ok"),
        ({"output": {"isError": True}}, "error"),
        ({"output": {"is_error": True}}, "error"),
        ({"output": {"isError": False}}, "ok"),
        ({"output": {"jsonrpc": "2.0", "error": {"code": -1}}}, "error"),
        ({"output": {"jsonrpc": "2.0", "result": {"isError": True}}}, "error"),
        ({"output": {"error": "a field of the data"}}, "ok"),
        ({"error": "stopped", "status": "cancelled"}, "cancelled"),
    ],
)
def test_a_missing_status_follows_from_the_rest(fields, status):
    assert parse(**fields).status == status


@pytest.mark.parametrize(
    "time",
    [
        1_700_000_000,
        1_700_000_000_000,
        "1700000000.0",
        "2023-11-14T22:13:20Z",
        "2023-11-14t22:13:20z",
        "2023-11-14 22:13:20",
        "2023-11-15T01:13:20.0000000+03:00",
        "20231114T221320Z",
    ],
)
def test_times_are_read_in_every_usual_form(time):
    assert parse(time=time).time == 1_700_000_000


def test_numbers_given_as_ids_are_read_as_strings():
    event = parse(event_id=0, run_id=7.0, call_id=2**70)
    assert (event.event_id, event.run_id, event.call_id) == ("0", "7", str(2**70))


def test_nan_is_absent_as_a_dataframe_means_it():
    empty = dict.fromkeys(["event_id", "run_id", "time", "duration_ms", "status"], math.nan)
    assert parse(**empty) == parse()


def test_amounts_may_come_as_text_and_other_usage_is_kept():
    event = parse(duration_ms="1.5", usage={"input_tokens": "3", "cost_usd": "", "cached": 2})
    assert (event.duration_ms, event.usage) == (1.5, {"input_tokens": 3, "cached": 2})


def test_unknown_fields_join_extra_and_a_clash_loses_neither():
    assert parse(mine=1, extra={"other": 2}).extra == {"mine": 1, "other": 2}
    assert parse(mine=1, extra={"mine": 2}).extra == {"mine": 1, "extra": {"mine": 2}}


def test_a_bare_url_is_a_link():
    assert parse(links="https://a.test").links == [
        {"label": "https://a.test", "url": "https://a.test"}
    ]


def test_the_events_own_project_wins_over_the_default():
    assert parse_event({"kind": "note"}, now=NOW, project="shop").project == "shop"
    assert parse_event({"kind": "note", "project": "own"}, now=NOW, project="shop").project == "own"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"kind": None}, "kind is missing: set it to one of agent_call"),
        ({"kind": "call"}, "kind is 'call': use one of"),
        ({"status": "done"}, "status is 'done': use one of running"),
        ({"name": {}}, "name is an object: use a string"),
        ({"run_id": True}, "run_id is True: use a string"),
        ({"time": "01/02/2024"}, "use ISO 8601"),
        ({"time": 10**400}, "use ISO 8601"),
        ({"time": -1}, "use ISO 8601"),
        ({"duration_ms": "long"}, "duration_ms is 'long': use a number"),
        ({"usage": {"cost_usd": math.inf}}, "usage.cost_usd is inf"),
        ({"usage": [1]}, "usage is a list"),
        ({"kind": "s" * 50}, "kind is a value of 50 characters"),
    ],
)
def test_a_refusal_names_the_field_and_the_hint(fields, words):
    with pytest.raises(EventError, match=words):
        parse(**fields)


@given(
    st.sampled_from(KINDS),
    st.dictionaries(st.sampled_from([*FIELDS, "odd", "late"]), VALUES, max_size=3),
)
def test_any_object_is_refused_or_survives_a_round_trip(kind, fields):
    try:
        wire = json.dumps(parse(kind, **fields).to_wire())
    except EventError as error:
        assert ": use " in str(error)
    else:
        assert json.dumps(parse_event(json.loads(wire), now=0).to_wire()) == wire


def test_a_clock_that_stepped_back_costs_only_the_duration():
    event = parse(output="done", duration_ms=-3)
    assert (event.output, event.duration_ms) == ("done", None)


@pytest.mark.parametrize(
    "text",
    [
        "Error: order A7 not found",
        "\n ERROR: no such table",
        "fatal: not a git repository",
        "error[E0308]: mismatched types",
        "requests.exceptions.HTTPError: 404 Client Error",
        "Error executing tool refund: no such order",
        "An error occurred while running the tool. Please try again.",
        'Traceback (most recent call last):\n  File "a.py"',
    ],
)
def test_a_result_that_opens_as_an_error_is_one_unless_a_status_is_stated(text):
    event = parse(output=text)
    assert (event.status, event.extra) == ("error", {"status_from": "judged from its text"})
    assert parse_event(event.to_wire(), now=0) == event
    assert parse(output=text, status="ok").status == "ok"
    assert parse("note", output=text).status == "ok"


@pytest.mark.parametrize(
    "text",
    [
        "Errors: 0",
        "Error rate: 2%",
        "Error handling: a guide",
        "Found 3 lines:\nError: disk full",
        "class ParseError: pass",
        "errors.py",
    ],
)
def test_a_result_that_only_mentions_errors_is_none(text):
    assert parse(output=text).status == "ok"


def test_a_session_user_and_release_are_text_and_any_other_form_stays_in_extra():
    event = parse(session_id="s", user_id=42, release={"major": 1})
    assert (event.session_id, event.user_id, event.release) == ("s", "42", None)
    assert event.extra == {"release": {"major": 1}}


def test_a_history_to_continue_and_lateness_are_fields_only_in_their_own_form():
    turn = parse("model_call", continues={"call_id": 7, "messages": "3"}, late=True)
    assert (turn.continues, turn.late, turn.extra) == ({"call_id": "7", "messages": 3}, True, {})
    assert parse(continues="yes", late=3).extra == {"continues": "yes", "late": 3}
