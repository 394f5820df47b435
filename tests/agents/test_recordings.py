"""The scenarios again, from recordings, and with what can go wrong with a transcript."""

import json
import shutil
from pathlib import Path

import pytest

from calldebug._commands.hooks import transcript
from calldebug._commands.hooks.session import Session
from tests.agents.replay import Replay, append, recording
from tests.agents.scenarios import (
    ANSWER,
    PROMPT,
    SCENARIOS,
    THOUGHT,
    check,
    check_calls,
    of_kind,
)

BY_NAME = {str(scenario): scenario for scenario in SCENARIOS}
FAILURES = ["claude-code-failures", "codex-failures"]


def played(name, change=lambda steps: steps):
    if name.startswith("opencode") and not shutil.which("node"):
        pytest.skip("node is not installed")
    usages, steps = recording(name)
    replay = Replay(BY_NAME[name].program.tool)
    replay.play(change(steps))
    return replay, usages


def hooks(steps, *without):
    return [s for s in steps if "hook" in s and s["hook"]["hook_event_name"] not in without]


def files(steps):
    return [step for step in steps if "file" in step]


def leaving_out(*events):
    return lambda steps: [s for s in steps if "file" in s or hooks([s], *events)]


def ends(events):
    return {e["call_id"]: e["status"] for e in of_kind(events, "tool_call", "agent_call")}


@pytest.mark.parametrize("name", BY_NAME)
def test_what_is_stored_is_what_the_script_did(name):
    replay, usages = played(name)
    check(BY_NAME[name], replay.events, usages)


@pytest.mark.parametrize("name", [*FAILURES, "opencode-failures"])
def test_each_model_call_continues_the_last_with_its_reply_and_the_results(name):
    first, *later = turns = of_kind(played(name)[0].events, "model_call")
    assert "continues" not in first
    for earlier, turn in zip(turns, later, strict=False):
        assert turn["continues"] == {"call_id": earlier["call_id"]}
        assert turn["input"][0] == earlier["output"]
        answered = [
            message["tool_call_id"] for message in turn["input"] if "tool_call_id" in message
        ]
        assert sorted(answered) == [call["id"] for call in earlier["output"]["tool_calls"]]


@pytest.mark.parametrize("name", FAILURES)
def test_a_hook_sends_no_more_than_the_last_two_replies(name):
    last = json.dumps(played(name)[0].bodies[-1])
    assert ANSWER in last
    assert '"c1"' not in last


@pytest.mark.parametrize("name", [*FAILURES, "opencode-failures"])
def test_with_model_content_off_only_the_usage_leaves_the_machine(name, monkeypatch):
    monkeypatch.setenv("CALL_MODEL_CONTENT", "0")
    replay, usages = played(name)
    check_calls(BY_NAME[name], replay.events)
    turns = of_kind(replay.events, "model_call")
    assert [turn["usage"]["input_tokens"] for turn in turns] == [told for told, _ in usages]
    assert [turn for turn in turns if turn.keys() & {"input", "output", "continues"}] == []
    for words in (THOUGHT, "I will look."):
        assert words not in json.dumps(replay.bodies)


@pytest.mark.parametrize("name", [*FAILURES, "claude-code-background", "codex-subagents"])
def test_hooks_that_are_installed_twice_report_once(name):
    replay, usages = played(
        name, lambda steps: [s for s in steps for _ in range(1 + ("hook" in s))]
    )
    check(BY_NAME[name], replay.events, usages)


@pytest.mark.parametrize("name", FAILURES)
def test_a_transcript_that_lags_until_the_end_loses_nothing(name):
    def late(steps):
        first = steps.index(files(steps)[0]) + 1
        *during, stop, last = hooks(steps[first:])
        return [*steps[:first], *during, *files(steps[first:]), stop, last]

    replay, usages = played(name, late)
    check(BY_NAME[name], replay.events, usages)


def test_a_result_that_waits_for_a_transcript_in_vain_is_reported_at_the_end():
    replay, _ = played("codex-failures", lambda steps: [files(steps)[0], *hooks(steps)])
    assert [ends(replay.events)[call] for call in ("c6", "c7")] == ["ok", "ok"]


