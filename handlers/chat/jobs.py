"""Which function serves each command and button, and what kind of work that is."""

import enum
from collections.abc import Callable
from dataclasses import dataclass

from handlers.chat.commands import browsing, calls, exports, invites, subscriptions
from handlers.chat.controls import Control
from handlers.chat.request import Answer, Request, say
from handlers.chat.wording import HELP
from handlers.views.buttons import Action

_LARGE_FOLD = 20_000


class Work(enum.Enum):
    CHANGE = enum.auto()
    QUICK = enum.auto()
    SLOW = enum.auto()  # it grows with a payload, a run or the store


@dataclass(frozen=True)
class Job:
    work: Work
    serve: Callable[[Request], Answer]
    reads_events: bool = True


def _help(request: Request, _argument: str) -> Answer:
    access = request.access
    return say(
        HELP
        if access.here
        else f"This {access.place} is not subscribed yet: send /subscribe.\n\n{HELP}"
    )


_COMMANDS: dict[str, tuple[Work, Callable[[Request, str], Answer]]] = {
    "start": (Work.QUICK, _help),
    "help": (Work.QUICK, _help),
    "subscribe": (Work.CHANGE, subscriptions.subscribe),
    "unsubscribe": (Work.CHANGE, subscriptions.unsubscribe),
    "level": (Work.CHANGE, subscriptions.set_level),
    "mute": (Work.CHANGE, subscriptions.mute),
    "unmute": (Work.CHANGE, subscriptions.unmute),
    "invite": (Work.CHANGE, invites.invite),
    "status": (Work.QUICK, subscriptions.status),
    "runs": (Work.QUICK, lambda request, _: browsing.recent_runs(request, 0)),
    "errors": (Work.QUICK, lambda request, _: browsing.recent_failures(request, 0)),
    "find": (Work.SLOW, browsing.find),
    "get": (Work.SLOW, calls.get),
}
# By letter: the work, the function, and how many numbers it takes.
_BUTTONS: dict[str, tuple[Work, Callable[..., Answer], int]] = {
    Action.GET: (Work.QUICK, calls.show, 1),
    Action.FULL: (Work.SLOW, calls.full, 1),
    Action.IMAGE: (Work.SLOW, calls.images, 1),
    Action.TIMELINE: (Work.SLOW, exports.timeline, 1),
    Action.TRACE: (Work.SLOW, exports.trace, 1),
    Action.MARKDOWN: (Work.SLOW, exports.markdown, 1),
    Action.MUTE_RUN: (Work.CHANGE, subscriptions.mute_run, 2),
    **dict.fromkeys((Action.FOLD, Control.FOLD), (Work.QUICK, browsing.fold, 4)),
    **dict.fromkeys((Action.CARD, Control.CARD), (Work.QUICK, browsing.card, 1)),
    **dict.fromkeys((Action.ERRORS, Control.ERRORS), (Work.QUICK, browsing.run_errors, 2)),
    **dict.fromkeys((Action.CALLS, Control.CALLS), (Work.QUICK, browsing.run_calls, 2)),
    **dict.fromkeys((Action.SLOWEST, Control.SLOWEST), (Work.QUICK, browsing.run_slowest, 2)),
    Control.RUNS: (Work.QUICK, browsing.recent_runs, 1),
    Control.FAILURES: (Work.QUICK, browsing.recent_failures, 1),
    Control.FIND: (Work.SLOW, browsing.find_older, 2),
    Control.LEVEL: (Work.CHANGE, subscriptions.choose_level, 1),
    Control.PEOPLE: (Work.QUICK, invites.people, 1),
    Control.REVOKE: (Work.CHANGE, invites.revoke, 1),
    Control.WITHDRAW: (Work.CHANGE, invites.withdraw, 1),
}


def command_job(name: str, argument: str) -> Job | None:
    if name not in _COMMANDS:
        return None
    if name == "level" and not argument:
        return Job(Work.QUICK, subscriptions.show_level, reads_events=False)
    work, serve = _COMMANDS[name]
    if name == "get" and calls.is_bare_number(argument):
        work = Work.QUICK
    reads_events = name in ("runs", "errors", "find", "get")
    return Job(work, lambda request: serve(request, argument), reads_events)


def button_job(letter: str, numbers: list[int]) -> Job | None:
    if letter not in _BUTTONS or len(numbers) != _BUTTONS[letter][2]:
        return None
    work, serve, _ = _BUTTONS[letter]
    if serve is browsing.fold and numbers[1] - numbers[0] > _LARGE_FOLD:
        work = Work.SLOW
    return Job(work, lambda request: serve(request, *numbers), work is not Work.CHANGE)
