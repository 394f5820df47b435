import signal
import time

import pytest

import calldebug
from calldebug._scope import OUTSIDE
from calldebug._sending import heartbeats
from calldebug._sending.transport import HttpResult
from tests.support.bot_process import wait_for

START = {"kind": "run", "run_id": "r", "project": "shop"}


def sent_by(tracker):
    bodies = []
    tracker.send(lambda body: bodies.append(body) or HttpResult(204, "", ""))
    return [run["run_id"] for body in bodies for run in body["runs"]]


@pytest.mark.parametrize(
    ("later", "is_open"),
    [
        ({"kind": "tool_call", "status": "ok"}, True),
        ({"kind": "digest", "project": "another"}, True),
        ({"kind": "digest", "run_id": ["not", "an", "id"]}, True),
        ({"kind": "digest"}, False),
        ({"status": "cancelled"}, False),
        ({"error": "no"}, False),
    ],
)
def test_only_an_open_run_has_heartbeats(later, is_open):
    tracker = heartbeats.Heartbeats()
    tracker.track(START)
    tracker.track(START | later)
    assert sent_by(tracker) == (["r"] if is_open else [])


def test_a_new_run_has_a_heartbeat_at_once_and_all_have_one_every_fifteen_seconds(monkeypatch):
    clock = type("Clock", (), {"now": 0, "monotonic": lambda self: self.now})()
    monkeypatch.setattr(heartbeats, "time", clock)
    tracker = heartbeats.Heartbeats()
    tracker.track(START)
    assert (sent_by(tracker), sent_by(tracker), tracker.due) == (["r"], [], 15)
    clock.now = 14
    tracker.track(START | {"run_id": "s"})
    assert sent_by(tracker) == ["s"]
    clock.now = 15
    assert (sent_by(tracker), tracker.due) == (["r", "s"], 30)


def test_the_client_sends_heartbeats_until_its_run_pauses_and_with_no_signal_handler(
    bot, monkeypatch
):
    monkeypatch.setattr(heartbeats, "HEARTBEAT_SECONDS", 0.02)
    handlers = list(map(signal.getsignal, signal.valid_signals()))
    run = calldebug.run("nightly", project="shop").start(OUTSIDE)
    [start] = bot.flushed()
    assert bot.heartbeats[0] == [{"project": "shop", "run_id": start.run_id}]
    wait_for(lambda: len(bot.heartbeats) >= 3)
    assert list(map(signal.getsignal, signal.valid_signals())) == handlers
    run.pause("approval", {})
    bot.flushed()
    count = len(bot.heartbeats)
    time.sleep(0.1)
    assert len(bot.heartbeats) == count
