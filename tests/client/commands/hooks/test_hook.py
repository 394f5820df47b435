import asyncio
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from sqlalchemy import select

from calldebug._commands.hooks import session
from calldebug._commands.hooks.hook import _body
from calldebug._event import MAX_BODY_BYTES
from domain.alerting.silence import Uptime
from store.db.tables import heartbeats
from store.write.events import Rules, record_timeouts
from tests.agents.replay import Replay
from tests.support.bot_process import wait_for
from tests.support.chatting import OWNER, chatting
from tests.support.recorder import MODES, Recorder
from tests.support.telegram import FakeTelegram

STOP = {"hook_event_name": "Stop", "last_assistant_message": "день"}
COMMAND = [sys.executable, "-m", "calldebug", "hook"]


@pytest.fixture(autouse=True)
def memory(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    yield (folder := tmp_path / "state" / "calldebug" / "hooks")
    shutil.rmtree(folder, ignore_errors=True)  # which ends any watcher


@pytest.fixture
def bot():
    with Recorder() as recorder:
        yield recorder


def run_hook(bot, *arguments, stdin=None):
    """Runs the hook, and checks that the agent would notice nothing."""
    stdin = json.dumps(STOP).encode() if stdin is None else stdin
    command = [*COMMAND, "--url", bot.url, *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=20)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_payload_reaches_the_tools_route_with_the_project_and_the_token(bot, encoding):
    Path("token").write_text("t0ken\n", encoding)
    run_hook(bot, "codex", "--project=a b", "--token-file", "token")
    [request] = bot.requests
    assert request.path == "/v1/hooks/codex?project=a+b"
    assert request.headers["authorization"] == "Bearer t0ken"
    sent = json.loads(request.body)
    assert sent.pop("calldebug")["time"] == pytest.approx(time.time(), abs=60)
    assert sent == STOP


def test_what_is_remembered_goes_along(bot):
    payload = {**STOP, "session_id": "s", "prompt_id": "p"}
    run_hook(bot, "claude-code", stdin=f"{json.dumps(payload)}\r\n".encode("utf-16"))
    sent = json.loads(bot.requests[0].body)
    assert sent.pop("calldebug")["turn"] == "p"
    assert sent == payload


def test_codex_notify_gives_its_payload_as_an_argument(bot):
    run_hook(bot, "codex", '{"type": "agent-turn-complete"}', stdin=b"")
    assert json.loads(bot.requests[0].body)["type"] == "agent-turn-complete"


@pytest.mark.parametrize("mode", MODES)
def test_the_agent_sees_the_same_with_the_bot_up_down_or_hanging(mode):
    with Recorder(mode) as bot:
        run_hook(bot, "claude-code")
        assert len(bot.requests) == (mode != "down")
    assert len(spooled()) == (mode != "up")


def spooled():
    return list(Path(os.environ["XDG_STATE_HOME"]).glob("calldebug/spool/*.request"))


def test_the_next_hook_that_reaches_the_bot_sends_what_it_missed_first():
    with Recorder("down") as bot:
        run_hook(bot, "codex", stdin=b'{"number": 1}')
        bot.set_mode("up")
        run_hook(bot, "codex", stdin=b'{"number": 2}')
    assert [(request.path, json.loads(request.body)["number"]) for request in bot.requests] == [
        ("/v1/hooks/codex?late=1", 1),
        ("/v1/hooks/codex", 2),
    ]
    assert spooled() == []


def test_a_hook_that_is_terminated_as_its_agent_exits_still_reports():
    with Recorder("hanging") as bot:
        command = [*COMMAND, "claude-code", "--url", bot.url]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as hook:
            hook.stdin.write(b'{"hook_event_name": "StopFailure"}')
            hook.stdin.close()
            wait_for(lambda: bot.requests)
            os.killpg(hook.pid, signal.SIGTERM)
    assert (hook.returncode, len(spooled())) == (0, 1)


def test_a_transcript_that_is_a_pipe_is_not_waited_for(bot):
    os.mkfifo("pipe")
    payload = {**STOP, "session_id": "s", "prompt_id": "p", "transcript_path": "pipe"}
    run_hook(bot, "claude-code", stdin=json.dumps(payload).encode())
    assert len(bot.requests) == 1


def test_a_refusal_is_not_passed_to_the_agent(bot):
    bot.token = "t0ken"
    run_hook(bot, "claude-code")
    assert len(bot.requests) == 1


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        ([], None),
        (["codex", "--token", "a\r\nX: b"], None),
        (["codex", "--token-file", "absent"], None),
        (["codex"], b""),
        (["codex"], b"\xff\x00 not JSON"),
        (["codex"], b"[" * 100_000),
    ],
    ids=range(6),
)
def test_bad_arguments_and_input_send_nothing_and_exit_zero(bot, arguments, stdin):
    run_hook(bot, *arguments, stdin=stdin)
    assert bot.requests == []


