"""Talk to a running bot through the fake Telegram, as a person would."""

import contextlib
import re
from dataclasses import dataclass

from tests.support.running_bot import RunningBot, running_bot
from tests.support.telegram import FakeTelegram

OWNER, GUEST, STRANGER, GROUP = 1, 2, 999, -100500


def call(name="search", **fields):
    return {"kind": "tool_call", "name": name, "output": "done", **fields}


def tool(call_id, **fields):
    return call(call_id=call_id, run_id="r") | fields


def turn(call_id, said="", *, told=None, asks=(), **fields):
    """A model call that asks for `search` under each of these ids."""
    calls = [{"id": one, "name": "search", "arguments": {"q": one}} for one in asks]
    return {
        "kind": "model_call",
        "run_id": "r",
        "call_id": call_id,
        "model": "gpt-4o",
        "input": [{"role": "user", "content": told}] if isinstance(told, str) else told,
        "output": {"role": "assistant", "content": said, "tool_calls": calls},
    } | fields


def conversation(*exchanges, system="Be brief.", told="Find my order"):
    """A run in which each turn is given the whole history, and asks for one call.

    An exchange is what the model says, its argument, and the result. The first turn is /2.
    """
    history = [{"role": "system", "content": system}, {"role": "user", "content": told}]
    events = [{"kind": "run", "run_id": "r", "name": "support", "input": told}]
    for place, (said, argument, result) in enumerate(exchanges):
        asked = {"id": f"c{place}", "name": "search", "arguments": {"q": argument}}
        reply = {"role": "assistant", "content": said, "tool_calls": [asked]}
        usage = {"input_tokens": 1000, "output_tokens": 50}
        events.append(turn(f"m{place}", told=history, output=reply, usage=usage))
        events.append(tool(asked["id"], input=asked["arguments"], output=result))
        answer = {"role": "tool", "tool_call_id": asked["id"], "content": result}
        history = [*history, reply, answer]
    return events


def labels(message):
    return [button["text"] for button in message.buttons]


def listed(message):
    """The tappable number of each line of a list, below its heading."""
    return [int(number) for number in re.findall(r"\n[^\n\w]\S* [^\n/]*/(\d+)", message.text)]


@dataclass
class Chatting:
    telegram: FakeTelegram
    bot: RunningBot

    async def store(self, *events):
        await self.bot.post(*events, query="?deliver=0")

    async def ask(self, text, *, user=OWNER, chat=None, replies=1, **how):
        """The bot's next message in that chat, or a list of them."""
        with self._new_messages(user if chat is None else chat) as new:
            self.telegram.say(text, user=user, chat=chat, **how)
        await self.telegram.until(lambda: len(new()) >= replies)
        return new()[0] if replies == 1 else new()

    async def delivered(self, chat, *events):
        with self._new_messages(chat) as new:
            await self.bot.post(*events)
        return (await self.telegram.until(new))[0]

    async def toast(self, message, label=None, **how):
        query = self.telegram.press(message, label, **how)
        answers = await self.telegram.until(
            lambda: [one for one in self.telegram.answers if one["callback_query_id"] == query]
        )
        return answers[0]["text"]

    async def open(self, message, label=None, **how):
        """Press a button that sends a new message."""
        with self._new_messages(message.chat_id) as new:
            toast = await self.toast(message, label, **how)
        assert not toast
        return (await self.telegram.until(new))[0]

    async def turn(self, message, label=None, **how):
        """Press a button that changes its own message."""
        edits = len(message.edits)
        await self.toast(message, label, **how)
        await self.telegram.until(lambda: len(message.edits) > edits)
        return message

    async def invitation(self, project=""):
        """What Telegram sends for whoever opens a new link."""
        link = await self.ask(f"/invite {project}")
        return "/start " + re.search(r"\?start=(\w+)", link.text)[1]

    async def join(self, project="", user=GUEST):
        return await self.ask(await self.invitation(project), user=user)

    @contextlib.contextmanager
    def _new_messages(self, chat):
        before = len(self.telegram.messages(chat))
        yield lambda: self.telegram.messages(chat)[before:]


@contextlib.asynccontextmanager
async def chatting(telegram, **settings):
    async with running_bot(telegram, **settings) as bot:
        yield Chatting(telegram, bot)
