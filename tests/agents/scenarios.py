"""What the model is scripted to do in each run, and what must then be stored."""

import json
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from calldebug._event import CALL_KINDS
from tests.agents.model import CACHED_TOKENS, REASONING_TOKENS, Call, Reply
from tests.agents.programs import ClaudeCode, Codex, OpenCode
from tests.agents.servers import GOT

PROMPT = "Fix the cart."
TASKS = ("Count the lines.", "Print the licence.")
ANSWER = "The test passes."
THOUGHT = "The test will show what is wrong."
TEST = "python3 -B test_cart.py"
SERVERS = [sys.executable, str(Path(__file__).with_name("servers.py"))]
OWN_RESULT = GOT["calldebug"]


@dataclass
class Scenario:
    program: type
    name: str
    replies: list
    # By id: the label, the status, words of the outcome, and the subagent's call that it is under.
    calls: dict
    tasks: tuple = ()  # the replies to each of TASKS
    end: tuple = ("ok", ANSWER)
    kills: bool = False  # once the file `started` is there
    sandbox: str | None = None
    servers: tuple = ()
    scripts: dict = field(init=False)

    def __post_init__(self):
        self.scripts = {PROMPT: self.replies, **dict(zip(TASKS, self.tasks, strict=False))}

    def __str__(self):
        return f"{self.program.tool}-{self.name}"


def bash(call_id, command):
    return Call(call_id, "Bash", {"command": command})


def shell(call_id, command, **options):
    return Call(call_id, "exec_command", {"cmd": command, "login": False, **options})


def sh(call_id, command):
    return Call(call_id, "bash", {"command": command})


def launch(call_id, tool, kind, task, **options):
    description = ("Counter", "Lawyer")[task]
    arguments = {"description": description, "prompt": TASKS[task], "subagent_type": kind}
    return Call(call_id, tool, arguments | options)


def spawn(call_id, task):
    return Call(call_id, "spawn_agent", {"message": TASKS[task]}, "multi_agent_v1")


def edit(call_id, old):
    return Call(call_id, "Edit", {"file_path": "cart.py", "old_string": old, "new_string": ")"})


def patch(call_id, old):
    change = f"*** Update File: cart.py\n@@\n-    return {old}\n+    return sum(prices)\n"
    return Call(call_id, "apply_patch", f"*** Begin Patch\n{change}*** End Patch\n")


def replace(call_id, old):
    return Call(call_id, "edit", {"filePath": "cart.py", "oldString": old, "newString": ")"})


def said(*calls, **options):
    return Reply("I will look.", list(calls), THOUGHT, **options)


DONE = Reply(ANSWER)
REFUSED = Reply("The key was revoked.", refusal=400)
SLOW = 'touch started; python3 -c "import time; time.sleep(20)"'
MCP_CALLS = {"c1": ("shop:get", "ok", "kettle"), "c2": ("shop:refund", "error", "too late")}
ORDER = {"number": 7}

