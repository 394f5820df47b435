import signal
import time

import pytest

from bot.cli.run.exit_report import Exit, exit_events
from tests.support.running_bot import running_bot

CRASH = "Traceback (most recent call last):\n  File \"agent.py\", line 1\nKeyError: 'total'\n"
NEXT_CRASH = "Traceback (most recent call last):\nRuntimeError: no report\n"
BECAUSE = "\nThe above exception was the direct cause of the following exception:\n\n"
COMMAND = ["/usr/bin/python", "-u", "jobs/agent.py", "--day", "7"]
START = {"kind": "run", "run_id": "cmd-1", "event_id": "cmd-2"}
GOOD = {"kind": "digest", "run_id": "cmd-1", "event_id": "cmd-3"}
FAILED = GOOD | {"error": {"type": "KeyError", "message": "'total'"}}
CAUGHT = GOOD | {"error": {"type": "TimeoutError", "message": "too slow"}}
FOREIGN = {"run_id": "theirs", "event_id": "theirs"}


@pytest.mark.parametrize(
    ("events", "code", "stderr", "reported"),
    [
        ([], 1, CRASH, ["cmd"]),
        ([START], -9, "", ["cmd-1"]),
        ([START | {"run_id": "by-name"}], -9, "", ["by-name"]),
        ([START, GOOD], 2, "", ["cmd"]),
        ([START, FAILED], 1, CRASH, []),
        ([START, FAILED], 1, "gave up\n", []),
        ([START, FAILED], -11, "", ["cmd"]),
        ([START, FAILED], 1, CRASH + BECAUSE + NEXT_CRASH, []),
        ([START, FAILED], 1, CRASH + NEXT_CRASH, ["cmd"]),
        ([START, CAUGHT], 1, CRASH, ["cmd"]),
        ([START | FOREIGN], 1, "", ["cmd"]),
        ([FAILED | FOREIGN], 1, CRASH, ["cmd"]),
        ([], -signal.SIGINT, "", []),
    ],
)
async def test_a_exit_report_is_reported_once(events, code, stderr, reported):
    ended = Exit(COMMAND, "cmd", time.time(), code, stderr)
    async with running_bot(started=False) as bot:
        await bot.post(*events)
        digests = exit_events(ended, "sqlite:///bot.db", is_own_bot=False)
        await bot.post(*digests)
    assert [digest["run_id"] for digest in digests] == reported


@pytest.mark.parametrize(
    ("code", "stderr", "message"),
    [
        (1, CRASH, "The process exited with code 1: KeyError: 'total'"),
        (1, "\x1b[31mno config\x1b[0m\n", "The process exited with code 1: no config"),
        (2, "x" * 201, "The process exited with code 2"),
        (-9, "step 7\n", "The process was killed by SIGKILL"),
        (-40, "", "The process was killed by signal 40"),
    ],
)
def test_the_report_names_the_command_and_the_cause(monkeypatch, code, stderr, message):
    monkeypatch.setenv("CALL_PROJECT", "shop")
    ended = Exit(COMMAND, "cmd", time.time(), code, stderr)
    [digest] = exit_events(ended, "sqlite:///elsewhere.db", is_own_bot=False)
    assert (digest["name"], digest["project"]) == ("python agent.py", "shop")
    assert digest["error"]["message"] == message
