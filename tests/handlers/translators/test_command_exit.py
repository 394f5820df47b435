import signal

import pytest

from bot.cli.run.runner import _name
from handlers.translators.command_exit import Exit
from tests.support.reading import exported
from tests.support.running_bot import running_bot

CRASH = "Traceback (most recent call last):\n  File \"agent.py\", line 1\nKeyError: 'total'\n"
NEXT_CRASH = "Traceback (most recent call last):\nRuntimeError: no report\n"
BECAUSE = "\nThe above exception was the direct cause of the following exception:\n\n"
START = {"kind": "run", "run_id": "cmd-1", "event_id": "cmd-2"}
GOOD = {"kind": "digest", "run_id": "cmd-1", "event_id": "cmd-3"}
FAILED = GOOD | {"error": {"type": "KeyError", "message": "'total'"}}
CAUGHT = GOOD | {"error": {"type": "TimeoutError", "message": "too slow"}}
MASKED = GOOD | {"error": {"type": "KeyError", "message": "token=[masked] is 'wrong'"}}
CUT = GOOD | {"error": "Reply cut off by the token limit"}
FOREIGN = {"run_id": "theirs", "event_id": "theirs"}


async def digests_after(events, code, stderr):
    """Those that the bot adds. The report is sent twice, as a retry would send it."""
    ended = Exit("cmd", "python agent.py", 60, code, stderr, "shop")
    async with running_bot(started=False) as bot:
        await bot.post(*events)
        for _ in range(2):
            response = await bot.http.post(f"{bot.url}/v1/exit", json=vars(ended))
            assert response.status == 202
        return exported(bot.database)[len(events) :]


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
        ([START, MASKED], 1, f"{CRASH}token=abc123 is 'wrong'", []),
        ([START, MASKED], 1, CRASH, ["cmd"]),
        ([START, CUT], 1, CRASH.replace("KeyError", "JSONDecodeError"), []),
        ([START, CUT], 1, CRASH, ["cmd"]),
        ([START | FOREIGN], 1, "", ["cmd"]),
        ([FAILED | FOREIGN], 1, CRASH, ["cmd"]),
        ([], -signal.SIGINT, "", []),
        ([START], 0, "", ["cmd-1"]),
        ([START, GOOD], 0, "", []),
    ],
)
async def test_an_exit_is_reported_once(events, code, stderr, reported):
    digests = await digests_after(events, code, stderr)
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
async def test_the_report_names_the_command_and_the_cause(code, stderr, message):
    [digest] = await digests_after([], code, stderr)
    assert (digest["name"], digest["project"]) == ("python agent.py", "shop")
    assert digest["error"]["message"] == message


def test_a_commands_name_leaves_out_what_varies():
    assert _name(["/usr/bin/python", "-u", "jobs/agent.py", "--day", "7"]) == "python agent.py"


@pytest.mark.parametrize("body", [{}, [], {"command_id": "cmd", "code": "none"}])
async def test_another_body_is_refused(body):
    async with running_bot(started=False) as bot:
        response = await bot.http.post(f"{bot.url}/v1/exit", json=body)
        assert response.status == 400
