"""`serve`, `run`, `show` and `export`, as a person would type them."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from tests.support.agent_events import calls, digest, end, note, start
from tests.support.bot_process import COMMAND, BotProcess, run_bot_command, wait_for
from tests.support.running_bot import environment, running_bot
from tests.support.telegram import FakeTelegram

AGENT = "import calldebug, sys; calldebug.emit('note', input={'a': 1}); print('out'); sys.exit(3)"


def invoke(*arguments, **stated):
    return CliRunner().invoke(app, list(map(str, arguments)), env=environment(**stated))


def test_run_draws_on_stderr_and_exits_with_the_commands_code():
    env = environment(CALL_WEBHOOK_TOKEN="a-long-webhook-token", CALL_DEBUG=1)
    result = run_bot_command("run", "--", sys.executable, "-c", AGENT, env=env)
    assert (result.returncode, result.stdout) == (3, "out\n")
    assert "📝 Note /1\n\na: 1" in result.stderr
    assert "[bot][PAYLOAD]" in result.stderr


def test_run_ends_the_runs_of_a_killed_command_and_no_others():
    child = (
        "import calldebug, os\n"
        "calldebug.emit('run', name='another', run_id='not-ours')\n"
        "with calldebug.run('done'): pass\n"
        "with calldebug.run('hungry'): calldebug.flush(); os.kill(os.getpid(), 9)"
    )
    result = run_bot_command("run", "--", sys.executable, "-c", child, env=environment())
    assert (result.returncode, result.stderr.count("❌")) == (137, 1)
    assert "❌ hungry failed" in result.stderr
    assert "killed by SIGKILL" in result.stderr


def test_run_passes_sigterm_on():
    child = "import time; print(flush=True); time.sleep(60)"
    command = [*COMMAND, "run", "--", sys.executable, "-c", child]
    with subprocess.Popen(command, env=os.environ | environment(), stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.terminate()
        assert run.wait(20) == 128 + signal.SIGTERM


def test_run_names_a_command_that_does_not_exist():
    result = run_bot_command("run", "no-such-agent", "--flag", env=environment())
    assert (result.returncode, "can't run no-such-agent" in result.stderr) == (127, True)


def test_a_bad_token_ends_serve_but_never_the_agent_under_run():
    with FakeTelegram(token="123456:the-real-one").in_thread() as telegram:
        env = environment(
            telegram, TELEGRAM_TOKEN="123456:a-mistyped-one", TELEGRAM_DEBUG_CHAT_ID=1
        )
        with BotProcess(env | environment(CALL_DATABASE_URL="sqlite:///other.db")) as bot:
            result = run_bot_command("run", "--", sys.executable, "-c", AGENT, env=env)
            assert bot.process.wait(30) == 1
            log = bot.log
    assert (result.returncode, result.stdout) == (3, "out\n")
    assert "1 event not yet delivered" in result.stderr
    for text in (log, result.stderr):
        assert "Telegram refuses TELEGRAM_TOKEN" in text
        assert "Traceback" not in text
        assert "a-mistyped-one" not in text


def test_a_running_bot_is_shared_by_run_and_keeps_its_file_from_a_second():
    env = environment()
    with BotProcess(env) as bot:
        bot.ready()
        result = run_bot_command("run", "--", sys.executable, "-c", AGENT, env=env)
        wait_for(lambda: "a: 1" in bot.log)
        second = run_bot_command("serve", env=environment())
    assert (result.returncode, result.stderr) == (3, "")
    assert (second.returncode, "another calldebug-bot is using" in second.stderr) == (1, True)


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files")
def test_a_full_disk_answers_503_and_recovers_by_itself():
    with BotProcess(environment()) as bot:
        bot.ready().post(note("before"))
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
        refused = bot.http.post("/v1/events", json=note("during"))
        assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
        assert bot.health() == 503
        resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        bot.post(note("after"))
    exported = invoke("export").stdout.splitlines()
    assert [json.loads(line)["input"] for line in exported] == ["before", "after"]


async def test_a_taken_port_is_named_with_its_cure():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(Exception, match="CALL_PORT"),
    ):
        async with running_bot(CALL_PORT=taken.getsockname()[1]):
            pass


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def setup(renderer): renderer.register('fs:*', 'not a function')", "callable"),
        ("x = 1", "setup"),
        ("def setup(", "SyntaxError"),
    ],
)
async def test_a_faulty_formatters_file_stops_start_up(source, cause):
    Path("mine.py").write_text(source)
    with pytest.raises(Exception, match=f"CALL_FORMATTERS.*{cause}"):
        async with running_bot(CALL_FORMATTERS="mine.py"):
            pass


@pytest.fixture
async def stored():
    async with running_bot(started=False) as bot:
        result = json.dumps({"items": [{"name": "день"}]})
        await bot.post(start(1), end(1, output=result), *calls(1, first=2, error="no"), digest())


@pytest.mark.usefixtures("stored")
def test_show_gives_a_call_a_part_of_it_or_a_whole_run():
    assert "path: /src/1.py" in invoke("show", "#2").stdout
    assert invoke("show", 2, ".output.items[0].name", "--as", "json").stdout == '"день"\n'
    assert invoke("show", 1).stdout.count("- number:") == 3
    report = invoke("show", 1, "--as", "markdown").stdout
    assert report.index("/src/2.py") < report.index("/src/1.py")


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize(("number", "cause"), [(99, "last number is 4"), ("two", "not a number")])
def test_show_says_what_is_wrong_with_a_number(number, cause):
    result = invoke("show", number)
    assert (result.exit_code, cause in result.stderr) == (1, True)


def test_show_makes_no_database():
    result = invoke("show", 1)
    assert (result.exit_code, "doesn't exist" in result.stderr) == (1, True)
    assert not Path("bot.db").exists()


@pytest.mark.usefixtures("stored")
def test_show_and_format_do_not_import_aiogram():
    env = environment() | {"PYTHONPROFILEIMPORTTIME": "1"}
    for arguments in (["show", 2], ["format"]):
        result = run_bot_command(*arguments, env=env, input="{}")
        assert (result.returncode, "typer" in result.stderr) == (0, True)
        assert "aiogram" not in result.stderr
