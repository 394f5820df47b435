"""Which function serves each command and button, and what kind of work that is."""

import functools
import re
from collections.abc import Callable

from handlers.chat.commands import (
    browsing,
    calls,
    expect,
    exports,
    finding,
    invites,
    issues,
    steps,
    subscriptions,
)
from handlers.chat.jobs import Routes, Work
from handlers.chat.request import Answer, Request, say
from handlers.chat.wording import HELP
from handlers.views.messages import Action, Control

_LARGE_FOLD = 20_000


@functools.cache
def all_routes() -> Routes:
    routes = Routes()
    _commands(routes)
    _buttons(routes)
    return routes


def _commands(routes: Routes) -> None:
    on = routes.command
    on("start", Work.QUICK, _help, reads_events=False)
    on("help", Work.QUICK, _help, reads_events=False)
    on("status", Work.QUICK, subscriptions.status, reads_events=False)
    on("level", _changes_if_given, _level, reads_events=False)
    on("subscribe", Work.CHANGE, subscriptions.subscribe)
    on("unsubscribe", Work.CHANGE, subscriptions.unsubscribe)
    on("mute", Work.CHANGE, subscriptions.mute)
    on("unmute", Work.CHANGE, subscriptions.unmute)
    on("invite", Work.CHANGE, invites.invite)
    on("runs", Work.QUICK, lambda request, name: browsing.recent_runs(request, 0, name))
    on("errors", Work.QUICK, lambda request, name: browsing.recent_failures(request, 0, name))
    on("issues", Work.QUICK, lambda request, _: issues.recent_issues(request, 0))
    on("expect", _changes_if_given, expect.expect)
    on("find", Work.SLOW, finding.find)
    on("diff", Work.SLOW, steps.diff)
    on("get", _work_of_get, calls.get)
    on(re.compile("[0-9]+$"), _work_of_get, calls.get)
    on(re.compile("full[0-9]{1,15}$"), Work.SLOW, _numbered(calls.full))
    on(re.compile("origins[0-9]{1,15}$"), Work.SLOW, _numbered(finding.origins))


def _buttons(routes: Routes) -> None:
    on = routes.press
    on(Action.GET + Control.GET, Work.QUICK, calls.show)
    on(Action.MORE, Work.QUICK, calls.more)
    on(Action.STEPS + Control.STEPS, Work.QUICK, steps.of_run)
    on(Action.STEPS_TO, Work.QUICK, steps.around)
    on(Control.STEPS_FROM, Work.QUICK, steps.page)
    on(Action.WHY, Work.QUICK, steps.why)
    on(Action.PROMPT, Work.SLOW, steps.prompt)
    on(Action.ORIGINS, Work.SLOW, finding.origins)
    on(Action.COMPARE, Work.SLOW, steps.compare)
    on(Action.FULL, Work.SLOW, calls.full)
    on(Action.IMAGE, Work.SLOW, calls.images)
    on(Action.TIMELINE, Work.SLOW, exports.timeline)
    on(Action.TRACE, Work.SLOW, exports.trace)
    on(Action.MARKDOWN, Work.SLOW, exports.markdown)
    on(Action.MUTE_RUN, Work.CHANGE, subscriptions.mute_run)
    on(Action.FOLD + Control.FOLD, _work_of_fold, browsing.fold)
    on(Action.CARD + Control.CARD, Work.QUICK, browsing.card)
    on(Action.ERRORS + Control.ERRORS, Work.QUICK, browsing.run_errors)
    on(Action.SLOWEST + Control.SLOWEST, Work.QUICK, browsing.run_slowest)
    on(Control.RUNS, Work.QUICK, browsing.recent_runs)
    on(Control.FAILURES, Work.QUICK, browsing.recent_failures)
    on(Control.NAMED_RUNS, Work.QUICK, browsing.named_runs)
    on(Control.NAMED_FAILURES, Work.QUICK, browsing.named_failures)
    on(Control.FIND, Work.SLOW, finding.find_further)
    on(Control.LEVEL, Work.CHANGE, subscriptions.choose_level)
    on(Action.LEVEL_RUNS, Work.CHANGE, subscriptions.switch_to_runs)
    on(Action.ISSUE + Control.ISSUE, Work.QUICK, issues.show)
    on(Control.ISSUES, Work.QUICK, issues.recent_issues)
    on(Control.ISSUE_STATE, Work.CHANGE, issues.judge)
    on(Control.PEOPLE, Work.QUICK, invites.people)
    on(Control.REVOKE, Work.CHANGE, invites.revoke)
    on(Control.WITHDRAW, Work.CHANGE, invites.withdraw)


def _numbered(serve: Callable[[Request, int], Answer]) -> Callable[[Request, str], Answer]:
    """A button as a command, such as /full187."""
    return lambda request, text: serve(request, int(re.sub(r"\D", "", text.split()[0])))


def _help(request: Request, _argument: str) -> Answer:
    access = request.access
    return say(
        HELP
        if access.here
        else f"This {access.place} is not subscribed yet: send /subscribe.\n\n{HELP}"
    )


def _level(request: Request, argument: str) -> Answer:
    return (
        subscriptions.set_level(request, argument)
        if argument
        else subscriptions.show_level(request)
    )


def _changes_if_given(argument: str) -> Work:
    return Work.CHANGE if argument else Work.QUICK


def _work_of_get(argument: str) -> Work:
    return Work.QUICK if calls.opens_whole(argument) else Work.SLOW


def _work_of_fold(first: int, last: int, *_: int) -> Work:
    return Work.SLOW if last - first > _LARGE_FOLD else Work.QUICK
