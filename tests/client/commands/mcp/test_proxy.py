import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.recorder import MODES, Recorder

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals and shell tools")

CALL = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read"}}\n'
REPLY = b'{"jsonrpc":"2.0","id":1,"result":{"content":[]}}\n'
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("orders", log_level="CRITICAL")

@server.tool()
def repeat(text: str, times: int) -> str:
    return text * times

server.run()
"""


@pytest.fixture
def bot():
    with Recorder() as recorder:
        yield recorder


def proxy(url, *server, flags=()):
    return [sys.executable, "-m", "calldebug", "mcp", "--url", url, *flags, "--", *server]


def converse(command, said):
    return subprocess.run(command, input=said, capture_output=True, timeout=30)


@pytest.mark.slow
async def test_the_real_client_gets_its_results_and_the_bot_gets_the_calls(bot):
    from mcp import Client, StdioServerParameters

    bot.token = "t0ken"
    flags = ["--token", "t0ken", "--project", "shop"]
    command, *args = proxy(bot.url, sys.executable, "-c", SERVER, flags=flags)
    async with Client(StdioServerParameters(command=command, args=args)) as client:
        long = await client.call_tool("repeat", {"text": "день", "times": 250_000})
        failed = await client.call_tool("absent", {})
        bot.wait_for(4)

    assert long.content[0].text == "день" * 250_000
    assert failed.is_error
    assert [(event.project, event.label, event.status) for event in bot.events] == [
        ("shop", "orders:repeat", "running"),
        ("shop", "orders:repeat", "ok"),
        ("shop", "orders:absent", "running"),
        ("shop", "orders:absent", "error"),
    ]
    assert bot.events[1].output["structuredContent"] == {"result": "день" * 250_000}


@pytest.mark.parametrize("mode", MODES)
def test_bytes_pass_unchanged_with_the_bot_up_down_or_hanging(mode):
    long = json.dumps({"text": "x" * 5_000_000}).encode()
    said = b"\xff\x00 not JSON\r\n\n" + CALL + long + b"\n" + REPLY + b"[" * 5000 + b"\nno line end"
    with Recorder(mode) as bot:
        done = converse(proxy(bot.url, "cat"), said)
        assert (done.returncode, done.stdout == said) == (0, True)
        assert [event.status for event in bot.events] == (["running", "ok"] if mode == "up" else [])
        assert (b"wait in the spool" in done.stderr) == (mode != "up")


def test_a_crash_passes_on_stderr_and_the_code_and_fails_the_open_call(bot):
    server = ["sh", "-c", 'read line; echo "$0" >&2; exit 7', "--name"]
    done = converse(proxy(bot.url, *server, flags=["--name", "fs"]), CALL)
    assert (done.returncode, done.stdout, done.stderr) == (7, b"", b"--name\n")
    assert bot.events[1].label == "fs:read"
    assert bot.events[1].error == "the server exited with code 7 before it replied"


def test_a_signal_reaches_the_server_and_the_proxy_dies_of_it_too(bot):
    with subprocess.Popen(proxy(bot.url, "cat"), **PIPES) as process:
        process.stdin.write(CALL)
        process.stdin.flush()
        assert process.stdout.readline() == CALL
        process.terminate()
        assert process.wait(20) == -signal.SIGTERM
    assert [event.status for event in bot.events] == ["running", "cancelled"]


def test_a_grandchild_that_holds_the_pipe_does_not_keep_the_proxy(bot):
    os.mkfifo("release")
    server = ["sh", "-c", "cat release & echo last; exit 3"]
    with subprocess.Popen(proxy(bot.url, *server), **PIPES) as process:
        try:
            assert process.wait(20) == 3
            assert process.stdout.read() == b"last\n"
        finally:
            Path("release").write_text("")


def test_a_bad_setting_of_ours_does_not_cost_the_agent_its_server(bot):
    done = converse(proxy(bot.url.replace("http", "ftp"), "cat"), CALL)
    assert (done.returncode, done.stdout) == (0, CALL)
    assert b"calls are not reported" in done.stderr


def test_a_missing_server_is_named(bot):
    done = converse(proxy(bot.url, "./absent"), b"")
    assert (done.returncode, done.stdout) == (127, b"")
    assert b"can't run ./absent" in done.stderr
