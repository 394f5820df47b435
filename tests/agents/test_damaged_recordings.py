"""Whatever becomes of the programs' formats, no hook fails and the bot refuses no event."""

import copy
import functools
import json
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calldebug._commands.hooks.session import Session
from tests.agents.replay import Replay, append, recording
from tests.agents.scenarios import SCENARIOS

ODD = [
    *(None, True, -1, 0, 10**400, 1e300, float("nan"), [], [1], [[]], [{}], {}, {"type": {}}),
    *("", "x", "\ud800", "\x00", "/", "Agent", "Stop", "SessionEnd", "assistant", "mcp__a__b"),
    *(
        "<task-notification>",
        '{"agent_id": []}',
        "9999-12-31T23:59:59-23:00",
        "Exit code: " + "9" * 5000,
    ),
]
CHANGES = st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(ODD)), min_size=1, max_size=40)
TOOLS = {str(scenario): scenario.program.tool for scenario in SCENARIOS}


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def damage(values, changes):
    found = [place for value in values for place in places(value)]
    for index, odd in changes:
        holder, key = found[index * 7919 % len(found)]
        holder[key] = copy.deepcopy(odd)


@functools.cache
def bodies(name):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        replay = Replay(TOOLS[name])
        with patch.dict(os.environ, XDG_STATE_HOME=folder):
            replay.play(recording(name)[1])
    return json.dumps(replay.bodies)


@settings(max_examples=12)
@given(st.sampled_from([name for name in TOOLS if TOOLS[name] != "opencode"]), CHANGES, st.binary())
def test_the_hook_reads_any_transcript(name, changes, junk):
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        patch.dict(os.environ, XDG_STATE_HOME=folder, CALL_MODEL_CONTENT=str(len(changes) % 3)),
        # As it is, but without hiding its errors.
        patch.object(Session, "context", lambda session: session._follow() or session._context),
    ):
        replay, (_, steps) = Replay(TOOLS[name]), recording(name)
        damage([step.get("hook") or step["records"] for step in steps], changes)
        for step in steps:
            if "hook" in step:
                replay.hook(step["hook"])
            else:
                append(step["file"], *step["records"])
                with Path(step["file"]).open("ab") as transcript:
                    transcript.write(junk)
    assert len(replay.bodies) == sum("hook" in step for step in steps)


@pytest.mark.slow
@settings(max_examples=100)
@given(
    st.sampled_from([n for n in TOOLS if TOOLS[n] != "opencode" or shutil.which("node")]), CHANGES
)
def test_the_bot_reads_any_body(name, changes):
    replay, sent = Replay(TOOLS[name]), json.loads(bodies(name))
    damage(sent, changes)
    for body in sent:
        replay.receive(body)  # which parses each event
    assert "made-up-password" not in json.dumps(
        [e for e in replay.events if e["kind"] == "model_call"]
    )
