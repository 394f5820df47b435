import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calldebug._event import ABSENT, parse_event
from handlers.translators.hooks import CODING_AGENTS, translate_hook

SAMPLES = Path(__file__).parents[3] / "samples"
SUBAGENT = "a1b2c3d4e5f60718"


def sample(name):
    return json.loads((SAMPLES / f"claude-code-{name}.json").read_text())


def events(payload, tool="claude-code"):
    return [parse_event(wire, now=0) for wire in translate_hook(tool, payload)]


def hook(event, tool="claude-code", **fields):
    turn = {"turn_id" if tool == "codex" else "prompt_id": "p1"}
    return events({"session_id": "s", **turn, "hook_event_name": event, **fields}, tool)


def test_a_turn_with_a_background_subagent_is_one_run_with_its_tools_under_the_subagent():
    names = (
        "pre-tool-use-agent", "subagent-start", "post-tool-use-agent", "post-tool-use-mcp",
        "post-tool-use-failure", "subagent-stop", "stop",
    )  # fmt: skip
    turn = [event for name in names for event in events(sample(name))]

    assert [(e.kind, e.label, e.status, e.agent, e.call_id, e.parent_id) for e in turn] == [
        ("agent_call", "Check order A1", "running", "Claude Code", SUBAGENT, None),
        ("mcp_call", "orders:get_order", "ok", "order-clerk", "toolu_demo_02", SUBAGENT),
        ("mcp_call", "orders:refund", "error", "order-clerk", "toolu_demo_03", SUBAGENT),
        ("agent_call", "order-clerk", "ok", "Claude Code", SUBAGENT, None),
        ("digest", "Claude Code", "ok", "Claude Code", None, None),
    ]
    assert len({event.run_id for event in turn}) == 1
    assert len({event.event_id for event in turn}) == len(turn)
    assert turn[0].input["prompt"] == "Find order A1 and refund it if possible."
    assert (turn[1].duration_ms, turn[2].error) == (38, "Order A1 is past its refund window")
    assert turn[3].output == "A1 has shipped and cannot be refunded."
    assert turn[4].output.startswith("## Order A1")


@pytest.mark.parametrize("tool", ["claude-code", "codex"])
def test_a_prompt_starts_the_run_that_its_calls_and_its_answer_belong_to(tool):
    call = {"tool_name": "Bash", "tool_use_id": "t", "tool_input": {"command": "ls"}}
    [run] = hook("UserPromptSubmit", tool, prompt="list")
    [start] = hook("PreToolUse", tool, **call)
    [end] = hook("PostToolUse", tool, **call, tool_response=None)
    [digest] = hook("Stop", tool, last_assistant_message="done")

    assert (run.kind, run.input, digest.output) == ("run", "list", "done")
    assert (start.kind, start.status, start.call_id) == ("tool_call", "running", "t")
    assert (end.status, end.output, end.call_id) == ("ok", None, "t")
    assert run.run_id == start.run_id == end.run_id == digest.run_id


def test_another_turn_is_another_run_even_with_the_same_answer():
    [first] = hook("Stop", last_assistant_message="ok")
    [again] = hook("Stop", last_assistant_message="ok")
    [second] = hook("Stop", last_assistant_message="ok", prompt_id="p2")
    assert first.event_id == again.event_id != second.event_id
    assert first.run_id != second.run_id


def test_answers_with_no_turn_are_never_taken_for_duplicates():
    [digest] = hook("Stop", prompt_id=None, last_assistant_message=None)
    assert (digest.run_id, digest.event_id, digest.output) == ("s", None, ABSENT)


def test_a_subagent_that_has_finished_is_one_call_with_its_prompt_and_its_answer():
    response = {"status": "completed", "agentId": "a", "content": [{"text": "done"}]}
    [stop] = hook("SubagentStop", agent_id="a", last_assistant_message="done")
    start, end = hook(
        "PostToolUse", tool_name="Agent", tool_input={"prompt": "go"}, tool_response=response
    )
    assert (start.call_id, start.status, start.input) == ("a", "running", {"prompt": "go"})
    assert (end.event_id, end.output) == (stop.event_id, "done")


def test_the_whole_file_stays_out_of_a_result_that_has_no_diff():
    response = {"type": "update", "structuredPatch": [], "originalFile": "secret"}
    [call] = hook("PostToolUse", tool_name="Write", tool_response=response)
    assert call.output == {"type": "update", "structuredPatch": []}


@pytest.mark.parametrize(
    ("name", "count"), [("mcp__calldebug__find", 0), ("mcp__calldebug__other", 1), ("find", 1)]
)
def test_only_the_tools_of_our_own_server_go_unreported(name, count):
    assert len(hook("PostToolUse", tool_name=name)) == count


