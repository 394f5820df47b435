"""Costly messages are made one at a time, once, and while other chats are served."""

import asyncio
import contextlib
import threading

from bot.delivery import blocks, composer
from handlers.chat.commands import calls
from handlers.views import render_pool
from tests.support.agent_events import digest, note
from tests.support.chatting import OWNER, chatting
from tests.support.telegram import FakeTelegram

CHATS = range(-6, -1)  # more than delivery has threads


class Stalled:
    """Wraps a function, whose calls on a costly payload then wait to be let go."""

    def __init__(self, work):
        self.work, self.calls, self.released = work, 0, threading.Event()

    def __call__(self, *args):
        if "costly" in repr(args):
            self.calls += 1
            assert self.released.wait(30)
        return self.work(*args)


@contextlib.asynccontextmanager
async def five_chats_and_another(project_of):
    async with (
        FakeTelegram(flood_limits=False) as telegram,
        chatting(telegram, ALLOWED_USERS=OWNER) as chat,
    ):
        await chat.ask("/subscribe calm")
        for group in CHATS:
            await chat.ask(f"/subscribe {project_of(group)}", chat=group)
        yield chat


async def is_served_meanwhile(chat, stalled):
    try:
        await chat.telegram.until(lambda: stalled.calls)
        await asyncio.sleep(0.1)  # for the other four to ask too
        shown = await chat.delivered(OWNER, note("served", project="calm"))
        return "served" in shown.text and stalled.calls == 1
    finally:
        stalled.released.set()


async def test_a_file_that_five_chats_are_owed_is_made_once(monkeypatch):
    monkeypatch.setattr(composer, "text_file", stalled := Stalled(composer.text_file))
    answer = "a costly line\n" * 2000
    async with five_chats_and_another(lambda _: "big") as chat:
        await chat.bot.post(digest(output=answer, project="big"))
        assert await is_served_meanwhile(chat, stalled)

        def files():
            return [one.file for one in chat.telegram.messages() if one.file]

        await chat.telegram.until(lambda: len(files()) == 5)
    assert (files(), stalled.calls) == ([answer.encode()] * 5, 1)


async def test_large_events_of_five_chats_are_drawn_in_turn(monkeypatch):
    monkeypatch.setattr(render_pool, "LARGE_BYTES", 2000)
    monkeypatch.setattr(blocks, "_with_start_fields", stalled := Stalled(blocks._with_start_fields))
    async with five_chats_and_another(lambda group: f"big{group}") as chat:
        await chat.bot.post(*(note("costly " * 300, project=f"big{group}") for group in CHATS))
        assert await is_served_meanwhile(chat, stalled)
        await chat.telegram.until(
            lambda: all("costly" in chat.telegram.messages(group)[-1].text for group in CHATS)
        )
    assert stalled.calls == 5


async def test_commands_on_a_large_event_take_turns_while_others_are_answered(monkeypatch):
    monkeypatch.setattr(render_pool, "LARGE_BYTES", 2000)
    monkeypatch.setattr(calls, "_attachments", stalled := Stalled(calls._attachments))
    async with five_chats_and_another(lambda _: "big") as chat:
        await chat.store(note("costly " * 300, project="big"), note("small", project="calm"))
        asked = asyncio.gather(*(chat.ask("/1", chat=group) for group in CHATS))
        try:
            await chat.telegram.until(lambda: stalled.calls)
            assert "small" in (await chat.ask("/2")).text and stalled.calls == 1
        finally:
            stalled.released.set()
        assert ["costly" in answer.text for answer in await asked] == [True] * 5