def test_a_stdin_that_never_closes_is_given_up(bot):
    with subprocess.Popen([*COMMAND, "codex", "--url", bot.url], stdin=subprocess.PIPE) as hook:
        assert hook.wait(20) == 0


def test_a_result_too_large_for_the_bot_still_ends_its_call():
    payload = {"tool_use_id": "t", "tool_response": "x" * MAX_BODY_BYTES}
    sent = json.loads(_body(payload, {"turn": "p"}))
    assert (sent["tool_use_id"], sent["calldebug"]) == ("t", {"turn": "p"})
    assert "16,777,218 bytes of JSON left out" in sent["tool_response"]


def test_the_hook_loads_nothing_heavy(bot):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "codex", "--url", bot.url]
    done = subprocess.run(command, input=json.dumps(STOP), capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "socket" in loaded
    assert not loaded & {"httpx", "ssl", "http.client", "argparse", "dataclasses", "asyncio"}


class Session(Replay):
    def __init__(self, tool="claude-code"):
        super().__init__(tool)

    def send(self, event, **fields):
        self.hook({"session_id": "../s", "hook_event_name": event, **fields})

    def launch(self, event, name, **fields):
        arguments = {"description": name}
        self.send(event, tool_name="Agent", tool_use_id=name, tool_input=arguments, **fields)

    def subagent(self, event, agent_id, **fields):
        self.send(event, agent_id=agent_id, agent_type="clerk", **fields)

    def calls(self):
        return [(e["call_id"], e.get("parent_id"), e["agent"], e["status"]) for e in self.events]


def test_turns_with_no_id_are_told_apart():
    session = Session()
    for _ in range(2):
        session.send("UserPromptSubmit", prompt="again")
        session.send("Stop", last_assistant_message="same")
    first, first_end, second, second_end = (event["run_id"] for event in session.events)
    assert first == first_end != second == second_end


def test_parallel_subagents_with_no_details_never_swap_calls():
    session = Session()
    session.launch("PreToolUse", "one")
    session.launch("PreToolUse", "two")
    session.subagent("SubagentStart", "b")
    for name, agent_id in (("one", "a"), ("two", "b")):
        session.launch("PostToolUse", name, tool_response={"agentId": agent_id})
    session.subagent("SubagentStop", "b")
    assert [(call, status) for call, _, _, status in session.calls()] == [
        ("one", "running"),
        ("two", "running"),
        ("two", "ok"),
    ]


def test_a_launch_that_was_denied_is_not_claimed_in_the_next_turn():
    session = Session()
    session.launch("PreToolUse", "denied", prompt_id="1")
    session.launch("PreToolUse", "two", prompt_id="2")
    session.subagent("SubagentStart", "a")
    session.subagent("SubagentStop", "a")
    assert session.calls()[-1] == ("two", None, "Claude Code", "ok")


def test_a_subagents_subagent_is_under_it():
    session = Session()
    session.launch("PreToolUse", "outer")
    session.subagent("SubagentStart", "a")
    session.launch("PreToolUse", "inner", agent_id="a", agent_type="clerk")
    session.subagent("SubagentStart", "b")
    session.subagent("SubagentStop", "b")
    assert session.calls()[1:] == [("inner", "outer", "outer", end) for end in ("running", "ok")]


@pytest.mark.parametrize(("tool", "key"), [("claude-code", "prompt_id"), ("codex", "turn_id")])
def test_a_subagent_stays_in_the_turn_that_started_it(tool, key):
    session = Session(tool)
    session.send("UserPromptSubmit", **{key: "1"})
    session.subagent("SubagentStart", "a", **{key: "1" if tool == "claude-code" else "own"})
    session.send("UserPromptSubmit", **{key: "2"})
    session.subagent("SubagentStop", "a", **{key: "2"})
    first, second, end = (event["run_id"] for event in session.events)
    assert end == first != second


@pytest.mark.parametrize(("before", "digests"), [([], []), (["UserPromptSubmit", "Stop"], ["ok"])])
def test_a_session_that_ends_with_no_run_open_cancels_nothing(before, digests):
    session = Session()
    for event in before:
        session.send(event, prompt_id="p")
    session.send("SessionEnd", prompt_id="of /exit")
    assert [event["status"] for event in session.events[1:]] == digests


def test_the_memory_is_private_and_bounded(memory, monkeypatch):
    monkeypatch.setattr(session, "MOST_FILES", 10)
    for number in range(40):
        Session().send("UserPromptSubmit", session_id=f"../{number}")
    assert 0 < len(list(memory.iterdir())) <= 10
    assert list(memory.parent.iterdir()) == [memory]
    assert [path for path in (memory, *memory.iterdir()) if path.stat().st_mode & 0o077] == []


def test_a_payload_is_still_reported_when_nothing_can_be_remembered(memory):
    memory.parent.parent.write_text("a file in the way")
    session = Session()
    session.send("UserPromptSubmit", prompt_id="p")
    assert [event["kind"] for event in session.events] == ["run"]


@pytest.mark.parametrize(
    ("lines", "token"), [(1, "wrong"), pytest.param(200_000, None, marks=pytest.mark.slow)]
)
def test_a_payload_that_the_bot_does_not_take_is_spooled_whole_and_masked(lines, token):
    key = "sk-ant-api03-" + "a1B2" * 12
    payload = {"tool_response": "token = next(tokens)\n" * lines + key}
    with Recorder("up" if token else "down", token="right") as bot:
        command = [sys.executable, "-m", "calldebug", "hook", "claude-code", "--url", bot.url]
        given = {"input": json.dumps(payload), "text": True, "capture_output": True}
        done = subprocess.run([*command, "--token", token or "right"], **given)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    [file] = wait_for(lambda: list(Path("state/calldebug/spool").glob("*.request")))
    assert (key in file.read_text(), file.read_text().count("next(tokens)")) == (False, lines)


AGENT = """
import subprocess, sys
for line in sys.stdin:
    subprocess.run(sys.stdin.readline(), input=line.encode(), shell=True, capture_output=True)
    print(flush=True)
"""
CLAUDE_RUN = [
    {"hook_event_name": name, "session_id": "s", "prompt_id": "t"}
    for name in ("UserPromptSubmit", "Stop")
]
OPENCODE_RUN = [
    {"reports": [{"type": it, "session": "s", "turn": "t"}]} for it in ("prompt", "end")
]


@pytest.mark.slow
@pytest.mark.parametrize("has_ended", [False, True])
@pytest.mark.parametrize(("tool", "run"), [("claude-code", CLAUDE_RUN), ("opencode", OPENCODE_RUN)])
async def test_an_agent_that_is_killed_in_a_run_is_lost(tool, run, has_ended):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    async with (
        FakeTelegram(flood_limits=False) as telegram,
        chatting(telegram, TELEGRAM_DEBUG_CHAT_ID=OWNER) as chat,
    ):
        agent = await asyncio.create_subprocess_exec(sys.executable, "-c", AGENT, **pipes)
        # The `true` keeps the shell between the agent and the hook.
        command = shlex.join([*COMMAND, tool, "--url", chat.bot.url]) + "; true"
        for payload in run[: 1 + has_ended]:
            agent.stdin.write(f"{json.dumps(payload)}\n{command}\n".encode())
            await agent.stdout.readline()

        async def is_watched():
            await asyncio.sleep(2)
            return bool(
                await chat.bot.database.read(lambda db: db.execute(select(heartbeats)).all())
            )

        assert not await is_watched()
        agent.kill()
        await agent.wait()
        assert await is_watched() != has_ended
        if not has_ended:
            await chat.bot.database.write(record_timeouts, Rules(), Uptime(0), time.time() + 61)
            assert "📵" in (await chat.ask("/runs")).text
