"""The choice of the next message, as tables.

A row is a rank's letter and its call's number, with `s` for a start: U rings, Q is a silent digest,
F has failed, R is routine, and X is a failed run. `!` makes a block fill a message.
"""

from dataclasses import replace

import pytest

from bot.delivery.planner import (
    ROUTINE_RANKS,
    URGENT_RANKS,
    WINDOW,
    Allowance,
    Backlog,
    PlannerState,
    group_rows,
    plan,
    rows_to_render,
)
from formatters.html import Size
from store.chats.cards import Card
from store.chats.outbox import Pending
from store.rows import Rank

RANKS = {
    "U": Rank.URGENT,
    "X": Rank.URGENT,
    "Q": Rank.QUIET_DIGEST,
    "F": Rank.FAILED,
    "R": Rank.ROUTINE,
}
FLOOD = " ".join(f"R{number}" for number in range(100, 101 + WINDOW))
DIGESTS = " ".join(f"Q{number}!" for number in range(1, 5))


def read(written):
    names = dict(enumerate(written.split(), 1))
    rows = [
        Pending(
            RANKS[name[0]],
            event,
            int(name[1:].rstrip("s!")),
            run=1,
            at=0,
            kind="digest" if name[0] in "UXQ" else "tool_call",
            is_start="s" in name,
            has_failed=name[0] in "FX",
        )
        for event, name in names.items()
    ]
    failed = [row for row in rows if row.rank == Rank.FAILED]
    routine = [row for row in rows if row.rank == Rank.ROUTINE]
    starts = [row for row in routine if row.number in {one.number for one in failed}]
    return Backlog(
        [row for row in rows if row.rank in URGENT_RANKS], failed, routine, starts
    ), names


def planned(backlog, names, state, allowance):
    def sized(rows):
        blocks = []
        for block in group_rows(rows):
            large = sum("!" in names[row.event] for row in block)
            size = Size(units=3000 if large else 100, bytes=100)
            blocks += [((row,), size) for row in block] if large > 1 else [(block, size)]
        return blocks

    choices = [sized(rows) for rows in rows_to_render(backlog, state, allowance)]
    return plan(backlog, choices, state, allowance)


def next_message(written, state=None, may_be_routine=True):
    backlog, names = read(written)
    chosen = planned(
        backlog, names, state or PlannerState(), Allowance(may_be_routine, may_be_routine)
    )
    if chosen is None or chosen.folds:
        return chosen and {URGENT_RANKS: "fold urgent", ROUTINE_RANKS: "fold"}[chosen.folds]
    return " ".join("+".join(names[row.event] for row in block) for block in chosen.blocks)


@pytest.mark.parametrize(
    ("waiting", "sent"),
    [
        ("", None),
        ("R1", "R1"),
        ("R1s R2s R1 F2", "R1s+R1 R2s+F2"),
        ("R1s! R1!", "R1s!"),
        ("R1 U2", "R1"),
        ("U1 R2", "U1"),
        ("R1! R2! R3!", "R1!"),
        ("R1! R2! R3! R4!", "fold"),
        ("R1! R2! R3! U4", "U4"),
        (f"{FLOOD} F1 U2", "U2"),
        (f"R1s F1 {FLOOD}", "R1s+F1"),
        (f"F1! F2! {FLOOD}", "F2!"),
        ("U1 U2 U3 X4", "X4 U1 U2 U3"),
        ("Q1 Q2 X3", "X3"),
        (DIGESTS, "fold urgent"),
    ],
)
def test_what_is_waiting_decides_the_next_message(waiting, sent):
    assert next_message(waiting) == sent


@pytest.mark.parametrize(
    ("waiting", "state", "sent"),
    [
        ("R1! R2!", PlannerState(was_overtaken=True), "fold"),
        ("R1 R2", PlannerState(was_overtaken=True), "R1 R2"),
        (f"F1 {FLOOD}", PlannerState(showed_failures=True), "fold"),
        (f"{FLOOD} U1", PlannerState(urgent_in_a_row=2), "U1"),
        (f"{FLOOD} U1", PlannerState(urgent_in_a_row=3), "fold"),
        ("R1 R2", PlannerState(alone_until=2), "R1"),
    ],
)
def test_the_last_messages_bear_on_the_next(waiting, state, sent):
    assert next_message(waiting, state) == sent


@pytest.mark.parametrize(("waiting", "sent"), [("R1 F2", None), ("R1 U2", "U2")])
def test_a_spent_budget_leaves_room_only_for_what_is_urgent(waiting, sent):
    assert next_message(waiting, PlannerState(urgent_in_a_row=9), may_be_routine=False) == sent


@pytest.mark.parametrize(
    ("waiting", "passed_over", "card_goes"),
    [("Q1", 0, False), ("Q1", 1, True), ("Q1 X2", 1, False), ("U1", 6, True)],
)
def test_a_card_that_was_passed_over_gets_its_turn(waiting, passed_over, card_goes):
    backlog, names = read(waiting)
    backlog = replace(backlog, card=Card(None, 1, 1, None, 0, "run"))
    chosen = planned(backlog, names, PlannerState(passed_over=passed_over), Allowance())
    assert (chosen.card is not None) == card_goes
