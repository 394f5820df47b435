"""What `calldebug hook` costs a coding agent that has a transcript.

A run's reply and its 4 KB result are added to the transcript before each hook, with the bulky
records that Claude Code writes beside them. The figure is the ratio of the median wall times of
the hook and of `python -c pass`, run in turn: in a new transcript, and in one of 50 MB.
It counts only if each hook brought the newest reply to a recording webhook on loopback.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figure import Figure, median_seconds
from tests.support.recorder import Recorder

HOOK_RUNS = 31


def figures() -> Iterator[Figure]:
    yield _figure("in a new transcript", 0)
    yield _figure("late in a 50 MB transcript", 50_000_000)


def _figure(where: str, earlier_bytes: int) -> Figure:
    bare_times, hook_times = [], []
    with Recorder() as bot, tempfile.TemporaryDirectory() as folder:
        transcript = Path(folder, "session.jsonl")
        transcript.write_text(_step(0, "earlier") * (earlier_bytes // len(_step(0, "earlier"))))
        env = {**os.environ, "XDG_STATE_HOME": folder}
        hook = [sys.executable, "-m", "calldebug", "hook", "claude-code", "--url", bot.url]
        for number in range(1, HOOK_RUNS + 1):
            with transcript.open("a") as file:
                file.write(_step(number, "prompt"))
            payload = {
                "hook_event_name": "PostToolUse",
                "session_id": "session",
                "prompt_id": "prompt",
                "transcript_path": str(transcript),
                "tool_name": "Read",
                "tool_use_id": f"call_{number}",
                "tool_response": "x" * 4000,
            }
            run = partial(subprocess.run, input=json.dumps(payload).encode(), env=env, check=True)
            bare_times.append(median_seconds(partial(run, [sys.executable, "-c", "pass"]), 1))
            hook_times.append(median_seconds(partial(run, hook), 1))
            assert f'"reply_{number}"'.encode() in bot.requests[-1].body
    bare, hooked = statistics.median(bare_times), statistics.median(hook_times)
    return Figure(
        f"`calldebug hook` {where}, against `python -c pass`",
        f"{hooked / bare:.1f}× ({hooked * 1000:.0f} ms against {bare * 1000:.0f} ms)",
        "at most 6×",
        hooked / bare <= 6,
    )


def _step(number: int, prompt_id: str) -> str:
    asked = {"type": "tool_use", "id": f"call_{number}", "name": "Read", "input": {"path": "a"}}
    result = {"type": "tool_result", "tool_use_id": f"call_{number}", "content": "x" * 4000}
    records = [
        {"type": "attachment", "promptId": prompt_id, "attachment": {"text": "y" * 20_000}},
        {"type": "assistant", "message": {"id": f"reply_{number}", "content": [asked]}},
        {"type": "user", "message": {"content": [result]}, "toolUseResult": result},
        {"type": "api-request-blob", "message": {"content": [result]}},
    ]
    return "".join(json.dumps(record) + "\n" for record in records)