@pytest.mark.parametrize(
    "content", [None, b"\xff\x00 torn\n", b'{"type": "new", "payload": 1}\n[]\n']
)
def test_a_missing_or_changed_transcript_costs_only_the_models_side(content):
    def without_transcript(steps):
        if content:
            append(files(steps)[0]["file"])
            Path(files(steps)[0]["file"]).write_bytes(content)
        return hooks(steps)

    events = played("claude-code-failures", without_transcript)[0].events
    check_calls(BY_NAME["claude-code-failures"], events)
    assert [event["kind"] for event in of_kind(events, "digest", "model_call")] == ["digest"]


@pytest.mark.parametrize("name", ["claude-code-background", "claude-code-subagents"])
def test_subagents_keep_their_calls_with_no_transcript(name):
    events = played(name, hooks)[0].events
    assert ends(events) == {call_id: call[1] for call_id, call in BY_NAME[name].calls.items()}
    assert {event.get("parent_id") for event in events if event.get("call_id") == "c3"} == {"c1"}


def test_a_half_written_record_is_read_once_it_is_whole():
    usages, steps = recording("claude-code-failures")
    replay, latest = Replay("claude-code"), None
    for step in steps:
        if "hook" in step:
            replay.hook(latest := step["hook"])
            continue
        append(step["file"], *step["records"])
        whole = Path(step["file"]).read_bytes()
        Path(step["file"]).write_bytes(whole[:-20])
        replay.hook(latest)
        Path(step["file"]).write_bytes(whole)
    check(BY_NAME["claude-code-failures"], replay.events, usages)


def test_what_there_is_no_time_to_read_is_passed_over_and_said_to_be(monkeypatch):
    monkeypatch.setattr(transcript, "_MOST_LINES", 5)
    events = played("claude-code-failures", lambda s: [s[0], *files(s), *hooks(s)[-2:]])[0].events
    assert "Passed over" in of_kind(events, "note")[0]["input"]
    assert of_kind(events, "model_call")[-1]["output"]["content"] == ANSWER


@pytest.mark.parametrize("hook", ["StopFailure", "SessionEnd"])
def test_either_of_claude_codes_last_hooks_tells_of_an_api_error(hook):
    replay, usages = played("claude-code-api-error", leaving_out(hook))
    check(BY_NAME["claude-code-api-error"], replay.events, usages)


def test_the_hooks_that_the_first_release_installed_find_every_failure():
    replay, usages = played("claude-code-failures", leaving_out("PostToolBatch", "SessionEnd"))
    check(BY_NAME["claude-code-failures"], replay.events, usages)


def test_claude_codes_own_figure_for_the_sessions_cost_is_a_note_and_is_not_added_up():
    [note] = of_kind(played("claude-code-api-error")[0].events, "note")
    assert note["output"] == {"cost_usd": 0.002805}
    assert "usage" not in note


def test_in_a_codex_that_stays_open_the_next_prompt_brings_the_api_error():
    def with_next_prompt(steps):
        prompt = hooks(steps)[0]["hook"] | {"turn_id": "next"}
        return [*leaving_out("SessionEnd")(steps), {"hook": prompt}]

    first, digest, second = of_kind(
        played("codex-api-error", with_next_prompt)[0].events, "run", "digest"
    )
    assert (digest["status"], digest["run_id"]) == ("error", first["run_id"])
    assert second["run_id"] != first["run_id"]


def test_what_the_user_types_meanwhile_is_a_note_in_the_run_and_a_message_to_the_model():
    def interjecting(steps):
        batch = next(s for s in hooks(steps) if s["hook"]["hook_event_name"] == "PostToolBatch")
        queued = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Also"}}
        added = [
            {"hook": steps[0]["hook"] | {"prompt": "Also"}},
            files(steps)[0] | {"records": [queued]},
        ]
        return [*steps[: steps.index(batch)], *added, *steps[steps.index(batch) :]]

    replay, usages = played("claude-code-failures", interjecting)
    check(BY_NAME["claude-code-failures"], replay.events, usages)
    assert of_kind(replay.events, "note")[0]["input"] == "Also"
    assert {"role": "user", "content": "Also"} in of_kind(replay.events, "model_call")[1]["input"]


def until_first_stop(steps):
    stop = next(s for s in hooks(steps) if s["hook"]["hook_event_name"] == "Stop")
    return steps[: steps.index(stop) + 1]


