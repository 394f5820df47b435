"""What users stored with a release opens, whole: its database, exports, links and buttons."""

import json
import time

import pytest

from tests.support.bot_process import run_bot_command
from tests.support.chatting import GROUP, GUEST, OWNER, STRANGER, chatting
from tests.support.telegram import FakeTelegram

pytestmark = pytest.mark.slow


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
        yield phone


def said(telegram, chat_id):
    return "\n".join(message.text for message in telegram.messages(chat_id))


async def test_the_backlog_subscriptions_and_invitations_carry_on(chat, old):
    await chat.telegram.until(lambda: "left waiting" in said(chat.telegram, GROUP))
    assert said(chat.telegram, GUEST) == ""
    assert "KeyError" in (await chat.ask("/errors", user=GUEST)).text
    assert "this chat gets shop" in (await chat.ask(old["invitation"], user=STRANGER)).text
    ending = {"kind": "mcp_call", "project": "bank", "run_id": "open", "call_id": "open"}
    assert "transfer" in (await chat.delivered(GROUP, ending | {"output": "sent"})).text


async def test_the_old_runs_keep_their_totals(chat):
    card = (await chat.open(await chat.ask("/help"), data="c:1")).text
    assert "nightly" in card and "17 calls" in card and "150 tokens" in card


async def test_every_old_button_still_does_something(chat, old):
    message = await chat.ask("/help")
    # The last two would end the guest's rights, and the open invitation.
    for data in sorted(old["buttons"], key=lambda data: data[0] in "DW"):
        before = len(chat.telegram.messages(OWNER))
        toast = await chat.toast(message, data=data)
        assert not toast or data[0] in "VDWu", (data, toast)
        if not toast:
            await chat.telegram.until(lambda n=before: len(chat.telegram.messages(OWNER)) > n)
    assert "failed. The bot's log" not in said(chat.telegram, OWNER)


async def test_an_export_is_as_it_was_and_can_be_sent_again(chat, old):
    exported = run_bot_command("export", env={"CALL_DATABASE_URL": old["url"]}).stdout
    events = [json.loads(line) for line in old["export"]]
    assert [json.loads(line) for line in exported.splitlines()] == events
    await chat.store(*(event | {"project": f"{event['project']}-again"} for event in events))
    assert (await chat.ask("/runs")).text.count("nightly") == 2