SCENARIOS = [
    Scenario(
        ClaudeCode,
        "failures",
        [
            # A slow reply, whose tools start before it ends.
            said(
                bash("c1", TEST),
                Call("c2", "Read", {"file_path": "cart.py", "offset": 12}),
                Call("c3", "Read", {"file_path": "NOTES.md"}),
                pause=0.3,
            ),
            said(
                edit("c4", "nowhere"),
                Call("c5", "RunTests", {}),
                Call("c6", "Write", {"file_path": "NOTES.md", "content": "Fixed."}),
            ),
            said(edit("c7", ") + 1"), bash("c8", TEST)),
            DONE,
        ],
        {
            "c1": ("Bash", "error", "Exit code 1"),
            "c2": ("Read", "ok", "def total"),
            "c3": ("Read", "error", "does not exist"),
            "c4": ("Edit", "error", "not found"),
            "c5": ("RunTests", "error", "No such tool"),
            "c6": ("Write", "error", "Denied"),
            "c7": ("Edit", "ok", "-    return sum(prices) + 1"),
            "c8": ("Bash", "ok", ""),
        },
    ),
    Scenario(
        ClaudeCode,
        "background",
        [said(*(launch(f"c{n + 1}", "Agent", "general-purpose", n) for n in (0, 1))), DONE],
        {
            "c1": ("Counter", "ok", "13 lines"),
            "c2": ("Lawyer", "ok", "none"),
            "c3": ("Bash", "ok", "13 cart.py", "c1"),
            "c4": ("Bash", "error", "Exit code 1", "c2"),
        },
        tasks=(
            [said(bash("c3", "sleep 1; wc -l cart.py")), Reply("13 lines")],
            [said(bash("c4", "sleep 1; cat LICENSE")), Reply("There is none.")],
        ),
    ),
    Scenario(
        ClaudeCode,
        "subagents",
        [
            said(launch("c1", "Agent", "general-purpose", 0, run_in_background=False)),
            said(launch("c2", "Agent", "general-purpose", 1)),
            DONE,
        ],
        {
            "c1": ("Counter", "ok", "13 lines"),
            "c2": ("Lawyer", "error", "revoked"),
            "c3": ("Bash", "ok", "13 cart.py", "c1"),
        },
        tasks=([said(bash("c3", "wc -l cart.py")), Reply("13 lines")], [REFUSED]),
    ),
    Scenario(
        ClaudeCode,
        "api-error",
        [said(bash("c1", "ls")), REFUSED],
        {"c1": ("Bash", "ok", "cart.py")},
        end=("error", "revoked"),
    ),
    Scenario(
        ClaudeCode,
        "killed",
        [said(bash("c1", SLOW)), DONE],
        {"c1": ("Bash", "cancelled", "")},
        end=("cancelled", ""),
        kills=True,
    ),
    Scenario(
        ClaudeCode,
        "mcp",
        [
            said(Call("c1", "mcp__shop__get", ORDER), Call("c2", "mcp__shop__refund", ORDER)),
            said(Call("own", "mcp__calldebug__get", ORDER)),
            DONE,
        ],
        MCP_CALLS,
        servers=("shop", "calldebug"),
    ),
    Scenario(
        Codex,
        "failures",
        [
            said(shell("c1", TEST), shell("c2", "echo Error: only a line of a log"), pause=0.3),
            said(patch("c3", "nowhere"), shell("c4", "sleep 1; exit 3", yield_time_ms=250)),
            said(Call("c5", "run_tests", {}), shell("c6", "sleep 2")),
            said(patch("c7", "sum(prices) + 1"), shell("c8", "test -f NOTES.md")),
            DONE,
        ],
        {
            "c1": ("Bash", "error", "Exit code 1\\nTraceback"),
            "c2": ("Bash", "ok", "only a line"),
            "c3": ("apply_patch", "error", "Failed to find"),
            "c4": ("Bash", "error", "Exit code 3"),
            "c5": ("run_tests", "error", "unsupported"),
            "c6": ("Bash", "ok", ""),
            "c7": ("apply_patch", "ok", "cart.py"),
            "c8": ("Bash", "error", "Exit code 1"),
        },
    ),
    Scenario(
        Codex,
        "subagents",
        [said(spawn("c1", 0), spawn("c2", 1)), said(shell("c4", "sleep 5")), DONE],
        {
            "c1": (None, "ok", "There is none"),  # Codex picks the name
            "c2": (None, "error", "revoked"),
            "c3": ("Bash", "error", "Exit code 1", "c1"),
            "c4": ("Bash", "ok", ""),
        },
        tasks=([said(shell("c3", "cat LICENSE")), Reply("There is none.")], [REFUSED]),
    ),
    Scenario(
        Codex,
        "denied",
        [
            said(
                shell("c1", "touch x", sandbox_permissions="require_escalated", justification="?")
            ),
            DONE,
        ],
        {"c1": ("Bash", "error", "Denied")},
        sandbox="read-only",
    ),
    Scenario(
        Codex,
        "api-error",
        [said(shell("c1", "ls")), REFUSED],
        {"c1": ("Bash", "ok", "cart.py")},
        end=("error", "revoked"),
    ),
    Scenario(
        Codex,
        "killed",
        [said(shell("c1", SLOW)), DONE],
        {"c1": ("Bash", "cancelled", "")},
        end=("cancelled", ""),
        kills=True,
    ),
    Scenario(
        Codex,
        "mcp",
        [
            said(shell("c0", "sleep 2")),  # Codex doesn't wait for its servers to start
            said(Call("c1", "get", ORDER, "mcp__shop"), Call("c2", "refund", ORDER, "mcp__shop")),
            said(Call("own", "get", ORDER, "mcp__calldebug")),
            DONE,
        ],
        MCP_CALLS | {"c0": ("Bash", "ok", "")},
        servers=("shop", "calldebug"),
    ),
    Scenario(
        OpenCode,
        "failures",
        [
            said(sh("c1", TEST), Call("c2", "read", {"filePath": "NOTES.md"})),
            said(replace("c3", ") + 1")),
            said(replace("c4", "nowhere"), Call("c5", "run_tests", {}), sh("c6", "rm cart.py")),
            DONE,
        ],
        {
            "c1": ("bash", "error", "Exit code 1"),
            "c2": ("read", "error", "not found"),
            "c3": ("edit", "ok", "-    return sum(prices) + 1"),
            "c4": ("edit", "error", "Could not find"),
            "c5": ("run_tests", "error", "unavailable tool"),
            "c6": ("bash", "error", "Denied"),
        },
    ),
    Scenario(
        OpenCode,
        "subagents",
        [said(*(launch(f"c{n + 1}", "task", "general", n) for n in (0, 1))), DONE],
        {
            "c1": ("Counter", "ok", "13 lines"),
            "c2": ("Lawyer", "error", "revoked"),
            "c3": ("bash", "ok", "13 cart.py", "c1"),
        },
        tasks=([said(sh("c3", "wc -l cart.py")), Reply("13 lines")], [REFUSED]),
    ),
    Scenario(
        OpenCode,
        "denied",
        [said(sh("c1", "mv cart.py old.py")), DONE],
        {"c1": ("bash", "error", "Denied")},
        end=("cancelled", ""),
    ),
    Scenario(
        OpenCode,
        "api-error",
        [said(sh("c1", "ls")), REFUSED],
        {"c1": ("bash", "ok", "cart.py")},
        end=("error", "revoked"),
    ),
    Scenario(
        OpenCode,
        "mcp",
        [
            said(Call("c1", "shop_get", ORDER), Call("c2", "shop_refund", ORDER)),
            said(Call("own", "calldebug_get", ORDER)),
            DONE,
        ],
        MCP_CALLS,
        servers=("shop", "calldebug"),
    ),
]


