"""Lists that a chat pages through: runs, failures, a run's errors and slowest calls, a fold."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace

from calldebug._event import RUN_TAGS
from domain.runs import Run
from domain.text import storable
from formatters.html import code, fits
from formatters.telegram.card import run_icon
from formatters.telegram.summaries import INDENT, call_line, run_figures, run_title, tags_text
from handlers.chat.access import Refused
from handlers.chat.request import Answer, Request, say
from handlers.chat.wording import ago, typed_project
from handlers.views.messages import (
    ROW,
    Button,
    DeliveryButton,
    Folded,
    Keyboard,
    Outgoing,
    ReplyButton,
    button,
    in_rows,
    key_of,
    one_row,
    short_label,
)
from handlers.views.runs import card_message
from handlers.views.steps import with_outline
from store.db import state
from store.read.lists import Page, Which
from store.read.reader import Reader

SEARCH_SECONDS = 7 * 86400
SHORT_PAGE = 10
TAG_WORDS = {tag.removesuffix("_id"): tag for tag in RUN_TAGS}  # as in /runs user:U
_TAG_START = re.compile(rf"(?<!\S)({'|'.join(TAG_WORDS)}):(?=\s*\S)", re.IGNORECASE | re.ASCII)
_PAGE = 15
_MOST_RUNS = 1000
_FOLDED: dict[int, tuple[str, Which]] = {
    Folded.EVERYTHING: ("📦 Calls in that period", Which.EVERYTHING),
    Folded.FAILURES: ("❌ Failures in that period", Which.FAILURES),
    Folded.DIGESTS_AND_ALERTS: (
        "📰 Run results and alerts in that period",
        Which.DIGESTS_AND_ALERTS,
    ),
}


def recent_runs(request: Request, offset: int, typed: str = "") -> Answer:
    offset = min(max(offset, 0), _MOST_RUNS)
    name, tags = _filters(typed)
    _, one_tag = _filters(typed, most=1)  # an id may hold any text, even another filter's word
    if one_tag != tags and request.reader.lists.recent_runs(1, tags=one_tag):
        tags = one_tag
    reader, name = _narrowed(request, name)
    found = reader.lists.recent_runs(SHORT_PAGE + 1, offset=offset, name=name, tags=tags)
    shown = found[:SHORT_PAGE]
    if not shown:
        none = f"No project or run is called {code(typed)}." if typed else "No runs yet."
        none = f"No stored run has {code(typed)}." if tags else none
        return say("No older runs are stored." if offset else none)
    names_projects = len({run.project for run in shown}) > 1
    names_users = len({run.user_id for run in shown}) > 1
    lines = [_run_line(run, request.now, names_projects, names_users) for run in shown]
    page_button = _pager(ReplyButton.RUNS, ReplyButton.NAMED_RUNS, typed)
    buttons = [page_button("‹ Newer", offset - SHORT_PAGE)] if offset else []
    if len(found) > len(shown) and offset < _MOST_RUNS:
        buttons.append(page_button("Older ›", offset + SHORT_PAGE))
    buttons += [  # events with no run have no number to tap
        button(f"📋 {short_label(run.project, 10)}", DeliveryButton.CARD, run.number)
        for run in shown
        if run.number < 0
    ]
    return listing(request, [_heading("Recent runs", typed), *lines], in_rows(buttons), typed)


def _filters(typed: str, most: int = 0) -> tuple[str, dict[str, str]]:
    """Split `shop user:ann release:v2` into the name and the tags."""
    name, *rest = (part.strip() for part in _TAG_START.split(typed, maxsplit=most))
    pairs = zip(rest[::2], rest[1::2], strict=True)
    return name, {TAG_WORDS[word.lower()]: value for word, value in pairs}


def named_runs(request: Request, key: int, offset: int) -> Answer:
    return recent_runs(request, offset, saved_text(request, key))


def runs_like(request: Request, number: int, place: int) -> Answer:
    """List the runs with this run's session, user or release, by its place in `TAG_WORDS`."""
    word = dict(enumerate(TAG_WORDS)).get(place)
    if not (word and (value := getattr(request.run(number), TAG_WORDS[word]))):
        raise Refused("That button does nothing.")
    return recent_runs(request, 0, f"{word}:{value}")


def _run_line(run: Run, now: float, names_project: bool, names_user: bool) -> str:
    project = [code(run.project, 24)] if names_project and run.number > 0 else []
    facts = [f"{run_icon(run, now)} {run_title(run)}", *project, ago(run.last_heard, now)]
    user = tags_text(run, "user_id") if names_user else []
    return f"\n{INDENT}".join(filter(None, [" · ".join(facts), *user, run_figures(run, now)]))


def card(request: Request, number: int) -> Answer:
    run = request.run(number)
    is_muted = any(number in one.muted_runs for one in request.access.here)
    return Answer([snapshot(request, run, is_muted=is_muted)], in_place=True)


def snapshot(request: Request, run: Run, *, is_muted: bool) -> Outgoing:
    if (overview := request.reader.runs.overview(run.number)) is None:
        raise request.missing(run.number)
    refresh = refresh_button(run.number)
    message = card_message(overview, request.now, is_muted=is_muted, refresh=refresh)
    html = with_outline(message.html, request.reader, run)
    return replace(message, html=html) if fits(html) else message


