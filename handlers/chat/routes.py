"""Map each command and button to the function that serves it."""

import inspect
import re
from collections.abc import Callable
from typing import NamedTuple

from handlers.chat.commands import (
    browsing,
    calls,
    finding,
    invites,
    issues,
    steps,
    stopping,
    subscriptions,
)
from handlers.chat.request import Answer, Job, Request, Work, say
from handlers.chat.wording import HELP
from handlers.views.messages import DeliveryButton, ReplyButton, read_button

_LARGE_FOLD = 20_000


class Route(NamedTuple):
    work: Work | Callable[..., Work]  # or a function of the argument, or of a button's numbers
    serve: Callable[..., Answer]
    reads_events: bool = True


def _help(request: Request, _argument: str) -> Answer:
    access = request.access
    if access.here:
        return say(HELP)
    return say(f"This {access.place} is not subscribed yet: send /subscribe.\n\n{HELP}")


def _changes_if_given(argument: str) -> Work:
    return Work.CHANGE if argument else Work.QUICK


def _work_of_get(argument: str) -> Work:
    return Work.QUICK if calls.has_no_path(argument) else Work.SLOW


def _work_of_summary(argument: str) -> Work:
    return Work.CHANGE if argument.lower() in subscriptions.SCHEDULES else Work.SLOW


def _work_of_fold(first: int, last: int, *_: int) -> Work:
    return Work.SLOW if last - first > _LARGE_FOLD else Work.QUICK


