"""`calldebug-bot run` as a real process, around real commands."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from bot.cli.run import runner
from tests.support.bot_process import COMMAND, BotProcess, run_bot_command, wait_for
from tests.support.running_bot import environment
from tests.support.telegram import FakeTelegram

AGENT = "import calldebug; calldebug.emit('note', input={'a': 1}); print('out')"


def run(program, env):
    return run_bot_command("run", "--", sys.executable, "-c", program, env=env)


def test_run_draws_on_stderr_and_reports_an_exit_outside_any_run():
    env = environment(CALL_WEBHOOK_TOKEN="a-long-webhook-token", CALL_DEBUG=1)
    result = run(f"{AGENT}; import sys; print('no config', file=sys.stderr); sys.exit(3)", env)
    assert (result.returncode, result.stdout) == (3, "out\n")
    assert "\nno config\n" in result.stderr
    for shown in ("a: 1", "[bot][PAYLOAD]", "❌ python", "exited with code 3: no config"):
        assert shown in result.stderr


@pytest.mark.slow
def test_run_ends_the_runs_of_a_killed_command_and_no_others():
    program = (
        "import calldebug, os\n"
        "calldebug.emit('run', name='another', run_id='not-ours')\n"
        "with calldebug.run('done'): pass\n"
        "os.write(2, b'an early line\\n' + b'loading\\n' * 5000 + b'10%\\r99%\\n')\n"
        "with calldebug.run('hungry'): calldebug.flush(20); os.kill(os.getpid(), 9)"
    )
    result = run(program, environment())
    assert (result.returncode, result.stderr.count("❌")) == (137, 1)
    passed_on, _, report = result.stderr.partition("❌ hungry")
    assert passed_on.count("loading\n") == 5000
    assert "killed by SIGKILL" in report and "99%" in report
    assert "an early line" not in report and "10%" not in report


@pytest.mark.slow
def test_an_exception_that_ends_a_run_and_the_process_is_one_failure():
    result = run("import calldebug\nwith calldebug.run('sums'): {}['total']", environment())
    assert (result.returncode, result.stderr.count("❌")) == (1, 1)


@pytest.mark.slow
def test_run_passes_sigterm_on():
    child = "import time; print(flush=True); time.sleep(60)"
    command = [*COMMAND, "run", "--", sys.executable, "-c", child]
    with subprocess.Popen(command, env=os.environ | environment(), stdout=subprocess.PIPE) as it:
        it.stdout.readline()
        it.terminate()
        assert it.wait(20) == 128 + signal.SIGTERM


@pytest.mark.slow
def test_run_names_and_reports_a_command_that_does_not_exist():
    result = run_bot_command("run", "no-such-agent", "--flag", env=environment())
    assert (result.returncode, "can't run no-such-agent" in result.stderr) == (127, True)
    assert "❌ no-such-agent" in result.stderr


@pytest.mark.slow
def test_a_junk_database_costs_neither_the_command_nor_its_events():
    env = environment()
    Path("bot.db").write_bytes(b"junk" * 2000)
    result = run(f"{AGENT}; exit(3)", env)
    assert (result.returncode, result.stdout) == (3, "out\n")
    assert "not a database" in result.stderr
    Path("bot.db").unlink()
    later = run("pass", env).stderr
    assert "a: 1" in later and "exited with code 3" in later


@pytest.mark.slow
def test_a_taken_port_does_not_stop_the_command_nor_get_its_events():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        env = environment(CALL_PORT=taken.getsockname()[1])
        result = run("import os; print(os.environ.get('CALL_URL'))", env)
    assert (result.returncode, result.stdout, "CALL_PORT" in result.stderr) == (0, "None\n", True)


@pytest.mark.slow
def test_the_agent_starts_before_aiogram_loads_and_its_message_still_goes():
    with FakeTelegram().in_thread() as telegram:
        env = environment(telegram, TELEGRAM_DEBUG_CHAT_ID=1, PYTHONPROFILEIMPORTTIME=1)
        result = run(f"import os; os.write(2, b'STARTED'); {AGENT}", env)
        [message] = telegram.messages()
    assert result.stderr.index("STARTED") < result.stderr.index(" aiogram\n")
    assert "a: 1" in message.text


@pytest.mark.slow
def test_a_bad_token_ends_serve_but_never_the_agent_under_run():
    with FakeTelegram(token="123456:the-real-one").in_thread() as telegram:
        env = environment(
            telegram, TELEGRAM_TOKEN="123456:a-mistyped-one", TELEGRAM_DEBUG_CHAT_ID=1
        )
        with BotProcess(env | environment(CALL_DATABASE_URL="sqlite:///other.db")) as bot:
            result = run(AGENT, env)
            assert bot.process.wait(30) == 1
            log = bot.log
    assert (result.returncode, result.stdout) == (0, "out\n")
    assert "1 event not yet delivered" in result.stderr
    for text in (log, result.stderr):
        assert "Telegram refuses TELEGRAM_TOKEN" in text
        assert "Traceback" not in text
        assert "a-mistyped-one" not in text


@pytest.mark.slow
def test_a_running_bot_is_shared_with_its_token_and_keeps_its_file_from_a_second():
    env = environment()
    with BotProcess(env | {"CALL_WEBHOOK_TOKEN": "from-another-folder"}) as bot:
        bot.ready()
        result = run(AGENT, env)
        wait_for(lambda: "a: 1" in bot.log)
        second = run_bot_command("serve", env=environment())
    assert (result.returncode, result.stderr) == (0, "")
    assert (second.returncode, "another calldebug-bot is using" in second.stderr) == (1, True)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs a terminal device")
def test_a_command_keeps_a_terminal_of_the_same_size_for_its_stderr():
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (31, 97))
    child = "import os; print(os.isatty(2), tuple(os.get_terminal_size(2))); os.write(2, b'a\\nb')"
    command = [*COMMAND, "run", "--", sys.executable, "-c", child]
    env = os.environ | environment()
    said = subprocess.check_output(command, env=env, stderr=terminal, timeout=60)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):
        while chunk := file.read(4096):
            shown += chunk
    assert said == b"True (97, 31)\n"
    assert shown.rpartition(b"calldebug-bot: the command reported")[0].endswith(b"a\r\nb")


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs sh")
def test_a_process_that_the_command_leaves_behind_keeps_its_stderr():
    script = "(for _ in $(seq 600); do [ -e go ] || sleep 0.1; done; echo alive >&2) &"
    command = [*COMMAND, "run", "--", "sh", "-c", script]
    with subprocess.Popen(command, env=os.environ | environment(), stderr=subprocess.PIPE) as it:
        assert it.wait(30) == 0
        Path("go").touch()
        assert it.stderr.read().endswith(b"alive\n")


def test_on_windows_a_bare_name_is_looked_up_on_the_path(monkeypatch):
    monkeypatch.setattr(runner.shutil, "which", {"python": "C:/agent/python.exe"}.get)
    assert runner._program("python") == ("C:/agent/python.exe" if os.name == "nt" else "python")
    monkeypatch.setattr(runner.sys, "platform", "win32")
    assert list(map(runner._program, ["python", "absent"])) == ["C:/agent/python.exe", "absent"]
