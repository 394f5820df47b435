"""Fixtures for tests of the Python client, and a short form of what it reported."""

import pytest

from calldebug import _client, _warn
from tests.support.recorder import Recorder


@pytest.fixture
def fresh_client():
    """The client as a new process has it. Adapters stay attached, and idle while it is off."""
    _reset()
    yield _client.state
    _reset()


def _reset():
    state = _client.state
    if state.worker is not None:
        state.worker.stop()
    state.worker, state.variables_when_off, state.overrides = None, -1, {}
    _warn.said.clear()


@pytest.fixture
def bot(fresh_client):
    with Recorder() as recorder, recorder.connected():
        yield recorder


def outline(events):
    """One line for each event but a model call: kind, label, status, agent and parent."""
    labels = {event.call_id: event.label for event in events if event.call_id}
    return [
        f"{event.kind} {event.label} {event.status}"
        + (f" by {event.agent}" if event.agent else "")
        + (f" in {labels[event.parent_id]}" if event.parent_id else "")
        for event in events
        if event.kind != "model_call"
    ]


def whole_inputs(events):
    """The input of each model call, with the messages that it continues."""
    known, inputs = {}, []
    for event in events:
        if event.kind == "model_call":
            messages = event.input
            if earlier := event.continues:
                start = known[event.run_id, earlier["call_id"]]
                assert len(start) >= earlier["messages"]
                messages = start[: earlier["messages"]] + messages
            known[event.run_id, event.call_id] = messages
            inputs.append(messages)
    return inputs
