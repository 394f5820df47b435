"""`calldebug-bot run` around an unchanged program, up to the messages that it draws."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.recording.conftest import PROGRAMS
from tests.recording.model import scripted_model
from tests.support.bot_process import run_bot_command
from tests.support.running_bot import environment

pytestmark = pytest.mark.slow


def run(source, language="py", **variables):
    Path(f"agent.{language}").write_text((PROGRAMS / f"plain.{language}").read_text() + source)
    program = sys.executable if language == "py" else "node"
    with scripted_model() as model:
        env = environment(MODEL_URL=model.url, **variables)
        return run_bot_command("run", "--", program, f"agent.{language}", env=env)


@pytest.mark.parametrize(
    ("language", "ending", "code", "cause"),
    [
        ("py", "{}['total']", 1, "KeyError: 'total'"),
        ("py", "exit(3)", 3, "exited with code 3"),
        ("py", "(__import__('time').sleep(2), os.kill(os.getpid(), 9))", 137, "killed by SIGKILL"),
        ("mjs", "undefined.total", 1, "TypeError"),
        ("mjs", "process.exit(3)", 3, "exited with code 3"),
        ("mjs", "(console.error(new Error('no stock')), process.exit(1))", 1, "no stock"),
        ("mjs", "new Promise(() => setTimeout(process.kill, 2e3, process.pid, 9))", 137, "SIGKILL"),
    ],
)
def test_a_bad_end_fails_the_open_conversation_once(language, ending, code, cause):
    python, node = (
        f"ask('Q tea?', use=lambda _: {ending})",
        f"ask('Q tea?', {{ use: () => {ending} }})",
    )
    result = run(python if language == "py" else node, language)
    assert (result.returncode, result.stderr.count("❌")) == (code, 1), result.stderr
    assert cause in result.stderr.partition(f"❌ agent.{language}")[2]


def test_the_release_is_the_git_commit_unless_it_is_set(monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(Path.cwd().parent))
    program = "print(os.environ.get('CALL_RELEASE'))"
    assert run(program).stdout == "None\n"
    commit = "git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m a"
    head = subprocess.getoutput(f"git init -q && {commit} && git rev-parse HEAD")
    assert run(program).stdout == f"{head[:8]}\n"
    assert run(program, CALL_RELEASE="v2").stdout == "v2\n"


def test_a_good_exit_ends_a_conversation_that_was_left_open():
    result = run("ask('Q tea?', use=lambda _: exit(0))")
    assert (result.returncode, "⚪ agent.py ended" in result.stderr) == (0, True)


def test_a_command_that_reports_nothing_is_told_so_once():
    child = "import calldebug; calldebug.instrument()"
    result = run(
        f"import subprocess, sys\n{child}\nsubprocess.run([sys.executable, '-c', {child!r}])"
    )
    assert result.stderr.count("use OpenTelemetry") == 1
    assert "use OpenTelemetry" not in run("ask('Q tea?')").stderr


def test_the_command_works_beside_a_users_modules_of_the_same_names():
    Path("handlers").mkdir()
    for name in ("bot.py", "handlers/__init__.py", "store.py", "typer.py"):
        Path(name).write_text("OWN = True")
    program = (
        "import bot, handlers, os; print(bot.OWN, handlers.OWN, os.environ['PYTHONPATH'][-2:])"
    )
    command = [Path(sysconfig.get_path("scripts"), "calldebug-bot"), "run", "--", sys.executable]
    env = os.environ | environment(PYTHONPATH=".")
    said = subprocess.check_output([*command, "-c", program], env=env, text=True)
    assert said == f"True True {os.pathsep}.\n"


def test_a_paused_run_stays_paused_when_the_program_exits():
    result = run("""
import calldebug
with calldebug.run("Shop") as run:
    run.status = "paused"
""")
    assert "Shop paused" in result.stderr
    assert "ended" not in result.stderr and "finished" not in result.stderr
