"""Writes the files in `0004/`. Run it in a checkout of release 0.2.0:

TEST_POSTGRES_URL=… PYTHONPATH=.:client python path/to/record_0004.py path/to/0004
"""

import asyncio
import contextlib
import json
import linecache
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from tests.handlers.translators.otlp.feed import ANSWERING, CHAT, TOOL, request, span
from tests.support.agent_events import calls, digest, end, note, start
from tests.support.bot_process import run_bot_command
from tests.support.chatting import GROUP, OWNER, chatting, conversation
from tests.support.postgres import postgres_database
from tests.support.running_bot import running_bot
from tests.support.telegram import FakeTelegram

AGENT = """
def add_up(order):
    return order["total"]

def refund(order):
    try:
        return int(order["amount"])
    except ValueError as error:
        raise RuntimeError("the refund failed") from error

def share(order):
    return 10 / order["people"]

def main(tool):
    try:
        tool({"amount": "ten", "people": 0})
    except Exception as error:
        return error
"""
SPOOLING = """
import sys, calldebug
calldebug.configure(url=sys.argv[1], project="shop")
with calldebug.run("Offline", input="Where is A7?") as run:
    with calldebug.call("get_order", input={"id": "A7"}) as call:
        call.error = "нет заказа"
    run.output = "Lost."
"""
HOOK = {"hook_event_name": "Stop", "session_id": "s", "last_assistant_message": "Hooked."}


def failed_run(tool, run):
    """A run that ends with the real traceback of one of AGENT's functions."""
    file, names = "/srv/shop/agent.py", {}
    linecache.cache[file] = (len(AGENT), None, AGENT.splitlines(keepends=True), file)
    exec(compile(AGENT, file, "exec"), names)
    raised = names["main"](names[tool])
    stack = "".join(traceback.format_exception(raised))
    error = {"type": type(raised).__name__, "message": str(raised), "traceback": stack}
    return digest(None, run, agent=tool, error=error, project="shop")


async def use_the_chat(chat):
    telegram = chat.telegram
    await chat.ask("/subscribe")
    await chat.ask("/subscribe bank", chat=GROUP)
    await chat.join("shop")
    invitation = await chat.invitation("shop")
    await chat.ask("/expect nightly report every 1d")
    talk = conversation(("Looking.", "A7", "not found"), ("Once more.", "a7", "shipped"))
    await chat.bot.post(*talk, digest("It has shipped.", agent="support"))
    for tool, verdict in (("add_up", "Ignore"), ("refund", "Resolve"), ("share", None)):
        await chat.bot.post(failed_run(tool, tool), failed_run(tool, f"{tool} again"))
        await chat.bot.service.drain(10)
        if verdict:
            await chat.turn(await chat.turn(await chat.ask("/issues"), "1"), verdict)
    live = [{"kind": "run", "run_id": "live", "name": "indexer"}, *calls(3, run="live")]
    await chat.bot.post(*live, end("bad", run="live", error="no file"), start("open", run="live"))
    await telegram.until(lambda: any("indexer" in m.text for m in telegram.messages(OWNER)), 30)
    await chat.bot.http.post(f"{chat.bot.url}/v1/alive", json={"runs": [{"run_id": "live"}]})
    for command in ("/get 1", "/2", "/errors", "/runs", "/issues", "/level"):
        await chat.ask(command)
    await chat.turn(await chat.ask("/issues"), "1")
    await chat.bot.service.drain(10)
    buttons = {b["callback_data"]: b["text"] for m in telegram.messages(OWNER) for b in m.buttons}
    return {"invitation": invitation, "buttons": buttons}


async def live(url):
    settings = {"CALL_DATABASE_URL": url, "ALLOWED_USERS": OWNER}
    async with FakeTelegram(flood_limits=False) as telegram:
        async with chatting(telegram, **settings) as chat:
            facts = await use_the_chat(chat)
        async with running_bot(telegram, started=False, **settings) as bot:
            await bot.post(
                note("left waiting", project="bank"),
                digest("Books closed.", run="books", project="bank"),
            )
            # The agent's span waits for its parent, the root, which is not sent.
            spans = request(span(4, 2, CHAT), span(3, 2, TOOL), span(2, 1, ANSWERING))
            assert (await bot.http.post(f"{bot.url}/v1/traces", data=spans)).status == 200
            facts["now"] = time.time()

    def printed(*command):
        return run_bot_command(*command, env={"CALL_DATABASE_URL": url}).stdout

    return facts | {
        "export": printed("export").splitlines(),
        "issues": json.loads(printed("issues", "--as", "json")),
        "runs": json.loads(printed("runs", "--as", "json")),
        "failures": {tool: failed_run(tool, "new") for tool in ("add_up", "refund", "share")},
    }


def spool():
    """The files that a program and a hook leave when no bot listens, by name."""
    with socket.socket() as closed, tempfile.TemporaryDirectory() as state:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        env = os.environ | {"XDG_STATE_HOME": state}
        subprocess.run([sys.executable, "-c", SPOOLING, url], env=env, check=True)
        hook = [sys.executable, "-m", "calldebug", "hook", "claude-code", "--url", url]
        subprocess.run(hook, env=env, input=json.dumps(HOOK), text=True, check=True)
        files = sorted(Path(state, "calldebug", "spool").glob("*.request"))
        return {file.name: file.read_bytes().decode() for file in files}


def main(folder):
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path.cwd()), str(Path.cwd() / "client")])
    os.chdir(tempfile.mkdtemp())
    facts = {"spool": spool(), "sqlite": asyncio.run(live("sqlite:///old.db"))}
    with contextlib.closing(sqlite3.connect("old.db")) as connection:
        (folder / "sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n")
    with postgres_database() as url:
        facts["postgresql"] = asyncio.run(live(url))
        dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], text=True)
    lines = [line for line in dump.splitlines() if line and not line.startswith(("--", "\\"))]
    (folder / "postgresql.sql").write_text("\n".join(lines) + "\n")
    (folder / "facts.json").write_text(json.dumps(facts, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