def refresh_button(run: int) -> Button:
    return button("Refresh", ReplyButton.CARD, run)


def recent_failures(request: Request, before: int, typed: str = "") -> Answer:
    reader, name = _narrowed(request, typed)
    found = reader.lists.recent_failures(SHORT_PAGE + 1, before=before, name=name)
    shown = found[:SHORT_PAGE]
    if not shown:
        of = f" for a project, run or tool called {code(typed)}" if typed else ""
        return say(f"No {'older ' if before else ''}failures are stored{of}.")
    lines = [call_line(call, ago(call.started, request.now)) for call in shown]
    page_button = _pager(ReplyButton.FAILURES, ReplyButton.NAMED_FAILURES, typed)
    buttons = [page_button("« Newest", 0)] if before else []
    if len(found) > len(shown):
        buttons.append(page_button("Older ›", shown[-1].number))
    return listing(request, [_heading("Recent failures", typed), *lines], in_rows(buttons), typed)


def named_failures(request: Request, key: int, before: int) -> Answer:
    return recent_failures(request, before, saved_text(request, key))


def _narrowed(request: Request, typed: str) -> tuple[Reader, str]:
    """Treat the word as a project if one has that name, and otherwise as a name to filter by."""
    word = storable(typed_project(typed))
    if word and (project := request.reader.within(word)).lists.recent_runs(1):
        return project, ""
    return request.reader, word


def _heading(title: str, typed: str) -> str:
    return f"<b>{title}</b>" + (f" · {code(typed, 32)}" if typed else "")


def _pager(plain: ReplyButton, named: ReplyButton, typed: str) -> Callable[[str, int], Button]:
    if typed:
        return lambda label, to: button(label, named, text_key(typed), to)
    return lambda label, to: button(label, plain, to)


def run_errors(request: Request, number: int, offset: int) -> Answer:
    return _run_page(request, number, offset, "Errors", Which.FAILED_CALLS, ReplyButton.ERRORS)


def run_slowest(request: Request, number: int, offset: int) -> Answer:
    return _run_page(request, number, offset, "Slowest", Which.SLOWEST, ReplyButton.SLOWEST)


def _run_page(
    request: Request,
    number: int,
    offset: int,
    title: str,
    wanted: Which,
    which: ReplyButton,
) -> Answer:
    run, by_duration = request.run(number), which is ReplyButton.SLOWEST
    page = request.reader.lists.page_of_run(number, wanted, offset, _PAGE)
    if not page.calls:
        raise Refused("No stored call has a duration." if by_duration else "None is stored.")
    heading = f"<b>{title}</b> · {run_title(run)}"
    steps = button("Steps", DeliveryButton.STEPS_AROUND, page.calls[0].number)
    return _paged(request, heading, page, lambda label, to: button(label, which, number, to), steps)


def fold(request: Request, first: int, last: int, which: int, offset: int) -> Answer:
    title, wanted = _FOLDED.get(which, _FOLDED[Folded.EVERYTHING])
    page = request.reader.lists.page_of_events((first, last), wanted, offset, _PAGE)
    if not page.calls:
        raise request.missing(-1)

    def page_button(label: str, to: int) -> Button:
        return button(label, ReplyButton.FOLD, first, last, which, to)

    return _paged(request, title, page, page_button, has_jumps=True)


def _paged(
    request: Request,
    title: str,
    page: Page,
    page_button: Callable[[str, int], Button],
    *others: Button,
    has_jumps: bool = False,
) -> Answer:
    current, last = page.offset // _PAGE, (page.total - 1) // _PAGE
    targets = [
        ("« First", 0, current > 1),
        ("‹ Back", current - 1, current > 0),
        ("Next ›", current + 1, current < last),
        ("Last »", last, current < last - 1),
    ]
    paging = [page_button(label, to * _PAGE) for label, to, is_useful in targets if is_useful]
    # With these, no page of a long list is more than a few presses away.
    jumps = [last * fifth // 5 for fifth in range(1, 5)] if has_jumps and last >= 5 else []
    jump_buttons = [
        page_button(f"{to * _PAGE + 1:,}…", to * _PAGE) for to in jumps if to != current
    ]
    if last:
        title += f" · {page.offset + 1:,}–{page.offset + len(page.calls):,} of {page.total:,}"
    lines = [title, *map(call_line, page.calls)]
    return listing(request, lines, one_row([*paging, *others]) + in_rows(jump_buttons, ROW))


def listing(request: Request, lines: list[str], buttons: Keyboard, typed: str = "") -> Answer:
    """Answer with a page. The typed text is saved, as it may not fit a button's 64 bytes."""
    kept = (_state_name(request, text_key(typed)), typed) if typed and buttons else None
    return Answer([Outgoing("\n".join(lines), buttons)], in_place=True, search=kept)


def text_key(typed: str) -> int:
    return key_of(hashlib.sha256(typed.encode()).hexdigest())


def saved_text(request: Request, key: int) -> str:
    if (typed := state.get(request.connection, _state_name(request, key), request.now)) is None:
        raise Refused("That list has expired: send the command again.")
    return typed


def _state_name(request: Request, key: int) -> str:
    return f"search {request.access.origin.address.chat} {key}"
