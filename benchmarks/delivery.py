"""A flood and then a digest, on the real clock, against the fake Bot API and its flood limits.

`calldebug-bot serve` has a process of its own. 300 calls (600 events) are posted evenly over 10 s,
three of them failing, and then a digest. A time runs from the digest's POST to the request that
shows it, or to the chat's last request; with 50 chats it is the worst chat's. An event is accounted
for if a message names its number or a folded message's button covers it. Apprise gets the same
events at the same pace. One message per event obeys every retry_after, on a fake clock, as it
needs half an hour. The quiet chat is private, and gets 30 notes 1.1 s apart.
"""

import json
import logging
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

import apprise
import httpx
from sqlalchemy import select

from benchmarks.figure import Figure
from store.chats import outbox
from store.db import tables
from store.db.database import Database
from tests.support.agent_events import calls, digest, note
from tests.support.bot_process import BotProcess, wait_for
from tests.support.running_bot import environment
from tests.support.stepped_bot import GROUP, PRIVATE, Clock, unaccounted
from tests.support.telegram import FakeTelegram

_SECONDS, _STEPS = 10, 300
_RESULT = {"content": "def handler(event):\n    return event\n" * 4, "lines": 8}


def _steps(count: int) -> Iterator[list[dict]]:
    each = count // _STEPS
    for step in range(_STEPS):
        fails = step % 100 == 50
        failure = calls(fails, first=step * each, error="FileNotFoundError: no such file")
        yield failure + calls(each - fails, first=step * each + fails, output=_RESULT)


def _flood(count: int, post: Callable[[list[dict]], object]) -> float:
    """Returns the moment of the digest's POST."""
    started = time.monotonic()
    for step, events in enumerate(_steps(count), 1):
        post(events)
        time.sleep(max(0, started + step * _SECONDS / _STEPS - time.monotonic()))
    posted = time.monotonic()
    post([digest()])
    return posted


@contextmanager
def _bot(telegram: FakeTelegram, chats: Sequence[int], **settings: str) -> Iterator[BotProcess]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # away from any .env
        listed = ",".join(map(str, chats))
        with BotProcess(environment(telegram, TELEGRAM_DEBUG_CHAT_ID=listed, **settings)) as bot:
            bot.ready()
            telegram.wait_until(lambda: any(r.method == "getUpdates" for r in telegram.requests))
            yield bot


def _ours(name: str, chats: Sequence[int], count: int, limit: float) -> Iterator[Figure]:
    with FakeTelegram().in_thread() as telegram, _bot(telegram, chats) as bot:
        posted = _flood(count, lambda events: bot.post(*events))
        database = Database.open(bot.env["CALL_DATABASE_URL"])
        with closing(database), database.reading() as connection:
            wait_for(lambda: not outbox.waiting(connection), seconds=120)
            stored = connection.execute(select(tables.events.c["id", "number"])).all()
    by_chat = [telegram.messages(chat) for chat in chats]
    lost = sum(len(unaccounted(stored, messages)) for messages in by_chat)
    rings = [[one for one in messages if not one.silent] for messages in by_chat]
    sounds = {len(audible) for audible in rings}
    yield Figure(
        f"{name}: messages",
        f"{max(map(len, by_chat))} a chat, {max(sounds)} audible; "
        f"{telegram.floods} × 429; {lost} unaccounted for",
        "1 audible, 0, 0",
        (sounds, telegram.floods, lost) == ({1}, 0, 0),
    )
    arrival = max(audible[-1].at for audible in rings) - posted
    yield Figure(f"{name}: digest", f"{arrival:.2f} s", f"≤ {limit} s", arrival <= limit)
    caught_up = max(messages[-1].at for messages in by_chat) - posted
    yield Figure(f"{name}: caught up", f"{caught_up:.2f} s", "≤ 10 s", caught_up <= 10)


def _one_message_per_event() -> Figure:
    clock = Clock()
    started = clock.now
    with FakeTelegram(clock=clock).in_thread() as telegram, httpx.Client(trust_env=False) as http:
        url = f"{telegram.url}/bot{telegram.token}/sendMessage"
        for event in [*(event for step in _steps(300) for event in step), digest()]:
            message = {"chat_id": GROUP, "text": json.dumps(event)}
            while wait := http.post(url, data=message).headers.get("Retry-After"):
                clock.now += int(wait)
    messages = telegram.messages()
    late = (messages[-1].at - started - _SECONDS) / 60
    measured = f"{len(messages)} messages; {telegram.floods} × 429; digest after {late:.0f} min"
    return Figure("group, one message per event", measured)


def _apprise() -> Figure:
    logging.getLogger("apprise").setLevel(logging.CRITICAL)
    with FakeTelegram().in_thread() as telegram:
        service = apprise.Apprise.instantiate(f"tgram://{telegram.token}/{GROUP}?detect=no")
        service.notify_url = f"{telegram.url}/bot"
        _flood(300, lambda events: [service.notify(json.dumps(event)) for event in events])
    texts = [message.text for message in telegram.messages()]
    fate = "arrived" if any("All done." in text for text in texts) else "lost"
    measured = f"{len(texts)} of 601 arrived; {telegram.floods} × 429; digest {fate}"
    return Figure(f"group, Apprise {apprise.__version__}", measured)


def _quiet_chat() -> Figure:
    waits = []
    with FakeTelegram().in_thread() as telegram, _bot(telegram, [PRIVATE]) as bot:
        for count in range(30):
            posted = time.monotonic()
            bot.post(note(_RESULT))
            time.sleep(1.1)
            waits.append(telegram.messages()[count].at - posted)
    median = statistics.median(waits) * 1000
    return Figure("quiet chat: POST to request", f"{median:.0f} ms", "< 50 ms", median < 50)


def _card_staleness() -> Figure:
    """The age of the oldest call that the card doesn't count yet, looked at every 0.1 s."""
    posted, stalest = [], 0.0
    with (
        FakeTelegram().in_thread() as telegram,
        _bot(telegram, [PRIVATE], CALL_LEVEL="runs") as bot,
    ):
        for call in range(200):
            posted.append(time.monotonic())
            bot.post(*calls(1, first=call))
            time.sleep(0.1)
            cards = telegram.messages()
            shown = int(cards[0].text.splitlines()[1].split()[0]) if cards else 0
            stalest = max([stalest, *(time.monotonic() - at for at in posted[shown : shown + 1])])
    return Figure("private chat: stalest card", f"{stalest:.1f} s", "≤ 5 s", stalest <= 5)


def figures() -> Iterator[Figure]:
    yield from _ours("group", [GROUP], 300, 4)
    yield _one_message_per_event()
    yield _apprise()
    yield from _ours("private chat", [PRIVATE], 300, 2)
    yield from _ours("group, 3,000 calls", [GROUP], 3000, 4)
    yield from _ours("private chat, 3,000 calls", [PRIVATE], 3000, 2)
    yield from _ours("50 groups", range(GROUP, GROUP - 50, -1), 300, 4)
    yield _quiet_chat()
    yield _card_staleness()
