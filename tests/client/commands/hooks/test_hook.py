import json
import subprocess
import sys
from pathlib import Path

import pytest

from calldebug._commands.hooks import memory as hook_memory
from calldebug._commands.hooks.hook import _body
from calldebug._commands.hooks.memory import recall
from calldebug._event import MAX_BODY_BYTES, parse_event
from handlers.translators.hooks.payloads import translate_hook
from tests.support.recorder import MODES, Recorder

STOP = {"hook_event_name": "Stop", "last_assistant_message": "день"}
COMMAND = [sys.executable, "-m", "calldebug", "hook"]


@pytest.fixture(autouse=True)
def memory(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state" / "calldebug" / "hooks"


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


def test_the_payload_reaches_the_tools_route_with_the_project_and_the_token(bot):
    Path("token").write_text("t0ken\n")
    run_hook(bot, "codex", "--project=a b", "--token-file", "token")
    [request] = bot.requests
    assert request.path == "/v1/hooks/codex?project=a+b"
    assert request.headers["authorization"] == "Bearer t0ken"
    assert json.loads(request.body) == STOP


def test_what_is_remembered_goes_along(bot):
    payload = {**STOP, "session_id": "s", "prompt_id": "p"}
    run_hook(bot, "claude-code", stdin=f"{json.dumps(payload)}\r\n".encode("utf-16"))
    assert json.loads(bot.requests[0].body) == {**payload, "calldebug": {"turn": "p"}}


def test_codex_notify_gives_its_payload_as_an_argument(bot):
    run_hook(bot, "codex", '{"type": "agent-turn-complete"}', stdin=b"")
    assert json.loads(bot.requests[0].body) == {"type": "agent-turn-complete"}


@pytest.mark.parametrize("mode", MODES)
def test_the_agent_sees_the_same_with_the_bot_up_down_or_hanging(mode):
    with Recorder(mode) as bot:
        run_hook(bot, "claude-code")
        assert len(bot.requests) == (mode != "down")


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
    sent = json.loads(_body(json.dumps(payload).encode()))
    assert sent["tool_use_id"] == "t"
    assert "16,777,218 bytes of JSON left out" in sent["tool_response"]


def test_the_hook_loads_nothing_heavy(bot):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "codex", "--url", bot.url]
    done = subprocess.run(command, input=json.dumps(STOP), capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "socket" in loaded
    assert not loaded & {"httpx", "ssl", "http.client", "argparse", "dataclasses", "asyncio"}


class Session:
    """Payloads through the hook's memory and the translator, as the bot would store them."""

    def __init__(self, tool="claude-code"):
        self.tool = tool
        self.events = []

    def hook(self, event, **fields):
        payload = {"session_id": "../s", "hook_event_name": event, **fields}
        for wire in translate_hook(self.tool, {**payload, "calldebug": recall(payload)}):
            if wire.get("event_id", object()) not in [seen.event_id for seen in self.events]:
                self.events.append(parse_event(wire, now=0))

    def launch(self, event, prompt, **fields):
        arguments = {"subagent_type": "clerk", "prompt": prompt}
        self.hook(event, tool_name="Agent", tool_use_id=prompt, tool_input=arguments, **fields)

    def returned(self, prompt, agent_id, status="async_launched"):
        self.launch("PostToolUse", prompt, tool_response={"status": status, "agentId": agent_id})

    def subagent(self, event, agent_id, **fields):
        self.hook(event, agent_id=agent_id, agent_type="clerk", **fields)

    def prompts(self):
        return [(e.call_id, e.input["prompt"]) for e in self.events if e.status == "running"]


def test_turns_with_no_id_are_told_apart():
    session = Session()
    for _ in range(2):
        session.hook("UserPromptSubmit", prompt="again")
        session.hook("Stop", last_assistant_message="same")
    first, first_end, second, second_end = (event.run_id for event in session.events)
    assert first == first_end != second == second_end


@pytest.mark.parametrize("status", ["completed", "async_launched"])
def test_a_subagent_is_one_call_that_starts_with_its_prompt(status):
    session = Session()
    session.launch("PreToolUse", "one")
    session.subagent("SubagentStart", "a")
    assert session.prompts() == [("a", "one")]
    session.subagent("SubagentStop", "a", last_assistant_message="done")
    session.returned("one", "a", status)
    assert [event.status for event in session.events] == ["running", "ok"]


def test_parallel_subagents_of_one_type_never_swap_prompts():
    session = Session()
    session.launch("PreToolUse", "one")
    session.launch("PreToolUse", "two")
    session.subagent("SubagentStart", "b")
    session.returned("one", "a")
    session.subagent("SubagentStart", "a")
    session.returned("two", "b")
    assert session.prompts() == [("a", "one"), ("b", "two")]


def test_a_launch_that_was_denied_is_not_claimed_in_the_next_turn():
    session = Session()
    session.launch("PreToolUse", "denied")
    session.hook("Stop")
    session.launch("PreToolUse", "two")
    session.subagent("SubagentStart", "a")
    assert session.prompts() == [("a", "two")]


def test_a_launch_that_fails_ends_the_call_that_it_started():
    session = Session()
    session.launch("PreToolUse", "one", agent_id="outer", agent_type="lead")
    session.subagent("SubagentStart", "a")
    session.launch("PostToolUseFailure", "one", agent_id="outer", agent_type="lead", error="boom")
    assert [(e.call_id, e.parent_id, e.agent, e.status) for e in session.events] == [
        ("a", "outer", "lead", "running"),
        ("a", "outer", "lead", "error"),
    ]


@pytest.mark.parametrize(("tool", "key"), [("claude-code", "prompt_id"), ("codex", "turn_id")])
def test_a_subagent_stays_in_the_turn_that_started_it(tool, key):
    session = Session(tool)
    session.hook("UserPromptSubmit", **{key: "1"})
    session.subagent("SubagentStart", "a", **{key: "1" if tool == "claude-code" else "own"})
    session.hook("UserPromptSubmit", **{key: "2"})
    session.subagent("SubagentStop", "a", **{key: "2"})
    assert session.events[-1].run_id == session.events[0].run_id != session.events[-2].run_id


def test_the_memory_is_private_and_bounded(memory, monkeypatch):
    monkeypatch.setattr(hook_memory, "MOST_FILES", 10)
    for number in range(40):
        recall({"session_id": f"../{number}", "hook_event_name": "UserPromptSubmit"})
    assert 0 < len(list(memory.iterdir())) <= 10
    assert list(memory.parent.iterdir()) == [memory]
    assert memory.stat().st_mode & 0o077 == 0


def test_a_payload_is_still_reported_when_nothing_can_be_remembered(memory):
    memory.parent.parent.write_text("a file in the way")
    session = Session()
    session.hook("UserPromptSubmit", prompt_id="p")
    assert [event.kind for event in session.events] == ["run"]
