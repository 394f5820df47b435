"""Writes the files in `0001/`. Run it in a checkout of the release that they are to stand for:

TEST_POSTGRES_URL=… PYTHONPATH=.:client python path/to/record_0001.py path/to/0001
"""

import asyncio
import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.agent_events import agent, calls, digest, end, note, start
from tests.support.bot_process import run_bot_command
from tests.support.chatting import GROUP, GUEST, OWNER, chatting
from tests.support.postgres import postgres_database
from tests.support.running_bot import running_bot
from tests.support.telegram import FakeTelegram

ERROR = {"type": "KeyError", "message": "'total'"}
HISTORY = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Sum up."}]
FAILED_RUN = [
    {"kind": "run", "run_id": "r", "name": "nightly", "input": "Sum up."},
    {
        "kind": "model_call",
        "run_id": "r",
        "model": "gpt-4o",
        "input": HISTORY,
        "output": "I'll read the rows.",
        "usage": {"input_tokens": 120, "output_tokens": 30},
    },
    agent("Clerk", output="Counted."),
    *calls(14),
    start("big", "dump"),
    end("big", "dump", output=["row"] * 900),
    start("sum", "add_up"),
    end("sum", "add_up", error=ERROR),
    digest(None, error=ERROR),
]


async def live(url):
    settings = {"CALL_DATABASE_URL": url, "ALLOWED_USERS": OWNER}
    async with FakeTelegram(flood_limits=False) as telegram:
        async with chatting(telegram, **settings) as chat:
            await chat.ask("/subscribe")
            await chat.ask("/subscribe bank", chat=GROUP)
            await chat.join("shop")
            invitation = await chat.invitation("shop")
            await chat.bot.post(*({**event, "project": "shop"} for event in FAILED_RUN))
            await telegram.until(lambda: any(m.buttons for m in telegram.messages(GUEST)))
            await chat.bot.service.drain(10)
            for command in ("/get 1", "/errors", "/runs", "/find read", "/level", "/invite"):
                await chat.ask(command)
            for data in ("c:1", "l:1:0", "s:1:0"):
                await chat.open(telegram.messages(OWNER)[0], data=data)
            await asyncio.sleep(1)
            buttons = {
                button["callback_data"]: button["text"]
                for message in telegram.messages(OWNER)
                for button in message.buttons
            }
        async with running_bot(telegram, started=False, **settings) as bot:
            await bot.post(
                note("left waiting", project="bank"),
                start("open", "transfer", run="open", project="bank"),
                digest("Books closed.", run="books", project="bank"),
            )
    export = run_bot_command("export", env={"CALL_DATABASE_URL": url}).stdout
    facts = {"now": time.time(), "invitation": invitation, "buttons": buttons}
    return facts | {"export": export.splitlines()}


def main(folder):
    os.chdir(tempfile.mkdtemp())
    facts = {"sqlite": asyncio.run(live("sqlite:///old.db"))}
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
