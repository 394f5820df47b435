import pytest

from bot.delivery.pacer import TELEGRAM_PACE, ChatPacer, GlobalPacer
from tests.support.telegram_rules import FloodLimits

START = 1000
PRIVATE, GROUP = "42", "-100500"


def send(pacer, kind, now=START):
    now = max(now, getattr(pacer, f"{kind}_at")())
    pacer.count(now, is_routine=kind != "urgent")
    return now


@pytest.mark.parametrize(
    ("chat", "kinds", "seconds"),
    [
        (PRIVATE, "urgent " * 6, [0, 0.4, 0.8, 1.2, 2, 3]),
        (PRIVATE, "routine " * 3, [0, 1, 2]),
        (PRIVATE, "routine urgent routine", [0, 0.4, 2]),
        (GROUP, "urgent " * 8, [0, 1, 2, 3, 4, 5, 8, 12]),
        (GROUP, "routine " * 3, [0, 4.62, 9.24]),
        (
            GROUP,
            "routine hurried hurried urgent routine",
            [0, 1, 2, 3, 8],
        ),
        ("@channel", "routine routine", [0, 4.62]),
    ],
)
def test_when_each_request_may_go(chat, kinds, seconds):
    pacer = ChatPacer(TELEGRAM_PACE.of(chat))
    assert [send(pacer, kind) - START for kind in kinds.split()] == pytest.approx(seconds)


@pytest.mark.parametrize("kinds", ["urgent", "routine", "hurried", "routine hurried urgent"])
@pytest.mark.parametrize("chat", [PRIVATE, GROUP])
def test_no_mix_breaks_telegrams_limits_or_holds_an_urgent_request_long(chat, kinds):
    limits, telegram = TELEGRAM_PACE.of(chat), FloodLimits()
    pacer = ChatPacer(limits)
    for kind in kinds.split() * 100:
        telegram.spend(int(chat), now := send(pacer, kind))
        assert pacer.urgent_at() - now <= limits.interval + 1e-6


def test_sends_from_before_a_restart_count():
    pacer = ChatPacer(TELEGRAM_PACE.group, [START] * 5)
    assert (pacer.urgent_at(), pacer.routine_at()) == (START + 4, START + 12)


@pytest.mark.parametrize(
    ("requests", "age", "routine_at", "urgent_at"),
    [(19, 0, 0, 0), (20, 0, START + 1, 0), (28, 0.5, START + 1, START + 1), (28, 1, 0, 0)],
)
def test_over_all_chats_routine_requests_leave_room(requests, age, routine_at, urgent_at):
    pacer = GlobalPacer(TELEGRAM_PACE)
    for request in range(requests):
        pacer.stamp(request, START)
    assert pacer.free_at(START + age, is_routine=True) == routine_at
    assert pacer.free_at(START + age, is_routine=False) == urgent_at
