"""The commands against the bot's own webhook and store."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

from calldebug._cli import main
from tests.handlers.webhook.rig import running_webhook

SAMPLES = Path(__file__).parents[2] / "samples"


async def test_send_names_the_lines_that_the_webhook_rejects_and_a_second_try_adds_nothing(capsys):
    too_deep = '{"kind": "note", "input": ' + "[" * 300 + "]" * 300 + "}"
    lines = ['{"kind": "note", "event_id": "a"}', "", too_deep, '{"kind": "nope"}']
    Path("events.jsonl").write_text("\n".join(lines))
    async with running_webhook() as rig:
        command = ["send", "events.jsonl", "--url", f"127.0.0.1:{rig.port}", "--project", "shop"]
        assert [await asyncio.to_thread(main, command) for _ in range(2)] == [1, 1]
        assert [(event["project"], event["event_id"]) for event in rig.stored()] == [("shop", "a")]
    said = capsys.readouterr()
    assert [line.split(": ")[1] for line in said.err.splitlines()[:2]] == [
        "events.jsonl, line 3",
        "events.jsonl, line 4",
    ]
    assert said.out.splitlines()[1] == "0 accepted, 1 duplicate, 2 rejected"


async def test_a_subagent_that_three_hooks_announce_is_stored_as_one_call(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    names = ("pre-tool-use-agent", "subagent-start", "post-tool-use-agent", "subagent-stop")
    async with running_webhook(token="t0ken") as rig:
        command = [sys.executable, "-m", "calldebug", "hook", "claude-code"]
        command += ["--url", f"http://127.0.0.1:{rig.port}", "--token", "t0ken"]
        for name in names:
            payload = (SAMPLES / f"claude-code-{name}.json").read_bytes()
            await asyncio.to_thread(subprocess.run, command, input=payload, check=True)
        start, end = rig.stored()
    assert (start["status"], end["status"]) == ("running", "ok")
    assert (start["run_id"], start["call_id"]) == (end["run_id"], end["call_id"])
    assert "Find order A1" in json.dumps(start["input"])


async def test_install_finds_the_bot_and_stores_no_event(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    async with running_webhook() as rig:
        await asyncio.to_thread(main, ["install", "codex", "--url", f"127.0.0.1:{rig.port}"])
        assert rig.stored() == []
    assert "The bot answers" in capsys.readouterr().out
