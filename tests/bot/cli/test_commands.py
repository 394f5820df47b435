"""`serve`, `show` and `export`, as a person would type them."""

import json
import resource
import socket
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from tests.support.agent_events import calls, digest, end, note, start
from tests.support.bot_process import BotProcess, run_bot_command
from tests.support.running_bot import environment, running_bot


def invoke(*arguments, **stated):
    return CliRunner().invoke(app, list(map(str, arguments)), env=environment(**stated))


@pytest.mark.slow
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


async def test_a_taken_port_is_named_with_its_hint():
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
@pytest.mark.parametrize(
    ("number", "cause"), [(99, "last number is 4"), ("two", "Give the number")]
)
def test_show_says_what_is_wrong_with_a_number(number, cause):
    result = invoke("show", number)
    assert (result.exit_code, cause in result.stderr) == (1, True)


def test_show_makes_no_database():
    result = invoke("show", 1)
    assert (result.exit_code, "doesn't exist" in result.stderr) == (1, True)
    assert not Path("bot.db").exists()


@pytest.mark.usefixtures("stored")
@pytest.mark.slow
def test_show_and_format_do_not_import_aiogram():
    env = environment() | {"PYTHONPROFILEIMPORTTIME": "1"}
    for arguments in (["show", 2], ["format"]):
        result = run_bot_command(*arguments, env=env, input="{}")
        assert (result.returncode, "typer" in result.stderr) == (0, True)
        assert "aiogram" not in result.stderr
