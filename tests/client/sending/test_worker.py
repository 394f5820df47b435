import json
import math
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import calldebug
from calldebug import _client
from calldebug._sending import event_queue, worker
from calldebug._sending.spool import Spool
from tests.support.bot_process import wait_for
from tests.support.recorder import Recorder

pytestmark = pytest.mark.usefixtures("fresh_client")


def run_program(program, bot):
    return subprocess.run(
        [sys.executable, "-c", f"import calldebug\n{program}"],
        env={**os.environ, "CALL_URL": bot.url},
        capture_output=True,
        text=True,
        timeout=60,
    )


def emit_notes(numbers):
    for number in numbers:
        calldebug.emit("note", input=number)


def test_a_burst_goes_in_order_and_in_few_requests(bot):
    emit_notes(range(2500))
    assert [event.input for event in bot.flushed()] == list(range(2500))
    assert len(bot.requests) < 25


def test_events_go_without_a_flush(bot):
    for count in (1, 2):
        calldebug.emit("note")
        assert len(bot.wait_for(count)) == count


def test_many_threads_lose_nothing(bot):
    threads = [threading.Thread(target=emit_notes, args=(range(200),)) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(bot.flushed()) == 1600


@pytest.mark.parametrize("mode", ["down", "hanging"])
def test_events_wait_for_a_bot_that_is_away(bot, mode, capsys, monkeypatch):
    monkeypatch.setattr(worker, "AWAY_SECONDS", 60)
    bot.set_mode(mode)
    emit_notes(range(3))
    assert not _client.state.worker.wait(0.1)
    bot.set_mode("up")
    assert [event.input for event in bot.flushed()] == [0, 1, 2]
    assert capsys.readouterr() == ("", "")


def test_a_passing_refusal_is_retried_with_the_same_ids(bot):
    bot.refusals = [(502, {}), (503, {"Retry-After": 1})]
    calldebug.emit("note")
    assert not _client.state.worker.wait(0.5)
    assert len(bot.requests) <= 2
    assert len(bot.flushed()) == 1
    assert [request.body for request in bot.requests] == [bot.requests[0].body] * 3


def test_a_batch_that_crashes_the_bot_does_not_block_the_next(bot, capsys):
    bot.refusals = [(500, {})] * 5
    calldebug.emit("note", input="poison")
    assert not calldebug.flush(timeout=20)
    calldebug.emit("note", input="next")
    assert [event.input for event in bot.flushed()] == ["next"]
    assert "answered 500" in capsys.readouterr().err


def test_events_with_a_wrong_token_are_spooled_and_arrive_once_it_is_right(capsys):
    with Recorder(token="right") as bot:
        with bot.connected(token="wrong-token"):
            for number in range(2):
                emit_notes([number])
                assert not calldebug.flush(timeout=20)
        [line] = capsys.readouterr().err.splitlines()
        assert "401" in line and "CALL_WEBHOOK_TOKEN" in line and "wrong-token" not in line
        with bot.connected():
            emit_notes([2])
            assert [event.input for event in bot.wait_for(3)] == [0, 1, 2]


def spooled(bot):
    """Only for this address, as an earlier test's worker may still be spooling."""
    files = [Path("state/calldebug/spool", name) for name in Spool(bot.url, print)._waiting()]
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()[1:]]


def test_when_flush_returns_the_events_outlive_the_process(bot):
    bot.set_mode("hanging")
    program = "import os; calldebug.emit('note', input=1); calldebug.flush(0.2); os._exit(0)"
    assert run_program(program, bot).returncode == 0
    assert [event["input"] for event in spooled(bot)] == [1]


@pytest.mark.parametrize("mode", ["down", "hanging"])
def test_once_events_are_spooled_flush_does_not_wait_for_its_timeout(bot, monkeypatch, mode):
    monkeypatch.setattr(worker, "AWAY_SECONDS", 0.1)
    bot.set_mode(mode)
    emit_notes([0])
    assert not calldebug.flush(timeout=0.2)
    for number in (1, 2, 3):
        emit_notes([number])
        assert not calldebug.flush(timeout=math.inf)
    assert [event["input"] for event in spooled(bot)] == [0, 1, 2, 3]
    bot.set_mode("up")
    assert [event.input for event in bot.wait_for(4)] == [0, 1, 2, 3]


def test_secrets_are_masked_in_the_spool_and_the_rest_is_unchanged():
    key, plain = "sk-ant-api03-" + "a1B2" * 12, {"text": "день \ud800", "max_tokens": 4096}
    with Recorder("down") as bot, bot.connected(token="the-webhook-token"):
        for value in ({"command": f"use {key}", "password": "hunter2"}, "the-webhook-token", plain):
            calldebug.emit("tool_call", input=value)
        assert not calldebug.flush(timeout=0)
        events = spooled(bot)
    assert not any(secret in str(events) for secret in (key, "hunter2", "the-webhook-token"))
    assert events[0]["input"]["command"].startswith("use ")
    assert events[2]["input"] == plain


IMPORTS = """
import _thread, sys, time
main, imported = _thread.get_ident(), []
sys.addaudithook(
    lambda event, given: event == "import" and _thread.get_ident() != main
    and imported.append(given[0])
)
with calldebug.run("R"):
    calldebug.emit("note", input={"password": "hunter2", "день": "\\ud800", "n": 10**5000})
    calldebug.emit("nonsense")
    from calldebug._sending import worker
    worker.AWAY_SECONDS = 0
    calldebug.flush(20)
print(imported)
"""


@pytest.mark.parametrize("mode", ["up", "down"])
def test_the_workers_thread_imports_nothing(bot, mode):
    bot.set_mode(mode)
    bot.url = bot.url.replace("127.0.0.1", "localhost")
    assert run_program(IMPORTS, bot).stdout == "[]\n"
    assert len(bot.events if mode == "up" else spooled(bot)) == (3 if mode == "up" else 4)


