"""What the proxy reports for a conversation, read without the pipes."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calldebug._commands import mcp_proxy
from calldebug._commands.mcp_calls import CallTracker
from calldebug._commands.mcp_proxy import TrafficParser
from calldebug._event import parse_event

SAMPLES = Path(__file__).parents[3] / "samples"
DONE = {"content": [{"type": "text", "text": "день"}]}


def sample(name):
    return json.loads((SAMPLES / f"mcp-{name}.json").read_text())


class Conversation:
    def __init__(self, name=None):
        self.events = []
        self.tracker = CallTracker(self.emit, name, "npx")

    def emit(self, kind, **fields):
        self.events.append(parse_event({"kind": kind, **fields}, now=0))

    def client(self, method, id=None, **params):
        message = {"id": id, "method": method, "params": params}
        self.tracker.from_client(json.dumps(message).encode(), 10)

    def call(self, id, name="read", **params):
        self.client("tools/call", id, name=name, arguments={"path": "a"}, **params)

    def server(self, id, **message):
        self.tracker.from_server(json.dumps({"id": id, **message}).encode(), 12)

    def statuses(self):
        return [event.status for event in self.events]


def test_the_handshake_names_both_sides():
    talk = Conversation()
    talk.client("server/discover", 0)
    talk.server(0, error={"code": -32601, "message": "Method not found"})
    talk.client("initialize", 1, clientInfo={"name": "editor"})
    talk.server(1, result={"serverInfo": {"name": "fs"}})
    talk.call(2)
    talk.server(2, result=DONE)
    start, end = talk.events
    assert (start.label, start.agent, start.input) == ("fs:read", "editor", {"path": "a"})
    assert (end.call_id, end.output, end.duration_ms) == (start.call_id, DONE, 2000)


@pytest.mark.parametrize(("given_name", "shown"), [(None, "orders"), ("mine", "mine")])
def test_with_no_handshake_names_come_from_meta_unless_one_is_given(given_name, shown):
    talk = Conversation(given_name)
    talk.call(1, _meta={"io.modelcontextprotocol/clientInfo": {"name": "editor"}})
    talk.server(1, result=sample("demo-list"))
    assert (talk.events[1].server, talk.events[1].agent) == (shown, "editor")


def test_replies_are_paired_by_id_and_the_servers_own_requests_are_not_replies():
    talk = Conversation()
    talk.call(0, "number")
    talk.call("0", "string")
    talk.server(0, method="roots/list")
    talk.tracker.from_client(b'{"id": 0, "result": {"roots": []}}', 11)
    talk.server("0", result=DONE)
    assert [event.name for event in talk.events] == ["number", "string", "string"]


def test_batches_are_read():
    talk = Conversation()
    talk.tracker.from_client(b'[{"id": 1, "method": "tools/call"}, 7]', 1)
    talk.tracker.from_server(b'[{"id": 1, "result": {}}]\r', 2)
    assert talk.statuses() == ["running", "ok"]


def test_both_kinds_of_failure_are_errors():
    talk = Conversation()
    talk.call(5)
    talk.call(6)
    talk.server(5, result=sample("filesystem-error"))
    talk.server(**sample("demo-jsonrpc-error"))
    assert talk.statuses()[2:] == ["error", "error"]
    assert talk.events[3].error["message"] == "Stock database is unavailable"


def test_a_cancelled_call_ends_once():
    talk = Conversation()
    talk.call(1)
    talk.client("notifications/cancelled", requestId=2)
    assert talk.statuses() == ["running"]
    talk.client("notifications/cancelled", requestId=1, reason="timeout")
    talk.server(1, result=DONE)
    assert talk.statuses() == ["running", "cancelled"]


def test_a_call_that_asks_for_input_is_one_call():
    talk = Conversation()
    talk.call(1)
    talk.server(1, result=sample("demo-input-required"))
    talk.call(2, inputResponses={"confirm": {"action": "accept"}})
    talk.server(2, result=DONE)
    start, note, end = talk.events
    assert start.call_id == note.parent_id == end.call_id
    assert (note.kind, end.output) == ("note", DONE)
    assert "confirm" in note.input["input_required"]


@pytest.mark.parametrize(
    ("handle", "method", "answer", "status"),
    [
        ({"task": {"taskId": "t"}}, "tasks/result", DONE, "ok"),
        ({"task": {"taskId": "t"}}, "tasks/cancel", {}, "cancelled"),
        (
            {"resultType": "task", "taskId": "t"},
            "tasks/get",
            {"status": "completed", "result": DONE},
            "ok",
        ),
        ({"resultType": "task", "taskId": "t"}, "tasks/get", {"status": "failed"}, "error"),
    ],
)
def test_a_task_ends_with_its_result_and_not_with_its_handle(handle, method, answer, status):
    talk = Conversation()
    talk.call(1)
    talk.server(1, result=handle)
    talk.client("tasks/get", 2, taskId="t")
    talk.server(2, result={"taskId": "t", "status": "working"})
    assert talk.statuses() == ["running"]
    talk.client(method, 3, taskId="t")
    talk.server(3, result=answer)
    assert talk.statuses() == ["running", status]


@pytest.mark.parametrize(
    "reply",
    ['{"jsonrpc":"2.0","id":1,"result":"%s"}\n', '{"result":"%s","jsonrpc":"2.0","id":1}\n'],
)
def test_a_reply_too_long_to_copy_still_ends_its_call(reply, monkeypatch):
    monkeypatch.setattr(mcp_proxy, "LONGEST_LINE", 1000)
    talk = Conversation()
    tap = TrafficParser(talk.tracker)
    tap.from_client(b'{"id": 1, "method": "tools/call"}\n')
    tap.from_server((reply % ("x" * 5000)).encode())
    tap.close(status="cancelled")
    assert talk.statuses() == ["running", "ok"]
    assert "5,036 bytes left out" in talk.events[1].output


ODD = st.sampled_from([None, 1, "t", [], {}, {"taskId": []}, {"name": 1}, "input_required", "task"])
KEYS = "name arguments _meta taskId requestId task resultType status result inputResponses"
FIELDS = ODD | st.dictionaries(st.sampled_from(KEYS.split()), ODD, max_size=4)
METHODS = ["tools/call", "tasks/get", "tasks/result", "notifications/cancelled", ["odd"]]


@given(st.lists(st.tuples(st.sampled_from(METHODS), ODD, FIELDS, FIELDS), max_size=5))
def test_whatever_is_said_each_call_starts_and_ends_exactly_once(exchanges):
    talk = Conversation()
    for method, id, params, result in exchanges:
        request = {"id": id, "method": method, "params": params}
        talk.tracker.from_client(json.dumps(request).encode(), 1)
        talk.server(id, result=result)
    talk.tracker.close(20, status="cancelled")
    calls = [event for event in talk.events if event.kind == "mcp_call"]
    starts = sorted(call.call_id for call in calls if call.status == "running")
    assert starts == sorted(call.call_id for call in calls if call.status != "running")