@pytest.mark.parametrize(
    ("then", "digest", "subagents"),
    [
        ({"hook_event_name": "UserPromptSubmit", "prompt": "Also..."}, "ok", "running"),
        ({"hook_event_name": "SessionEnd"}, "cancelled", "cancelled"),
    ],
)
def test_a_run_that_waits_for_subagents_ends_with_a_new_prompt_or_its_session(
    then, digest, subagents
):
    def cut_short(steps):
        return [*until_first_stop(steps), {"hook": steps[0]["hook"] | {"prompt_id": "new"} | then}]

    events = played("claude-code-background", cut_short)[0].events
    assert [(e["status"], e["run_id"]) for e in of_kind(events, "digest")] == [
        (digest, events[0]["run_id"])
    ]
    assert [ends(events)[call] for call in ("c1", "c2")] == [subagents] * 2


def test_a_subagent_that_ends_while_the_main_agents_hook_is_posting_stays_ended():
    usages, steps = recording("claude-code-background")
    last = [s for s in hooks(steps) if s["hook"]["hook_event_name"] == "SubagentStop"][-1]
    replay = Replay("claude-code")
    replay.play(steps[: steps.index(last)])
    slow = Session("claude-code", until_first_stop(steps)[-1]["hook"], 0)
    slow.context()
    replay.play([last])
    slow.mark_sent()
    replay.play(steps[steps.index(last) + 1 :])
    check(BY_NAME["claude-code-background"], replay.events, usages)


def test_a_command_in_the_background_does_not_hold_the_digest_back():
    def with_server(steps):
        stop = until_first_stop(steps)[-1]["hook"]
        stop["background_tasks"] = [{"id": "b1", "type": "shell", "status": "running"}]
        return until_first_stop(steps)

    assert len(of_kind(played("claude-code-failures", with_server)[0].events, "digest")) == 1


def test_a_notification_says_which_call_waits_for_permission():
    def asking(steps):
        fields = {"hook_event_name": "Notification", "notification_type": "permission_prompt"}
        written = [step | {"records": step["records"][:-2]} for step in files(steps)[-1:]]
        return [steps[0], *files(steps)[:-1], *written, {"hook": steps[0]["hook"] | fields}]

    [waiting] = of_kind(played("claude-code-killed", asking)[0].events, "attention")
    assert (waiting["name"], waiting["input"]["tool"]) == ("permission", "Bash")
    assert "touch started" in waiting["input"]["input"]["command"]


@pytest.mark.parametrize(
    ("reason", "status"), [("permission_denied", "error"), ("stop", "cancelled")]
)
@pytest.mark.parametrize("is_written", [False, True])
def test_a_refusal_in_the_terminal_is_a_denial_and_esc_is_not(reason, status, is_written):
    def interrupted(steps):
        result = {"type": "tool_result", "tool_use_id": "c1", "is_error": True, "content": "No."}
        refusal = {
            "type": "user",
            "toolDenialKind": "user-rejected",
            "message": {"content": [result]},
        }
        asked = [record for step in files(steps) for record in step["records"]][:-2]
        written = files(steps)[0] | {"records": asked + [refusal] * is_written}
        hook = steps[0]["hook"] | {"hook_event_name": "Interrupt", "reason": reason}
        return [steps[0], written, {"hook": hook}]

    events = played("claude-code-killed", interrupted)[0].events
    assert (ends(events), events[-1]["status"]) == ({"c1": status}, "cancelled")


def test_codex_in_a_terminal_rings_for_permission():
    def in_a_terminal(steps):
        return json.loads(
            json.dumps(steps).replace('"turn_trigger": "exec"', '"turn_trigger": null')
        )

    [waiting] = of_kind(played("codex-denied", in_a_terminal)[0].events, "attention")
    assert waiting["input"]["input"]["command"] == "touch x"


@pytest.mark.slow
def test_opencode_rings_for_a_question_that_stays_open():
    def slow_to_answer(steps):
        reply = next(step for step in steps if "permission.replied" in json.dumps(step))
        steps.insert(steps.index(reply), {"pause": 2200})
        return steps

    [waiting] = of_kind(played("opencode-denied", slow_to_answer)[0].events, "attention")
    assert waiting["input"] == {"tool": "bash", "input": ["mv cart.py old.py"]}


def test_the_plugin_passes_over_what_it_cannot_read():
    odd = [{"hook": hook, "given": [None, {}]} for hook in ("event", "chat.message", "chat.params")]
    replay, _ = played("opencode-api-error", lambda steps: [*odd, *steps[:-1], *odd, steps[-1]])
    assert PROMPT in replay.events[0]["input"]
    assert replay.events[-1]["status"] == "error"
