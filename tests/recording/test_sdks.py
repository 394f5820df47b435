"""Unchanged programs on the newest release of each SDK, in environments that lack calldebug."""

import itertools
import json
import shutil
import subprocess
import sys

import pytest

from bot.cli.run.environment import recording_variables
from domain.conversation import read_turn
from domain.failures import failure_of
from domain.usage import read_usage
from tests.recording.conftest import KEY, PROGRAMS
from tests.recording.model import OVERLOADED, THOUGHT, TOO_LONG
from tests.support.installing import node_packages, python_packages

pytestmark = pytest.mark.slow

PYTHON = ["chat", "responses", "anthropic", "gemini", "litellm", "gemini-httpx"]
NODE = ["node-chat", "node-responses", "node-anthropic", "node-gemini"]


def command(sdk):
    if sdk.startswith("node-"):
        folder = node_packages("openai ai zod @ai-sdk/openai @ai-sdk/anthropic @ai-sdk/google tsx")
        shutil.copy(PROGRAMS / "loops.mjs", folder / f"{sdk}.mjs")
        return "node", folder / f"{sdk}.mjs", sdk.removeprefix("node-")
    # google-genai uses aiohttp for async requests if that is installed, as it is with LiteLLM.
    packages = "google-genai" if sdk == "gemini-httpx" else "openai anthropic google-genai litellm"
    return python_packages(packages), PROGRAMS / "loops.py", sdk.removesuffix("-httpx")


def questions(*choices):
    return [f"Q {' '.join(filter(None, words))}?" for words in itertools.product(*choices)]


@pytest.mark.parametrize("sdk", PYTHON + NODE)
async def test_each_conversation_is_a_whole_run(recording, sdk):
    asked = questions(["", "stream"], ["", "async"], ["", "gzip"])
    asked += questions(["previous"], ["", "stream"]) if sdk == "responses" else []
    ended = await recording.run(*command(sdk), *asked)
    assert (ended.code, ended.stdout) == (0, "".join(f"Done: {one}\n" for one in asked)), ended
    assert "calldebug" not in ended.stderr
    runs = recording.runs()
    assert [run.question for run in runs] == asked
    for run, question in zip(runs, asked, strict=True):
        assert (run.totals.status, run.digest.output) == ("ok", f"Done: {question}")
        assert run.calls == [("stock", "unknown"), ("reserve", "error")]
        stock = run.of("tool_call")[0]
        assert (stock.input, stock.output) == ({"sku": question}, {"left": 14})
        first, second = map(read_turn, run.of("model_call"))
        assert [one.text for one in first.input] == ["You run a tea shop.", question]
        assert (first.reasoning, first.tool_calls[0].id) == (THOUGHT, stock.call_id)
        assert [one.role for one in second.told][-2:] == ["tool", "tool"]
        assert read_usage(run.of("model_call")[0].usage)[:3] == (100, 20, 40)
        assert run.totals.tokens == 240 and run.totals.cost_usd > 0
    assert KEY not in recording.stored_text()


@pytest.mark.parametrize("sdk", PYTHON[:5] + NODE)
async def test_failures_are_the_same_for_the_program_and_fail_their_runs(recording, sdk):
    asked = ["Q overflow?", "Q stream break rounds=0?", "Q stream async break rounds=0?"]
    alone = await recording.run(*command(sdk), *asked, recorded=False)
    ended = await recording.run(*command(sdk), *asked)
    assert (ended.code, ended.stdout) == (alone.code, alone.stdout)
    runs = recording.runs()
    causes = [failure_of(run.digest).message for run in runs]
    assert causes == [TOO_LONG, OVERLOADED, OVERLOADED]
    assert read_turn(runs[1].of("model_call")[0]).said == f"Done: {asked[1]}"


@pytest.mark.parametrize("sdk", ["chat", "anthropic", "node-chat"])
async def test_a_request_that_the_sdk_retries_does_not_fail_the_run(recording, sdk):
    await recording.run(*command(sdk), "Q flaky?")
    [run] = recording.runs()
    assert [turn.status for turn in run.of("model_call")] == ["error", "ok", "error", "ok"]
    assert (run.totals.status, len(run.calls)) == ("ok", 2)


@pytest.mark.parametrize("sdk", ["responses", "anthropic", "gemini"])
async def test_a_tool_that_the_provider_runs_is_a_call(recording, sdk):
    await recording.run(*command(sdk), "Q search rounds=0?", "Q stream search rounds=0?")
    name = "code_execution" if sdk == "gemini" else "web_search"
    assert [run.calls for run in recording.runs()] == [[(name, "ok")]] * 2
    assert all("tea" in str(run.of("tool_call")[0].input) for run in recording.runs())


@pytest.mark.parametrize("sdk", PYTHON[:4] + NODE)
async def test_prompts_and_replies_can_be_kept_in_the_process(recording, sdk, tmp_path):
    asked = ["Q one?", "Q stream?"]
    await recording.run(*command(sdk), *asked, CALL_MODEL_CONTENT=0)
    for run in recording.runs():
        assert (run.totals.status, run.totals.tokens) == ("ok", 240)
        assert run.calls == [("stock", "unknown"), ("reserve", "error")]
    assert [run.of("tool_call")[0].input["sku"] for run in recording.runs()] == asked


@pytest.mark.parametrize("sdk", NODE)
async def test_conversations_at_once_in_node_stay_apart(recording, sdk):
    asked = [f"Q {number} rounds=2{' stream' * (number % 2)}?" for number in range(20)]
    await recording.run(*command(sdk), *asked, AT_ONCE=1)
    for run in (runs := recording.runs()):
        assert [call.input["sku"] for call in run.of("tool_call")] == [run.question] * 4
    assert sorted(run.digest.output for run in runs) == sorted(f"Done: {one}" for one in asked)


@pytest.mark.parametrize("launcher", ["uv", "npm", "tsx", "shell", "child"])
async def test_it_works_through_a_launcher(recording, launcher, tmp_path):
    python, node = command("chat"), command("node-chat")
    folder = node[1].parent
    (tmp_path / "package.json").write_text(json.dumps({"scripts": {"start": f"node {node[1]}"}}))
    spawn = "import subprocess, sys; subprocess.run(sys.argv[1:])"
    uv = python_packages("uv").with_name("uv")
    commands = {
        "uv": [uv, "run", "--offline", "--no-project", "--python", *python],
        "npm": ["npm", "start", "--no-update-notifier", "--", "chat"],
        "tsx": ["npx", "--no-update-notifier", "--offline", "--prefix", folder, "tsx", *node[1:]],
        "shell": ["sh", "-c", '"$@"; true', "-", *python],
        "child": [sys.executable, "-c", spawn, *node],
    }
    ended = await recording.run(*commands[launcher], "Q tea?", CALL_COMMAND_ID="c")
    assert (ended.code, ended.stderr) == (0, "")
    [run] = recording.runs()
    assert (run.digest.output, run.totals.name) == ("Done: Q tea?", run.digest.name)
    assert run.totals.name in ("loops.py", "node-chat.mjs")


def test_gevent_patches_with_no_warning():
    program = "from gevent import monkey; monkey.patch_all(); import ssl; print('patched')"
    env = recording_variables({})
    ended = subprocess.run([python_packages("gevent"), "-c", program], env=env, capture_output=True)
    assert (ended.stdout, ended.stderr) == (b"patched\n", b"")
