"""/issues: failures grouped by kind, with their latest examples, Resolve and Ignore."""

from dataclasses import replace
from typing import get_args

from domain.alerting.issues import Issue, State
from formatters.html import code
from formatters.telegram.bot_messages import STATE_ICONS, first_release_text, issue_counts
from formatters.telegram.summaries import INDENT, call_line, moment
from handlers.chat.access import Refused, includes
from handlers.chat.request import Answer, Request, say
from handlers.chat.wording import ago
from handlers.views.messages import Outgoing, ReplyButton, button, in_rows
from store.write.issues import MOST_ISSUES, set_state

_PAGE = 5
_STATES: tuple[State, ...] = get_args(State)
_VERBS = {"open": "Reopen", "resolved": "Resolve", "ignored": "Ignore"}
_MEANINGS = {
    "open": "Open: repeats are silent.",
    "resolved": "Resolved: you are notified if it comes back.",
    "ignored": "Ignored: it is only counted.",
}


def recent_issues(request: Request, offset: int) -> Answer:
    offset = min(max(offset, 0), MOST_ISSUES)
    found = request.reader.issues.recent(_PAGE + 1, offset=offset)
    if not found:
        return say("No older issues are stored." if offset else "No issues: nothing has failed.")
    shown = list(enumerate(found[:_PAGE], offset + 1))
    names_projects = len({issue.project for _, issue in shown}) > 1
    lines = ["<b>Issues</b>"]
    for place, issue in shown:
        lines.append(f"{place}. {_heading(issue, names_project=names_projects)}")
        lines += [INDENT + code(issue.headline, 80)] if issue.headline else []
        state = f" · {issue.state}" if issue.state != "open" else ""
        counts = issue_counts(issue, request.reader.issues.users_hit(issue))
        lines.append(f"{INDENT}{counts} · {ago(issue.last, request.now)}{state}")
    openers = [button(str(place), ReplyButton.ISSUE, issue.id) for place, issue in shown]
    paging = [button("‹ Newer", ReplyButton.ISSUES, offset - _PAGE)] if offset else []
    if len(found) > _PAGE:
        paging.append(button("Older ›", ReplyButton.ISSUES, offset + _PAGE))
    lines.append("<i>Open one to resolve or ignore it.</i>")
    return Answer([Outgoing("\n".join(lines), [openers, *in_rows(paging)])], in_place=True)


def show(request: Request, issue_id: int) -> Answer:
    issue = _find(request, issue_id)
    calls = request.reader.calls.find_many(issue.examples)
    examples = [calls[number] for number in issue.examples if number in calls]
    lines = [
        _heading(issue, names_project=issue.project != "default"),
        *([code(issue.headline, 180)] if issue.headline else []),
        issue_counts(issue, request.reader.issues.users_hit(issue)) + first_release_text(issue),
        f"first {moment(issue.first)}",
        f"last {moment(issue.last)}",
        _MEANINGS[issue.state],
        "\n<b>Latest</b>",
        *(call_line(call, ago(call.started, request.now)) for call in examples),
    ]
    buttons = [
        button(_VERBS[state], ReplyButton.ISSUE_STATE, issue.id, place)
        for place, state in enumerate(_STATES)
        if state != issue.state
    ]
    buttons.append(button("‹ Issues", ReplyButton.ISSUES, 0))
    return Answer([Outgoing("\n".join(lines), [buttons])], in_place=True)


def change_state(request: Request, issue_id: int, place: int) -> Answer:
    member, issue = request.access.require_member(), _find(request, issue_id)
    if not includes(member.scope, issue.project):
        raise Refused("You weren't invited to this issue's project.")
    if (state := dict(enumerate(_STATES)).get(place)) is None:
        raise Refused("That button does nothing.")
    set_state(request.connection, issue_id, state)
    return replace(show(request, issue_id), toast=_MEANINGS[state])


def _find(request: Request, issue_id: int) -> Issue:
    if (issue := request.reader.issues.find(issue_id)) is None:
        raise Refused("That issue has expired, or belongs to a project that this chat can't see.")
    return issue


def _heading(issue: Issue, *, names_project: bool) -> str:
    source = code(issue.source, 32) if issue.source else "No name"
    facts = [f"{STATE_ICONS[issue.state]} {source}"]
    if issue.kind != "call":
        facts.append(issue.kind)
    if names_project:
        facts.append(code(issue.project, 24))
    return " · ".join(facts)
