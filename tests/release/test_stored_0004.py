"""What release 0.2.0 stored opens whole: its database, unfinished traces and spool."""

import asyncio
import json
import os
import sys
import time
import zlib
from pathlib import Path

import pytest

from store.db.database import Database
from tests.handlers.translators.otlp.feed import WEB, request, span
from tests.release.databases import FILES, rows
from tests.support.bot_process import run_bot_command
from tests.support.chatting import GROUP, GUEST, OWNER, STRANGER, chatting
from tests.support.reading import exported
from tests.support.running_bot import running_bot
from tests.support.telegram import FakeTelegram

pytestmark = pytest.mark.slow

FILES_0004 = FILES.with_name("0004")


@pytest.fixture
def files():
    return FILES_0004


@pytest.fixture
async def chat(old):
    """Today's bot on that database, a moment after the release has stopped."""
    behind = time.time() - old["now"]
    settings = {"CALL_DATABASE_URL": old["url"], "ALLOWED_USERS": OWNER}
    async with (
        FakeTelegram(flood_limits=False) as telegram,
        chatting(telegram, clock=lambda: time.time() - behind, **settings) as phone,
    ):
        for chat_id in (OWNER, GROUP):
            await telegram.until(lambda c=chat_id: "Books closed." in said(telegram, c))
        await phone.bot.service.drain(10)
        yield phone


def said(telegram, chat_id):
    return "\n".join(message.text for message in telegram.messages(chat_id))


def printed(old, *command):
    done = run_bot_command(*command, env={"CALL_DATABASE_URL": old["url"]})
    assert done.returncode == 0, done.stderr
    return done.stdout


async def test_the_backlog_invitations_expectations_and_conversations_carry_on(chat, old):
    assert "left waiting" in said(chat.telegram, GROUP)
    assert "ZeroDivisionError" in (await chat.ask("/errors", user=GUEST)).text
    assert "this chat gets shop" in (await chat.ask(old["invitation"], user=STRANGER)).text
    assert "nightly report" in (await chat.ask("/expect")).text
    steps = (await chat.open(await chat.ask("/help"), data="l:1:0")).text
    assert "Looking." in steps and "shipped" in steps
    ending = {"kind": "mcp_call", "run_id": "live", "call_id": "open", "output": "at last"}
    assert "fs:read" in (await chat.delivered(OWNER, ending)).text


async def test_a_run_that_was_open_takes_a_user_and_the_others_have_none(chat, old):
    await chat.bot.post({"kind": "note", "run_id": "live", "user_id": "ann", "release": "v2"})
    tags = 'SELECT run_id, user_id, "release" FROM runs WHERE user_id IS NOT NULL'
    assert rows(old["url"], tags) == [("live", "ann", "v2")]
    assert set(rows(old["url"], "SELECT first_release FROM issues")) == {(None,)}


async def test_an_unfinished_trace_is_finished(chat):
    root = request(span(1, 0, WEB))
    async with chat.bot.http.post(f"{chat.bot.url}/v1/traces", data=root) as response:
        assert response.status == 200
    await chat.telegram.until(lambda: "Done." in said(chat.telegram, OWNER))
    events = [e for e in exported(chat.bot.database) if e.get("event_id", "").startswith("otlp:")]
    assert [event["kind"] for event in events] == ["model_call", "tool_call", "run", "digest"]
    assert len({event["run_id"] for event in events}) == 1
    assert (events[-1]["name"], events[-1]["output"]) == ("Triage", "Done.")


async def test_a_failure_joins_its_old_issue_which_keeps_its_state(chat, old):
    for tool, event in old["failures"].items():
        await chat.bot.post(event | {"run_id": f"new {tool}"})
    await chat.telegram.until(lambda: "back, 3rd time" in said(chat.telegram, OWNER))
    issues = json.loads(await asyncio.to_thread(printed, old, "issues", "--as", "json"))
    states = {one["title"].partition(":")[0]: (one["count"], one["state"]) for one in issues}
    assert len(issues) == len(old["issues"])
    assert states == {
        "add_up": (3, "ignored"),
        "refund": (3, "open"),
        "share": (3, "open"),
        "fs": (1, "open"),
    }


async def test_a_new_bug_does_not_join_an_old_issue_that_is_ignored(chat, old):
    event = json.loads(json.dumps(old["failures"]["add_up"]).replace("total", "email"))
    assert "· new" in (await chat.delivered(OWNER, event | {"run_id": "new"})).text


def test_its_events_runs_and_issues_are_listed_as_they_were(old):
    Database.open(old["url"]).close()  # as `serve` migrates it
    assert printed(old, "export").splitlines() == old["export"]
    for name in ("runs", "issues"):
        listed = json.loads(printed(old, name, "--as", "json"))
        for before, now in zip(old[name], listed, strict=True):
            assert now.items() >= before.items()


async def test_every_old_button_still_does_something(chat, old):
    message = await chat.ask("/help")
    for data in old["buttons"]:
        before = len(chat.telegram.messages(OWNER)), len(message.edits)
        toast = await chat.toast(message, data=data)
        assert not toast or data[0] in "VZd", (data, toast)
        if not toast:
            await chat.telegram.until(
                lambda n=before: (len(chat.telegram.messages(OWNER)), len(message.edits)) != n
            )
    assert "failed. The bot's log" not in said(chat.telegram, OWNER)


async def test_its_spool_is_sent():
    spool = Path(os.environ["XDG_STATE_HOME"], "calldebug", "spool")
    spool.parent.mkdir(mode=0o700, parents=True)
    spool.mkdir(mode=0o700)
    recorded = json.loads((FILES_0004 / "facts.json").read_text())["spool"]
    async with running_bot(started=False) as bot:
        # A name holds its time and a checksum of the bot's address, as that release wrote them.
        address = bot.url.encode()
        key = f"{zlib.crc32(address):08x}{zlib.crc32(address[::-1]):08x}"
        for name, content in recorded.items():
            file = spool / f"{time.time_ns():020}-{key}-{name.split('-', 2)[2]}"
            file.write_bytes(content.encode())
            file.chmod(0o600)
        program = (
            f"import calldebug; calldebug.configure(url={bot.url!r}); "
            "calldebug.emit('note', input='new'); assert calldebug.flush(20)"
        )
        assert (
            await (await asyncio.create_subprocess_exec(sys.executable, "-c", program)).wait() == 0
        )
        events = exported(bot.database)
    late = [(e["kind"], e.get("output") or e.get("error")) for e in events if e.get("late")]
    assert late[:5] == [
        ("run", None),
        ("tool_call", None),
        ("tool_call", "нет заказа"),
        ("digest", "Lost."),
        ("digest", "Hooked."),
    ]
    assert events[-1]["input"] == "new"
    assert not list(spool.glob("*.request"))