def test_a_launch_that_fails_is_a_failed_agent_call():
    [call] = hook("PostToolUseFailure", tool_name="Agent", tool_use_id="t", error="no such agent")
    assert (call.kind, call.status, call.error) == ("agent_call", "error", "no such agent")


def test_a_codex_subagent_starts_without_a_prompt():
    [call] = hook("SubagentStart", "codex", agent_id="a", agent_type="explorer")
    assert (call.kind, call.status, call.name, call.agent) == (
        "agent_call",
        "running",
        "explorer",
        "Codex",
    )


def test_a_codex_mcp_result_that_says_it_failed_is_an_error():
    [call] = hook(
        "PostToolUse", "codex", tool_name="mcp__fs__read", tool_response={"isError": True}
    )
    assert (call.label, call.status) == ("fs:read", "error")


def test_codex_notify_gives_the_digest():
    payload = {"type": "agent-turn-complete", "turn-id": "1", "last-assistant-message": "done"}
    [digest] = events(payload, "codex")
    assert (digest.kind, digest.output) == ("digest", "done")


@pytest.mark.parametrize(
    ("name", "server", "expected"),
    [
        ("mcp__a__b__c", None, ("mcp_call", "a", "b__c")),
        ("mcp__a__b__c", {"name": "a__b"}, ("mcp_call", "a__b", "c")),
        ("mcp__alone", None, ("tool_call", None, "mcp__alone")),
        ("my__tool", None, ("tool_call", None, "my__tool")),
    ],
)
def test_only_mcp_names_are_split(name, server, expected):
    [call] = hook("PreToolUse", tool_name=name, mcp_server=server)
    assert (call.kind, call.server, call.name) == expected


def test_a_failed_turn_is_a_failed_run_and_an_interrupted_one_is_cancelled():
    [failed] = hook("StopFailure", error="rate_limit", error_details="429")
    [stopped] = hook("Interrupt", reason="Esc")
    [tool] = hook("PostToolUseFailure", tool_name="Bash", error="stopped", is_interrupt=True)
    assert (failed.kind, failed.status) == ("digest", "error")
    assert failed.error == {"type": "rate_limit", "message": "429"}
    assert (stopped.kind, stopped.status, tool.status) == ("digest", "cancelled", "cancelled")


def test_a_subagents_failure_does_not_end_the_turn():
    [call] = hook("StopFailure", error="rate_limit", agent_id="a", agent_type="clerk")
    assert (call.kind, call.call_id, call.status) == ("agent_call", "a", "error")


def test_waiting_for_a_person_is_attention_and_other_news_is_not():
    [asked] = hook("Notification", notification_type="permission_prompt", message="Allow Bash?")
    [codex] = hook("PermissionRequest", "codex", tool_name="Bash", tool_input={"command": "rm x"})
    assert (asked.kind, asked.input) == ("attention", "Allow Bash?")
    assert (codex.kind, codex.input["input"]) == ("attention", {"command": "rm x"})
    for kind in ("auth_success", "idle_prompt", "elicitation_complete", "something_new"):
        assert hook("Notification", notification_type=kind, message="News") == []
    [new] = hook("Notification", notification_type="plan_review")
    assert (asked.name, codex.name, new.name) == ("permission", "permission", "review")


@pytest.mark.parametrize("payload", [None, [], "Stop", {}, {"hook_event_name": "SomethingNew"}])
def test_what_is_unknown_gives_no_events(payload):
    assert translate_hook("claude-code", payload) == []


def test_an_unknown_tool_gives_no_events():
    assert translate_hook("other", sample("stop")) == []


EVENT_NAMES = (
    "UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure SubagentStart SubagentStop Stop "
    "StopFailure Interrupt Notification PermissionRequest"
)
FIELD_NAMES = (
    "session_id prompt_id turn_id agent_id agent_type tool_name tool_use_id tool_input prompt "
    "tool_response duration_ms mcp_server error error_details last_assistant_message message "
    "notification_type model calldebug turn launch launched agentId status name subagent_type"
)
FIELDS = st.sampled_from(FIELD_NAMES.split())
ODD = st.sampled_from(
    [None, True, -1, 10**400, 1e300, float("nan"), "", "x", "\ud800", "Agent", "mcp__a__b", [], [1]]
)


@pytest.mark.slow
@settings(max_examples=150)
@given(st.dictionaries(FIELDS, ODD | st.dictionaries(FIELDS, ODD, max_size=4), min_size=6))
def test_any_payload_gives_events_that_the_webhook_accepts(fields):
    for tool in CODING_AGENTS:
        for name in EVENT_NAMES.split():
            for tool_name in ("Agent", "Bash"):
                payload = {"tool_name": tool_name, **fields, "hook_event_name": name}
                for wire in translate_hook(tool, payload):
                    assert parse_event(wire, now=0, project="given").project == "given"
