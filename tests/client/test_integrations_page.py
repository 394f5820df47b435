"""The snippets of docs/how-to/integrations.md, run as they are written but for the address."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import calldebug
from tests.support.recorder import Recorder

PAGE = Path(__file__).parents[2] / "docs/how-to/integrations.md"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def snippet(heading):
    section = PAGE.read_text(encoding="utf-8").partition(f"\n## {heading}\n")[2]
    return re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]


def run(interpreter, heading, bot, **variables):
    code = snippet(heading).replace("http://127.0.0.1:8787", bot.url)
    assert bot.url in code
    env = {**os.environ, "no_proxy": "127.0.0.1", **variables}
    subprocess.run([*interpreter, code], env=env, check=True, capture_output=True, timeout=30)


@needs("curl")
def test_the_curl_line_reports_a_call():
    with Recorder() as bot:
        run(["sh", "-c"], "curl", bot)
    assert [(event.label, event.output) for event in bot.events] == [("fs:read_file", "день")]


@needs("node")
@pytest.mark.parametrize(("mode", "reported"), [("up", ["search"]), ("down", [])])
def test_the_fetch_snippet_reports_a_call_and_survives_a_missing_bot(mode, reported):
    with Recorder(mode, token="t0ken") as bot:
        run(["node", "-e"], "JavaScript", bot, CALL_WEBHOOK_TOKEN="t0ken")
    assert [event.name for event in bot.events] == reported


@needs("cat")
def test_the_proxy_takes_the_arguments_of_the_settings_snippet():
    arguments = json.loads(snippet("MCP proxy"))["mcpServers"]["fs"]["args"]
    ours = arguments[: arguments.index("--")]
    with Recorder() as bot:
        command = [sys.executable, "-m", "calldebug", *ours, "--url", bot.url, "--", "cat"]
        call = b'{"id": 1, "method": "tools/call", "params": {"name": "read"}}\n'
        subprocess.run(command, input=call, check=True, capture_output=True, timeout=30)
    assert bot.events[0].label == "fs:read"


def test_the_watch_snippet_prints_the_text_and_reports_its_call(bot, capsys):
    chunks = ["<tool_call>", '{"name": "stock", "arguments": {}}', "</tool_call>"]
    exec(snippet("Local models"), {"calldebug": calldebug, "chunks": chunks})
    assert capsys.readouterr().out == "".join(chunks)
    assert [event.name for event in bot.flushed()] == ["stock"]