def test_a_rejected_event_is_reported_and_its_neighbours_arrive(bot, capsys):
    calldebug.emit("nonsense")
    calldebug.emit("note")
    assert not calldebug.flush(timeout=20)
    assert len(bot.events) == 1
    assert "dropped 1 event: the bot said: kind is 'nonsense'" in capsys.readouterr().err


def test_a_lower_body_limit_splits_and_trims_instead_of_losing():
    with Recorder(max_body=100_000) as bot, bot.connected():
        for size in (60_000, 60_000, 500_000):
            calldebug.emit("note", input="x" * size)
        assert ["trimmed" in event.input for event in bot.flushed()] == [False, False, True]


@pytest.mark.parametrize(("limit", "value"), [("MAX_QUEUED_EVENTS", 10), ("MAX_QUEUED_BYTES", 500)])
def test_a_full_queue_keeps_the_newest_and_tells_the_chat(bot, monkeypatch, capsys, limit, value):
    monkeypatch.setattr(event_queue, limit, value)
    monkeypatch.setattr(worker, "AWAY_SECONDS", 60)
    bot.set_mode("down")
    emit_notes(range(100))
    bot.set_mode("up")
    assert not calldebug.flush(timeout=20)
    kept = [event.input for event in bot.events if event.name is None]
    told = [int(event.input.split()[6]) for event in bot.events if event.name == "calldebug"]
    assert kept[-1] == 99
    assert len(kept) + sum(told) == 100
    _client.state.worker.close()
    full, total = capsys.readouterr().err.splitlines()
    assert "the queue is full" in full
    assert total == f"calldebug: dropped {sum(told)} events in all"


def test_exit_delivers_what_is_queued(bot):
    done = run_program("calldebug.emit('note'); raise SystemExit(3)", bot)
    assert (done.returncode, done.stdout, done.stderr, len(bot.events)) == (3, "", "", 1)


@pytest.mark.parametrize("mode", ["down", pytest.param("hanging", marks=pytest.mark.slow)])
def test_exit_spools_for_a_bot_that_is_away_and_the_next_client_sends_it_first(bot, mode):
    bot.set_mode(mode)
    program = "for n in (1, 2): calldebug.emit('note', input=n, time=1700000000 + n)\nprint('hi')"
    done = run_program(program, bot)
    assert (done.returncode, done.stdout) == (0, "hi\n")
    [line] = done.stderr.splitlines()
    assert line.startswith(f"calldebug: events wait in the spool: could not send them to {bot.url}")
    bot.set_mode("up")
    calldebug.emit("note", input=3)
    assert [event.input for event in bot.flushed()] == [1, 2, 3]
    assert [event.time for event in bot.events[:2]] == [1700000001, 1700000002]
    assert [request.path for request in bot.requests[-2:]] == ["/v1/events?late=1", "/v1/events"]


def test_a_long_absence_moves_events_to_disk_and_they_come_back_late_and_in_order(
    bot, monkeypatch, capsys
):
    bot.set_mode("down")
    with monkeypatch.context() as patch:
        patch.setattr(worker, "AWAY_SECONDS", 0)
        for count in (1, 2):
            emit_notes([count])
            wait_for(lambda count=count: len(spooled(bot)) == count)
    bot.set_mode("up")
    assert [event.input for event in bot.flushed()] == [1, 2]
    emit_notes([3])
    assert len(bot.flushed()) == 3
    assert ["late=1" in request.path for request in bot.requests] == [True, True, False]
    assert capsys.readouterr().err.count("\n") == 1
    assert _client.state.worker.queue.trimmed_or_lost == 0


@pytest.mark.parametrize("cause", ["CALL_SPOOL=0", "no folder", "full disk"])
def test_without_a_spool_the_loss_is_one_line_and_the_agent_goes_on(bot, monkeypatch, cause):
    bot.set_mode("down")
    program = "calldebug.emit('note'); calldebug.emit('note'); print('answer')"
    if cause == "no folder":
        Path("state").touch()
    elif cause == "full disk":
        program = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (10, 10)); {program}"
    else:
        monkeypatch.setenv("CALL_SPOOL", "0")
    done = run_program(program, bot)
    assert (done.returncode, done.stdout) == (0, "answer\n")
    [line] = done.stderr.splitlines()
    assert line.startswith(f"calldebug: dropped 2 events: could not send them to {bot.url}")
    assert ("the spool failed" in line) == (cause != "CALL_SPOOL=0")
    assert not list(Path("state").glob("calldebug/spool/*"))


def test_where_no_thread_can_start_whoever_waits_does_the_sending(bot, monkeypatch):
    def refuse(*arguments):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(worker, "_start_thread", refuse)
    emit_notes([1])
    assert len(bot.flushed()) == 1
    for number in (2, 3):
        emit_notes([number])
        _client.state.worker.close()
    assert [event.input for event in bot.events] == [1, 2, 3]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_workers_report_their_own_events_once(bot):
    program = """
import multiprocessing, time
calldebug.emit("note", input="before")
time.sleep(0.05)  # the worker is now posting it
fork = multiprocessing.get_context("fork")
workers = [fork.Process(target=calldebug.emit, args=["note"], kwargs={"input": n}) for n in "ab"]
for worker in workers: worker.start()
for worker in workers: worker.join()
calldebug.emit("note", input="after")
"""
    assert run_program(program, bot).stderr == ""
    assert sorted(event.input for event in bot.events) == ["a", "after", "b", "before"]
    assert sum(request.body.count(b"before") for request in bot.requests) == 1