def play(scenario, program):
    """Runs the program to its end."""
    program.sandbox = scenario.sandbox or Codex.sandbox
    servers = (program.add_mcp_server(name, [*SERVERS, name]) for name in scenario.servers)
    flags = [flag for server in servers for flag in server]
    return program.run(
        PROMPT, *flags, until=program.project / "started" if scenario.kills else None
    )


def check(scenario, events, usages):
    """`events` is all that was stored, and `usages` what the model counted for its replies."""
    assert len({event["run_id"] for event in events}) == 1
    assert [PROMPT in event["input"] for event in of_kind(events, "run")] == [True]
    [digest] = of_kind(events, "digest")
    assert digest["status"] == scenario.end[0]
    assert scenario.end[1] in outcome(digest)
    assert of_kind(events, "attention") == []
    for secret in ("made-up-password", OWN_RESULT):
        assert secret not in json.dumps(events)
    check_calls(scenario, events)
    check_model_calls(scenario, of_kind(events, "model_call"), usages)


def check_calls(scenario, events):
    ends = [event for event in of_kind(events, *CALL_KINDS) if event["status"] != "running"]
    starts = [event for event in of_kind(events, *CALL_KINDS) if event["status"] == "running"]
    assert sorted((end["call_id"], end["status"]) for end in ends) == sorted(
        (call_id, call[1]) for call_id, call in scenario.calls.items()
    )
    assert Counter(start["call_id"] for start in starts) <= Counter(list(scenario.calls))
    for event in (*starts, *ends):
        label, _, words, *parent = scenario.calls[event["call_id"]]
        if label is None:
            assert event["kind"] == "agent_call"
            assert event["name"] not in ("default", "subagent", "spawn_agent")
            assert event in ends or any(task in json.dumps(event["input"]) for task in TASKS)
        else:
            assert ":".join(filter(None, (event.get("server"), event["name"]))) == label
        assert [event.get("parent_id")] == (parent or [None])
        assert event in starts or words in outcome(event)


def check_model_calls(scenario, turns, usages):
    counted = [[turn["usage"]["input_tokens"], turn["usage"]["output_tokens"]] for turn in turns]
    assert sorted(counted) == sorted(map(list, usages))
    assert {turn["usage"]["cached_input_tokens"] for turn in turns} == {CACHED_TOKENS}
    asked = {c["id"]: turn for turn in turns for c in turn["output"].get("tool_calls", [])}
    assert asked.keys() - {"own"} == scenario.calls.keys()
    for call_id, (_, _, _, *parent) in scenario.calls.items():
        turn = asked[call_id]
        assert (turn["output"]["content"], turn["output"]["reasoning"]) == ("I will look.", THOUGHT)
        assert [turn.get("parent_id")] == (parent or [None])
        assert turn["model"] and turn["duration_ms"] >= 0
    main = [turn for turn in turns if "parent_id" not in turn]
    if scenario.program is ClaudeCode:
        assert "Agent" in main[0]["extra"]["tools"]
    else:
        assert main[0]["usage"]["reasoning_tokens"] == REASONING_TOKENS
    assert (main[0]["usage"].get("cost_usd", 0) > 0) == (scenario.program is OpenCode)
    assert main[0]["input"][0]["role"] == "system"
    assert PROMPT in main[0]["input"][-1]["content"]


def of_kind(events, *kinds):
    return [event for event in events if event["kind"] in kinds]


def outcome(event):
    return json.dumps([event.get("output"), event.get("error")])
