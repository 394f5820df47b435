from calldebug._event import Event
from formatters.export.documents import call_document, calls_document, run_document
from tests.support.reading import run_of

START = Event("mcp_call", "running", 10, run_id="r", name="read", server="fs", input={"a": 1})
END = Event("mcp_call", "ok", 11.5, run_id="r", output=None, usage={"input_tokens": 2})


def whole(calls):
    return run_document(run_of(calls), calls)


def test_a_start_and_an_end_make_one_document_in_either_order():
    assert call_document([START, END]) == call_document([END, START])
    assert call_document([START, END]) == {
        "kind": "mcp_call",
        "name": "read",
        "server": "fs",
        "status": "ok",
        "time": "1970-01-01T00:00:10.000Z",
        "duration_ms": 1500,
        "input": {"a": 1},
        "output": None,
        "usage": {"input_tokens": 2},
        "project": "default",
        "run_id": "r",
    }


def test_an_open_call_has_no_output_and_no_duration():
    assert not {"output", "duration_ms", "error"} & call_document([START]).keys()


def test_a_reported_duration_wins_and_usage_adds_up():
    start = Event("tool_call", "running", 1, usage={"cost_usd": 1})
    end = Event("tool_call", "error", 9, error="no", duration_ms=0, usage={"cost_usd": 2})
    document = call_document([start, end])
    assert (document["duration_ms"], document["error"]) == (0, "no")
    assert document["usage"] == {"cost_usd": 3}


def test_a_run_lists_its_calls_by_number_and_names_itself_once():
    run = whole([(4, [START, END]), (7, [START])])
    assert run["run_id"] == "r"
    assert [(call["number"], "run_id" in call) for call in run["calls"]] == [(4, False), (7, False)]


def started(run_id, time=1):
    return Event("run", "running", time, run_id=run_id, name="Triage", input="help")


def test_a_run_has_its_own_input_result_and_status():
    digest = Event("digest", "error", 20, run_id="r", output="half", error="broke")
    run = whole([(1, [started("r")]), (2, [START, END]), (3, [digest])])
    own = [run[name] for name in ("name", "status", "input", "output", "error")]
    assert own == ["Triage", "error", "help", "half", "broke"]
    assert run["calls"][0]["status"] == "error"


def test_a_run_that_started_again_is_running_and_has_no_result_yet():
    digest = Event("digest", "ok", 2, run_id="r", output="done")
    run = whole([(1, [started("r"), started("r", 3)]), (2, [digest])])
    assert (run["status"], run["calls"][0]["status"], "output" in run) == ("running",) * 2 + (
        False,
    )


def test_a_file_of_several_runs_ends_each_by_its_own_digest_and_speaks_for_none():
    digest = Event("digest", "ok", 2, run_id="b", output="done")
    calls = [(1, [started("a")]), (2, [started("b")]), (3, [digest])]
    several = calls_document(calls, {1: run_of(calls[:1]), 2: run_of(calls[1:])})
    assert [call["status"] for call in several["calls"]] == ["running", "ok", "ok"]
    assert several.keys() == {"project", "calls"}


def test_a_run_that_failed_is_not_made_good_by_its_digest():
    failed = Event("run", "error", 2, run_id="r", error="broke")
    digest = Event("digest", "ok", 2.1, run_id="r", output="half")
    run = whole([(1, [started("r"), failed]), (2, [digest])])
    assert (run["status"], run["error"], run["output"]) == ("error", "broke", "half")
