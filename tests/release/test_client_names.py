"""A program written against the first release's client, using each of its public names."""

import subprocess
import sys

from tests.support.recorder import Recorder
from tests.support.reporting import outline

PROGRAM = """
import asyncio, sys
import calldebug

calldebug.configure(url=sys.argv[1], token="secret", project="shop")
calldebug.instrument()

@calldebug.tool
def search(query):
    return [query]

async def later():
    async with calldebug.run("Helper", input="help") as helper:
        helper.output = "helped"

with calldebug.run("Support", input="Where is A7?") as run:
    assert search("A7") == ["A7"]
    with calldebug.call("get_order", server="orders", input={"id": 7}) as call:
        call.error = "no such order"
        call.links = [{"label": "Order", "url": "https://shop.example/7"}]
    asyncio.run(later())
    written = '<tool_call>{"name": "ping", "arguments": {}}</tool_call>'
    assert "".join(calldebug.watch([written], tags=None)) == written
    calldebug.emit("note", name="done", input=1)
    run.usage = {"input_tokens": 3, "output_tokens": 4}
    run.output = "Lost."
assert calldebug.flush(timeout=20)
"""


def test_a_program_for_the_first_release_reports_as_it_did():
    with Recorder(token="secret") as bot:
        command = [sys.executable, "-c", PROGRAM, bot.url]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert outline(bot.events) == [
        "run Support running by Support",
        "tool_call search running by Support",
        "tool_call search ok by Support",
        "mcp_call orders:get_order running by Support",
        "mcp_call orders:get_order error by Support",
        "agent_call Helper running by Support",
        "agent_call Helper ok by Support",
        "tool_call ping running by Support",
        "note done ok by Support",
        "digest Support ok by Support",
    ]
    assert {event.project for event in bot.events} == {"shop"}
    assert (bot.events[-1].output, bot.events[-1].usage["output_tokens"]) == ("Lost.", 4)