_COMMANDS = {
    "start": Route(Work.QUICK, _help, reads_events=False),
    "help": Route(Work.QUICK, _help, reads_events=False),
    "status": Route(Work.QUICK, subscriptions.status, reads_events=False),
    "level": Route(_changes_if_given, subscriptions.level, reads_events=False),
    "subscribe": Route(Work.CHANGE, subscriptions.subscribe),
    "unsubscribe": Route(Work.CHANGE, subscriptions.unsubscribe),
    "mute": Route(Work.CHANGE, subscriptions.mute),
    "unmute": Route(Work.CHANGE, subscriptions.unmute),
    "invite": Route(Work.CHANGE, invites.invite),
    "chats": Route(Work.QUICK, lambda request, _: invites.chats(request, 0), reads_events=False),
    "runs": Route(Work.QUICK, lambda request, name: browsing.recent_runs(request, 0, name)),
    "errors": Route(Work.QUICK, lambda request, name: browsing.recent_failures(request, 0, name)),
    "issues": Route(Work.QUICK, lambda request, _: issues.recent_issues(request, 0)),
    "expect": Route(_changes_if_given, subscriptions.expect),
    "summary": Route(_work_of_summary, subscriptions.summary),
    "find": Route(Work.SLOW, finding.find),
    "diff": Route(Work.SLOW, steps.diff),
    "stop": Route(Work.QUICK, stopping.stop),
    "get": Route(_work_of_get, calls.get),
}
# A button's data is its letter, then one number for each required parameter of the function.
_BUTTONS: dict[str, Route] = {
    DeliveryButton.GET: Route(Work.QUICK, calls.show),
    ReplyButton.GET: Route(Work.QUICK, calls.show),
    DeliveryButton.MORE: Route(Work.QUICK, calls.more),
    DeliveryButton.STEPS: Route(Work.QUICK, steps.of_run),
    ReplyButton.STEPS: Route(Work.QUICK, steps.of_run),
    DeliveryButton.STEPS_AROUND: Route(Work.QUICK, steps.around),
    ReplyButton.STEPS_FROM: Route(Work.QUICK, steps.page),
    DeliveryButton.WHY: Route(Work.QUICK, steps.why),
    DeliveryButton.PROMPT: Route(Work.SLOW, steps.prompt),
    DeliveryButton.ORIGINS: Route(Work.SLOW, finding.origins),
    DeliveryButton.COMPARE: Route(Work.SLOW, steps.compare),
    DeliveryButton.FULL: Route(Work.SLOW, calls.full),
    DeliveryButton.IMAGE: Route(Work.SLOW, calls.images),
    DeliveryButton.TIMELINE: Route(Work.SLOW, calls.timeline),
    DeliveryButton.FULL_RUN: Route(Work.SLOW, calls.trace),
    DeliveryButton.MARKDOWN: Route(Work.SLOW, calls.markdown),
    DeliveryButton.MUTE_RUN: Route(Work.CHANGE, subscriptions.mute_run),
    DeliveryButton.STOP: Route(Work.QUICK, stopping.ask),
    ReplyButton.STOP: Route(Work.CHANGE, stopping.confirm),
    DeliveryButton.FOLD: Route(_work_of_fold, browsing.fold),
    ReplyButton.FOLD: Route(_work_of_fold, browsing.fold),
    DeliveryButton.CARD: Route(Work.QUICK, browsing.card),
    ReplyButton.CARD: Route(Work.QUICK, browsing.card),
    DeliveryButton.ERRORS: Route(Work.QUICK, browsing.run_errors),
    ReplyButton.ERRORS: Route(Work.QUICK, browsing.run_errors),
    DeliveryButton.SLOWEST: Route(Work.QUICK, browsing.run_slowest),
    ReplyButton.SLOWEST: Route(Work.QUICK, browsing.run_slowest),
    ReplyButton.RUNS: Route(Work.QUICK, browsing.recent_runs),
    DeliveryButton.RUNS_LIKE: Route(Work.QUICK, browsing.runs_like),
    ReplyButton.FAILURES: Route(Work.QUICK, browsing.recent_failures),
    ReplyButton.NAMED_RUNS: Route(Work.QUICK, browsing.named_runs),
    ReplyButton.NAMED_FAILURES: Route(Work.QUICK, browsing.named_failures),
    ReplyButton.FIND: Route(Work.SLOW, finding.find_further),
    ReplyButton.LEVEL: Route(Work.CHANGE, subscriptions.choose_level),
    DeliveryButton.LEVEL_RUNS: Route(
        Work.CHANGE, lambda request: subscriptions.level(request, "runs")
    ),
    DeliveryButton.ISSUE: Route(Work.QUICK, issues.show),
    ReplyButton.ISSUE: Route(Work.QUICK, issues.show),
    ReplyButton.ISSUES: Route(Work.QUICK, issues.recent_issues),
    ReplyButton.ISSUE_STATE: Route(Work.CHANGE, issues.change_state),
    ReplyButton.PEOPLE: Route(Work.QUICK, invites.people),
    ReplyButton.CHATS: Route(Work.QUICK, invites.chats),
    ReplyButton.REMOVE_CHAT: Route(Work.CHANGE, invites.remove_chat),
    ReplyButton.REVOKE: Route(Work.CHANGE, invites.revoke),
    ReplyButton.WITHDRAW: Route(Work.CHANGE, invites.withdraw),
}
_BUTTONS_AS_COMMANDS = {
    "full": DeliveryButton.FULL,
    "origins": DeliveryButton.ORIGINS,
}  # such as /full187


def command_job(name: str, argument: str) -> Job | None:
    if re.fullmatch("[0-9]+", name):  # /187 is short for /get 187
        name, argument = "get", f"{name} {argument}".strip()
    elif (found := re.fullmatch("([a-z]+)([0-9]+)", name)) and found[1] in _BUTTONS_AS_COMMANDS:
        return button_job(f"{_BUTTONS_AS_COMMANDS[found[1]]}:{found[2]}")
    return _job(_COMMANDS[name], argument) if name in _COMMANDS else None


def button_job(data: str) -> Job | None:
    letter, numbers = read_button(data)
    if (route := _BUTTONS.get(letter)) is None:
        return None
    _, *parameters = inspect.signature(route.serve).parameters.values()
    required = sum(one.default is one.empty for one in parameters)
    return _job(route, *numbers) if len(numbers) == required else None


def _job(route: Route, *arguments: object) -> Job:
    work = route.work if isinstance(route.work, Work) else route.work(*arguments)
    reads_events = route.reads_events and work is not Work.CHANGE
    return Job(work, lambda request: route.serve(request, *arguments), reads_events)
