"""Pools, forks and exit handlers."""

import asyncio
import contextvars
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from pathlib import Path

import pytest

import calldebug
from calldebug._sending.spool import Spool
from tests.support.recorder import Recorder
from tests.support.reporting import outline

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
fetch = calldebug.tool(abs)


def run_program(source, url, *arguments):
    Path("program.py").write_text(source)
    done = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", "program.py", *arguments],
        env={**os.environ, "CALL_URL": url},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("make_pool", [ThreadPoolExecutor, ThreadPool])
def test_a_shared_worker_puts_each_call_in_its_own_run(bot, make_pool):
    with make_pool(1) as pool:
        for name in "AB":
            with calldebug.run(name):
                assert list(pool.map(fetch, [-1, 2])) == [1, 2]
        list(pool.map(fetch, [3]))
    runs = {event.run_id: event.name for event in bot.flushed() if event.kind == "run"}
    calls = [runs.get(event.run_id) for event in bot.events if event.name == "abs"]
    assert calls == [*"AAAABBBB", None, None]


async def test_a_pool_gets_our_scope_but_none_of_the_programs_context(bot):
    theirs = contextvars.ContextVar("theirs", default="unset")
    theirs.set("set")
    with calldebug.run("R"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(theirs.get).result() == "unset"
        assert pool.submit(dict, fn=1, pool=2, within=3).result() == {
            "fn": 1,
            "pool": 2,
            "within": 3,
        }
        await asyncio.get_running_loop().run_in_executor(pool, fetch, 1)
    assert outline(bot.flushed())[2] == "tool_call abs ok by R"


@pytest.mark.parametrize("is_on", [True, False])
def test_a_pool_is_touched_only_while_the_client_is_on(bot, is_on):
    program = """
import calldebug
with calldebug.run("R"):
    from concurrent.futures import ThreadPoolExecutor
    ThreadPoolExecutor().submit(calldebug.emit, "note").result()
print(hasattr(ThreadPoolExecutor.submit, "__wrapped__"))
"""
    assert run_program(program, bot.url if is_on else "").stdout == f"{is_on}\n"
    assert ("note  ok by R" in outline(bot.events)) is is_on


def test_copying_a_value_imports_neither_pandas_nor_numpy(bot):
    source = "import sys, calldebug\ncalldebug.emit('note', input=[object(), range(3)])\n"
    source += "assert calldebug.flush(30) and not {'pandas', 'numpy'} & set(sys.modules)"
    run_program(source, bot.url)
    assert len(bot.events) == 1


POOL = """
import multiprocessing, sys, time, calldebug

@calldebug.tool
def fetch(n):
    return n

if __name__ == "__main__":
    started = time.monotonic()
    with calldebug.run("R"), calldebug.call("all"):
        with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
            pool.map(fetch, range(int(sys.argv[2])), chunksize=1)
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", [pytest.param("fork", marks=needs_fork), "spawn"])
def test_the_calls_of_a_terminated_pool_arrive(bot, method):
    # On a busy machine, a new worker's imports alone can outlast the wait.
    patient = "import calldebug._pools as pools; pools._WORKER_WAIT_SECONDS = 30"
    assert run_program(patient + POOL, bot.url, method, "4").stderr == ""
    ends = [event for event in bot.events if (event.name, event.status) == ("fetch", "ok")]
    assert sorted(event.output for event in ends) == [0, 1, 2, 3]
    assert {event.agent for event in ends} == {"R" if method == "fork" else None}


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["down", "hanging"])
def test_the_calls_of_a_terminated_pool_wait_for_a_bot_that_is_away(mode):
    with Recorder(mode) as bot:
        assert "events wait in the spool" in run_program(POOL, bot.url, "spawn", "6").stderr
    kept = []

    def take(route, body):
        kept.extend(map(json.loads, body.splitlines()))
        return 202

    assert Spool(bot.url, pytest.fail).drain(take, 20)
    assert sorted(event["output"] for event in kept if "output" in event) == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(("name", "waits"), [("ForkPoolWorker-1", 1), ("SpawnProcess-1", 0)])
def test_only_a_pools_worker_waits_and_not_again_for_an_absent_bot(bot, monkeypatch, name, waits):
    waited = []
    monkeypatch.setattr("calldebug._pools._next_wait", 0)
    monkeypatch.setattr(sys.modules["multiprocessing"].current_process(), "name", name)
    with monkeypatch.context() as patch:
        patch.setattr("calldebug._sending.worker.Worker.wait", lambda *given: waited.append(given))
        with calldebug.run("R"):
            fetch(1)
            assert not waited
        fetch(2)
    assert len(waited) == waits


HANDLER = 'atexit.register(lambda: __import__("calldebug").emit("note", name="bye"))\n'
HELLO = 'import calldebug; calldebug.emit("note", name="hello")\n'


@pytest.mark.parametrize(
    ("program", "names"),
    [
        ("import calldebug\n" + HANDLER, ["bye"]),
        (HANDLER + HELLO, ["hello", "bye"]),
        (HANDLER, ["bye"]),
    ],
    ids=["first use", "registered first", "first import"],
)
def test_an_exit_handlers_event_arrives(bot, program, names):
    assert run_program("import atexit\n" + program, bot.url).stderr == ""
    assert [event.name for event in bot.events] == names


@needs_fork
@pytest.mark.parametrize("moment", ["calldebug._client", "email.parser", "calldebug._warn"])
def test_a_fork_in_the_middle_of_the_first_use_is_safe(bot, moment):
    program = """
import faulthandler, os, sys, threading, time, calldebug
reached = threading.Event()

def hold(event, details):
    if event == "import" and details[0] == sys.argv[1] and not reached.is_set():
        reached.set()
        time.sleep(0.1)

sys.addaudithook(hold)
threading.Thread(target=lambda: calldebug.emit("note", name="parent")).start()
assert reached.wait(20)
if not (child := os.fork()):
    faulthandler.dump_traceback_later(20, exit=True)
    calldebug.emit("note", name="child")
    os._exit(not calldebug.flush(15))
assert os.waitpid(child, 0)[1] == 0
"""
    assert run_program(program, bot.url, moment).stderr == ""
    assert sorted(event.name for event in bot.events) == ["child", "parent"]
