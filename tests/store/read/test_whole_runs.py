"""A whole run says what it lacks and what it cost, in the same words wherever it is read."""

import pytest

from handlers.views.runs import run_report, whole_run
from store.read.reader import Reader
from tests.store.conftest import NOW
from tests.store.write.test_messages import said, turn
from tests.store.write.test_retention import DAY, prune_all
from tests.support.agent_events import calls, start
from tests.support.chatting import OWNER, chatting
from tests.support.telegram import FakeTelegram


@pytest.mark.parametrize("bounded", [True, False])  # as the chat reads it, and the command line
def test_expired_calls_are_called_expired(add, database, bounded):
    add(start("open"), *calls(5))
    add(*calls(2, first=5), now=NOW + 10 * DAY)
    prune_all(database, NOW + 15 * DAY)
    with database.reading() as connection:
        reader = Reader(connection, None)
        run = reader.runs.find(1)
        document, note = whole_run(reader, run, bounded=bounded)
        assert note == document["incomplete"] == "6 older calls expired."
        assert note in run_report(reader, run, bounded=bounded)[0]


def test_histories_do_not_crowd_the_tools_out_of_a_budget(add, database):
    add(*calls(1, output="y" * 5000), *(turn(n, said("x" * 10_000)) for n in range(3)))
    with database.reading() as connection:
        reader = Reader(connection, None)
        whole = reader.events.of_run(reader.runs.find(1), 22_000)
    assert whole.left_out == [3, 4]


async def test_a_posted_model_call_is_priced_on_its_digest_and_stored_as_sent():
    usage = {"input_tokens": 100_000, "cached_input_tokens": 50_000, "output_tokens": 1000}
    async with (
        FakeTelegram(flood_limits=False) as telegram,
        chatting(telegram, TELEGRAM_DEBUG_CHAT_ID=OWNER) as chat,
    ):
        call = turn(1, said("hi"), model="gpt-4o", usage=usage)
        digest = await chat.delivered(
            OWNER, call, {"kind": "digest", "run_id": "r", "output": "ok"}
        )
        [event] = await chat.bot.database.read(lambda one: Reader(one, None).events.of_call(2))
    assert "≈$0.20" in digest.text
    assert event.usage == usage
