"""Lists that a chat pages through: runs, failures, a run's calls, a fold and a search."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from domain.calls import Call
from domain.runs import Run
from formatters.telegram.card import run_icon
from formatters.telegram.summaries import call_line, moment, run_figures, run_title
from formatters.text.html import code
from handlers.chat.access import Refused
from handlers.chat.controls import Control, key_of
from handlers.chat.request import Answer, Request, say
from handlers.chat.wording import ago
from handlers.views.buttons import Action, Folded, button, in_rows
from handlers.views.outgoing import Button, Keyboard, Outgoing
from handlers.views.runs import card_message
from store.db import state
from store.read.lists import Page, Which

SEARCH_SECONDS = 7 * 86400
_PAGE = 15
_SHORT_PAGE = 10
_MOST_RUNS = 1000
_LONGEST_SEARCH = 200
_FOLDED: dict[int, tuple[str, Which]] = {
    Folded.EVERYTHING: ("📦 Calls of that period", Which.EVERYTHING),
    Folded.FAILURES: ("❌ Failures of that period", Which.FAILURES),
    Folded.DIGESTS_AND_ALERTS: ("📰 Folded digests and alerts", Which.DIGESTS_AND_ALERTS),
}


def recent_runs(request: Request, offset: int) -> Answer:
    offset = min(max(offset, 0), _MOST_RUNS)
    found = request.reader.recent_runs(_SHORT_PAGE + 1, offset=offset)
    shown = found[:_SHORT_PAGE]
    if not shown:
        return say("No older runs are stored." if offset else "No runs yet.")
    names_projects = len({run.project for run in shown}) > 1
    lines = [_run_line(run, request.now, names_projects) for run in shown]
    openers = [
        button(f"#{run.number}" if run.number > 0 else "📋", Action.CARD, run.number)
        for run in shown
    ]
    steps = [button("‹ Newer", Control.RUNS, offset - _SHORT_PAGE)] if offset else []
    if len(found) > len(shown) and offset < _MOST_RUNS:
        steps.append(button("Older ›", Control.RUNS, offset + _SHORT_PAGE))
    keyboard = _opener_rows(openers) + in_rows(steps)
    return Answer([Outgoing("\n".join(["<b>Recent runs</b>", *lines]), keyboard)], in_place=True)


def _run_line(run: Run, now: float, names_project: bool) -> str:
    project = [code(run.project, 24)] if names_project and run.number > 0 else []
    facts = [f"{run_icon(run, now)} {run_title(run)}", *project, ago(run.last_heard, now)]
    figures = run_figures(run, now)
    return " · ".join(facts) + (f"\n      {figures}" if figures else "")


def card(request: Request, number: int) -> Answer:
    run = request.run(number)
    is_muted = any(number in one.muted_runs for one in request.access.here)
    return Answer([snapshot(request, run, is_muted=is_muted)], in_place=True)


def snapshot(request: Request, run: Run, *, is_muted: bool) -> Outgoing:
    if (overview := request.reader.overview(run.number)) is None:
        raise request.missing(run.number)
    message = card_message(overview, request.now, is_muted=is_muted)
    buttons = [*(one for row in message.buttons for one in row), refresh_button(run.number)]
    return replace(message, buttons=in_rows(buttons))


def refresh_button(run: int) -> Button:
    return button("Refresh", Control.CARD, run)


def recent_failures(request: Request, before: int) -> Answer:
    found = request.reader.recent_failures(_SHORT_PAGE + 1, before=before)
    shown = found[:_SHORT_PAGE]
    if not shown:
        return say("No older failures are stored." if before else "No failures are stored.")
    lines = [call_line(call, ago(call.started, request.now)) for call in shown]
    steps = [button("« Newest", Control.FAILURES, 0)] if before else []
    if len(found) > len(shown):
        steps.append(button("Older ›", Control.FAILURES, shown[-1].number))
    return _listing(["<b>Recent failures</b>", *lines], shown, in_rows(steps))


def run_errors(request: Request, number: int, offset: int) -> Answer:
    return _run_page(request, number, offset, "Errors", Which.FAILED_CALLS, Control.ERRORS)


def run_calls(request: Request, number: int, offset: int) -> Answer:
    return _run_page(request, number, offset, "Calls", Which.CALLS_AND_NOTES, Control.CALLS)


def run_slowest(request: Request, number: int, offset: int) -> Answer:
    return _run_page(request, number, offset, "Slowest", Which.SLOWEST, Control.SLOWEST)


def _run_page(
    request: Request,
    number: int,
    offset: int,
    title: str,
    wanted: Which,
    which: Control,
) -> Answer:
    run, by_duration = request.run(number), which is Control.SLOWEST
    page = request.reader.page_of_run(number, wanted, offset, _PAGE)
    if not page.calls:
        raise Refused("No stored call has a duration." if by_duration else "None is stored.")
    heading = f"<b>{title}</b> · {run_title(run)}"
    return _paged(heading, page, lambda label, to: button(label, which, number, to))


def fold(request: Request, first: int, last: int, which: int, offset: int) -> Answer:
    title, wanted = _FOLDED.get(which, _FOLDED[Folded.EVERYTHING])
    page = request.reader.page_of_events((first, last), wanted, offset, _PAGE)
    if not page.calls:
        raise request.missing(-1)
    return _paged(
        title, page, lambda label, to: button(label, Control.FOLD, first, last, which, to)
    )


def find(request: Request, text: str, before: int = 0) -> Answer:
    if not 0 < len(text) <= _LONGEST_SEARCH:
        raise Refused(
            f"Give up to {_LONGEST_SEARCH} characters to look for: <code>/find timeout</code>"
        )
    findings = request.reader.search(text, before, _SHORT_PAGE)
    calls = request.reader.find_calls(findings.excerpts)
    shown = [calls[number] for number in findings.excerpts if number in calls]
    lines = [f"🔎 {code(text)}"]
    for call in shown:
        excerpt = code(findings.excerpts[call.number], 100)
        lines.append(f"{call_line(replace(call, hint='', cause=''))}\n      {excerpt}")
    lines += [] if shown else ["No further match." if before else "No match."]
    if findings.resume_before is None or findings.reached_time is None:
        return _listing([*lines, "<i>Looked back to the oldest stored event.</i>"], shown, [])
    reached = findings.reached_time
    lines.append(f"Looked back to {moment(reached)}, {ago(reached, request.now)}.")
    key = key_of(hashlib.sha256(text.encode()).hexdigest())
    older = button("Older ›", Control.FIND, key, findings.resume_before)
    return replace(_listing(lines, shown, [[older]]), search=(_search_name(request, key), text))


def find_older(request: Request, key: int, before: int) -> Answer:
    """A search doesn't fit a button's 64 bytes, so the store keeps it."""
    text = state.get(request.connection, _search_name(request, key), request.now)
    if text is None:
        raise Refused("That search has expired: send /find again.")
    return find(request, text, before)


def _search_name(request: Request, key: int) -> str:
    return f"search {request.access.origin.address.chat} {key}"


def _paged(title: str, page: Page, step: Callable[[str, int], Button]) -> Answer:
    current, last = page.offset // _PAGE, (page.total - 1) // _PAGE
    targets = [
        ("« First", 0, current > 1),
        ("‹ Back", current - 1, current > 0),
        ("Next ›", current + 1, current < last),
        ("Last »", last, current < last - 1),
    ]
    steps = [step(label, to * _PAGE) for label, to, is_useful in targets if is_useful]
    # With these, no page of a long run is more than a few presses away.
    jumps = [last * fifth // 5 for fifth in range(1, 5)] if last >= 5 else []
    leaps = [step(f"{to * _PAGE + 1:,}…", to * _PAGE) for to in jumps if to != current]
    if last:
        title += f" · {page.offset + 1:,}–{page.offset + len(page.calls):,} of {page.total:,}"
    lines = [title, *map(call_line, page.calls)]
    return _listing(lines, page.calls, in_rows(steps, 4) + in_rows(leaps, 4))


def _listing(lines: list[str], calls: Sequence[Call], steps: Keyboard) -> Answer:
    openers = [button(f"#{call.number}", Action.GET, call.number) for call in calls]
    return Answer([Outgoing("\n".join(lines), _opener_rows(openers) + steps)], in_place=True)


def _opener_rows(openers: list[Button]) -> Keyboard:
    return in_rows(openers, 5 if all(len(one.label) <= 5 for one in openers) else 3)
