"""Each alert, with the twin that must stay quiet."""

import random

import pytest

from tests.support.agent_events import agent, calls, digest, end, start
from tests.support.reading import exported
from tests.support.stepped_bot import PRIVATE, stepped_bot

MINUTE = 60


def alerting(**settings):
    return stepped_bot(PRIVATE, CALL_LEVEL="errors", **settings)


def polls(count, first=0, same=True, outcome=lambda call: "pending", **fields):
    return [
        event
        for call in range(first, first + count)
        for event in (
            start(call, "job_status", input={"id": 5 if same else call}, **fields),
            end(call, "job_status", output=outcome(call)),
        )
    ]


def spend(run="r", **usage):
    return {"kind": "model_call", "run_id": run, "usage": usage}


async def test_a_hung_call_rings_once_and_names_the_innermost():
    async with alerting() as bot:
        await bot.post(agent("coder"), start(1, "scan", parent_id="coder"))
        await bot.pass_time(9 * MINUTE, maintenance=True)
        assert bot.texts() == []
        await bot.restart()
        await bot.pass_time(2 * MINUTE, maintenance=True)
        await bot.restart()
        await bot.pass_time(80 * MINUTE, maintenance=True)
        [alert] = bot.telegram.messages()
    assert alert.text == "⏱ Stuck for 10m00s: fs:scan /3\n/src/1.py\nin Run /1"
    assert not alert.silent
    assert [button["text"] for button in alert.buttons] == ["Open /3", "Steps", "Mute run", "More"]


async def test_a_parent_that_waits_on_a_busy_child_is_not_stalled_until_the_child_stops():
    async with alerting() as bot:
        await bot.post(agent("boss"), agent("coder", parent_id="boss"))
        for call in range(6):
            await bot.post(*calls(1, first=call, parent_id="coder"))
            await bot.pass_time(5 * MINUTE, maintenance=True)
        assert bot.texts() == []
        await bot.pass_time(30 * MINUTE, maintenance=True)
        [alert] = bot.texts()
    assert alert.startswith("⏱ Stuck for 10m00s: coder")


async def test_calls_that_hang_together_are_one_episode_and_a_later_hang_is_another():
    async with alerting(CALL_ALERT_STALL_SECONDS=60) as bot:
        await bot.post(start(1), start(2))
        await bot.pass_time(40, maintenance=True)
        await bot.post(start(3))
        await bot.pass_time(5 * MINUTE, maintenance=True)
        assert len(bot.texts()) == 1
        assert "and 1 other call" in bot.texts()[0]
        await bot.post(start(4))
        await bot.pass_time(5 * MINUTE, maintenance=True)
        assert len(bot.texts()) == 2


async def test_these_open_calls_are_no_stall():
    async with alerting() as bot:
        await bot.post(start(1, run="ended"), digest(run="ended"))
        await bot.post(start(1, run="no id", call_id=None), start(1, run=None))
        await bot.post(end(1, run="end first"), start(1, run="end first"))
        await bot.pass_time(30 * MINUTE, maintenance=True)
        assert bot.texts() == []


async def test_a_call_repeated_ten_times_rings_once_across_a_restart():
    async with alerting() as bot:
        await bot.post(*polls(9))
        await bot.pass_time(5)
        assert bot.texts() == []
        await bot.restart()
        await bot.post(*polls(31, first=9))
        await bot.pass_time(5)
        assert bot.texts() == [
            "🔁 10 times in a row: fs:job_status /11\nid: 5\nsame input, same outcome, in Run /1"
        ]
        assert len(exported(bot.database)) == 80


async def test_different_inputs_or_outcomes_are_no_loop():
    async with alerting() as bot:
        await bot.post(*polls(40, same=False), *polls(40, first=40, outcome=lambda call: call))
        await bot.pass_time(5)
        assert bot.texts() == []


async def test_a_loop_is_seen_beside_a_busy_sibling():
    async with alerting() as bot:
        for call in range(10):
            await bot.post(*polls(1, call, parent_id="a"), *calls(1, 100 + call, parent_id="b"))
        await bot.pass_time(5)
        assert len(bot.texts()) == 1


async def test_a_run_past_its_budget_rings_once_for_each_budget():
    async with alerting(CALL_ALERT_COST_USD=1, CALL_ALERT_TOKENS=50_000) as bot:
        await bot.post(spend(cost_usd=1, input_tokens=50_000), spend("other", cost_usd=0.9))
        await bot.pass_time(5)
        assert bot.texts() == []
        await bot.post(spend(cost_usd=0.25), spend(output_tokens=1000))
        await bot.restart()
        await bot.post(spend(cost_usd=9, input_tokens=90_000))
        await bot.pass_time(5)
        assert bot.texts() == [
            "💸 Run /1 is over budget\n$1.25 of $1.00",
            "💸 Run /1 is over budget\n51.0k of 50.0k tokens",
        ]


async def test_zero_turns_an_alert_off():
    async with alerting(
        CALL_ALERT_STALL_SECONDS=0, CALL_ALERT_REPEATS=0, CALL_ALERT_COST_USD=0
    ) as bot:
        await bot.post(*polls(40), start("hung"), spend(cost_usd=1000, input_tokens=10**9))
        await bot.pass_time(30 * MINUTE, maintenance=True)
        assert bot.texts() == []


