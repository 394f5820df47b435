"""/expect: an alert for a job that should have run."""

import re

from domain.alerting.silence import due_after
from domain.text import storable
from formatters.html import code
from formatters.telegram.alerts import expectation_facts, period_text
from formatters.telegram.summaries import INDENT, moment
from handlers.chat.access import Refused
from handlers.chat.commands.subscriptions import typed_seconds
from handlers.chat.request import Answer, Request, say
from handlers.chat.wording import typed_project
from store.chats import expectations

_MOST = 25  # their list must fit one message
_RUNS_SEARCHED = 500
_USAGE = "<code>/expect NAME every 1d</code>, or <code>/expect NAME off</code>"
_ARGUMENT = re.compile(r"(?P<name>.*\S)\s+(?:off|every\s+(?P<every>\S.*))", re.IGNORECASE)


def expect(request: Request, argument: str) -> Answer:
    if not argument:
        return _listing(request)
    address = request.access.changeable()[0].address
    if not (asked := _ARGUMENT.fullmatch(argument)):
        raise Refused(f"Give a run's name and how often it starts: {_USAGE}.")
    name = storable(typed_project(asked["name"]))
    if not name:
        raise Refused(f"Give the name of a run: {_USAGE}.")
    if not asked["every"]:
        if not expectations.stop(request.connection, address, name):
            raise Refused(f"{code(name)} is not expected here: /expect lists what is.")
        return say(f"{code(name)} is not expected any more.")

    every = typed_seconds(re.sub(r"^(?=[a-zA-Z])", "1", asked["every"]), "expect a run every")
    others = [one for one in expectations.of(request.connection, address) if one.name != name]
    if len(others) >= _MOST:
        raise Refused(f"{_MOST} jobs are expected here already: turn one off first.")
    expectations.expect(request.connection, address, name, every, request.now)
    lines = [
        f"⏰ Expecting {code(name)} every {period_text(every)}.",
        f"This rings if none has started by {moment(due_after(request.now, every))}.",
    ]
    names = list(
        dict.fromkeys(run.name for run in request.reader.lists.recent_runs(_RUNS_SEARCHED))
    )
    if name not in names:
        known = ", ".join(code(one, 32) for one in names[:5] if one)
        latest = f" The latest: {known}." if known else ""
        lines.append(f"No recent run has that name.{latest}")
    return say("\n".join(lines))


def _listing(request: Request) -> Answer:
    lines = [
        f"{'❌' if one.is_overdue else '⏰'} {code(one.name, 32)}"
        f"{' · overdue' if one.is_overdue else ''}"
        f"\n{INDENT}{expectation_facts(one)}"
        for one in expectations.of(request.connection, request.access.require_here()[0].address)
    ]
    return say("\n".join([*(lines or ["No job is expected here."]), f"Send {_USAGE}."]))
