import json
import os
import pty
import re
import subprocess
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from tests.support.bot_process import COMMAND
from tests.support.nights import good_and_bad, night
from tests.support.running_bot import environment, running_bot

HOSTILE = "a\x1b]0;title\x07\x1b[2J\tb\nc[red]"


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), env=environment())


def listed(*arguments):
    result = invoke(*arguments, "--as", "json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
async def stored():
    """Runs 1 and 6 in `shop`, and in `bank` run 11, a week old, and a call of no run."""
    async with running_bot(started=False) as bot:
        await bot.post(*good_and_bad(project="shop", session_id="s", user_id="ann", release="v2"))
        await bot.post(*night("old", project="bank", time=time.time() - 7 * 86400))
        await bot.post({"kind": "tool_call", "project": "bank", "name": HOSTILE, "error": HOSTILE})


pytestmark = pytest.mark.usefixtures("stored")


def test_runs_are_listed_newest_first_and_filtered():
    [bad] = listed("runs", "--failed")
    assert bad | {"started": "", "cost_usd": 0} == {
        "number": 6,
        "project": "shop",
        "name": "nightly",
        "status": "error",
        "calls": 2,
        "failed": 1,
        "input_tokens": 1000,
        "output_tokens": 50,
        "cost_usd": 0,
        "tokens": 1050,
        "cost_is_estimate": True,
        "cost_is_partial": False,
        "started": "",
        "session_id": "s",
        "user_id": "ann",
        "release": "v2",
    }
    for options, numbers in [
        ((), [11, 6, 1]),
        (("--limit", 1), [11]),
        (("--project", "shop"), [6, 1]),
        (("--since", "2h"), [6, 1]),
        (("--project", "none"), []),
        (("--user", "ann", "--session", "s", "--release", "v2"), [6, 1]),
        (("--user", "ann", "--release", "v1"), []),
    ]:
        assert [run["number"] for run in listed("runs", *options)] == numbers


def test_errors_issues_and_matches():
    assert [one["number"] for one in listed("errors", "--project", "shop")] == [10, 9]
    issue = listed("issues", "--project", "shop")[-1]
    assert issue.keys() >= {"title", "project", "count", "runs", "state", "first", "last"}
    assert (issue["title"], issue["count"]) == ("add_up: KeyError: 'total'", 1)
    assert (issue["users"], issue["first_release"]) == (1, "v2")
    assert invoke("show", 6, ".user_id").stdout == "ann\n"
    [first] = listed("find", "SALES_V2", "--run", "last-failed", "--limit", 1)
    assert (first["number"], first["where"]) == (7, "in the system prompt")
    assert [one["number"] for one in listed("find", "TEA-1", "--since", "1d")] == [8, 3]


def test_the_summary_takes_a_period_and_a_project():
    assert "2 runs · 1 ❌" in invoke("summary", "--project", "shop").stdout
    assert "nightly · bank\n0 runs\nbefore: 1 run" in invoke("summary", "--since", "5d").stdout


def test_show_diff_and_export_take_words_and_filters():
    assert "status: error" in invoke("show", "last-failed").stdout
    assert invoke("show", "last", ".run_id").stdout == "old\n"
    assert "+Read the table sales_v2." in invoke("diff", "last-failed").stdout
    for options, count in [(("--run", 6), 5), (("--project", "bank"), 6), (("--since", "1h"), 16)]:
        assert len(invoke("export", *options).stdout.splitlines()) == count


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("diff", 99), "There is no /99"),
        (("diff", 11), "nothing to compare"),
        (("show", 1, "--project", "bank"), "not shown here"),
        (("runs", "--since", "soon"), "not a length of time"),
        (("export", "--run", "first"), "last-failed"),
    ],
)
def test_what_cannot_be_done_gets_one_line(arguments, words):
    result = invoke(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert words in result.stderr


def test_a_pipe_gets_a_line_a_row_and_reading_changes_nothing():
    before = Path("bot.db").read_bytes()
    header, *rows = invoke("errors").stdout.splitlines()
    assert len(rows) == 3 and {row.count("\t") for row in rows} == {header.count("\t")}
    assert "\x1b" not in "".join(rows)
    assert invoke("runs", "--project", "none").stderr == "No run was found.\n"
    assert Path("bot.db").read_bytes() == before


def test_a_table_fits_the_terminal_and_an_agent_cannot_drive_it():
    ours, theirs = pty.openpty()
    env = os.environ | environment(COLUMNS=50, NO_COLOR=1, TERM="xterm")
    subprocess.run([*COMMAND, "errors"], stdout=theirs, env=env, check=True, timeout=60)
    shown = re.sub(r"\x1b\[[01]m", "", os.read(ours, 1 << 16).decode())
    os.close(ours)
    os.close(theirs)
    assert "add_up" in shown and "KeyError" in shown and "\x1b" not in shown
    assert max(map(len, shown.splitlines())) <= 50


def test_the_version():
    assert invoke("--version").stdout.startswith("calldebug-bot 0.")