async def test_attention_rings_with_no_run_and_a_failed_call_does_not():
    async with alerting() as bot:
        await bot.post(end(1, error="no"), {"kind": "attention", "input": "May I push?"})
        await bot.pass_time(5)
        assert [message.silent for message in bot.telegram.messages()] == [True, False]


def same(call, name, **outcome):
    return end(call, name, input={"id": 5}, **outcome)


def refusals(count, first=0, **fields):
    return [end(n, "book", error=f"no seat {n}", **fields) for n in range(first, first + count)]


def among(events, others):
    """With so many calls that go well after each."""
    good = ([end(f"{at}-{n}", input=[at, n]) for n in range(others)] for at in range(len(events)))
    return [one for event, rest in zip(events, good, strict=True) for one in (event, *rest)]


@pytest.mark.parametrize(
    ("events", "says"),
    [
        ([same(n, "ab"[n % 2]) for n in range(40)], "same input and result 4 times"),
        ([same(n, "ab"[n % 2]) for n in range(6)], None),
        ([same(n, "ab"[n % 2], output=n) for n in range(40)], None),
        (among([same(n, "a") for n in range(4)], 8), "same input and result 4 times"),
        (among([same(n, "a") for n in range(8)], 9), None),
        ([same(n, "a") for n in range(9)], None),
        (among([same(n, "a", parent_id=f"agent {n}") for n in range(6)], 1), None),
        (refusals(40), "failed the same way 5 times"),
        (among(refusals(5), 6), "failed the same way 5 times"),
        (among(refusals(9), 7), None),
        ([end(name, name, error="no") for name in "abcde"], "5 failures in a row"),
        ([end(n, n, status="ok" if n == "e" else "error") for n in "abcdefghi"], None),
        (refusals(9, run=None), None),
    ],
)
async def test_no_progress_rings_once_a_run_and_prefers_a_miss(events, says):
    async with alerting() as bot:
        for part in (events[:3], events[3:20], events[20:]):
            await bot.post(*part)
        await bot.pass_time(5)
        alerts = bot.sounds()
    assert [text.startswith("🌀 No progress") and says in text for text in alerts] == [True] * bool(
        says
    )


async def test_no_progress_is_followed_across_a_restart_and_can_be_turned_off():
    async with alerting() as bot:
        for first in (0, 3, 6, 9):
            await bot.post(*refusals(3, first))
            await bot.restart()
        await bot.restart(CALL_ALERT_PROGRESS=0)
        await bot.post(*(end(name, name, "other", error="no") for name in "abcdef"))
        await bot.pass_time(5)
        assert len(bot.sounds()) == 1


async def test_no_progress_in_a_run_that_has_ended_makes_no_sound():
    async with alerting() as bot:
        await bot.post(*refusals(5), digest())
        await bot.pass_time(5)
        assert any("No progress" in text for text in bot.texts())
        assert bot.sounds() == []


async def test_the_same_alert_from_many_runs_rings_once_and_another_still_rings():
    async with alerting(CALL_ALERT_COST_USD=1, CALL_ALERT_TOKENS=5) as bot:
        for run in "abc":
            await bot.post(spend(run, cost_usd=2))
            await bot.pass_time(5)
        [text] = bot.texts()
        assert "3rd time" in text
        await bot.post(spend("d", input_tokens=9))
        await bot.pass_time(5)
        assert len(bot.sounds()) == 2


def paid_run(run_id, dollars, name="shop"):
    own = {"run_id": str(run_id), "name": name}
    model = {"kind": "model_call", "usage": {"cost_usd": dollars}}
    return [own | {"kind": "run"}, own | model, own | {"kind": "digest", "output": "Done"}]


@pytest.mark.parametrize(
    ("usual", "good_runs", "limit", "words"),
    [
        (0.5, 5, 2.5, "$2.75, usually $0.50"),
        (0.01, 5, 1, "$1.25, usually $0.0100"),
        (0.5, 4, 10, "$10.25 of $10.00"),
        (4, 30, 20, "$20.25, usually $4.00"),
    ],
)
async def test_by_default_a_run_rings_once_past_its_names_usual_cost(
    usual, good_runs, limit, words
):
    async with alerting() as bot:
        await bot.post(*(one for n in range(good_runs) for one in paid_run(n, usual)))
        await bot.post(*(one for n in range(9) for one in paid_run(f"x{n}", 9, name="another")))
        await bot.post(*paid_run("loop", limit)[:2])
        await bot.pass_time(5)
        assert bot.texts() == []
        await bot.post(*[paid_run("loop", 0.25)[1]] * 5)
        await bot.pass_time(5)
        assert [text.split("\n")[1] for text in bot.sounds()] == [words]


async def test_a_day_of_normal_runs_raises_no_cost_alert():
    costs = random.Random(1)
    async with alerting() as bot:
        await bot.post(*(one for n in range(500) for one in paid_run(n, costs.uniform(0.3, 2.5))))
        await bot.pass_time(5)
        assert bot.texts() == []
